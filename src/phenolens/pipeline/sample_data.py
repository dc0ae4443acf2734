"""Giving each image its row of a sample table or plate map."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import polars as pl

from phenolens.columns import IDENTIFIERS, IMAGE, PLATE, bare
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.formats.images import image_stem
from phenolens.formats.tables import sample_keys
from phenolens.study.records import ImageRecord

Key = tuple[str | None, ...]


def attach_samples(
    records: Sequence[ImageRecord], table: pl.DataFrame, *, where: str
) -> tuple[list[ImageRecord], list[Problem]]:
    """The images that the table describes, with its columns, and what did not match.

    A table describes the whole of each plate that it has a row for, so a corrected map leaves no old value.
    """
    keys = [IMAGE] if IMAGE in table.columns and not _on_plates(records, table) else _place_keys(records, table)
    if not keys or (lacking := [key for key in keys if all(key_of(r, [key]) == (None,) for r in records)]):
        needs = listing(bare(key).lower() for key in (lacking if keys else sample_keys(table)))
        raise InputError(
            f"{where} identifies its rows by {needs}, which the images' names do not give. "
            "Say how to read the names with --pattern, or give a table with a column 'image'."
        )
    if keys == [IMAGE]:
        table = table.with_columns(table[IMAGE].replace(find_images(table[IMAGE].to_list(), records)))
    if table.n_unique(keys) < table.height:
        twice = table.filter(table.select(keys).is_duplicated()).select(keys).row(0)
        raise InputError(f"{where} has several rows for {_words(twice)}. Keep one row for each image.")
    names = [name for name in table.columns if name not in IDENTIFIERS]
    rows = {tuple(row[key] for key in keys): row for row in table.iter_rows(named=True)}
    matched = [record for record in records if key_of(record, keys) in rows]
    if not matched:
        raise InputError(
            f"No row of {where} matches an image. By {listing(bare(key).lower() for key in keys)}, it has "
            f"{listing(map(_words, rows), 3)}; the images are "
            f"{listing(dict.fromkeys(_words(key_of(record, keys)) for record in records), 3)}. Make the two agree."
        )
    plates, with_row = {record.plate for record in matched} - {None}, {record.name for record in matched}
    described = [
        _with_values(record, {name: rows.get(key_of(record, keys), {}).get(name) for name in names})
        for record in records
        if record.name in with_row or record.plate in plates
    ]
    imaged = dict.fromkeys(key_of(record, keys) for record in records)
    unused = [key for key in rows if key not in imaged and (PLATE not in keys or key[0] in plates)]
    bare_images = [key for key in imaged if key not in rows]
    problems = [
        Problem(where, f"{counted(len(found), noun)} {complaint}: {listing(map(_words, found), 24)}")
        for found, noun, complaint in (
            (unused, "row", "with no image"),
            (bare_images, "image" if keys == [IMAGE] else bare(keys[-1]).lower(), "with no row"),
        )
        if found
    ]
    return described, problems


def find_images(typed: Sequence[str], records: Sequence[ImageRecord]) -> dict[str, str]:
    """For each typed name that means exactly one image, by its name or one of its files, that image's name."""
    meanings: dict[str, set[str]] = {}
    for record in records:
        for alias in (record.name, *map(image_stem, record.paths)):
            meanings.setdefault(alias.casefold(), set()).add(record.name)
    exact = {record.name for record in records}
    found = {}
    for text in typed:
        stem = image_stem(Path(PureWindowsPath(text).name))  # A Windows path splits at either slash.
        names = {text} & exact or meanings.get(text.casefold()) or meanings.get(stem.casefold(), set())
        if len(names) == 1:
            found[text] = next(iter(names))
    return found


def key_of(record: ImageRecord, keys: Sequence[str]) -> Key:
    return tuple(record.name if key == IMAGE else record.place[key] for key in keys)


def _on_plates(records: Sequence[ImageRecord], table: pl.DataFrame) -> bool:
    return any(record.well for record in records) and len(sample_keys(table)) > 1


def _place_keys(records: Sequence[ImageRecord], table: pl.DataFrame) -> list[str]:
    """A column with one value throughout need not be known of the images."""
    return [
        key
        for key in sample_keys(table)
        if key != IMAGE and (table[key].n_unique() > 1 or any(record.place[key] for record in records))
    ]


def _with_values(record: ImageRecord, values: dict[str, str | None]) -> ImageRecord:
    replaced = {name.casefold() for name in values}
    kept = {name: value for name, value in record.samples.items() if name.casefold() not in replaced}
    return replace(record, samples=kept | values)


def _words(key: Key) -> str:
    return " ".join(part or "(none)" for part in key)
