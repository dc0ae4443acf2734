"""Bringing in cells that another tool measured."""

import hashlib
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from phenolens import columns
from phenolens.columns import IMAGE, LABEL, PLATE, TIME, WELL, X, Y
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.features.markers import SHAPE_COLUMNS
from phenolens.formats.images import image_stem, natural_key
from phenolens.formats.tables import CellTable
from phenolens.formats.tables.dialects import CORNER_TO_CENTRE, HARMONY, INFORM, QUPATH
from phenolens.formats.tables.spool import Spooled
from phenolens.imaging.runs import Runs
from phenolens.learning.leaks import leak_in_name
from phenolens.pipeline.consistency import MaskCells, check_against_image, check_against_mask
from phenolens.pipeline.sample_data import find_images, key_of
from phenolens.study.cell_table import load_cells
from phenolens.study.fingerprint import digest, fingerprint
from phenolens.study.records import ImageRecord
from phenolens.study.steps import IMPORT, Finished, Step

_PLACE = tuple(ImageRecord("").place)
_FIELD_CENTRE = re.compile(r"_\[(\d+),(\d+)\]")


@dataclass(frozen=True)
class ImportedCells:
    """One image's rows of the table in the file `path`, which is `cells` for a table given in memory."""

    rows: pl.DataFrame | Spooled
    path: Path
    microns: bool = False
    tool: str = ""
    """The program that wrote the microns, which tells where they count from."""

    @property
    def cells(self) -> pl.DataFrame:
        return self.rows.load() if isinstance(self.rows, Spooled) else self.rows

    @classmethod
    def of(cls, done: Finished) -> "ImportedCells":
        settings = done.step.settings
        return cls(load_cells(done), _table_path(done.step), settings["microns"], settings.get("tool", ""))

    @cached_property
    def content(self) -> str:
        """Of the values themselves: polars' own hashes change from one of its releases to the next."""
        hashed = hashlib.sha256()
        for column in self.cells:
            hashed.update(column.to_numpy().tobytes() if column.dtype.is_numeric() else repr(column.to_list()).encode())
        return digest(hashed.digest())

    def replaces(self, earlier: Step | None) -> bool:
        """Whether that import was of the same file, perhaps since corrected, or of a copy of it."""
        if earlier is None:
            return False
        path = _table_path(earlier)
        return path == self.path or (path.name == self.path.name and earlier.inputs == (self.content,))

    def step(self, study: Path) -> Step:
        layout = fingerprint([(name, str(kind)) for name, kind in self.cells.schema.items()])
        settings = {"table": str(self.path), "columns": layout, "microns": self.microns}
        return Step(study, IMPORT, settings | ({"tool": self.tool} if self.tool else {}), (self.content,))


def share_out(
    table: CellTable, path: Path, records: Sequence[ImageRecord], segmented: Container[str]
) -> tuple[dict[str, ImportedCells], list[Problem]]:
    """The rows of each of these images, by the image's name, and the rows that are of none."""
    cells, name = table.cells, path.name
    if table.tool == HARMONY and TIME in cells.columns:
        cells = _timed_as_images(cells, records, name)
    keys = [key for key in _PLACE if key in cells.columns and any(record.place[key] for record in records)]
    keys = keys if WELL in keys else [IMAGE]
    if IMAGE not in cells.columns:  # Then the file's own name may say, as in ROI1_cells.csv.
        named = [record.name for record in records if name.startswith((f"{record.name}_", f"{record.name}."))]
        cells = cells.with_columns(pl.lit(max(named, key=len, default=_table_stem(path))).alias(IMAGE))
    parts = _parts(cells, keys)
    if len(parts) == len(records) == 1 and not _names_another(parts, records[0]):
        owners = dict.fromkeys(parts, records[0].name)
    elif keys == [IMAGE]:
        meant = find_images((key[0] for key in parts), records)
        owners = {(typed,): names[0] for typed, names in meant.items() if len(names) == 1}
    else:
        owners = {key: record.name for record in records if (key := key_of(record, keys)) in parts}
        if len(owners) < sum(key_of(record, keys) in parts for record in records):
            raise InputError(f"{name} does not tell a well's images apart. Add a plate, site or time column.")
    strays = [" ".join(key) for key in parts if key not in owners]
    if not owners or len(set(owners.values())) < len(owners):
        raise InputError(
            f"{name} holds cells of {listing((' '.join(key) for key in parts), 3)}, but the images are "
            f"{listing((record.name for record in records), 3)}. Give it a column 'image' with the images' names."
        )
    for key in owners:
        if len(several := parts[key][IMAGE].unique(maintain_order=True)) > 1:
            raise InputError(
                f"{name} has cells of {listing(several, 3)}, for the one image {owners[key]}. "
                "Give the images of all its plates, sites and times, or a table of this image alone."
            )
    if (
        table.numbered
        and X not in cells.columns
        and any(record.given_masks or record.name in segmented for record in records)
    ):
        raise InputError(f"{name} has no cell ids to link its rows to the mask. Add a column 'CellID'.")
    shares = {owners[key]: _imported(part, path, table) for key, part in parts.items() if key in owners}
    complaint = f"left out the cells of {counted(len(strays), 'image')} not in the study: {listing(strays, 24)}"
    return shares, [Problem(name, complaint)] if strays else []


def tables_alone(
    table: CellTable, path: Path, channels: Sequence[str] | None, taken: Mapping[str, Step | None]
) -> tuple[list[ImageRecord], dict[str, ImportedCells], list[Problem]]:
    """An image without pixels for each that the table names. `taken` has the study's images, with their imports."""
    cells = table.cells
    if IMAGE not in cells.columns:
        cells = cells.with_columns(pl.lit(_table_stem(path)).alias(IMAGE))
    present = set(cells.columns)
    if channels is None:  # In MCMICRO's table the markers are all that precedes the first centroid.
        features = [column for column in cells.columns if not column.startswith(columns.PREFIX)]
        before = features[: features.index("X_centroid")] if "X_centroid" in features else []
        stated = [name for name in table.markers if name in present and not leak_in_name(name)]
        channels = [name for name in stated or before if name not in SHAPE_COLUMNS]
    place = [key for key in _PLACE if key in cells.columns]
    parts = _parts(cells, [IMAGE])
    named = dict(zip(_image_names([typed for (typed,) in parts]), parts.values(), strict=True))
    stated = [name for name in table.described if name in present]
    described = [name for name in stated if all(part[name].n_unique() == 1 for part in parts.values())]
    shares = {name: _imported(part, path, table, described) for name, part in named.items()}
    prefix = _free_prefix(shares, path, taken)
    shares = {prefix + name: share for name, share in shares.items()}
    records = []
    for name, part in named.items():
        if any(part[key].n_unique() > 1 for key in place):
            raise InputError(f"{path.name}: image {name} lies in several wells or plates. Give each its own name.")
        plate, well, site, time = (part[key][0] if key in place else None for key in _PLACE)
        samples = {column: part[column][0] for column in described}
        records.append(ImageRecord(prefix + name, tuple(channels), None, {}, plate, well, site, time, samples))
    complaint = (
        f"the study has other images of the same names, so these were added as {listing(shares, 3)}. "
        "To give a table to images that have pixels, use --cells."
    )
    return records, shares, [Problem(path.name, complaint)] if prefix else []


def checked(share: ImportedCells, record: ImageRecord, mask: Runs | None, *, from_mask: bool) -> ImportedCells:
    """The rows with positions in pixels, once they are known to belong to the image and its mask."""
    cells, where = share.cells, f"{share.path.name}, against {record.name}"
    if share.microns and record.pixel_size:
        cells = _in_pixels(cells, share.tool, record, record.pixel_size)
    if mask is None:
        if share.microns and not record.pixel_size:
            raise InputError(f"{where}: positions are in microns, and the pixel size is unknown. Give --pixel-size.")
        check_against_image(cells, record.bounds, where=where)
        return ImportedCells(cells if share.microns else share.rows, share.path)
    if not mask:
        raise InputError(f"{where}: the mask has no cells. Give the mask that the table was measured on.")
    known = MaskCells.of(mask, record.bounds)
    with record.open() as image:
        check_against_mask(cells, known, image, record.channels, where=where, trust_ids=from_mask)
    if from_mask or X not in cells.columns:
        x, y = known.centres[known.rows(cells[LABEL].to_numpy())[0]].T
        cells = cells.with_columns(pl.Series(X, x), pl.Series(Y, y))
    return ImportedCells(cells, share.path)


def _in_pixels(cells: pl.DataFrame, tool: str, record: ImageRecord, size: float) -> pl.DataFrame:
    """inForm's microns count from the slide's corner, and it names each field after its centre there."""
    points = cells[X, Y] / size
    if tool == INFORM and (centre := _FIELD_CENTRE.search(record.source.paths[0].name)):
        corner = int(centre[1]) / size - record.bounds.width / 2, int(centre[2]) / size - record.bounds.height / 2
        points = points.with_columns(pl.col(X) - corner[0], pl.col(Y) - corner[1])
    return cells.with_columns(points - CORNER_TO_CENTRE if tool == QUPATH else points)


def _timed_as_images(cells: pl.DataFrame, records: Sequence[ImageRecord], where: str) -> pl.DataFrame:
    """Harmony's files count time points from 1, and its tables from 0, 1 or whichever the user called zero."""
    plates = set(cells[PLATE].unique()) if PLATE in cells.columns else set()
    pictured = {record.time or "1" for record in [own for own in records if own.plate in plates] or records}
    typed = cells[TIME].unique()
    in_order = {own: str(at) for at, own in enumerate(typed.gather(typed.cast(pl.Float64, strict=False).arg_sort()), 1)}
    if set(in_order.values()) != pictured:
        raise InputError(
            f"{where} has {counted(len(typed), 'time point')}, but the images are of "
            f"{listing(sorted(pictured, key=natural_key))}. Harmony numbers the two differently, so they are matched "
            "in order. Give all time points of both, or add the table alone."
        )
    return cells.with_columns(pl.col(TIME).replace(in_order))


def _table_stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def _image_names(typed: list[str]) -> list[str]:
    """`ROI1.tiff` is `ROI1`, as that file will be if it is added later."""
    names = [image_stem(Path(text)) if Path(text).name == text else text for text in typed]
    return names if len(set(names)) == len(names) else typed


def _free_prefix(shares: Mapping[str, ImportedCells], path: Path, taken: Mapping[str, Step | None]) -> str:
    """What keeps a table's images apart from others. Every plate's table may be `Cells.csv`, with an image `1`."""

    def is_free(prefix: str) -> bool:
        return all(share.replaces(taken[prefix + name]) for name, share in shares.items() if prefix + name in taken)

    namesake = any(step and _table_path(step).name == path.name for step in map(taken.get, shares))
    stem, folder = _table_stem(path), path.parent.name
    readable = ("", f"{folder if namesake else stem}_", f"{folder}_{stem}_")
    return next(filter(is_free, readable), f"{stem}_{fingerprint(str(path))[:8]}_")


def _table_path(step: Step) -> Path:
    return Path(step.settings["table"])


def _parts(cells: pl.DataFrame, keys: Sequence[str]) -> dict[tuple[Any, ...], pl.DataFrame]:
    """The rows of each value of the keys, by label. They are views of a table that is in that order, as most are."""
    places = cells[:, [*keys, LABEL]].with_row_index("row")
    groups = places.group_by(keys, maintain_order=True).agg(pl.col("row").sort_by(LABEL))
    order = groups["row"].explode()
    ordered, ends = cells if order.is_sorted() else cells[order], groups["row"].list.len().cum_sum()
    spans = zip(groups[:, keys].rows(), pairwise([0, *ends]), strict=True)
    return {key: ordered[start:end] for key, (start, end) in spans}


def _imported(part: pl.DataFrame, path: Path, table: CellTable, described: Sequence[str] = ()) -> ImportedCells:
    elsewhere = {IMAGE, *_PLACE, *described}
    cells = part[:, [name for name in part.columns if name not in elsewhere]]
    return ImportedCells(cells, path, table.microns, table.tool if table.microns else "")


def _names_another(parts: Mapping[tuple[str, ...], pl.DataFrame], record: ImageRecord) -> bool:
    """One table and one image belong together whatever they are called, unless their wells differ."""
    (part,) = parts.values()
    return bool(record.well and WELL in part.columns and part[WELL][0] != record.well)
