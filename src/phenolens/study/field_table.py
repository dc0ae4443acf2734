"""A row for each image: its sample data, its quality measures and what quality control made of it."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

import polars as pl

from phenolens.columns import IMAGE
from phenolens.imaging.quality import FieldQuality, quality_column
from phenolens.study.cell_table import cell_count, samples
from phenolens.study.records import ImageRecord
from phenolens.study.steps import QUALITY, Finished
from phenolens.study.verdicts import EXCLUDE, EXCLUDED, FLAG, QC, Verdicts

COUNT = "Count_Cells"
Current = Mapping[str, Mapping[str, Finished]]


def stored_quality(done: Finished) -> list[dict[str, float | None]]:
    """Each channel's measures by name. A slide's step names its own, and an older study lacks the last."""
    names = done.result.get("measures", FieldQuality._fields)
    return [dict(zip_longest(names, row)) for row in done.result["channels"]]


def field_measures(records: Sequence[ImageRecord], current: Current) -> pl.DataFrame:
    """Each image's name, its count of cells and its quality measures."""
    counts = [cell_count(current.get(record.name, {})) for record in records]
    rows: list[dict[str, float | None]] = [{} for _ in records]
    for record, row in zip(records, rows, strict=True):
        if done := current.get(record.name, {}).get(QUALITY):
            for channel, measures in zip(record.channels, stored_quality(done), strict=True):
                row |= {quality_column(name, channel): value for name, value in measures.items()}
    names = sorted({name for row in rows for name in row})
    return pl.DataFrame(
        [
            pl.Series(IMAGE, [record.name for record in records], pl.String),
            pl.Series(COUNT, counts, pl.Int64),
            *(pl.Series(name, [row.get(name) for row in rows], pl.Float64) for name in names),
        ]
    )


def field_table(records: Sequence[ImageRecord], current: Current, verdicts: Verdicts) -> pl.DataFrame:
    """A rule for fields has a Boolean column, and one for cells a count."""
    measures, names = field_measures(records, current), [record.name for record in records]
    judged = []
    for verdict in verdicts.standing:
        if (flagged := verdict.finding.fields) is None:
            judged.append(
                pl.Series(f"Count_{verdict.rule.name}", [verdict.finding.cells.get(name, 0) for name in names])
            )
        else:
            judged.append(pl.Series(verdict.rule.column, [name in flagged for name in names]))
    if verdicts.acting(EXCLUDE):
        lost = verdicts.excluded_cells(dict(zip(names, measures[COUNT].fill_null(0), strict=True)))
        excluded = verdicts.fields(EXCLUDE)
        judged += [
            pl.Series(EXCLUDED, [name in excluded for name in names]),
            pl.Series("Count_Excluded", list(lost.values())),
        ]
    if any(verdict.finding.fields is not None for verdict in verdicts.standing):
        reasons = verdicts.fields(FLAG) | verdicts.fields(EXCLUDE)
        judged.append(pl.Series(f"{QC}Reason", [reasons.get(name) for name in names], pl.String))
    return samples(records).with_columns(*judged, *measures.drop(IMAGE))
