"""A row for each image, worked out from the catalogue, so that a study of many plates opens without decoding them all.

A large study keeps it in a file, which holds only for the one state of the catalogue that it was made from.
"""

import gc
import json
import sqlite3
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache, cached_property, partial
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import polars as pl

from phenolens.columns import IMAGE
from phenolens.files import atomic_path
from phenolens.formats.images import natural_key
from phenolens.study.cell_table import cell_files, in_microns, samples
from phenolens.study.contents import Contents
from phenolens.study.fingerprint import fingerprint
from phenolens.study.links import Link, LinkCodec, absent, without_files
from phenolens.study.records import COMPARTMENTS, ImageRecord, decode_record
from phenolens.study.steps import IMPORT, MEASURE, SEGMENT, load_current, load_fingerprints
from phenolens.version import __version__

FILE_NAME = "index.zip"
WORTH_STORING = 1000
"""With fewer images, it is made again in no time."""
_LAYOUT = 3
_BLOCK = 1024
"""The records are stored, and decoded, this many at a time."""
_ABOUT = "about.json"
_PLACE = ("name", "plate", "well", "site", "time")
_COLUMNS = (*_PLACE, "channels", "samples", "pixels", "links")
_TRAITS = {"outlines": pl.String, "has_pixels": pl.Boolean, "has_crops": pl.Boolean, "in_microns": pl.Boolean}
_JOINER = "\0"  # No file's name holds it.


class ImageIndex:
    """The images at one moment, in the order of `Study.images`. Each table is decoded when it is first needed."""

    def __init__(self, study: Path, about: dict[str, Any], tables: Mapping[str, bytes]) -> None:
        self.study, self._about, self._tables = study, about, tables
        self._codec = LinkCodec(study)
        self._block = cache(partial(_decoded_block, tables["records"]))

    @classmethod
    def of(cls, database: sqlite3.Connection, study: Path) -> Self:
        marks = database.execute("SELECT value FROM settings WHERE name IN ('revision', 'state') ORDER BY name")
        state = fingerprint(_LAYOUT, __version__, marks.fetchall())
        with suppress(OSError, zipfile.BadZipFile, KeyError), zipfile.ZipFile(study / FILE_NAME) as archive:
            if (about := json.loads(archive.read(_ABOUT)))["state"] == state:
                return cls(study, about, {name: archive.read(name) for name in archive.namelist()})
        with _without_collecting():
            about, tables = _work_out(database, study)
        if about["contents"]["images"] >= WORTH_STORING:
            with suppress(OSError), atomic_path(study / FILE_NAME) as path, zipfile.ZipFile(path, "w") as archive:
                archive.writestr(_ABOUT, json.dumps(about | {"state": state}))
                for name, content in tables.items():
                    archive.writestr(name, content)
        return cls(study, about, tables)

    @cached_property
    def contents(self) -> Contents:
        stored = self._about["contents"]
        return Contents(**stored | {"sizes": [tuple(size) for size in stored["sizes"]]})

    @property
    def fingerprint(self) -> str:
        """Of the images' names and the steps that stand."""
        return str(self._about["fingerprint"])

    @cached_property
    def samples(self) -> pl.DataFrame:
        """As `Study.samples`."""
        return self._scan("samples").collect()

    @cached_property
    def files(self) -> pl.DataFrame:
        """As `cell_table.cell_files`."""
        return self._scan("files").collect()

    @cached_property
    def traits(self) -> pl.DataFrame:
        """Each image's name and place, the name of its outlines, and the flags in `_TRAITS`."""
        return self._scan("traits").collect()

    @cached_property
    def counts(self) -> pl.DataFrame:
        """Each image's name, and the `cells` and `border` of `files`."""
        return self._scan("files").select(IMAGE, "cells", "border").collect()

    @cached_property
    def positions(self) -> dict[str, int]:
        """The row of each image."""
        names = self.counts[IMAGE].to_list()
        return dict(zip(names, range(len(names)), strict=True))

    def record(self, name: str) -> ImageRecord:
        block, row = divmod(self.positions[name], _BLOCK)
        return decode_record(self._block(block).row(row), self._codec.decode)

    def missing_files(self) -> list[Path]:
        """The linked files that are not where the study expects them. The folders are listed anew each time."""
        missing = []
        for stored, below, names in self._scan("links").collect().iter_rows():
            missing += absent(self._codec.folder(json.loads(stored)) / below, names.split(_JOINER))
        return list(dict.fromkeys(missing))

    def _scan(self, table: str) -> pl.LazyFrame:
        return pl.scan_parquet(self._tables[table])


class Records(Mapping[str, ImageRecord]):
    """By name. Each is decoded when it is first asked for."""

    def __init__(self, index: ImageIndex) -> None:
        self._index = index
        self._decoded: dict[str, ImageRecord] = {}

    def __len__(self) -> int:
        return len(self._index.positions)

    def __iter__(self) -> Iterator[str]:
        return iter(self._index.positions)

    def __contains__(self, name: object) -> bool:
        return name in self._index.positions

    def __getitem__(self, name: str) -> ImageRecord:
        if name not in self._decoded:
            self._decoded[name] = self._index.record(name)
        return self._decoded[name]


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Millions of small objects are made, with no cycle among them, and Python would search them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _stored_rows(database: sqlite3.Connection) -> pl.DataFrame:
    """In order. They are fetched a block at a time, so that they are never all there as Python's objects."""
    cursor, schema = database.execute("SELECT * FROM images"), dict.fromkeys(_COLUMNS, pl.String)
    blocks = ([*zip(*rows, strict=True)] for rows in iter(partial(cursor.fetchmany, _BLOCK), []))
    rows = pl.concat([pl.DataFrame(schema=schema), *(pl.DataFrame(block, schema, orient="col") for block in blocks)])
    place = rows.select(_PLACE[1:]).fill_null("")
    tie_breaks = rows.select(pl.when(place.is_duplicated()).then("name").otherwise(pl.lit(""))).to_series()
    return rows.sort([_natural_ranks(texts) for texts in (*place, tie_breaks)])


def _natural_ranks(texts: pl.Series) -> pl.Expr:
    """Plates, wells and sites repeat, so few keys are made."""
    return pl.lit(texts.cast(pl.Enum(sorted(texts.unique(), key=natural_key))).to_physical())


def _decoded_block(records: bytes, block: int) -> pl.DataFrame:
    return pl.scan_parquet(records).slice(block * _BLOCK, _BLOCK).collect()


def _work_out(database: sqlite3.Connection, study: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Each part's objects are let go of before the next one's are made."""
    rows = _stored_rows(database)
    names = rows["name"].to_list()
    standing, segmented = _standing(names, load_fingerprints(database))
    counted = load_current(database, study, None, (MEASURE, IMPORT))
    database.commit()  # People's edits need not wait for the rest.
    files, scaled = cell_files(names, counted), {name for name, own in counted.items() if in_microns(own)}
    del counted
    folders = _Folders()
    records = [decode_record(row, folders.note) for row in rows.iter_rows()]

    def traits(record: ImageRecord) -> tuple[object, ...]:
        given = [record.links[role].content for role in reversed(COMPARTMENTS) if role in record.links]
        outlines = given[0] if given else segmented.get(record.name, "")
        return outlines, bool(record.pixels), bool(record.sheet), record.name in scaled

    tables = {
        "records": _encoded(rows, _BLOCK),
        "samples": _encoded(samples(records)),
        "files": _encoded(files),
        "traits": _encoded(rows.select(_PLACE).hstack(pl.DataFrame([*map(traits, records)], _TRAITS, orient="row"))),
        "links": _encoded(folders.table()),
    }
    return {"contents": asdict(Contents.of(records)), "fingerprint": standing}, tables


def _standing(images: list[str], steps: Mapping[str, Mapping[str, str]]) -> tuple[str, dict[str, str]]:
    """One fingerprint for the images and the steps that stand, and that of each image's segmentation."""
    whole = fingerprint(images, {name: sorted(own.values()) for name, own in steps.items()})
    return whole, {name: own[SEGMENT] for name, own in steps.items() if SEGMENT in own}


class _Folders:
    """The files that links expect in each folder."""

    def __init__(self) -> None:
        self._firsts: dict[tuple[str, str], str] = {}
        self._paths: dict[str, list[str]] = {}

    def note(self, link: dict[str, Any]) -> Link:
        """Take in an encoded link, and return it `without_files`."""
        if (place := (link["folder"], link["relative"])) not in self._firsts:
            self._firsts[place] = json.dumps(link)
        paths = self._paths.setdefault(self._firsts[place], [])
        for stack in link["files"]:
            paths += stack
        return without_files(link)

    def table(self) -> pl.DataFrame:
        """A row for each folder: a link by which to find it wherever the study now lies, and its files' names."""
        folders = []
        for link, paths in self._paths.items():
            names: dict[str, list[str]] = {}
            for path in dict.fromkeys(paths):
                below, _, name = path.rpartition("/")
                names.setdefault(below, []).append(name)
            folders += [(link, below, _JOINER.join(own)) for below, own in names.items()]
        return pl.DataFrame(folders, dict.fromkeys(("link", "below", "names"), pl.String), orient="row")


def _encoded(table: pl.DataFrame, rows_a_group: int | None = None) -> bytes:
    table.write_parquet(encoded := BytesIO(), compression_level=1, statistics=False, row_group_size=rows_a_group)
    return encoded.getvalue()
