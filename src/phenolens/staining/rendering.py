"""One slide of any size as a virtual stain, on the slide's own pixels, in a pyramidal OME-TIFF."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from phenolens.formats.images import write_ome_tiff
from phenolens.formats.images.chunking import CHUNK
from phenolens.imaging.resampling import ArrayImage, centres, read_at, scaled_bounds
from phenolens.imaging.tiling import Box, tiles
from phenolens.imaging.tissue import TissueMask
from phenolens.staining.generator import Generator
from phenolens.staining.slides import Slide
from phenolens.staining.stain import Pixels
from phenolens.tasks.checkpoints import Arrays, resumable_map
from phenolens.tasks.runner import Runner

PREDICTED_MARKER = "Predicted by Phenolens"
"""How the description of a virtual stain's file begins."""
_MOST_BLOCKS_AT_ONCE = 3  # Each takes a few hundred megabytes. Further cores share the work within a block.


def predicted_name(marker: str) -> str:
    return f"{marker} (predicted)"


@dataclass(frozen=True, eq=False)
class Rendering:
    generator: Generator
    slide: Slide
    tissue: TissueMask
    scale: float
    """The slide's pixels in one of the model's."""
    threads: int = 1

    def read(self, box: Box) -> Pixels:
        """The stain in a box of the slide's own pixels."""
        if self.scale == 1:
            return self.generator.render(self.slide, self.tissue, box, 1, self.threads)
        x, y = centres(box, 1 / self.scale)
        around = Box(int(x[0]), int(y[0]), int(x[-1]), int(y[-1])).padded(5)
        around = around.clipped(scaled_bounds(self.slide, self.scale))
        stain = self.generator.render(self.slide, self.tissue, around, self.scale, self.threads)
        return read_at(ArrayImage(stain), x[None] - around.left, y[:, None] - around.top, 1)

    def write(self, path: Path, description: str, *, block: int, work: Path, runner: Runner) -> None:
        """Blocks of about `block` of the model's pixels are kept in `work` as they are finished.

        They are rendered in the order in which the pyramid takes them, so the file is written meanwhile.
        """
        side = CHUNK << max(0, round(math.log2(block * self.scale / CHUNK)))
        margin = math.ceil(2 * self.scale)
        grid = [box for box in tiles(self.slide.bounds, side) if self.tissue.share(box.padded(margin))]
        grid.sort(key=lambda box: _pyramid_order(box.left // side, box.top // side))
        workers = max(1, min(runner.workers, len(grid), _MOST_BLOCKS_AT_ONCE))
        task = replace(self, threads=runner.workers // workers)._block
        rendered = resumable_map(replace(runner, workers=workers), task, grid, "Rendering", work)
        blocks, stain = _Blocks(self.generator, side, grid, rendered), self.generator.calibration.stain
        write_ome_tiff(
            path,
            blocks.read,
            width=self.slide.bounds.width,
            height=self.slide.bounds.height,
            channels=[predicted_name(marker) for marker in stain.markers],
            dtype=stain.dtype,
            pixel_size=self.slide.pixel_size,
            description=f"{PREDICTED_MARKER}. {description}",
            simulated=self.slide.simulated,
            rgb=stain.brightfield,
        )
        next(rendered, None)  # Lets the pool close.

    def _block(self, box: Box) -> Arrays:
        return {"pixels": self.read(box)}


class _Blocks:
    """Hands the writer its chunks from the one block that it has come to, or glass where there is no block."""

    def __init__(self, generator: Generator, side: int, grid: list[Box], rendered: Iterator[Arrays]) -> None:
        self._generator, self._side, self._rendered = generator, side, rendered
        self._boxes = {box[:2]: box for box in grid}
        self._held: tuple[Box | None, Pixels] = None, np.empty(0)

    def read(self, chunk: Box, channel: int) -> Pixels:
        block = self._boxes.get((chunk.left - chunk.left % self._side, chunk.top - chunk.top % self._side))
        if block is None:
            return np.asarray(self._generator.glass(chunk)[channel])
        if self._held[0] != block:
            self._held = block, next(self._rendered)["pixels"]
        return self._held[1][channel, *chunk.slices(block)]


def _pyramid_order(column: int, row: int) -> int:
    """Morton's order, in which the bits of the two alternate.

    >>> [_pyramid_order(column, row) for row in range(2) for column in range(4)]
    [0, 1, 4, 5, 2, 3, 6, 7]
    """
    return int(f"{column:b}", 4) + 2 * int(f"{row:b}", 4)
