"""The sections of a run's report on fields' quality and on flagged cells."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from phenolens.errors import InputError, counted
from phenolens.imaging.faults import FEWEST_FIELDS
from phenolens.imaging.quality import quality_column
from phenolens.imaging.stains import nuclear_channel
from phenolens.imaging.tiling import Box
from phenolens.report import Block, Gallery, Picture, Section, Table, composite, enlarge
from phenolens.study.cell_table import cell_count
from phenolens.study.field_table import Current, field_measures
from phenolens.study.records import ImageRecord
from phenolens.study.steps import QUALITY
from phenolens.study.verdicts import EXCLUDE, FLAG, Verdict, Verdicts

_MOST_THUMBNAILS, _THUMBNAIL, _MOST_CHANNELS = 23, 320, 3
_MEASURES = ("PowerLogLogSlope", "FocusScore", "LocalFocusScore", "Correlation", "Sharpness", "PercentMaximal")


def field_section(records: Sequence[ImageRecord], current: Current, verdicts: Verdicts) -> Section:
    fields = [record for record in records if QUALITY in current.get(record.name, {})]
    rules = [verdict for verdict in verdicts.standing if verdict.finding.fields is not None]
    excluded = verdicts.fields(EXCLUDE)
    reasons = verdicts.fields(FLAG) | excluded
    text = "Focus and saturation are measured on the raw pixels. "
    if not rules:
        text += f"With fewer than {FEWEST_FIELDS} fields to a plate, none can be called unusual."
    elif reasons.keys() - excluded.keys():
        text += "Flagged fields stay in every table until `phenolens exclude-fields --flagged` excludes them."
    blocks: list[Block] = [_rules(rules)] if rules else []
    if reasons:
        blocks.append(_gallery(fields, reasons))
        rows = [(name, "excluded" if name in excluded else "flagged", why) for name, why in reasons.items()]
        blocks.append(Table(["Field", "Status", "Why"], rows))
    if fields:
        blocks.append(_typical_measures(fields, current))
    return Section("Field quality", text.strip(), blocks)


def cell_section(current: Current, verdicts: Verdicts) -> Section:
    rules = [verdict for verdict in verdicts.standing if verdict.finding.fields is None]
    blocks: list[Block] = [_rules(rules)] if rules else []
    for verdict in rules:
        rows = [
            (name, count, 100 * count / (cell_count(current[name]) or 1))
            for name, count in verdict.finding.cells.items()
        ]
        if len(rows) > 1:
            caption = f"{verdict.rule.name}: the images with the greatest share"
            blocks.append(Table(["Image", "Cells", "Percent"], sorted(rows, key=lambda row: -row[2]), caption, shown=6))
        if fences := verdict.finding.fences:
            limits = [(name, *ends) for name, ends in fences.items()]
            blocks.append(Table(["Feature", "Least", "Greatest"], limits, f"{verdict.rule.name}: limits", shown=6))
    text = "The study keeps every cell as it was measured. Exclusions and Winsorising apply to exported tables, "
    return Section("Flagged cells", text + "and `phenolens restore` takes them back.", blocks)


def _rules(verdicts: Sequence[Verdict]) -> Table:
    return Table(
        ["Column", "Result"], [(each.rule.column, " ".join([f"{each}.", *each.finding.notes])) for each in verdicts]
    )


def _typical_measures(fields: Sequence[ImageRecord], current: Current) -> Table:
    medians = field_measures(fields, current).median()
    channels = dict.fromkeys(channel for record in fields for channel in record.channels)
    rows = [(each, *(medians[quality_column(name, each)][0] for name in _MEASURES)) for each in channels]
    caption = f"Medians of {counted(len(fields), 'field')}. `phenolens export samples` gives each field's."
    return Table(["Channel", *_MEASURES], rows, caption)


def _gallery(fields: Sequence[ImageRecord], reasons: Mapping[str, str]) -> Gallery:
    """An ordinary field comes first, to compare with."""
    shown = [record for record in fields if record.name in reasons][:_MOST_THUMBNAILS]
    ordinary = [record for record in fields if record.name not in reasons]
    pictures = []
    for record in [*ordinary[len(ordinary) // 2 :][:1], *shown]:
        with suppress(InputError):  # An image that has gone missing is among the problems.
            pictures.append(_thumbnail(record, reasons.get(record.name, "an ordinary field")))
    caption = "Each field whole, and below it its middle, enlarged."
    return Gallery(pictures, caption + (f" The first {len(shown)} are shown." * (len(shown) < len(reasons))), columns=4)


def _thumbnail(record: ImageRecord, reason: str) -> Picture:
    """Blur does not show in a reduced picture, hence the strip at full resolution."""
    import cv2

    named = [index for index, name in enumerate(record.channels) if name in reason]
    nuclear = nuclear_channel(record.channels)
    shown = sorted(named or range(len(record.channels)), key=lambda index: record.channels[index] != nuclear)
    with record.open() as image:
        whole = composite(image.read(channels=shown[:_MOST_CHANNELS]))
    height, width = whole.shape[:2]
    factor = max(2, math.ceil(_THUMBNAIL / width))
    left, top = max(width - _THUMBNAIL // factor, 0) // 2, max(height - _THUMBNAIL // factor // 2, 0) // 2
    middle = enlarge(
        whole[Box(left, top, left + _THUMBNAIL // factor, top + _THUMBNAIL // factor // 2).slices()], factor
    )
    size = middle.shape[1], max(1, middle.shape[1] * height // width)
    line = np.full((2, size[0], 3), 255, np.uint8)
    return Picture(
        np.vstack([cv2.resize(whole, size, interpolation=cv2.INTER_AREA), line, middle]), f"{record.name}: {reason}"
    )
