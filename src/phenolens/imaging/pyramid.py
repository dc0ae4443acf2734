"""Image pyramids, built a tile at a time."""

from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.tiling import Box, tiles


class Tile(NamedTuple):
    """A part of one level, in that level's pixels, as (channel, y, x)."""

    level: int
    box: Box
    pixels: NDArray[Any]


def halve(pixels: NDArray[Any], *, labels: bool = False) -> NDArray[Any]:
    """Half the size along the last two axes, rounded up.

    An image takes the mean of each 2 × 2 block, to the nearest integer (ties to even) if it holds
    integers. Labels take the block's top left pixel, so that no new label appears.

    >>> halve(np.array([[1, 3, 8], [5, 7, 2]])).tolist()
    [[4, 5]]
    >>> halve(np.array([[1, 3, 8], [5, 7, 2]]), labels=True).tolist()
    [[1, 8]]
    """
    if labels or _is_flat(pixels):
        return pixels[..., ::2, ::2].copy()
    odd = [(0, 0)] * (pixels.ndim - 2) + [(0, size % 2) for size in pixels.shape[-2:]]
    even = np.pad(pixels, odd, mode="edge")
    rows = np.add(even[..., ::2, :], even[..., 1::2, :], dtype=np.result_type(pixels, np.float32))
    means: NDArray[Any] = (rows[..., ::2] + rows[..., 1::2]) / 4
    return (means if pixels.dtype.kind == "f" else np.rint(means)).astype(pixels.dtype)


def _is_flat(pixels: NDArray[Any]) -> bool:
    """Whether each plane holds one value, as glass may. The first row alone rules out most."""
    first = pixels[..., :1, :1]
    return bool((pixels[..., :1, :] == first).all() and (pixels == first).all())


def level_scale(full: int, size: int) -> float:
    """A whole number if `size` is that fraction of `full` rounded either way, since writers round both ways."""
    ratio = full / size
    return float(round(ratio) if abs(full / max(round(ratio), 1) - size) < 1 else ratio)


def level_bounds(width: int, height: int, smallest: int) -> list[Box]:
    """Full resolution, then its halves down to the first whose sides are at most `smallest`.

    >>> [(level.width, level.height) for level in level_bounds(1025, 300, 512)]
    [(1025, 300), (513, 150), (257, 75)]
    """
    levels = [Box(0, 0, width, height)]
    while max(width, height) > smallest:
        width, height = (width + 1) // 2, (height + 1) // 2
        levels.append(Box(0, 0, width, height))
    return levels


def pyramid_tiles(
    read: Callable[[Box], NDArray[Any]], levels: list[Box], size: int, *, labels: bool = False
) -> Iterator[Tile]:
    """Every tile of every level, reading each full-resolution tile once. `size` is even.

    A tile comes right after the four that it is made from, so only about one tile per level is held.
    """

    def build(level: int, box: Box) -> Generator[Tile, None, NDArray[Any]]:
        if level == 0:
            pixels = read(box)
        else:
            below = Box(*(2 * edge for edge in box)).clipped(levels[level - 1])
            rows: dict[int, list[NDArray[Any]]] = {}
            for part in tiles(below, size):
                finer = yield from build(level - 1, part)
                rows.setdefault(part.top, []).append(halve(finer, labels=labels))
            pixels = np.block(list(rows.values()))
        yield Tile(level, box, pixels)
        return pixels

    for box in tiles(levels[-1], size):
        yield from build(len(levels) - 1, box)
