"""One slide of any size as a virtual stain, on the slide's own pixels, in a pyramidal OME-TIFF."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from phenolens.columns import as_predicted
from phenolens.formats.images import write_ome_tiff
from phenolens.formats.images.chunking import CHUNK
from phenolens.imaging.resampling import ArrayImage, centres, read_at, scaled_bounds
from phenolens.imaging.tiling import Box, tiles
from phenolens.imaging.tissue import TissueMask
from phenolens.staining.blocks import made_in_blocks
from phenolens.staining.generator import Generator
from phenolens.staining.model import prediction_of
from phenolens.staining.slides import Slide
from phenolens.staining.stain import Pixels
from phenolens.tasks.runner import Runner

_MOST_BLOCKS_AT_ONCE = 3  # Each takes a few hundred megabytes. Further cores share the work within a block.
_FEW_CHANNELS = 12  # With more, blocks are smaller.
_LARGEST_BLOCK = 8 * CHUNK  # In the slide's pixels, however many of them make one of the model's.


@dataclass(frozen=True, eq=False)
class Rendering:
    generator: Callable[[], Generator]
    """Each block of a cluster carries this, and not the network."""
    slide: Slide
    tissue: TissueMask
    scale: float
    """The slide's pixels in one of the model's."""
    threads: int = 1

    def read(self, box: Box) -> Pixels:
        """The stain in a box of the slide's own pixels."""
        if self.scale == 1:
            return self.generator().render(self.slide, self.tissue, box, 1, self.threads)
        x, y = centres(box, 1 / self.scale)
        around = Box(int(x[0]), int(y[0]), int(x[-1]), int(y[-1])).padded(5)
        around = around.clipped(scaled_bounds(self.slide, self.scale))
        stain = self.generator().render(self.slide, self.tissue, around, self.scale, self.threads)
        return read_at(ArrayImage(stain), x[None] - around.left, y[:, None] - around.top, 1)

    def write(self, path: Path, model_name: str, *, block: int, work: Path, runner: Runner) -> None:
        """Blocks of about `block` of the model's pixels are kept in `work` as they are finished."""
        glass, stain = self.generator().glass, self.generator().calibration.stain
        if len(stain.channels) > _FEW_CHANNELS:
            block = math.ceil(block / 2)
        side = min(CHUNK << max(0, round(math.log2(block * self.scale / CHUNK))), _LARGEST_BLOCK)
        margin = math.ceil(2 * self.scale)
        grid = [box for box in tiles(self.slide.bounds, side) if self.tissue.share(box.padded(margin))]
        workers = max(1, min(runner.workers, len(grid), _MOST_BLOCKS_AT_ONCE))
        threads = 1 if runner.executor else runner.workers // workers
        render = replace(self, tissue=self.tissue.without_overview(), threads=threads).read
        pool = replace(runner, workers=workers)
        with made_in_blocks(render, glass, grid, side, title="Rendering", work=work, runner=pool) as read:
            write_ome_tiff(
                path,
                read,
                width=self.slide.bounds.width,
                height=self.slide.bounds.height,
                channels=[as_predicted(marker) for marker in stain.markers],
                dtype=stain.dtype,
                pixel_size=self.slide.pixel_size,
                description=f"{prediction_of(stain.markers)}, by the model {model_name}.",
                simulated=self.slide.simulated,
                rgb=stain.brightfield,
            )
