"""What a pixel classifier knows of a pixel: brightness, edges and curvature around it, at several scales."""

import numpy as np

from phenolens.imaging.segmentation.filters import Plane, blur, blur_reach

SIGMAS = (0.7, 1.4, 2.8, 5.6, 11.2)
REACH = blur_reach(SIGMAS[-1]) + 1
NAMES = tuple(
    f"{kind}_{sigma:g}"
    for sigma in SIGMAS
    for kind in ("gaussian", "difference", "gradient", "hessian_larger", "hessian_smaller")
)


def pixel_features(image: Plane) -> Plane:
    """The features of `NAMES`, as (feature, y, x). None depends on a pixel further away than `REACH`.

    A difference is that of the next finer Gaussian and this one. The Hessian's two are its eigenvalues.

    >>> ramp = np.tile(np.arange(80, dtype=np.float32), (80, 1))
    >>> np.abs(pixel_features(ramp)[:5, 40, 40]).round(3).tolist()
    [40.0, 0.0, 1.0, 0.0, 0.0]
    """
    features, finer = [], image
    for sigma in SIGMAS:
        smooth = blur(image, sigma)
        around = np.pad(smooth, 1, "edge")
        left, right, above, below = around[1:-1, :-2], around[1:-1, 2:], around[:-2, 1:-1], around[2:, 1:-1]
        gradient = np.sqrt((right - left) ** 2 + (below - above) ** 2) / 2
        xx, yy = left + right - 2 * smooth, above + below - 2 * smooth
        xy = (around[2:, 2:] + around[:-2, :-2] - around[2:, :-2] - around[:-2, 2:]) / 4
        mean, spread = (xx + yy) / 2, np.sqrt(((xx - yy) / 2) ** 2 + xy**2)
        features += [smooth, finer - smooth, gradient, mean + spread, mean - spread]
        finer = smooth
    return np.stack(features)
