"""A trained network as a stain. A pixel depends on the slide around it, and on nothing about the tile it lies in."""

from dataclasses import dataclass

import numpy as np

from phenolens.imaging.resampling import centres, read_scaled, scaled_bounds
from phenolens.imaging.tiling import Box
from phenolens.imaging.tissue import TissueMask
from phenolens.nets import UNet, predict
from phenolens.staining.model import Calibration
from phenolens.staining.slides import Slide
from phenolens.staining.stain import Pixels, Planes, density


def network_input(densities: Planes) -> Planes:
    """H&E with ordinary tissue near 0, since that is what convolutions see beyond an image's edge."""
    return (densities - np.float32(0.2)) * np.float32(4)


@dataclass(frozen=True)
class Generator:
    """It predicts in single precision: bfloat16 rounds by more than a grey level, and differently in another tile."""

    net: UNet
    calibration: Calibration

    def paint(self, source: Pixels, threads: int = 1, keep: tuple[slice, slice] = (slice(None), slice(None))) -> Pixels:
        """The stain for 8-bit H&E at the model's resolution, both as (channel, y, x)."""
        values = predict(self.net, network_input(density(source)), threads=threads, block=max(source.shape))[:, *keep]
        for plane, mean, deviation in zip(values, self.calibration.means, self.calibration.deviations, strict=True):
            plane *= deviation
            plane += mean
        return self.calibration.stain.pixels(values)

    def glass(self, box: Box) -> Pixels:
        colour = np.array(self.calibration.glass).astype(self.calibration.stain.dtype)
        return np.broadcast_to(colour[:, None, None], (len(colour), box.height, box.width))

    def render(self, slide: Slide, tissue: TissueMask, box: Box, scale: float, threads: int = 1) -> Pixels:
        """The stain in a box of the slide, in pixels of `scale`. The network runs only around the box's tissue."""
        pixels = self.glass(box).copy()
        # The mask's size was rounded, so the slide's last pixels may lie just beyond it.
        x, y = map(np.minimum, centres(box, scale), np.array(tissue.mask.shape[::-1]) * tissue.scale - 1)
        inside = np.ones((1, 1), bool) if tissue.share(box, scale) == 1 else tissue.at(x[None], y[:, None])
        rows, columns = (np.flatnonzero(np.broadcast_to(inside.any(axis), len(on))) for axis, on in ((1, y), (0, x)))
        if not len(rows):
            return pixels
        core = Box(*map(int, (box.left + columns[0], box.top + rows[0], box.left + columns[-1], box.top + rows[-1])))
        core = core._replace(right=core.right + 1, bottom=core.bottom + 1)
        window = self._window(core).clipped(scaled_bounds(slide, scale))
        pixels[:, *core.slices(box)] = self.paint(read_scaled(slide, window, scale), threads, core.slices(window))
        if not inside.all():
            np.copyto(pixels, self.glass(box), where=~inside)
        return pixels

    def _window(self, core: Box) -> Box:
        """All that bears on `core`. It lies on the grid of the network's pooling, which saves a step of the reach."""
        step = self.net.layout.step
        on_grid = Box(*(edge - edge % step for edge in core[:2]), *(edge + -edge % step for edge in core[2:]))
        return on_grid.padded(self.net.layout.reach - step)
