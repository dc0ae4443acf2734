"""What a report is made of. All text is plain text, never markup."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import Problem

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class KeyFigures:
    """A row of large numbers: (label, value) pairs."""

    figures: Sequence[tuple[str, object]]


@dataclass(frozen=True)
class Table:
    """The first `shown` rows are in view and those up to `most` a click away; the rest are only counted."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    shown: int = 12
    most: int = 500

    @classmethod
    def from_frame(
        cls,
        frame: "pl.DataFrame",
        *columns: str,
        heading: Callable[[str], str] = str,
        caption: str = "",
        shown: int = 12,
    ) -> Self:
        """Those of the columns, by default of all, that the frame has and that hold anything."""
        held = [name for name in columns or frame.columns if name in frame.columns and frame[name].count()]
        return cls(list(map(heading, held)), frame.select(held).rows(), caption, shown)

    @classmethod
    def from_problems(cls, problems: Sequence[Problem]) -> Self:
        return cls(["What", "Why"], [(each.subject, each.reason) for each in problems])


@dataclass(frozen=True)
class Plot:
    """Plots that follow each other stand side by side where they fit."""

    figure: "Figure"
    caption: str = ""


class Picture(NamedTuple):
    rgb: NDArray[np.uint8]
    caption: str = ""


@dataclass(frozen=True)
class Gallery:
    """`Picture`s or plain (rgb, caption) pairs, `columns` to a row."""

    pictures: Sequence[tuple[NDArray[np.uint8], str]]
    caption: str = ""
    columns: int = 3


Block = KeyFigures | Table | Plot | Gallery


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    blocks: Sequence[Block] = ()
