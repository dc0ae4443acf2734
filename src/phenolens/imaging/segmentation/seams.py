"""The faint dark lines between nuclei that touch, which no threshold on brightness alone finds."""

import numpy as np

from phenolens.imaging.segmentation.filters import Plane, blur
from phenolens.kernels import kernel


def seam_depth(image: Plane, sigma: float, *, smoothed: float = 0.0) -> Plane:
    """How deep a valley each pixel lies in, in the image's units; 0 on flat ground and on hilltops.

    It is the larger eigenvalue of the Hessian at the scale `sigma`, times sigma squared. `smoothed`, which
    must be less, is the sigma of the blur that the image has had already.
    """
    depth = np.empty(image.shape, np.float32)
    _upward_curvature(np.pad(blur(image, (sigma**2 - smoothed**2) ** 0.5), 1, "edge"), depth)
    depth *= sigma**2
    return depth


@kernel
def _upward_curvature(padded: Plane, curvature: Plane) -> None:
    half, zero = np.float32(0.5), np.float32(0)
    for y in range(curvature.shape[0]):
        above, row, below = padded[y], padded[y + 1], padded[y + 2]
        for x in range(curvature.shape[1]):
            twice = row[x + 1] + row[x + 1]
            xx, yy = row[x] + row[x + 2] - twice, above[x + 1] + below[x + 1] - twice
            twist = half * (above[x] + below[x + 2] - above[x + 2] - below[x])
            curvature[y, x] = max(half * (xx + yy + np.sqrt((xx - yy) * (xx - yy) + twist * twist)), zero)
