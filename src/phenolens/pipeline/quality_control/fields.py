"""The rules that judge whole fields."""

import operator
import re
from collections import defaultdict
from typing import Any

import polars as pl

from phenolens.columns import IMAGE, find_name
from phenolens.errors import InputError, counted, listing
from phenolens.imaging.faults import FEWEST_FIELDS, field_faults
from phenolens.imaging.quality import FieldQuality, SlideQuality, quality_column
from phenolens.imaging.stains import nuclear_channel
from phenolens.pipeline.quality_control.evidence import Evidence, Judged
from phenolens.pipeline.quality_control.examples import BAD, learn
from phenolens.pipeline.quality_control.measures import comparable_quality
from phenolens.pipeline.scheduling import is_field
from phenolens.study.field_table import COUNT, field_measures
from phenolens.study.records import ImageRecord
from phenolens.study.steps import QUALITY, SEGMENT
from phenolens.study.verdicts import Finding

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_THRESHOLD = re.compile(r"\s*(.+?)\s*([<>]=?)\s*([-+]?[0-9]*\.?[0-9]+(?:e[-+]?[0-9]+)?)\s*%?\s*", re.IGNORECASE)


def comparable_fields(evidence: Evidence) -> list[list[ImageRecord]]:
    """Fields of one plate, size and set of channels, or slides of one panel, where enough show what is usual."""
    plates = defaultdict(list)
    for record in evidence.records:
        if QUALITY in evidence.steps(record):
            plates[record.plate, is_field(record) and record.bounds, record.channels].append(record)
    return [fields for fields in plates.values() if len(fields) >= FEWEST_FIELDS]


def outlying_fields(evidence: Evidence, _: dict[str, Any]) -> Judged:
    plates = comparable_fields(evidence)
    if not plates:
        raise InputError(
            f"Flagging compares at least {FEWEST_FIELDS} fields of a plate, or slides of a panel, after a run."
        )
    reasons: dict[str, str] = {}
    for fields in plates:
        measures = [comparable_quality(evidence.steps(record)[QUALITY]) for record in fields]
        colour = all(record.pixels and record.pixels.rgb for record in fields)
        faults = field_faults(measures, fields[0].channels, nuclear=_nuclear(evidence, fields[0]), colour=colour)
        reasons |= {record.name: ", ".join(found) for record, found in zip(fields, faults, strict=True) if found}
    alone = sum(QUALITY in evidence.steps(record) for record in evidence.records) - sum(map(len, plates))
    notes = [f"{counted(alone, 'field')} had too few others of their kind to be compared with."] * bool(alone)
    return Judged(Finding("blurred, saturated or blank beside the others", reasons, notes=notes))


def fields_beyond_thresholds(evidence: Evidence, options: dict[str, Any]) -> Judged:
    """A measure without its channel stands for any channel. A missing value is beyond nothing."""
    measures, reasons = field_measures(evidence.records, evidence.current), defaultdict(list)
    channels = dict.fromkeys(channel for record in evidence.records for channel in record.channels)
    meanings = {COUNT: [COUNT]}
    for measure in dict.fromkeys(FieldQuality._fields + SlideQuality._fields):
        columns = {f"{measure}_{channel}": quality_column(measure, channel) for channel in channels}
        columns = {short: full for short, full in columns.items() if full in measures.columns}
        meanings |= {measure: list(columns.values())} if columns else {}
        meanings |= {short: [full] for short, full in columns.items()}
    short_names = {columns[0].casefold(): name for name, columns in meanings.items() if len(columns) == 1}
    for typed in options["where"]:
        if not (match := _THRESHOLD.fullmatch(typed)):
            raise InputError(f"'{typed}' is not a threshold. Write one as 'PercentMaximal_DNA > 0.5', in quotes.")
        name, sign, limit = match.groups()
        name = find_name(short_names.get(name.casefold(), name), list(meanings), kind="measure", where="the study")
        for column in meanings[name]:
            for image, value in measures.filter(_COMPARISONS[sign](measures[column], float(limit)))[
                IMAGE, column
            ].rows():
                reasons[image].append(f"{column.removeprefix('ImageQuality_')} is {value:.4g} ({sign} {limit})")
    found = {record.name: ", ".join(reasons[record.name]) for record in evidence.records if record.name in reasons}
    return Judged(Finding(" or ".join(options["where"]), found))


def fields_like_bad_ones(evidence: Evidence, options: dict[str, Any]) -> Judged:
    """Measures are taken from their plate's median, so that labels carry over to other plates.

    The count of cells is not among them, as a treatment may lower it. A person's label outranks the classifier.
    """
    records = [record for record in evidence.records if QUALITY in evidence.steps(record)]
    labels, names = options["labels"], [record.name for record in records]
    if not (known := [index for index, name in enumerate(names) if name in labels]):
        raise InputError("None of the labelled images has quality measures. They are taken by `phenolens run`.")
    plates = pl.Series([record.plate for record in records], dtype=pl.String)
    features = field_measures(records, evidence.current).drop(IMAGE, COUNT)
    features = features.select(pl.all() - pl.all().median().over(plates))
    wells = [f"{record.plate} {record.well or record.name}" for record in (records[index] for index in known)]
    model, validation, about = learn(features[known], [labels[names[index]] for index in known], options, groups=wells)
    chances = model.probabilities(features)[:, model.classes.index(BAD)]
    reasons = {
        name: "labelled bad" if name in labels else f"classified as bad (probability {chance:.2f})"
        for name, chance in zip(names, chances, strict=True)
        if (labels[name] == BAD if name in labels else chance > 0.5)
    }
    unused = sorted(set(labels) - set(names))
    notes = [f"These labelled images have no quality measures: {listing(unused)}."] * bool(unused)
    return Judged(Finding(about, reasons, notes=notes, validation=validation))


def _nuclear(evidence: Evidence, record: ImageRecord) -> str | None:
    segmented = evidence.steps(record).get(SEGMENT)
    return record.channels[segmented.step.settings["channels"][0]] if segmented else nuclear_channel(record.channels)
