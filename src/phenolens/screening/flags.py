"""Reasons to doubt a well. A flag is only ever shown: the well keeps its score."""

import polars as pl

from phenolens.columns import PLATE, TIME, WELL
from phenolens.errors import Problem, counted, listing
from phenolens.screening.controls import NEGATIVE, ROLE
from phenolens.screening.design import PART, parts, taking_part
from phenolens.screening.layout import IMAGES
from phenolens.study.verdicts import EXCLUDE, FLAG, Verdicts

FLAGS = "flags"
NO_CELLS, NO_SCORE, FEW_CELLS, TOXIC, BAD_FIELDS = "no cells", "no score", "few cells", "toxic", "bad fields"

_TOXIC_BELOW = 0.5


def flag_wells(wells: pl.DataFrame, verdicts: Verdicts, fewest: int) -> tuple[pl.DataFrame, list[Problem]]:
    """The wells with `viability`, their cells per field as a share of the negative controls', and `FLAGS`."""

    def among(images: dict[str, str]) -> pl.Expr:
        return (
            pl.col(IMAGES).list.eval(pl.element().is_in(pl.Series(list(images), dtype=pl.String).implode())).list.sum()
        )

    excluded = verdicts.fields(EXCLUDE)
    wells = wells.with_columns(
        fields=pl.col(IMAGES).list.len() - among(excluded), bad_fields=among(verdicts.fields(FLAG) | excluded)
    )
    density = pl.col("cells") / pl.col("fields").replace(0, None)
    usual = density.filter(pl.col(ROLE) == NEGATIVE).median().fill_null(density.median()).over(PART)
    wells = wells.with_columns(viability=pl.when(usual > 0).then(density / usual))
    doubts = {
        NO_CELLS: pl.col("cells") == 0,
        NO_SCORE: (pl.col("scored_cells") == 0) & (pl.col("cells") > 0),
        FEW_CELLS: pl.col("scored_cells").is_between(1, fewest - 1),
        TOXIC: (pl.col("viability") < _TOXIC_BELOW) & (pl.col("cells") > 0),
        BAD_FIELDS: pl.col("bad_fields") > 0,
    }
    problems = [
        Problem(name, f"no cells to score in {counted(empty.height, 'well')}: {listing(empty[WELL], 24)}")
        for name, empty in parts(taking_part(wells).filter(scored_cells=0), [PLATE, TIME])
    ]
    return wells.with_columns(joined(doubts).alias(FLAGS)), problems


def joined(flags: dict[str, pl.Expr]) -> pl.Expr:
    """The names of those that hold, or null."""
    names = (pl.when(holds).then(pl.lit(name)) for name, holds in flags.items())
    return pl.concat_str(names, separator="; ", ignore_nulls=True).replace("", None)
