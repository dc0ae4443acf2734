"""Which wells are controls: those that the plate map says, and those that people marked on the plate."""

import re
from collections.abc import Sequence

import polars as pl

from phenolens.columns import IMAGE, MAP_CONFLICT, PLATE, WELL, bare, find_name
from phenolens.errors import InputError, listing
from phenolens.files import PathLike
from phenolens.formats.tables.keys import rows_with
from phenolens.phenotyping.changes import WellMark, WellRole
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.workspace import Workspace
from phenolens.screening.layout import COLUMN, IMAGES, ROW, Layout, layout_of, well_name
from phenolens.wells import ROW_NAMES, parse_well

POSITIVE, NEGATIVE, SAMPLE, OMITTED = "positive", "negative", "sample", "omitted"
ROLE = "role"

_USUAL = {
    POSITIVE: re.compile(r"pos(itive)?[\W_]*(con(trol)?|ctrl)?"),
    NEGATIVE: re.compile(r"neg(ative)?[\W_]*(con(trol)?|ctrl)?"),
}


def mark_wells(
    study: PathLike | Workspace, wells: Sequence[str], role: WellRole | None, *, plate: str | None = None
) -> None:
    """Give wells the role positive, negative, sample or omitted, on one plate or all. `None` takes it back."""
    work = Workspace.of(study)
    if not wells or (wrong := [text for text in wells if not parse_well(text)]):
        raise InputError(f"'{listing(wrong if wells else [])}' is not a well. Write wells as A01.")
    if plate is not None:
        plates = layout_of(work.now().cells).wells[PLATE].unique(maintain_order=True).to_list()
        plate = find_name(plate, plates, kind="plate", where="the study")
    work.save(WellMark, plate=plate, wells=[str(parse_well(text)) for text in wells], role=role)


def well_roles(now: Snapshot, positive: str | None, negative: str | None) -> pl.Series:
    """The role of each well of the layout. A mark outranks the plate map, and a later mark an earlier one.

    A well that the map lists twice is omitted.
    """
    layout = layout_of(now.cells)
    wells, nowhere = layout.wells, pl.repeat(False, layout.wells.height, eager=True)
    high = nowhere if positive is None else _matching(now, layout, positive, "--positive")
    low = nowhere if negative is None else _matching(now, layout, negative, "--negative")
    if (high & low).any():
        first = well_name(*wells.filter(high & low).row(0)[:3])
        raise InputError(f"{first} is both {positive} and {negative}. Give controls that have no well in common.")
    mapped = pl.select(pl.when(high).then(pl.lit(POSITIVE)).when(low).then(pl.lit(NEGATIVE)).otherwise(pl.lit(SAMPLE)))
    samples, unknown = now.cells.index.samples, nowhere
    if MAP_CONFLICT in samples.columns:
        disputed = set(samples.filter(pl.col(MAP_CONFLICT) != "")[IMAGE])
        unknown = pl.Series([not disputed.isdisjoint(images) for images in wells[IMAGES].to_list()])
    roles = unmarked = mapped.to_series().set(unknown, OMITTED)
    for mark in now.changes(WellMark):
        marked = wells[WELL].is_in(mark.wells) & (mark.plate is None or wells[PLATE] == mark.plate)
        roles = unmarked.zip_with(marked, roles) if mark.role is None else roles.set(marked, mark.role)
    return roles.alias(ROLE)


def usual_controls(layout: Layout) -> dict[str, str]:
    """By role, `COL=VAL` where the plate map calls its controls something like `positive` or `negcon`."""
    return {
        role: f"{bare(name)}={value}"
        for name in reversed(layout.described)
        for value in layout.wells[name].drop_nulls().unique().sort()
        for role, usual in _USUAL.items()
        if usual.fullmatch(value.casefold())
    }


def _matching(now: Snapshot, layout: Layout, typed: str, flag: str) -> pl.Series:
    name, equals, wanted = typed.partition("=")
    if not equals:
        raise InputError(f"{flag} is '{typed}'. Give a column and its value, such as {flag} compound=DMSO.")
    return rows_with(_column(now, layout, name), wanted)


def _column(now: Snapshot, layout: Layout, typed: str) -> pl.Series:
    """`row` and `column` name the plate's own, so that controls can be given with no plate map."""
    name = bare(typed.strip()).casefold()
    if name not in (ROW, COLUMN) or name in (bare(each).casefold() for each in layout.described):
        return layout.column(now.cells, typed)
    lines = layout.wells[name]
    return lines.cast(pl.String) if name == COLUMN else pl.Series(ROW, ROW_NAMES).gather(lines - 1)
