"""The part that each well plays: a control, or a replicate of a treatment."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from phenolens.columns import PLATE, TIME, WELL, bare, find_name
from phenolens.errors import InputError
from phenolens.formats.tables.keys import named, rows_with
from phenolens.formats.tables.reading import as_text
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.settings import ProfileSettings
from phenolens.profiling.table import Mask, Profiles

NAME = "Metadata_Treatment_Name"
"""A well's treatment in words: the values of all the `--treatment` columns. Missing for a control."""
IS_CONTROL = "Metadata_Is_Control"
_UNKNOWN = ("unknown", "na", "n/a", "nan")


@dataclass(frozen=True)
class Design:
    """The columns that the settings name, as the table spells them."""

    treatment: tuple[str, ...]
    context: tuple[str, ...] = ()
    """Those of `treatment` in which a well's controls must agree with it, such as the time or the cell line."""
    truth: str | None = None
    batch: str | None = None

    @property
    def compound(self) -> str:
        return self.treatment[0]

    @property
    def columns(self) -> list[str]:
        """Those that describe a treatment."""
        return list(dict.fromkeys([NAME, *self.treatment, *filter(None, [self.truth])]))

    @property
    def time(self) -> tuple[str, ...]:
        return (TIME,) if TIME in self.context else ()


def read_design(wells: Profiles, settings: ProfileSettings, ledger: Ledger) -> tuple[Profiles, Design]:
    """The wells that are controls or have a treatment, with `IS_CONTROL` and `NAME`."""
    assert settings.controls is not None
    metadata = wells.metadata.drop(NAME, IS_CONTROL, strict=False)
    treatment = list(dict.fromkeys(_column(name, metadata) for name in settings.treatment_columns))
    truth, batch = (name and _column(name, metadata) for name in (settings.truth, settings.batch))
    batch = batch or next(iter(named(metadata.columns, ["batch"])), None)
    if TIME in metadata.columns and TIME not in treatment and metadata[TIME].n_unique() > 1:
        treatment.append(TIME)
    used = dict.fromkeys(name for name in (*treatment, truth, batch) if name)
    metadata = metadata.with_columns(as_text(metadata[name]) for name in used)
    if truth:
        metadata = metadata.with_columns(pl.when(~pl.col(truth).str.to_lowercase().is_in(_UNKNOWN)).then(truth))
    is_control = pl.Series(IS_CONTROL, wells_with(metadata, settings.controls))
    metadata = metadata.with_columns(is_control, *(pl.col(name).min().over(comparable(name)) for name in treatment[1:]))
    for name in filter(None, (treatment[0], truth)):
        _refuse_twins(metadata[name].filter(~is_control))
    stray = ~is_control & metadata[treatment[0]].is_null()
    if (is_control | stray).all():
        raise InputError(f"Every well is a control or has no {bare(treatment[0])}. Check --controls and --treatment.")
    ledger.wells("design", metadata.filter(stray), f"is no control, and has no {bare(treatment[0])}")
    kept = Profiles(metadata.with_columns(_names(metadata, treatment)), wells.values, wells.features)
    kept = kept.take(~stray.to_numpy())
    context = [name for name in treatment[1:] if name == TIME or _has_own_controls(kept.metadata, name)]
    return kept, Design(tuple(treatment), tuple(context), truth or None, batch or None)


def well_keys(metadata: pl.DataFrame) -> list[str]:
    return [name for name in (PLATE, WELL, TIME) if name in metadata.columns]


def among(wells: pl.DataFrame, others: pl.DataFrame) -> Mask:
    """Which rows lie in a well that `others` has."""
    marked = others.select(well_keys(others)).unique().with_columns(pl.lit(True).alias("\0"))
    found = wells.select(well_keys(others)).join(
        marked, well_keys(others), "left", nulls_equal=True, maintain_order="left"
    )
    return found["\0"].is_not_null().to_numpy()


def wells_with(metadata: pl.DataFrame, typed: str) -> Mask:
    """The rows that `COL=VAL` or `COL=VAL,VAL` names. Letter case and the spelling of a number do not matter.

    >>> wells_with(pl.DataFrame({"Metadata_Dose": ["0.0", "1", None]}), "dose=0")
    array([ True, False, False])
    """
    name, equals, wanted = typed.partition("=")
    if not equals:
        raise InputError(f"The controls are '{typed}'. Give a column and its value, such as compound=DMSO.")
    return rows_with(as_text(metadata[_column(name, metadata)]), wanted).to_numpy()


def comparable(column: str) -> pl.Expr:
    """Text in which 1 and 1.0 are equal. 007 is a name, and stays as it is."""
    number = pl.when(~pl.col(column).str.contains("^0[0-9]")).then(pl.col(column).cast(pl.Float64, strict=False))
    return pl.coalesce(number.cast(pl.String), pl.col(column).str.to_lowercase()).alias(column)


def _column(typed: str, metadata: pl.DataFrame) -> str:
    return find_name(typed, metadata.columns, where="the wells' descriptions")


def _refuse_twins(column: pl.Series) -> None:
    seen: dict[str, str] = {}
    for text in column.drop_nulls().unique().sort():
        if (twin := seen.setdefault(text.casefold().removesuffix(".0"), text)) != text:
            raise InputError(
                f"{bare(column.name)} has both '{twin}' and '{text}'. "
                "Spell them alike if they are one thing, and tell them apart by more than that if not."
            )


def _names(metadata: pl.DataFrame, treatment: Sequence[str]) -> pl.Series:
    """Values are joined by spaces, unless that would give two treatments one name."""
    parts = [pl.format("time {}", name) if name == TIME else pl.col(name) for name in treatment]
    names = pl.concat_str(parts, separator=" ", ignore_nulls=True)
    if metadata.select(names).n_unique() < metadata.n_unique(list(treatment)):
        names = pl.concat_str([part.fill_null("") for part in parts], separator=" / ")
    return metadata.select(pl.when(~pl.col(IS_CONTROL)).then(names).alias(NAME)).to_series()


def _has_own_controls(metadata: pl.DataFrame, name: str) -> bool:
    """True of a cell line, each of which has controls; not of a dose, where the controls have 0 or nothing."""
    controls, treated = (set(metadata.filter(pl.col(IS_CONTROL) == side)[name]) for side in (True, False))
    return len(controls) > 1 and treated <= controls
