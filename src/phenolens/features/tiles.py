"""Features of square tiles, for images that are not segmented."""

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import X, Y
from phenolens.errors import InputError

if TYPE_CHECKING:
    import polars as pl

TILE_SIDE = 64
EMPTY = "Metadata_Empty"
SCALES = (1, 2, 4, 8)
"""Of the Gaussians, in pixels. A band is what one of them smooths away and the one before did not."""

_PERCENTILES = (10, 50, 90, 99)
_STRUCTURE = 0.25
"""White noise has 0.11 of its finest band's amplitude in the third, and a picture of cells has far more."""

Plane = NDArray[np.float32]


def measure_tiles(pixels: NDArray[Any], channels: Sequence[str], side: int = TILE_SIDE) -> "pl.DataFrame":
    """A row for each whole tile of (channel, y, x), row by row. The grid is centred, and leaves the rim unused.

    For each channel: mean, spread, skew and percentiles; the amplitude of each band as a share of the spread; and how
    far edges run in one direction. For each pair of channels: Pearson's r. What a flat tile lacks is NaN.
    `Metadata_Empty` marks the tiles in which no channel shows more than noise.

    >>> tiles = measure_tiles(np.arange(128.0).reshape(1, 8, 16), ["DNA"], side=8)
    >>> tiles["Metadata_X"].to_list(), tiles["Tiles_Intensity_Mean_DNA"].to_list()
    ([3.5, 11.5], [59.5, 67.5])
    """
    import polars as pl

    planes = np.nan_to_num(np.asarray(pixels, np.float32), posinf=0, neginf=0)
    if planes.ndim != 3 or len(planes) != len(channels):
        raise InputError(
            f"The pixels have the shape {planes.shape}. Give (channel, y, x), with a name for each channel."
        )
    y, x = (
        in_tiles(axis, side).mean(axis=(1, 2))
        for axis in np.meshgrid(*map(range, planes.shape[1:]), indexing="ij", copy=False)
    )
    columns: dict[str, NDArray[Any]] = {}
    scores, empty = {}, np.ones(len(x), np.bool_)
    with np.errstate(divide="ignore", invalid="ignore"):
        for channel, plane in zip(channels, planes, strict=True):
            values = in_tiles(plane, side).reshape(len(x), -1)
            mean, spread = values.mean(axis=1), values.std(axis=1)
            spread_or_nan = np.where(np.ptp(values, axis=1) > 0, spread, np.nan)
            scores[channel] = z = (values - mean[:, None]) / spread_or_nan[:, None]
            ordered, bands = np.sort(values, axis=1), _band_amplitudes(plane, side)
            empty &= np.isnan(spread_or_nan) | (bands[2] < _STRUCTURE * bands[0])
            found = {
                "Intensity_Mean": mean,
                "Intensity_Std": spread,
                "Intensity_Skew": (z * z * z).mean(axis=1),
                **{f"Intensity_Percentile{rank}": ordered[:, side * side * rank // 100] for rank in _PERCENTILES},
                **{f"Texture_Band{scale}": band / spread_or_nan for scale, band in zip(SCALES, bands, strict=True)},
                "Texture_Coherence": _coherence(plane, side),
            }
            columns |= {f"Tiles_{name}_{channel}": column for name, column in found.items()}
    for first, second in combinations(channels, 2):
        columns[f"Tiles_Correlation_{first}_{second}"] = (scores[first] * scores[second]).mean(axis=1)
    return pl.DataFrame({X: x, Y: y, EMPTY: empty, **columns})


def in_tiles(plane: NDArray[Any], side: int) -> NDArray[Any]:
    """The (tile, y, x) of the whole tiles that fit around a plane's centre."""
    (rows, spare_y), (columns, spare_x) = (divmod(length, max(side, 1)) for length in plane.shape)
    if side < 8 or not rows * columns:
        height, width = plane.shape
        raise InputError(f"Tiles of {side} px do not suit an image of {width} x {height} px. Give 8 or more, that fit.")
    inner = plane[spare_y // 2 :, spare_x // 2 :][: rows * side, : columns * side]
    return inner.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(-1, side, side)


def _band_amplitudes(plane: Plane, side: int) -> list[Plane]:
    import cv2

    amplitudes, finer = [], plane
    for scale in SCALES:
        coarser = np.asarray(cv2.GaussianBlur(plane, (0, 0), scale), np.float32)
        amplitudes.append(np.sqrt(_means((finer - coarser) ** 2, side)))
        finer = coarser
    return amplitudes


def _coherence(plane: Plane, side: int) -> Plane:
    """From the structure tensor: 1 for parallel stripes, and 0 where edges run every way."""
    import cv2

    smooth = cv2.GaussianBlur(plane, (0, 0), SCALES[0])
    across, down = (np.asarray(cv2.Scharr(smooth, cv2.CV_32F, *order), np.float32) for order in ((1, 0), (0, 1)))
    xx, yy, xy = (_means(product, side) for product in (across * across, down * down, across * down))
    return np.asarray(np.hypot(xx - yy, 2 * xy) / (xx + yy))


def _means(plane: NDArray[Any], side: int) -> Plane:
    return np.asarray(in_tiles(plane, side).mean(axis=(1, 2)))
