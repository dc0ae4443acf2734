"""Training batches: random windows of the tiles, turned alike in both stains, with the H&E's colours varied."""

from collections.abc import Sequence

import cv2
import numpy as np

from phenolens.imaging.deconvolution import HED
from phenolens.staining.generator import network_input
from phenolens.staining.model import Calibration
from phenolens.staining.patches import Patch
from phenolens.staining.stain import Pixels, Planes, density

# Each is the most, as a natural logarithm, by which something is scaled up or down.
_ZOOM, _STRETCH, _STRENGTH, _BALANCE = 0.12, 0.08, 0.35, 0.2
_HUE, _GLASS = 0.035, 0.012  # Standard deviations, in optical density.
_STAINS = np.array(HED) / np.linalg.norm(HED, axis=1, keepdims=True)
_UNMIXING = np.linalg.inv(_STAINS)


class Batches:
    """Tiles with positive cells are drawn more often, the more so the rarer their marker is."""

    def __init__(self, patches: Sequence[Patch], calibration: Calibration, side: int, size: int) -> None:
        self._patches, self._stain, self._side, self._size = patches, calibration.stain, side, size
        self._means, self._deviations = (
            np.array(each, np.float32)[:, None, None] for each in (calibration.means, calibration.deviations)
        )
        thresholds = np.array(calibration.detector.thresholds)[:, None, None]
        positive = np.array(
            [(self._stain.signal(patch.target[:, ::4, ::4]) > thresholds).mean(axis=(1, 2)) for patch in patches]
        )
        weights = 1 + np.sqrt(positive / np.maximum(positive.mean(axis=0), 1e-9)).mean(axis=1)
        self._chances = weights / weights.sum()

    def __call__(self, rng: np.random.Generator) -> tuple[Planes, Planes]:
        """The network's inputs and its targets, as (window, channel, y, x)."""
        sources, targets = [], []
        for index in rng.choice(len(self._patches), self._size, p=self._chances):
            source, target = self._window(self._patches[index], rng)
            sources.append(recoloured(refocused(density(source), rng), rng))
            targets.append(self._stain.values(target))
        return network_input(np.stack(sources)), (np.stack(targets) - self._means) / self._deviations

    def _window(self, patch: Patch, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
        """Turned, mirrored and stretched. Where a corner passes the tile's edge, the tile is mirrored."""
        half, angle = (self._side - 1) / 2, rng.uniform(0, 2 * np.pi)
        stretch = np.exp(rng.uniform(-_ZOOM, _ZOOM) + rng.uniform(-_STRETCH, _STRETCH, 2)) * (1, rng.choice([-1, 1]))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * stretch
        centre = rng.uniform(0.75 * half, np.array(patch.box[2:]) - patch.box[:2] - 0.75 * half)
        places = np.column_stack([turn, centre - turn @ (half, half)])

        def warped(pixels: Pixels) -> Pixels:
            planes = pixels if pixels.dtype in (np.uint8, np.uint16) else pixels.astype(np.float32)
            size, how = (self._side, self._side), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return np.stack([cv2.warpAffine(one, places, size, None, how, cv2.BORDER_REFLECT) for one in planes])

        return warped(patch.source), warped(patch.target)


def refocused(densities: Planes, rng: np.random.Generator) -> Planes:
    """Blurred or, more often, sharpened, since turning a window has already blurred it a little."""
    amount = rng.uniform(-0.6, 1.2)
    return np.stack([cv2.addWeighted(one, 1 + amount, cv2.blur(one, (3, 3)), -amount, 0) for one in densities])


def recoloured(densities: Planes, rng: np.random.Generator) -> Planes:
    """H&E as another laboratory might have stained it: with more or less of each dye, in slightly other hues."""
    amounts = np.exp(rng.uniform(-_STRENGTH, _STRENGTH) + rng.uniform(-_BALANCE, _BALANCE, 3))
    change = (_UNMIXING * amounts) @ (_STAINS + rng.normal(0, _HUE, (3, 3)))
    return np.asarray(np.tensordot(change.T.astype(np.float32), densities, 1) + np.float32(rng.normal(0, _GLASS)))
