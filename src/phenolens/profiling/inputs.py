"""From a study, tables of cells or tables of wells, to one table with a row for each well."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import polars as pl

from phenolens.columns import BORDER, IMAGE, LABEL, PLATE, WELL, bare
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.files import PathLike
from phenolens.formats.tables import TableLike, read_table
from phenolens.formats.tables.keys import COLUMN, ROW, find_keys, named
from phenolens.formats.tables.reading import as_text
from phenolens.profiling.design import among, well_keys
from phenolens.profiling.fitted import Fit, FittedRecipe, FittedStep, run_steps
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.parts import InParquet, InSpool, Part
from phenolens.profiling.plate_map import UNNAMED, PlateMap
from phenolens.profiling.roles import is_identifier
from phenolens.profiling.settings import MEASURED, ProfileSettings
from phenolens.profiling.sources import CellSource
from phenolens.profiling.steps.aggregating import Aggregate
from phenolens.profiling.steps.step import HELD_OUT, Context
from phenolens.profiling.table import CELL_COUNT, Profiles, numeric_columns
from phenolens.tasks.runner import Runner
from phenolens.wells import well_at

if TYPE_CHECKING:  # Tables are profiled without the imports that a study needs.
    from phenolens.phenotyping.workspace import Workspace

Sources: TypeAlias = "Workspace | TableLike | Sequence[TableLike]"

_COUNTS = ("objectcount", "countcells", "cellcount", "ncells", "numcells", "numberofcells", "countnuclei")
_ROWS_A_WELL = 1.5  # Up to this mean, the rows are wells, and some are there twice by mistake.


@dataclass(frozen=True)
class Inputs:
    rows: CellSource
    are_cells: bool
    plate_map: PlateMap
    ledger: Ledger
    """What was left out in reading."""
    problems: list[Problem]
    study: Path | None = None
    runner: Runner | None = None

    @classmethod
    def of(
        cls, source: Sources, settings: ProfileSettings, runner: Runner | None = None, shared: Path | None = None
    ) -> "Inputs":
        """With `shared`, a folder that the workers see, they read text files and leave them there as Parquet."""
        plate_map, ledger = PlateMap.of(settings), Ledger()
        given: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
        if not given:
            raise InputError("There is nothing to profile. Give a study, or tables of cells or of wells.")
        if any(map(_is_study, given)):
            from phenolens.phenotyping.workspace import Workspace
            from phenolens.profiling.study_cells import cells_of

            if len(given) > 1:
                raise InputError("Give one study, or else tables. `phenolens add` puts several plates in one study.")
            work = Workspace.of(given[0])
            if settings.features in (None, MEASURED):
                parts = cells_of(work, settings.classes, ledger=ledger, runner=runner).parts
            else:
                from phenolens.profiling.pixels import pixel_source

                parts = pixel_source(work, settings, ledger, runner or Runner()).parts
            placed = [_placed(part, UNNAMED, str(work.study.folder), cells=True) for part in parts]
            return cls(CellSource(placed), True, plate_map, ledger, [], work.study.folder, runner)
        if settings.features not in (None, MEASURED):
            raise InputError(f"--features {settings.features} needs images. Give a study, or leave the option out.")
        if all(map(_is_path, given)):
            given.sort(key=str)
        names = [str(each) if _is_path(each) else f"Table {number}" for number, each in enumerate(given, 1)]
        plates = [_plate_of(each, number, given) for number, each in enumerate(given, 1)]
        if runner and shared and all(_is_path(each) and Path(each).is_file() for each in given):
            parts = _read_by_workers(given, settings.columns, ledger, runner, shared)
        else:
            parts = [_read(each, name, settings.columns, ledger) for each, name in zip(given, names, strict=True)]
        ledger.entries = list(dict.fromkeys(ledger.entries))
        cells = _are_cells(parts, names)
        placed = [_placed(*each, cells=cells) for each in zip(parts, plates, names, strict=True)]
        _refuse_repeats(placed, names, cells=cells)
        problems = _uneven(parts, names)
        if cells and LABEL not in parts[0].roles.metadata.values():
            problems.append(Problem(names[0], "a well has several rows but no cell ids. The rows are taken as cells"))
        return cls(CellSource(placed), cells, plate_map, ledger, problems, runner=runner)

    def wells(self, steps: FittedRecipe, context: Context, held_out: pl.DataFrame | None = None) -> Fit:
        """A row for each well, in order, with the plate map. `steps` work on cells, blind to `held_out`."""
        if self.are_cells:
            wells, steps = self._summarised(steps, context, held_out)
        elif len(steps.steps) > 1 or not all(isinstance(each.step, Aggregate) for each in steps.steps):
            names = listing(each.step.name for each in steps.steps)
            raise InputError(f"The steps {names} work on cells, but these tables hold wells. Give tables of cells.")
        else:
            wells = Profiles.concatenate(list(self.rows.batches()))
            wells = replace(wells, metadata=self.plate_map.describe(wells.metadata))
        keys = well_keys(wells.metadata)
        if WELL not in keys or wells.metadata.select(keys).is_duplicated().any():
            raise InputError("The recipe must give one profile for each well. Leave `level` and `by` off its summary.")
        wells = wells.take(np.argsort(wells.groups(keys)[1]))
        metadata = wells.metadata.drop(HELD_OUT, BORDER, LABEL, strict=False)
        if counts := sorted(named(metadata.columns, _COUNTS), key=lambda name: name != CELL_COUNT):
            numbers = (pl.col(name).cast(pl.Float64, strict=False) for name in counts)
            metadata = metadata.with_columns(
                pl.coalesce(numbers).round().cast(pl.Int64, strict=False).alias(CELL_COUNT)
            )
            metadata = metadata if metadata[CELL_COUNT].count() else metadata.drop(CELL_COUNT)
        return Fit(replace(wells, metadata=metadata), steps)

    def _summarised(self, steps: FittedRecipe, context: Context, held_out: pl.DataFrame | None) -> Fit:
        if not steps.steps:
            steps = replace(steps, steps=(FittedStep(Aggregate()),))
        first, *others = (each.step for each in steps.steps)
        if isinstance(first, Aggregate) and not (others or first.on_controls):
            wells, steps = run_steps(steps, self.rows, context)
            return Fit(replace(wells, metadata=self.plate_map.describe(wells.metadata)), steps)
        complete = partial(_described, self.plate_map, held_out)
        return run_steps(steps, CellSource([part.completed(complete) for part in self.rows.parts]), context)


def _described(plate_map: PlateMap, held_out: pl.DataFrame | None, cells: pl.DataFrame) -> pl.DataFrame:
    cells = plate_map.describe(cells)
    return cells if held_out is None else cells.with_columns(pl.Series(HELD_OUT, among(cells, held_out)))


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_study(source: Any) -> bool:
    if _is_path(source):
        return Path(source).is_dir()
    from phenolens.phenotyping.workspace import Workspace

    return isinstance(source, Workspace)


def _plate_of(source: Any, number: int, given: list[Any]) -> str:
    """For a table that names no plate: its file's name, or its folder's where files share their name."""
    if not _is_path(source):
        return UNNAMED if len(given) == 1 else f"{UNNAMED} {number}"
    path = Path(source).absolute()
    namesakes = sum(_is_path(each) and Path(each).name == path.name for each in given)
    return path.parent.name if namesakes > 1 else Path(path.name.removesuffix(".gz")).stem


def _read_by_workers(
    files: Sequence[PathLike], described: Sequence[str], ledger: Ledger, runner: Runner, shared: Path
) -> list[Part]:
    jobs = [(Path(file).absolute(), str(file), shared / f"{number}.parquet") for number, file in enumerate(files)]
    for folder in {shared, *(file.parent for file, _, _ in jobs)}:
        runner.require_shared(folder)
    found = list(runner.map(partial(_read_to_share, described), jobs, "Reading tables"))
    ledger.entries += [entry for _, own in found for entry in own.entries]
    return [part for part, _ in found]


def _read_to_share(described: Sequence[str], job: tuple[Path, str, Path]) -> tuple[Part, Ledger]:
    (file, name, copy), ledger = job, Ledger()
    part = _read(file, name, described, ledger)
    if isinstance(part.storage, InSpool):
        with copy.open("wb") as opened:
            part.storage.table.load().write_parquet(opened, compression="lz4", statistics=False)
        part = replace(part, storage=InParquet(copy, part.storage.most_rows))
    return part, ledger


def _read(source: Any, name: str, described: Sequence[str], ledger: Ledger) -> Part:
    """The `described` columns describe wells, even if they hold numbers."""
    wanted = {bare(each).casefold() for each in described}

    def is_named(column: str) -> bool:
        return bare(column).casefold() in wanted

    if _is_path(source) and Path(source).suffix.lower() == ".parquet" and Path(source).is_file():
        columns = list(CellSource.of(source).parts[0].roles.features)
    elif _is_path(source):
        source = read_table(source, text_columns=lambda column: is_identifier(column) or is_named(column))
        columns, source = source.columns, iter([source])  # The tables of an iterator wait on disk.
    else:
        columns = list(numeric_columns(source))
    try:
        part = CellSource.of(source, ledger=ledger, metadata=tuple(filter(is_named, columns))).parts[0]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if part.storage.most_rows == 0:
        raise InputError(f"{name} has a header but no rows. Export the table again.")
    keys = find_keys(list(part.roles.metadata.values()))
    return part.completed(partial(_with_wells, keys[ROW], keys[COLUMN], name)) if ROW in keys else part


def _with_wells(row: str, column: str, name: str, rows: pl.DataFrame) -> pl.DataFrame:
    """For a table that has a row and a column instead."""
    typed = (as_text(rows[row]).fill_null("") + " " + as_text(rows[column]).fill_null("")).alias(WELL)
    wells = {text: well_at(*text.rsplit(" ", 1)) for text in typed.unique(maintain_order=True)}
    if wrong := [text for text, well in wells.items() if well is None]:
        raise InputError(f"{name}: the row and column '{wrong[0]}' are no well. Correct them, or add a column 'well'.")
    return rows.with_columns(typed.replace({text: str(well) for text, well in wells.items()}))


def _are_cells(parts: Sequence[Part], names: Sequence[str]) -> bool:
    """Cell ids alone do not tell: a table of wells often has their mean."""
    crowded, single = list[str](), list[str]()
    for part, name in zip(parts, names, strict=True):
        rows = part.metadata()
        if WELL not in rows.columns:
            (crowded if LABEL in rows.columns else single).append(name)
        elif rows.height > _ROWS_A_WELL * rows.n_unique(well_keys(rows)):
            crowded.append(name)
        elif LABEL not in rows.columns:
            single.append(name)
    if crowded and single:
        raise InputError(
            f"{crowded[0]} has several rows for a well, and {single[0]} has one. "
            "Give tables of cells or tables of wells, not both."
        )
    return bool(crowded)


def _placed(part: Part, plate: str, name: str, *, cells: bool) -> Part:
    """With a plate and a well for each row. Cells that lie in no wells go by their image, and profiles by their row."""
    known = list(part.roles.metadata.values())
    if cells and not {WELL, IMAGE} & {*known} and ROW not in find_keys(known):
        raise InputError(f"{name} does not say which well each cell is in. Give it a column 'well'.")
    return part.completed(partial(_with_places, plate, name, cells=cells))


def _with_places(plate: str, name: str, rows: pl.DataFrame, *, cells: bool) -> pl.DataFrame:
    known = rows.columns
    stand_in = pl.col(IMAGE) if IMAGE in known else pl.format("row {}", pl.int_range(1, pl.len() + 1))
    rows = rows.with_columns(
        (pl.col(PLATE).fill_null(plate) if PLATE in known else pl.lit(plate)).alias(PLATE),
        (pl.col(WELL) if WELL in known else stand_in).alias(WELL),
    )
    if IMAGE in known and cells:
        return rows.with_columns(pl.col(WELL).fill_null(pl.col(IMAGE)))
    if rows[WELL].has_nulls():
        raise InputError(f"{name}: row {rows[WELL].is_null().arg_true()[0] + 1} has no well. Fill it in.")
    return rows


def _refuse_repeats(parts: Sequence[Part], names: Sequence[str], *, cells: bool) -> None:
    """A well's cells may lie in several files, so only a file that is given twice can be told."""
    if len({Path(name).resolve() for name in names}) < len(names):
        raise InputError(f"A file is given twice among {listing(names)}. Give each once.")
    if cells:
        return
    tables = (part.metadata().with_columns(pl.lit(name).alias("\0")) for part, name in zip(parts, names, strict=True))
    rows = pl.concat(tables, how="diagonal_relaxed")
    keys = well_keys(rows)
    if (twice := rows.filter(rows.select(keys).is_duplicated()).sort(keys)).height:
        raise InputError(
            f"Well {' '.join(filter(None, twice.select(keys).row(0)))} has two profiles, in "
            f"{listing(dict.fromkeys(twice[chr(0)][:2]))}. Keep one, or tell them apart by a plate or time column."
        )


def _uneven(parts: Sequence[Part], names: Sequence[str]) -> list[Problem]:
    own = [set(part.roles.features) for part in parts]
    common, every = set.intersection(*own), set.union(*own)
    if not common:
        raise InputError(f"No feature is in all of {listing(names)}. Give tables with the same measurements.")
    text = f"only {counted(len(common), 'feature')} of {len(every):,} are in all the tables, and can be compared"
    return [Problem("Different columns", text)] if common != every else []
