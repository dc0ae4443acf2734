"""The files of ExportToSpreadsheet."""

import csv
import gzip
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from os.path import commonprefix
from pathlib import Path

import polars as pl

from phenolens import limits
from phenolens.errors import InputError
from phenolens.formats.cellprofiler.exports import (
    COMBINED,
    IMAGE_NUMBER,
    NUMBER,
    OBJECT_NUMBER,
    VALUES_AT_ONCE,
    Export,
    Objects,
    is_about_an_image,
    is_text,
    measured,
    table_of_images,
)
from phenolens.formats.tables.reading import load_table
from phenolens.formats.tables.table import Table

_ENDING = re.compile(r"\.(csv|tsv|txt)(\.gz)?$", re.IGNORECASE)
_LONGEST_LINE = 2**23


@dataclass(frozen=True)
class Spreadsheet:
    path: Path
    names: list[str]
    separator: str = ","
    combined: bool = False
    """Several compartments lie side by side, each named in a first row above its columns."""

    @classmethod
    def of(cls, path: Path) -> "Spreadsheet":
        """Only the header is read. Any other kind of file has no names."""
        if not _ENDING.search(path.name):
            return cls(path, [])
        opened = gzip.open if path.suffix.lower() == ".gz" else open
        try:
            with opened(path, "rt", encoding="utf-8-sig", errors="replace") as file:
                lines = [file.readline(_LONGEST_LINE) for _ in range(2)]
            separator = max(",;\t", key=lines[0].count)
            first, second = (next(csv.reader([line], delimiter=separator), []) for line in lines)
        except (OSError, EOFError, csv.Error):
            return cls(path, [])
        if first[:1] != ["Image"] or second[:2] != [IMAGE_NUMBER, OBJECT_NUMBER] or len(first) != len(second):
            return cls(path, first, separator)
        names = [f"{owner}_{name}" for owner, name in zip(first, second, strict=True)]
        return cls(path, [*second[:2], *names[2:]], separator, combined=True)

    @property
    def stem(self) -> str:
        return _ENDING.sub("", self.path.name)

    @property
    def is_training_set(self) -> bool:
        return IMAGE_NUMBER in self.names[:2] and "Class" in self.names[2:4]

    @property
    def has_objects(self) -> bool:
        return {IMAGE_NUMBER, OBJECT_NUMBER} <= set(self.names) and not self.is_training_set

    @property
    def has_images(self) -> bool:
        return "Image" in self.stem and IMAGE_NUMBER in self.names and OBJECT_NUMBER not in self.names

    def batches(self, wanted: Sequence[str]) -> Iterator[pl.DataFrame]:
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        limits.COLUMNS.check(len(self.names), self.path)
        kinds = {name: pa.string() if is_text(name) else pa.float64() for name in wanted}
        try:
            with arrow_csv.open_csv(
                self.path,
                arrow_csv.ReadOptions(
                    block_size=16 * VALUES_AT_ONCE, column_names=self.names, skip_rows=1 + self.combined
                ),
                arrow_csv.ParseOptions(delimiter=self.separator),
                arrow_csv.ConvertOptions(column_types=kinds, include_columns=wanted),
            ) as batches:
                yield from map(pl.DataFrame, batches)
        except (pa.ArrowInvalid, OSError) as error:
            cause = str(error)[:200]
            raise InputError(f"{self.path} cannot be read: {cause}. Export it from CellProfiler again.") from None


def spreadsheet_exports(sheets: Sequence[Spreadsheet], origin: Path, *, needs_images: bool) -> list[Export]:
    """One for each table of images among a folder's files, such as `MyExpt_Image.csv` or `Image_A01.csv`."""
    compartments = [sheet for sheet in sheets if sheet.has_objects]
    frames = {sheet.stem.rpartition("Image")[::2]: sheet for sheet in sheets if sheet.has_images}
    if not frames:
        return [] if needs_images else _without_images(compartments, origin)
    owned: dict[tuple[str, str], dict[str, list[Spreadsheet]]] = {}
    for sheet in compartments:
        if fitting := [each for each in frames if sheet.stem.startswith(each[0]) and sheet.stem.endswith(each[1])]:
            before, after = around = max(fitting, key=lambda each: len("".join(each)))
            name = _compartment(sheet.stem.removeprefix(before).removesuffix(after), frames[around])
            owned.setdefault(around, {}).setdefault(COMBINED if sheet.combined else name, []).append(sheet)
    return [
        Export(
            frames[around].path,
            origin,
            partial(_images, frames[around].path),
            [_objects(*each) for each in own.items()],
            title="".join(around).strip("_- .") * (len(owned) > 1),
        )
        for around, own in owned.items()
    ]


def _compartment(stem: str, images: Spreadsheet) -> str:
    """Where each well has its own files, as in `A01_Cells.csv`, the counts of objects tell the name."""
    counts = [name.removeprefix("Count_") for name in images.names if name.startswith("Count_")]
    return max((name for name in counts if f"_{name}_" in f"_{stem}_".replace("-", "_")), key=len, default=stem)


def _without_images(sheets: Sequence[Spreadsheet], origin: Path) -> list[Export]:
    """Tables of objects are one export if some are others' parents. Any other is just a cell table."""
    groups = [{COMBINED: sheet} for sheet in sheets if sheet.combined]
    plain = [sheet for sheet in sheets if not sheet.combined]
    prefix = "".join(commonprefix([sheet.stem for sheet in plain]).rpartition("_")[:2])  # noqa: RUF071
    by_name = {sheet.stem.removeprefix(prefix): sheet for sheet in plain}
    if any(f"Parent_{name}" in sheet.names for name in by_name for sheet in plain):
        groups.append(by_name)
    return [
        Export(
            (first := next(iter(group.values()))).path,
            origin,
            partial(_images_in, list(group.values())),
            [_objects(name, [sheet]) for name, sheet in group.items()],
            title=first.stem * (len(groups) > 1),
        )
        for group in groups
    ]


def _objects(name: str, sheets: Sequence[Spreadsheet]) -> Objects:
    def batches() -> Iterator[pl.DataFrame]:
        for sheet in sheets:
            if sheet.names != sheets[0].names:
                raise InputError(f"{sheet.path} and {sheets[0].path} have other columns. Add each on its own.")
            for batch in sheet.batches(measured(sheet.names)):
                yield _numbered(batch) if sheet.combined else batch

    return Objects(name, tuple(sheet.path for sheet in sheets), batches)


def _numbered(batch: pl.DataFrame) -> pl.DataFrame:
    """A parent whose ids were not exported has its row's number, in the rows that it fills."""
    for parent in {name.partition("_Parent_")[part] for name in batch.columns if "_Parent_" in name for part in (0, 2)}:
        own = [name for name in batch.columns if name.startswith(f"{parent}_")]
        if own and parent + NUMBER not in own:
            filled = pl.any_horizontal(pl.col(own).is_not_null())
            batch = batch.with_columns(pl.when(filled).then(OBJECT_NUMBER).alias(parent + NUMBER))
    return batch


def _images(path: Path) -> Table:
    frame = load_table(path, is_text=lambda _: True).frame
    return table_of_images(frame, str(path), frame.columns)


def _images_in(sheets: Sequence[Spreadsheet]) -> Table:
    """What the objects' own rows say of their images."""
    parts = [
        batch.unique(maintain_order=True)
        for sheet in sheets
        for batch in sheet.batches(list(filter(is_about_an_image, sheet.names)))
    ]
    frame = pl.concat(parts or [pl.DataFrame({IMAGE_NUMBER: []})], how="diagonal")
    return table_of_images(frame.unique(IMAGE_NUMBER, keep="first", maintain_order=True), str(sheets[0].path))
