"""What each well holds: a plate map joined on its keys, and annotations joined on the columns that wells have too."""

import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from phenolens.columns import PLATE, WELL, bare
from phenolens.errors import InputError, Problem, listing
from phenolens.formats.tables import TableLike, read_samples, sample_keys
from phenolens.formats.tables.keys import metadata_name, named
from phenolens.formats.tables.numbers import with_points
from phenolens.formats.tables.reading import as_text, is_table, load_typed
from phenolens.formats.tables.samples import without_unknown_keys
from phenolens.profiling.design import comparable
from phenolens.profiling.settings import ProfileSettings

UNNAMED = "plate"
"""The plate of a table that names none, and of a data frame."""


@dataclass(frozen=True)
class PlateMap:
    samples: pl.DataFrame | None
    annotations: pl.DataFrame | None
    settings: ProfileSettings

    @classmethod
    def of(cls, settings: ProfileSettings) -> "PlateMap":
        samples = None if settings.samples is None else _with_layouts(read_samples(settings.samples), settings.samples)
        notes = None if settings.annotations is None else _read_annotations(settings.annotations)
        return cls(samples, notes, settings)

    def describe(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The same rows with the map's columns, which replace those of the same name."""
        if self.samples is not None:
            samples = without_unknown_keys(self.samples, rows.columns)
            keys = sample_keys(samples)
            if lacking := [bare(key) for key in keys if key not in rows.columns]:
                raise InputError(
                    f"{_name(self.settings.samples, 'The plate map')} tells its rows apart by {listing(lacking)}, but "
                    "the wells have no one value for that. Give a plate map with a row for each well."
                )
            replaced = set(_shared(rows, samples)) - set(keys)
            rows = rows.drop(replaced).join(samples, keys, "left", maintain_order="left")
        return rows if self.annotations is None else self._annotated(rows, self.annotations)

    def mismatches(self, wells: pl.DataFrame) -> list[Problem]:
        if self.samples is None:
            return []
        keys = sample_keys(without_unknown_keys(self.samples, wells.columns))
        where = _name(self.settings.samples, "the plate map")
        unlisted, unseen = wells.join(self.samples, keys, "anti"), self.samples.join(wells, keys, "anti")
        if unlisted.height == wells.height:
            raise InputError(
                f"No row of {where} matches a well. It has {_places(unseen, keys)}, and the data have "
                f"{_places(unlisted, keys)}. Spell the plates and wells alike."
            )
        if PLATE in keys:
            unseen = unseen.join(wells, PLATE, "semi")
        faults = {"with data but no row in": unlisted, "with no data, though listed in": unseen}
        return [
            Problem(f"Wells {fault} {where}", f"{found.height:,}, namely {_places(found, keys)}")
            for fault, found in faults.items()
            if found.height
        ]

    def _annotated(self, rows: pl.DataFrame, notes: pl.DataFrame) -> pl.DataFrame:
        where, shared = _name(self.settings.annotations, "The table of annotations"), _shared(rows, notes)
        if not shared or len(shared) == notes.width:
            raise InputError(
                f"{where} must have a column that the wells have too, such as the compound, and one that they lack. "
                f"It has {listing(notes.columns)}, and they have {listing(map(bare, rows.columns), 20)}."
            )
        keys, own = list(shared), {theirs: ours for ours, theirs in shared.items()}
        notes = notes.rename(lambda name: own.get(name) or metadata_name(name))
        notes = notes.with_columns(map(comparable, keys)).drop_nulls(keys).unique(maintain_order=True)
        if (twice := notes.filter(notes.select(keys).is_duplicated())).height:
            raise InputError(f"{where} lists {_places(twice[:1], keys)} twice, with different values. Keep one row.")
        wanted = pl.DataFrame([as_text(rows[name]) for name in keys]).select(map(comparable, keys))
        return rows.with_columns(wanted.join(notes, keys, "left", maintain_order="left").drop(keys))


def _read_annotations(source: TableLike) -> pl.DataFrame:
    """As text, with a dose of 0,5 as 0.5."""
    table = load_typed(source, lambda _: False)
    return with_points(table, [column.name for column in table.frame if column.str.contains(",").any()])


def _with_layouts(samples: pl.DataFrame, source: TableLike) -> pl.DataFrame:
    """In pycytominer's layout a table gives each barcode's layout, and `platemap/` beside it holds the layouts."""
    names = named(samples.columns, ["platemapname"])
    if not names or sample_keys(samples) != [PLATE] or not isinstance(source, str | os.PathLike):
        return samples
    folder = Path(source).parent / "platemap"
    files = {path.stem: path for path in sorted(folder.glob("*")) if is_table(path)}
    plates = []
    for (name,), own in samples.group_by(names[0], maintain_order=True):
        if name not in files:
            raise InputError(f"{source} names the layout '{name or ''}', but {folder} has no such file. Put it there.")
        layout = read_samples(files[name])
        if WELL not in layout.columns:
            raise InputError(f"{files[name]} has no column of wells. Name one well_position.")
        plates.append(own.join(layout.drop(list(_shared(layout, own))), how="cross"))
    return pl.concat(plates, how="diagonal")


def _shared(ours: pl.DataFrame, theirs: pl.DataFrame) -> dict[str, str]:
    """Their name for each of our columns that they have too, whatever its prefix and letter case."""
    known = {bare(name).casefold(): name for name in theirs.columns}
    return {name: known[bare(name).casefold()] for name in ours.columns if bare(name).casefold() in known}


def _places(rows: pl.DataFrame, keys: list[str]) -> str:
    return listing(rows.select(pl.concat_str(keys, separator=" ", ignore_nulls=True)).to_series().sort(), 4)


def _name(source: object, otherwise: str) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else otherwise
