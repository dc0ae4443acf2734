"""The part that each well plays: a control, or a replicate of a treatment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from phenolens.columns import PLATE, TIME, WELL, bare, find_name
from phenolens.errors import InputError, listing
from phenolens.formats.tables.reading import as_text
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.settings import ProfileSettings
from phenolens.profiling.table import CELL_COUNT, Mask, Profiles
from phenolens.wells import parse_well

NAME = "Metadata_Treatment_Name"
"""A well's treatment in words: the values of all the `--treatment` columns. Missing for a control."""
IS_CONTROL = "Metadata_Is_Control"
CELLS = CELL_COUNT

_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?")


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
    def time(self) -> tuple[str, ...]:
        return (TIME,) if TIME in self.context else ()


def read_design(wells: Profiles, settings: ProfileSettings, ledger: Ledger) -> tuple[Profiles, Design]:
    """The wells that are controls or have a treatment, with `IS_CONTROL` and `NAME`."""
    assert settings.controls is not None
    metadata = wells.metadata.drop(NAME, IS_CONTROL, strict=False)
    treatment = list(dict.fromkeys(_column(name, metadata) for name in settings.treatment_columns))
    truth, batch = (name and _column(name, metadata) for name in (settings.truth, settings.batch))
    if TIME in metadata.columns and TIME not in treatment and metadata[TIME].n_unique() > 1:
        treatment.append(TIME)
    named = dict.fromkeys(name for name in (*treatment, truth, batch) if name)
    metadata = metadata.with_columns(as_text(metadata[name]) for name in named)
    is_control = pl.Series(IS_CONTROL, wells_with(metadata, settings.controls))
    metadata = metadata.with_columns(is_control, *(_one_spelling(metadata[name]) for name in treatment[1:]))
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


def wells_with(metadata: pl.DataFrame, typed: str) -> Mask:
    """The rows that `COL=VAL` or `COL=VAL,VAL` names. Letter case and the spelling of a number or well do not matter.

    >>> wells_with(pl.DataFrame({"Metadata_Dose": ["0.0", "1", None]}), "dose=0")
    array([ True, False, False])
    """
    name, equals, wanted = typed.partition("=")
    if not equals:
        raise InputError(f"The controls are '{typed}'. Give a column and its value, such as compound=DMSO.")
    column = as_text(metadata[_column(name, metadata)]).fill_null("")
    meanings = {value: _meaning(value, column.name) for value in column.unique(maintain_order=True)}
    # A compound's name may hold commas, so the whole is tried first.
    parts = [wanted] if _meaning(wanted, column.name) in meanings.values() else wanted.split(",")
    if lacking := [part for part in parts if _meaning(part, column.name) not in meanings.values()]:
        commonest = (
            column.filter(column != "").value_counts(name="\0").sort("\0", column.name, descending=[True, False])
        )
        raise InputError(
            f"No well has {bare(column.name)} '{lacking[0].strip()}', so there are no such controls. "
            f"Choose from: {listing(commonest[column.name], 20)}."
        )
    chosen = {_meaning(part, column.name) for part in parts}
    return column.is_in([value for value, meaning in meanings.items() if meaning in chosen]).to_numpy()


def _column(typed: str, metadata: pl.DataFrame) -> str:
    return find_name(typed.strip().removeprefix("Image_"), metadata.columns, where="the wells' descriptions")


def _meaning(text: str, column: str) -> object:
    text = text.strip().casefold()
    if column == WELL:
        return parse_well(text) or text
    return float(text) if column != PLATE and _NUMBER.fullmatch(text) else text


def _one_spelling(column: pl.Series) -> pl.Series:
    """A dose of 1 on one plate and of 1.0 on another is one dose."""
    first: dict[object, str] = {}
    values = sorted(column.drop_nulls().unique(), key=lambda text: (len(text), text))
    return column.replace({text: first.setdefault(_meaning(text, column.name), text) for text in values})


def _refuse_twins(column: pl.Series) -> None:
    seen: dict[str, str] = {}
    for text in column.drop_nulls().unique().sort():
        if seen.setdefault(text.casefold(), text) != text:
            raise InputError(
                f"{bare(column.name)} has both '{seen[text.casefold()]}' and '{text}', which differ only in letter "
                "case. Spell them alike if they are one thing, and tell them apart by more than that if not."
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
