"""Bringing in cells that another tool measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from phenolens import columns
from phenolens.columns import IMAGE, LABEL, WELL, X, Y
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.formats.tables import CellTable
from phenolens.imaging.runs import Runs
from phenolens.pipeline.consistency import MaskCells, check_against_image, check_against_mask
from phenolens.pipeline.sample_data import find_images, key_of
from phenolens.study.fingerprint import digest, fingerprint
from phenolens.study.records import ImageRecord
from phenolens.study.steps import IMPORT, Step

_PLACE = tuple(ImageRecord("").place)


@dataclass(frozen=True)
class ImportedCells:
    """One image's rows of the table that was in the file `name`."""

    cells: pl.DataFrame
    name: str
    microns: bool = False

    def step(self, study: Path) -> Step:
        layout = fingerprint([(name, str(kind)) for name, kind in self.cells.schema.items()])
        content = digest(self.cells.hash_rows().to_numpy().tobytes())
        return Step(study, IMPORT, {"table": self.name, "columns": layout, "microns": self.microns}, (content,))


def share_out(
    table: CellTable, name: str, records: Sequence[ImageRecord]
) -> tuple[dict[str, ImportedCells], list[Problem]]:
    """The rows of each of these images, by the image's name, and the rows that are of none."""
    cells = table.cells
    keys = [key for key in _PLACE if key in cells.columns and any(record.place[key] for record in records)]
    keys = keys if WELL in keys else [IMAGE]
    if IMAGE not in cells.columns:  # Then the file's own name may say, as in ROI1_cells.csv.
        named = [record.name for record in records if name.startswith((f"{record.name}_", f"{record.name}."))]
        cells = cells.with_columns(pl.lit(max(named, key=len, default=table_stem(name))).alias(IMAGE))
    parts = cells.partition_by(keys, as_dict=True)
    if len(parts) == len(records) == 1 and not _names_another(parts, records[0]):
        owners = dict.fromkeys(parts, records[0].name)
    elif keys == [IMAGE]:
        owners = {(typed,): found for typed, found in find_images([key[0] for key in parts], records).items()}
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
    if table.numbered and X not in cells.columns and any(record.given_masks for record in records):
        raise InputError(f"{name} has no cell ids to link its rows to the mask. Add a column 'CellID'.")
    shares = {owners[key]: _imported(part, name, table) for key, part in parts.items() if key in owners}
    complaint = f"left out the cells of {counted(len(strays), 'image')} not in the study: {listing(strays, 24)}"
    return shares, [Problem(name, complaint)] if strays else []


def tables_alone(
    table: CellTable, name: str, channels: Sequence[str] | None, taken: Mapping[str, str]
) -> tuple[list[ImageRecord], dict[str, ImportedCells]]:
    """An image without pixels for each that the table names. `taken` says which table filled a name before."""
    cells = table.cells
    if IMAGE not in cells.columns:
        cells = cells.with_columns(pl.lit(table_stem(name)).alias(IMAGE))
    if channels is None:  # In MCMICRO's table the markers are all that precedes the first centroid.
        features = [column for column in cells.columns if not column.startswith(columns.PREFIX)]
        channels = features[: features.index("X_centroid")] if "X_centroid" in features else ()
    place = [key for key in _PLACE if key in cells.columns]
    parts = cells.partition_by(IMAGE, as_dict=True)
    clash = any(taken.get(image, name) != name for (image,) in parts)
    records, shares = [], {}
    for (image,), part in parts.items():
        if place and part.n_unique(place) > 1:
            raise InputError(f"{name}: image {image} lies in several wells or plates. Give each image its own name.")
        image = f"{table_stem(name)}_{image}" if clash else image
        plate, well, site, time = (part[key][0] if key in place else None for key in _PLACE)
        records.append(ImageRecord(image, tuple(channels), plate=plate, well=well, site=site, time=time))
        shares[image] = _imported(part, name, table)
    return records, shares


def checked(share: ImportedCells, record: ImageRecord, mask: Runs | None, *, from_mask: bool) -> ImportedCells:
    """The rows with positions in pixels, once they are known to belong to the image and its mask."""
    cells, where = share.cells, f"{share.name}, against {record.name}"
    if share.microns and record.pixel_size:
        cells = cells.with_columns(pl.col(X, Y) / record.pixel_size)
    if mask is None:
        if share.microns and not record.pixel_size:
            raise InputError(f"{where}: positions are in microns, and the pixel size is unknown. Give --pixel-size.")
        check_against_image(cells, record.bounds, where=where)
        return ImportedCells(cells, share.name)
    if not mask:
        raise InputError(f"{where}: the mask has no cells. Give the mask that the table was measured on.")
    known = MaskCells.of(mask, record.bounds)
    with record.open() as image:
        check_against_mask(cells, known, image, record.channels, where=where, trust_ids=from_mask)
    if from_mask or X not in cells.columns:
        x, y = known.centres[known.rows(cells[LABEL].to_numpy())[0]].T
        cells = cells.with_columns(pl.Series(X, x), pl.Series(Y, y))
    return ImportedCells(cells, share.name)


def table_stem(name: str) -> str:
    return Path(name.removesuffix(".gz")).stem


def _imported(part: pl.DataFrame, name: str, table: CellTable) -> ImportedCells:
    return ImportedCells(part.drop(IMAGE, *_PLACE, strict=False).sort(LABEL), name, table.microns)


def _names_another(parts: Mapping[tuple[str, ...], pl.DataFrame], record: ImageRecord) -> bool:
    """One table and one image belong together whatever they are called, unless their wells differ."""
    (part,) = parts.values()
    return bool(record.well and WELL in part.columns and part[WELL][0] != record.well)
