"""A channel's histogram, and the range in which it shows well."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.tiling import Box
from phenolens.report.pictures import display_range
from phenolens.study.pyramids import Pyramid

BINS = 96
_PATCHES, _PATCH = 12, 128
_ENOUGH_PIXELS = 1 << 17


@dataclass(frozen=True)
class Contrast:
    range: tuple[float, float]
    minimum: float
    maximum: float
    counts: list[int]
    """A sample of the pixels, in bins that are even in the square root of the distance from `minimum` to `maximum`."""


def contrast(pyramid: Pyramid, channel: int, top: float | None = None) -> Contrast:
    """Judged at full resolution, since coarser levels average the peaks away. 8-bit colour is shown as it is.

    With `top`, the range is fixed: stretching a predicted marker that is absent would show its noise as signal.
    """
    sample = _sample(pyramid, channel)
    finite = sample[np.isfinite(sample)] if sample.dtype.kind == "f" else sample
    values = finite[:: len(finite) // _ENOUGH_PIXELS | 1].astype(np.float64)  # An odd step visits odd columns too.
    photograph = pyramid.image.rgb and sample.dtype == np.uint8
    low, high = (0.0, 255.0) if photograph else display_range(values)
    if not photograph and values.size and (quartile := float(np.quantile(values, 0.25, method="lower"))) < high:
        low = quartile  # The haze of several channels would add up to grey.
    if top:
        low, high = 0.0, top
    least, most = (float(finite.min()), float(finite.max())) if finite.size else (low, high)
    minimum, maximum = min(least, low, 0.0), max(most, high)
    counts = np.histogram(np.sqrt((values - minimum) / (maximum - minimum)), BINS, (0, 1))[0]
    return Contrast((low, high), minimum, maximum, counts.tolist())


def _sample(pyramid: Pyramid, channel: int) -> NDArray[Any]:
    """All of a small image. Of a slide, patches drawn by brightness, so that glass does not hide a rare marker."""
    full, top = pyramid.levels[0], pyramid.levels[-1]
    if len(pyramid.levels) <= 2:
        return pyramid.read(full.bounds, 0, channel).ravel()
    overview = np.nan_to_num(
        pyramid.tile(len(pyramid.levels) - 1, 0, 0, channel).astype(np.float64), posinf=0, neginf=0
    )
    weights = (overview - overview.min()).ravel() + 1e-30
    drawn = np.random.default_rng(0).choice(weights.size, _PATCHES, p=weights / weights.sum())
    rows, columns = np.divmod(drawn, top.width)
    corners = np.stack([columns * top.scale_x, rows * top.scale_y], axis=1).astype(int) // _PATCH * _PATCH
    boxes = [Box(x, y, x + _PATCH, y + _PATCH).clipped(full.bounds) for x, y in corners.tolist()]
    return np.concatenate([pyramid.read(box, 0, channel).ravel() for box in boxes])
