"""What each of CellProfiler's layouts comes down to: a table of images, and tables of objects read in batches."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from phenolens.errors import counted, listing
from phenolens.formats.tables.reading import as_text
from phenolens.formats.tables.table import Table

IMAGE_NUMBER, TABLE_NUMBER, OBJECT_NUMBER = "ImageNumber", "TableNumber", "ObjectNumber"
NUMBER = "_Number_Object_Number"
"""After a compartment's name, the column of its objects' ids."""
COMBINED = "Object"
"""The table in which CellProfiler has put all compartments side by side."""
VALUES_AT_ONCE = 1_000_000

_ABOUT_AN_IMAGE = re.compile(r"(Image_)?(Metadata|FileName|Width|Height)_.*|ImageNumber|TableNumber")


@dataclass(frozen=True)
class Objects:
    """A compartment's table. In its batches the measurements and ids are Float64, and `TABLE_NUMBER` is text."""

    name: str
    paths: tuple[Path, ...]
    batches: Callable[[], Iterator[pl.DataFrame]]


@dataclass(frozen=True)
class Classes:
    """Classes that CellProfiler Analyst, or a person in it, gave to some objects."""

    path: Path
    compartment: str
    table: pl.DataFrame
    """`IMAGE_NUMBER`, `OBJECT_NUMBER` and perhaps `TABLE_NUMBER`, then the classes under their column's name."""


@dataclass(frozen=True)
class Export:
    path: Path
    """Its database or its table of images."""
    origin: Path
    """The folder or the file that the user gave."""
    images: Callable[[], Table]
    """As `table_of_images` gives it."""
    objects: list[Objects]
    tool: str = "CellProfiler's tables"
    title: str = ""
    """What its files' names have around `Image`."""
    classes: tuple[Classes, ...] = ()
    settings: tuple[Path, ...] = ()

    @property
    def files(self) -> list[Path]:
        tables = [path for own in self.objects for path in own.paths]
        return [self.path, *tables, *(each.path for each in self.classes), *self.settings]


def is_about_an_image(name: str) -> bool:
    return bool(_ABOUT_AN_IMAGE.fullmatch(name))


def is_text(name: str) -> bool:
    """CellProfiler can copy an image's names and metadata into each of its objects' rows."""
    return name == TABLE_NUMBER or name.removeprefix("Image_").startswith(("Metadata_", "FileName_", "PathName_"))


def measured(names: Iterable[str]) -> list[str]:
    """The columns of a table of objects that are not copies of its images'."""
    return [name for name in names if name == TABLE_NUMBER or not is_text(name)]


def table_of_images(frame: pl.DataFrame, where: str, others: Iterable[str] = ()) -> Table:
    """Names and metadata as text, without the prefix `Image_`. It notes the `others` that were not read."""
    texts = (as_text(column).replace("nan", None) for column in frame if is_about_an_image(column.name))
    table = Table(pl.DataFrame({text.name.removeprefix("Image_"): text for text in texts if text.count()}), where)
    families = [name.removeprefix("Image_").partition("_")[0] for name in others if not is_about_an_image(name)]
    if not families:
        return table
    return table.noting(f"{counted(len(families), 'column')} about whole images ({listing(dict.fromkeys(families))})")
