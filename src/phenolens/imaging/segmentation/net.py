"""Finding nuclei with the U-Net, which draws each as a hill. torch is loaded when the first image is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.runs import trace
from phenolens.imaging.segmentation.blobs import shows_blobs, weighted_median
from phenolens.imaging.segmentation.declumping import basins, fill_holes, touching
from phenolens.imaging.segmentation.filters import Plane, Scaling, blur, blur_reach, logistic
from phenolens.imaging.segmentation.growth import Labels
from phenolens.imaging.segmentation.net_input import USUAL, compress, fit_brightness, zoom_for, zoomed
from phenolens.imaging.segmentation.segmenter import equivalent_diameters, widest_object

if TYPE_CHECKING:
    from phenolens.nets import UNet

BUILT_IN = Path(__file__).with_name("nuclei.safetensors")
DIP = 0.3  # Two peaks are two nuclei if the depth between them drops by this share of the lower.
SUMMIT = 0.4  # A nucleus reaches this depth, of the 1 that the network was taught. Lower hills are guesses.
SPECK = 4.5  # Pixels. Where the typical object is smaller, they are stray ions or hot pixels.
TINY = 6.0  # Pixels. Packed nuclei of this size may look like mere texture until they are enlarged.
UNDERSTATEMENT = 1.15  # The network tells large nuclei too small, so its word is raised by this factor.
RELIEF_SIGMA = 0.05  # In typical diameters. It takes ripples off the hills.
HOLE = 0.3  # In typical diameters. Holes up to this wide are nucleoli.
SEARCH = 1.0  # How far a peak looks for higher ground to join, in typical diameters.


Drawn = dict[float, tuple[Plane, NDArray[np.float32]]]
"""For each zoom, what the network was last shown and what it drew."""


@dataclass(frozen=True)
class Net:
    """The `Method` of `--segmenter net`, or of a model that was trained on masks."""

    weights: Path = BUILT_IN
    drawn: Drawn | None = field(default=None, compare=False, repr=False)
    """With an empty one, a field that is sized and then segmented goes through the network once."""

    def estimate_diameter(self, samples: Sequence[NDArray[Any]]) -> float | None:
        """Ask the network for the size until it names a zoom that has been tried; then segment and measure."""
        if not len(samples):
            return None
        finder, seen = NetFinder(self.weights, USUAL, widest_object(USUAL), fit_brightness(samples), self.drawn), {}
        while finder.zoom not in seen:
            seen[finder.zoom] = [finder.outputs(sample) for sample in samples]
            told = np.concatenate([size[inside > 0] for inside, _, size in seen[finder.zoom]])
            if len(told):
                guess = UNDERSTATEMENT * USUAL * 2 ** float(np.median(told)) / finder.zoom
            elif len(seen) == 1 and shows_blobs(samples, TINY):
                guess = TINY
            else:
                return None
            finder = replace(finder, diameter=guess, extent=widest_object(guess))
        found = [finder.label(inside, depth) for inside, depth, _ in seen[finder.zoom]]
        sizes = np.concatenate([equivalent_diameters(trace(labels)) for labels in found])
        if not len(sizes):
            return None
        diameter = weighted_median(sizes, sizes)
        return diameter if diameter >= SPECK and shows_blobs(samples, diameter) else None

    def fit_finder(
        self, samples: Sequence[NDArray[Any]], diameter: float, threshold: str | float = "auto", largest: float = 0
    ) -> "NetFinder | None":
        if not shows_blobs(samples, diameter):
            return None
        return NetFinder(self.weights, diameter, widest_object(diameter, largest), fit_brightness(samples), self.drawn)


@dataclass(frozen=True)
class NetFinder:
    """It holds the weights' path and not the network, so that it is cheap to send to another process."""

    weights: Path
    diameter: float
    extent: int
    scaling: Scaling
    drawn: Drawn | None = field(default=None, compare=False, repr=False)

    @property
    def step(self) -> int:
        return round(load_net(self.weights).layout.step / self.zoom)

    @property
    def reach(self) -> int:
        # Resampling reaches one pixel on the way in and one on the way out.
        network = math.ceil((load_net(self.weights).layout.reach + 2) / self.zoom) + 2
        return network + max(self._hole + 2, blur_reach(self._sigma)) + self.extent // 2 + 2 * self._search

    def find(self, image: NDArray[Any]) -> Labels:
        inside, depth, _ = self.outputs(image)
        return self.label(inside, depth)

    def label(self, inside: Plane, depth: Plane) -> Labels:
        relief = logistic(blur(depth, self._sigma), fill_holes(inside > 0, self._hole))
        return touching(basins(relief, DIP, self._search, self.extent // 2), relief > SUMMIT)

    def outputs(self, image: NDArray[Any]) -> list[Plane]:
        """At the image's resolution: the logits of being in a nucleus and of the depth in it, and the size."""
        from phenolens.nets import predict

        shown = compress(zoomed(self.scaling.apply(image), self.zoom))
        drawn = {} if self.drawn is None else self.drawn
        if self.zoom not in drawn or not np.array_equal(drawn[self.zoom][0], shown):
            drawn[self.zoom] = shown, predict(load_net(self.weights), shown[None])
        return [zoomed(np.ascontiguousarray(plane), 1 / self.zoom, image.shape) for plane in drawn[self.zoom][1]]

    @property
    def zoom(self) -> float:
        return zoom_for(self.diameter)

    @property
    def _sigma(self) -> float:
        return RELIEF_SIGMA * self.diameter

    @property
    def _hole(self) -> int:
        return math.ceil(HOLE * self.diameter)

    @property
    def _search(self) -> int:
        return math.ceil(SEARCH * self.diameter)


def load_net(weights: Path) -> "UNet":
    """One shared copy for each version of the file, on the best device."""
    return _load(weights, weights.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _load(weights: Path, _version: int) -> "UNet":
    from phenolens.nets import best_device, load_unet

    return load_unet(weights).frozen().to(best_device())
