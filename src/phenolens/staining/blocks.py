"""Writing an image that is costly to make: in blocks, on workers, going on where an earlier call stopped."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.formats.images.chunking import ReadChannel
from phenolens.imaging.tiling import Box
from phenolens.tasks.checkpoints import Arrays, resumable_map
from phenolens.tasks.runner import Runner

Make = Callable[[Box], NDArray[Any]]


@contextmanager
def made_in_blocks(
    make: Make, blank: Make, blocks: Sequence[Box], side: int, *, title: str, work: Path, runner: Runner
) -> Iterator[ReadChannel]:
    """What a pyramid's writer reads: `make` of each of `blocks`, and `blank` elsewhere.

    The blocks lie on a grid of `side`, which is the writer's chunk times a power of two. They are made in the order
    in which the pyramid takes them, so the file is written meanwhile, and each is kept in `work`.
    """
    ordered = sorted(blocks, key=lambda box: _pyramid_order(box.left // side, box.top // side))
    made = resumable_map(runner, partial(_named, make), ordered, title, work)
    yield _Blocks(blank, side, ordered, made).read
    next(made, None)  # Lets the pool close.


def _named(make: Make, box: Box) -> Arrays:
    return {"pixels": make(box)}


class _Blocks:
    """Hands the writer its chunks from the one block that it has come to."""

    def __init__(self, blank: Make, side: int, blocks: list[Box], made: Iterator[Arrays]) -> None:
        self._blank, self._side, self._made = blank, side, made
        self._boxes = {box[:2]: box for box in blocks}
        self._held: tuple[Box | None, NDArray[Any]] = None, np.empty(0)

    def read(self, chunk: Box, channel: int) -> NDArray[Any]:
        block = self._boxes.get((chunk.left - chunk.left % self._side, chunk.top - chunk.top % self._side))
        if block is None:
            return np.asarray(self._blank(chunk)[channel])
        if self._held[0] != block:
            self._held = block, next(self._made)["pixels"]
        return self._held[1][channel, *chunk.slices(block)]


def _pyramid_order(column: int, row: int) -> int:
    """Morton's order, in which the bits of the two alternate.

    >>> [_pyramid_order(column, row) for row in range(2) for column in range(4)]
    [0, 1, 4, 5, 2, 3, 6, 7]
    """
    return int(f"{column:b}", 4) + 2 * int(f"{row:b}", 4)
