"""Rectangles of pixels, and the one grid that cuts an image into them."""

from itertools import pairwise
from typing import NamedTuple

FIELD_PIXELS = 2400 * 2400
"""An image up to the size of a camera's sensor is a field, and is handled whole. A larger one is a slide."""


class Box(NamedTuple):
    """The pixels with `left <= x < right` and `top <= y < bottom`."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def is_empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    def padded(self, margin: int) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def clipped(self, other: "Box") -> "Box":
        """The part of this box that lies in `other`; it may be empty."""
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Box(left, top, max(left, min(self.right, other.right)), max(top, min(self.bottom, other.bottom)))

    def slices(self, within: "Box | None" = None) -> tuple[slice, slice]:
        """The (y, x) slices that cut this box from an array that covers `within`, or the whole image."""
        left, top = (within.left, within.top) if within else (0, 0)
        return slice(self.top - top, self.bottom - top), slice(self.left - left, self.right - left)


def tiles(bounds: Box, width: int, height: int | None = None) -> list[Box]:
    """Tiles that cover `bounds` without overlap, row by row. Those on the far edges are smaller.

    >>> [tuple(tile) for tile in tiles(Box(0, 0, 5, 2), 3)]
    [(0, 0, 3, 2), (3, 0, 5, 2)]
    """
    height = height or width
    return [
        Box(left, top, left + width, top + height).clipped(bounds)
        for top in range(bounds.top, bounds.bottom, height)
        for left in range(bounds.left, bounds.right, width)
    ]


def even_tiles(width: int, height: int, side: int) -> list[Box]:
    """Equal tiles of about `side` pixels, row by row, for when no sliver at an edge may count as a tile.

    >>> [tuple(tile) for tile in even_tiles(530, 100, 256)]
    [(0, 0, 265, 100), (265, 0, 530, 100)]
    """

    def spans(length: int) -> list[tuple[int, int]]:
        count = max(1, round(length / side))
        return list(pairwise(length * part // count for part in range(count + 1)))

    return [Box(left, top, right, bottom) for top, bottom in spans(height) for left, right in spans(width)]
