"""What every image format looks like once it is open, and how to find an image's pixels again."""

import math
import os
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from phenolens.buckets import as_path
from phenolens.display import Described
from phenolens.errors import counted, listing
from phenolens.imaging.tiling import Box

SIMULATED_MARKER = "Simulated by Phenolens"
"""What the description of a file with made-up pixels says."""
PREDICTED_MARKER = "Predicted by Phenolens"
"""How the description of a virtual stain begins."""


class Sheet(NamedTuple):
    """How single-cell crops lie in one image: in squares of `side` pixels, row by row, in the order of their labels.

    >>> sheet = Sheet(10, (1, 2, 4), 4, ("DNA",), "uint8", False)
    >>> sheet.size, tuple(sheet.square(4)), sheet.labels_in(Box(12, 0, 15, 11))
    ((20, 20), (10, 10, 20, 20), [2, 4])
    """

    side: int
    labels: tuple[int, ...]
    """One for each file, ascending. The square of a crop that is gone stays empty."""
    last: int
    """The highest label that was ever given."""
    channels: tuple[str, ...]
    dtype: str
    rgb: bool

    @property
    def columns(self) -> int:
        return math.ceil(math.sqrt(self.last))

    @property
    def size(self) -> tuple[int, int]:
        return self.columns * self.side, math.ceil(self.last / self.columns) * self.side

    def square(self, label: int) -> Box:
        row, column = divmod(label - 1, self.columns)
        return Box(*(self.side * edge for edge in (column, row, column + 1, row + 1)))

    def labels_in(self, region: Box) -> list[int]:
        """Those of the squares that a part of the sheet touches, empty ones too."""
        rows = range(region.top // self.side, -(-region.bottom // self.side))
        columns = range(region.left // self.side, -(-region.right // self.side))
        return [row * self.columns + column + 1 for row in rows for column in columns]


@dataclass(frozen=True)
class Source:
    """Where one image lies: enough to open it again, in any process.

    The image's channels are those of each entry of `files` in turn. An entry with several paths is a
    Z-stack with one plane in each. `series` and `time` choose within files that hold several.
    With a `sheet`, there is one entry, whose paths are single-cell crops.
    """

    files: tuple[tuple[Path, ...], ...]
    series: int = 0
    time: int = 0
    sheet: Sheet | None = None
    plane: str | None = field(default=None, repr=False)  # A digest of the repr tells images of one name apart.
    """Of a mask's file that has several, the name or the number from 1."""

    @classmethod
    def of(cls, *channels: str | os.PathLike[str], series: int = 0, time: int = 0) -> Self:
        """The image in one file, or in one file per channel."""
        return cls(tuple((as_path(path),) for path in channels), series, time)

    @property
    def paths(self) -> list[Path]:
        return [path for stack in self.files for path in stack]

    def __getstate__(self) -> dict[str, Any]:
        """With its paths in full, as another process may work in another folder."""
        return vars(self) | {"files": tuple(tuple(path.absolute() for path in stack) for stack in self.files)}


@dataclass(frozen=True)
class Series:
    """One image of a file, and what the file says about where it belongs."""

    source: Source
    name: str | None = None
    """A scene's, a position's or an acquisition's."""
    plate: str | None = None
    well: str | None = None
    site: str | None = None
    acquisition: str | None = None
    """Which pass over the plate, if there were several."""
    labels: dict[str, Source] = field(default_factory=dict)
    """The label images that are stored with it, by name."""


class Level(NamedTuple):
    """One resolution of a pyramid, and the size of the pieces in which it is stored."""

    width: int
    height: int
    chunk_width: int
    chunk_height: int


class Image(Described):
    """An open image. Nothing is decoded until `read`, which several threads may call at once."""

    source: Source
    channels: tuple[str, ...]
    dtype: np.dtype[Any]
    levels: tuple[Level, ...]
    pixel_size: float | None = None
    """Microns per full-resolution pixel, if the file states a plausible one."""
    rgb: bool = False
    z_planes: int = 1
    """How many planes `read` projects by their maximum."""
    simulated: bool = False
    prediction: str = ""
    """What a virtual stain's file says of itself. Its channels are then named as predicted."""

    @property
    def bounds(self) -> Box:
        return Box(0, 0, self.levels[0].width, self.levels[0].height)

    def facts(self) -> dict[str, str]:
        facts = {
            "Files": listing(self.source.paths, 3),
            "Size": f"{self.bounds.width:,} x {self.bounds.height:,} px, in {counted(len(self.levels), 'level')}",
            "Channels": f"{len(self.channels)} ({listing(self.channels, most=60)})",
            "Pixels": f"{self.dtype}, as a colour picture" if self.rgb else str(self.dtype),
            "Pixel size": f"{self.pixel_size:.4g} µm" if self.pixel_size else "unknown",
        }
        return facts | ({"Z planes": f"{self.z_planes}, projected by their maximum"} if self.z_planes > 1 else {})

    @abstractmethod
    def read(self, region: Box | None = None, *, level: int = 0, channels: Sequence[int] | None = None) -> NDArray[Any]:
        """Pixels as (channel, y, x). `region` is in the level's own pixels and lies inside it."""

    @abstractmethod
    def close(self) -> None:
        """Release the files."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
