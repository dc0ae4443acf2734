"""Giving each image its row of a sample table or plate map."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import polars as pl

from phenolens.columns import IDENTIFIERS, IMAGE, MAP_CONFLICT, PLATE, bare
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.formats.images import image_stem
from phenolens.formats.tables import sample_keys
from phenolens.formats.tables.samples import listed_twice
from phenolens.formats.tables.table import Table
from phenolens.study.records import ImageRecord

Key = tuple[str | None, ...]

_NAME_THE_PLATE = "Write the plates as the images have them, or give one plate's map with no plate column."


def attach_samples(
    records: Sequence[ImageRecord], table: pl.DataFrame, *, where: str
) -> tuple[list[ImageRecord], list[Problem]]:
    """The images that the table describes, with its columns, and what did not match.

    A table describes the whole of each plate that it has a row for, so a corrected map leaves no old value.
    """
    keys = _keys(records, table, where)
    rows = _rows(records, table, keys, where)
    names = [name for name in table.columns if name not in IDENTIFIERS]
    with_row = {record.name: record.plate for record in records if key_of(record, keys) in rows}
    if not with_row:
        raise InputError(
            f"No row of {where} matches an image. By {listing(bare(key).lower() for key in keys)}, it has "
            f"{listing(map(_words, rows), 3)}; the images are "
            f"{listing(dict.fromkeys(_words(key_of(record, keys)) for record in records), 3)}. "
            + (_NAME_THE_PLATE if PLATE in keys else "Make the two agree.")
        )
    plates = set(with_row.values()) - {None}
    if MAP_CONFLICT in table.columns:
        _refuse_unless_others_go_on(table, plates)
    described, imaged, undescribed = [], set(), {}
    for record in records:
        key = key_of(record, keys)
        imaged.add(key)
        if key in rows or record.plate in plates:
            values = {name: rows.get(key, {}).get(name) for name in names}
            samples = record.samples | {MAP_CONFLICT: None} | values
            if samples[MAP_CONFLICT] is None:  # So that the column goes with the last conflict.
                del samples[MAP_CONFLICT]
            record = replace(record, samples=samples)
            described.append(record)
        if key not in rows and not any(map(record.samples.get, names)):  # An earlier table may have had its row.
            undescribed[key] = record
    unused = [key for key in rows if key not in imaged and (PLATE not in keys or key[0] in plates)]
    problems = [
        Problem(where, f"{counted(len(found), noun)} {complaint}: {listing(map(_words, found), 24)}")
        for found, noun, complaint in (
            (unused, "row", "with no image"),
            (list(undescribed), bare(keys[-1]).lower(), "with no row"),
        )
        if found
    ]
    return described, problems


def looked_up(table: Table, records: Sequence[ImageRecord]) -> pl.DataFrame | None:
    """A row for each image, from a table whose first column the images have already; None if they do not.

    A row with a blank there, or `NA` as JUMP's DMSO, is about the wells that their map describes but leaves blank.
    """
    key, *others = (frame := spelled_as_before(table.frame, records)).columns
    values = {record.name: record.samples[key] for record in records if key in record.samples}
    if not values:
        return None
    if "NA" not in values.values():
        frame = frame.with_columns(frame[key].replace("NA", None))
    rows = frame.unique(maintain_order=True)
    if len(repeated := rows.filter(rows[key].is_duplicated())):
        raise InputError(f"{table.where} has several rows for {bare(key)} '{repeated[key][0] or ''}'. Keep one.")
    if set(rows[key].drop_nulls()).isdisjoint(values.values()):
        raise InputError(
            f"No row of {table.where} matches an image. As {bare(key)}, it has {listing(rows[key].drop_nulls(), 3)}; "
            f"the images have {listing(dict.fromkeys(filter(None, values.values())), 3)}. Make the two agree."
        )
    unmapped = {*others, MAP_CONFLICT}
    mapped = {each.name for each in records if any(text for name, text in each.samples.items() if name not in unmapped)}
    images = [(name, value) for name, value in values.items() if name in mapped]
    keyed = pl.DataFrame(images, dict.fromkeys((IMAGE, key), pl.String), orient="row")
    return keyed.join(rows, on=key, nulls_equal=True, maintain_order="left").drop(key)


def map_conflicts(records: Iterable[ImageRecord]) -> dict[str, list[Problem]]:
    """By plate, its wells that a map lists twice. A plate with none has an empty list."""
    found: dict[str, dict[Problem, None]] = {}
    for record in records:
        own = found.setdefault(record.plate or "", {})
        if conflict := record.samples.get(MAP_CONFLICT):
            reason = f"no sample data, and no part in a screen, until its map is corrected and added again ({conflict})"
            own[Problem(f"{record.plate} {record.well}", reason)] = None
    return {plate: list(own) for plate, own in found.items()}


def spelled_as_before(table: pl.DataFrame, known: Iterable[ImageRecord]) -> pl.DataFrame:
    """One plate's `dose` and another's `Dose` are one column."""
    before = {name.casefold(): name for record in known for name in record.samples}
    spellings = {name: before.get(name.casefold(), name) for name in table.columns}
    return table.rename({name: old for name, old in spellings.items() if old not in spellings})


def find_images(typed: Iterable[str], records: Sequence[ImageRecord]) -> dict[str, list[str]]:
    """The images that each typed name means: one, by its name or a file's, or all the series and times of a file."""
    by_name = {record.name: record for record in records}
    meanings: dict[str, set[str]] = {}
    for record in records:
        for alias in (record.name, *map(image_stem, record.paths)):
            # inForm's tables name a field as its scan, and its image `<field>_component_data.tif`.
            for spelled in (alias, *(alias.replace("_component_data", ending) for ending in ("", ".im3"))):
                meanings.setdefault(spelled.casefold(), set()).add(record.name)
    found = {}
    for text in typed:
        stem = image_stem(Path(PureWindowsPath(text).name))  # A Windows path splits at either slash.
        names = {text} if text in by_name else meanings.get(text.casefold()) or meanings.get(stem.casefold(), set())
        if len({tuple(by_name[name].paths[:1]) or name for name in names}) == 1:
            found[text] = sorted(names)
    return found


def key_of(record: ImageRecord, keys: Sequence[str]) -> Key:
    return tuple(record.name if key == IMAGE else record.place[key] for key in keys)


def _refuse_unless_others_go_on(table: pl.DataFrame, plates: set[str | None]) -> None:
    """One plate's map is best mended before the long work, and one that mostly conflicts lacks a key column."""
    conflicts = table[MAP_CONFLICT].drop_nulls()
    if len(conflicts) and (len(plates) < 2 or 2 * len(conflicts) > table.height):
        raise listed_twice(conflicts[0])


def _keys(records: Sequence[ImageRecord], table: pl.DataFrame, where: str) -> list[str]:
    """The columns that say which image a row is about."""
    keys = [IMAGE] if IMAGE in table.columns and not _on_plates(records, table) else _place_keys(records, table)
    lacking = [key for key in keys if all(key_of(record, [key]) == (None,) for record in records)]
    if lacking or not keys:
        needs = listing(bare(key).lower() for key in lacking or sample_keys(table))
        raise InputError(
            f"{where} identifies its rows by {needs}, which the images' names do not give. "
            "Say how to read the names with --pattern, or give a table with a column 'image'."
        )
    return keys


def _rows(
    records: Sequence[ImageRecord], table: pl.DataFrame, keys: list[str], where: str
) -> dict[Key, dict[str, str | None]]:
    meant = find_images(table[IMAGE], records) if keys == [IMAGE] else {}
    rows = {}
    for row in table.iter_rows(named=True):
        typed = tuple(row[key] for key in keys)
        for key in [(name,) for name in meant.get(typed[0], ())] or [typed]:
            if key in rows:
                raise InputError(f"{where} has several rows for {_words(key)}. Keep one row for each image.")
            rows[key] = row
    return rows


def _on_plates(records: Sequence[ImageRecord], table: pl.DataFrame) -> bool:
    return any(record.well for record in records) and len(sample_keys(table)) > 1


def _place_keys(records: Sequence[ImageRecord], table: pl.DataFrame) -> list[str]:
    """A column with one value throughout need not be known of the images."""
    return [
        key
        for key in sample_keys(table)
        if key != IMAGE and (table[key].n_unique() > 1 or any(record.place[key] for record in records))
    ]


def _words(key: Key) -> str:
    return " ".join(part or "(none)" for part in key)
