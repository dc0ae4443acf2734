"""The sections of a run's report on images' quality and on flagged cells."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from phenolens.errors import InputError
from phenolens.imaging.faults import FEWEST_FIELDS, LEAST_SATURATED, usual
from phenolens.imaging.quality import FieldQuality
from phenolens.imaging.stains import nuclear_channel
from phenolens.imaging.tiling import Box
from phenolens.pipeline.quality_control.measures import comparable_quality, tissue_patches
from phenolens.pipeline.scheduling import is_field
from phenolens.report import Block, Gallery, Picture, Section, Table, composite, enlarge
from phenolens.report.pictures import Rgb
from phenolens.study.cell_table import cell_count
from phenolens.study.field_table import Current
from phenolens.study.records import ImageRecord
from phenolens.study.steps import QUALITY
from phenolens.study.verdicts import EXCLUDE, FLAG, Verdict, Verdicts

_MOST_THUMBNAILS, _THUMBNAIL, _MOST_CHANNELS = 23, 320, 3
_MEASURES = {
    "Sharpness": "Sharpness",
    "PowerLogLogSlope": "Slope of the spectrum",
    "FocusScore": "Focus score",
    "PercentMaximal": "Pixels at the maximum (%)",
}


def field_section(records: Sequence[ImageRecord], current: Current, verdicts: Verdicts) -> Section:
    fields = _measured(records, current)
    rules = [verdict for verdict in verdicts.standing if verdict.finding.fields is not None]
    excluded = verdicts.fields(EXCLUDE)
    reasons = verdicts.fields(FLAG) | excluded
    text = "Focus and saturation are measured on the raw pixels"
    text += ". " if all(map(is_field, fields)) else ", and on a slide in patches of its tissue. "
    if not rules:
        text += f"Blur is found by comparing images, which takes at least {FEWEST_FIELDS} of one kind."
    elif reasons.keys() - excluded.keys():
        text += "Flagged fields stay in every table until `phenolens exclude-fields STUDY --flagged` excludes them."
    blocks: list[Block] = [_rules(rules)] if rules else []
    if reasons:
        blocks.append(_gallery(fields, reasons))
        rows = [(name, "excluded" if name in excluded else "flagged", why) for name, why in reasons.items()]
        blocks.append(Table(["Field", "Status", "Why"], rows))
    if fields:
        blocks.append(_measures_table(fields, current))
    return Section("Image quality", text.strip(), blocks)


def cell_section(current: Current, verdicts: Verdicts) -> Section:
    rules = [verdict for verdict in verdicts.standing if verdict.finding.fields is None]
    blocks: list[Block] = [_rules(rules)] if rules else []
    for verdict in rules:
        heading = verdict.rule.heading
        rows = [
            (name, count, 100 * count / (cell_count(current[name]) or 1))
            for name, count in verdict.finding.cells.items()
        ]
        if len(rows) > 1:
            ranked = sorted(rows, key=lambda row: -row[2])
            blocks.append(Table(["Image", heading, "Share of its cells (%)"], ranked, shown=6))
        if fences := verdict.finding.fences:
            limits = [(name, *ends) for name, ends in fences.items()]
            caption = f"{heading} lie outside these limits."
            blocks.append(Table(["Feature", "Lower limit", "Upper limit"], limits, caption, shown=6))
    text = (
        "The study keeps every cell as it was measured. Exclusions and Winsorising apply to what is exported or "
        "analysed, and `phenolens restore STUDY RULE` takes them back."
    )
    return Section("Flagged cells", text, blocks)


def saturated_channels(records: Sequence[ImageRecord], current: Current) -> dict[str, float]:
    """The percentage of pixels at the maximum, for channels whose typical image is saturated.

    Comparing images with each other cannot show that. The white glass of a colour picture does not count.
    """
    fluorescent = [record for record in _measured(records, current) if record.pixels and not record.pixels.rgb]
    typical = {channel: own.PercentMaximal for channel, own in _typical_quality(fluorescent, current).items()}
    return {channel: percent for channel, percent in typical.items() if LEAST_SATURATED < percent < 100}


def _measured(records: Sequence[ImageRecord], current: Current) -> list[ImageRecord]:
    return [record for record in records if QUALITY in current.get(record.name, {})]


def _typical_quality(fields: Sequence[ImageRecord], current: Current) -> dict[str, FieldQuality]:
    """Each channel's medians."""
    measured = defaultdict(list)
    for record in fields:
        for channel, own in zip(record.channels, comparable_quality(current[record.name][QUALITY]), strict=True):
            measured[channel].append(own)
    return {channel: FieldQuality(*map(usual, np.transpose(rows))) for channel, rows in measured.items()}


def _rules(verdicts: Sequence[Verdict]) -> Table:
    rows = [(each.rule.heading, " ".join([f"{each}.", *each.finding.notes]), each.rule.name) for each in verdicts]
    return Table(["Check", "Result", "Name of the rule"], rows)


def _measures_table(fields: Sequence[ImageRecord], current: Current) -> Table:
    typical = _typical_quality(fields, current)
    known = [name for name in _MEASURES if any(math.isfinite(getattr(own, name)) for own in typical.values())]
    rows = [(channel, *(getattr(own, name) for name in known)) for channel, own in typical.items()]
    caption = f"Medians of {len(fields):,} images. " * (len(fields) > 1)
    caption += "Blur lowers the sharpness. `phenolens export STUDY samples` gives all the measures of each image."
    return Table(["Channel", *map(_MEASURES.__getitem__, known)], rows, caption, shown=20)


def _gallery(fields: Sequence[ImageRecord], reasons: Mapping[str, str]) -> Gallery:
    """An ordinary field comes first, to compare with."""
    shown = [record for record in fields if record.name in reasons][:_MOST_THUMBNAILS]
    ordinary = [record for record in fields if record.name not in reasons]
    first_reason = next(iter(reasons.values()))
    pictures = []
    for record in [*ordinary[len(ordinary) // 2 :][:1], *shown]:
        with suppress(InputError):  # An image that has gone missing is among the problems.
            picture = _thumbnail(record, reasons.get(record.name, first_reason))
            pictures.append(Picture(picture, f"{record.name}: {reasons.get(record.name, 'an ordinary field')}"))
    caption = "Each field, or a patch of a slide, and below it its middle, enlarged."
    return Gallery(pictures, caption + (f" The first {len(shown)} are shown." * (len(shown) < len(reasons))), columns=4)


def _thumbnail(record: ImageRecord, reason: str) -> Rgb:
    """In the channels that the reason names, with a strip at full resolution, as a reduced picture hides blur."""
    import cv2

    named = [index for index, name in enumerate(record.channels) if name in reason]
    nuclear = nuclear_channel(record.channels)
    shown = sorted(named or range(len(record.channels)), key=lambda index: record.channels[index] != nuclear)
    with record.open() as image:
        region = None if is_field(record) else tissue_patches(image)[0]
        whole = composite(image.read(region, channels=shown[:_MOST_CHANNELS]))
    height, width = whole.shape[:2]
    factor = max(2, math.ceil(_THUMBNAIL / width))
    left, top = max(width - _THUMBNAIL // factor, 0) // 2, max(height - _THUMBNAIL // factor // 2, 0) // 2
    middle = enlarge(
        whole[Box(left, top, left + _THUMBNAIL // factor, top + _THUMBNAIL // factor // 2).slices()], factor
    )
    size = middle.shape[1], max(1, middle.shape[1] * height // width)
    line = np.full((2, size[0], 3), 255, np.uint8)
    return np.vstack([cv2.resize(whole, size, interpolation=cv2.INTER_AREA), line, middle])
