"""Pixels as people look at them: RGB arrays (y, x, 3) of uint8, with outlines and a scale bar."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.errors import InputError

Colour = tuple[int, int, int]
Rgb = NDArray[np.uint8]

WHITE: Colour = (255, 255, 255)
YELLOW: Colour = (255, 225, 50)
CHANNEL_COLOURS: tuple[Colour, ...] = (
    (45, 105, 255),
    (30, 230, 90),
    (255, 40, 200),
    (255, 170, 0),
    (0, 225, 235),
    (255, 70, 40),
    (215, 215, 215),
    (160, 110, 255),
)
"""Blue for nuclei, then green and magenta, which colour-blind readers tell apart."""

_MOST_SAMPLES = 1 << 18
_BOLD = 500


def display_range(values: ArrayLike) -> tuple[float, float]:
    """The values to show as black and as full colour; the second is always the greater.

    Black is the 1st percentile. Full colour is the 99.5th percentile of the values above black, so neither
    hot pixels nor a sea of zeros set it. NaN and infinities are ignored, and a blank image is black.

    >>> display_range([0] * 9000 + [1, 2, 3] * 300 + [5000]), display_range([7, 7])
    ((0.0, 3.0), (7.0, 8.0))
    """
    given = np.asarray(values).ravel()
    sample = given
    if given.size > _MOST_SAMPLES:
        sample = given[np.random.default_rng(0).integers(given.size, size=_MOST_SAMPLES)]
    sample = sample[np.isfinite(sample)].astype(np.float64)
    low = float(np.quantile(sample, 0.01, method="lower")) if sample.size else 0.0
    signal = sample[sample > low]
    if signal.size < _MOST_SAMPLES // 256 and given.size > _MOST_SAMPLES:  # Too sparse to judge by a sample.
        signal = given[np.isfinite(given) & (given > low)].astype(np.float64)
    if not signal.size:
        return low, max(low + 1, math.nextafter(low, math.inf))
    return low, float(np.quantile(signal, 0.995, method="lower"))


def composite(
    pixels: NDArray[Any],
    colours: Sequence[Colour] | None = None,
    ranges: Sequence[tuple[float, float]] | None = None,
) -> Rgb:
    """The channels of (channel, y, x) added up, each in its colour and stretched over its range.

    By default a lone channel is grey, several take `CHANNEL_COLOURS`, and each gets its `display_range`.
    Pictures that are to be compared need the same `ranges`.

    >>> composite(np.array([[[0, 5, 20]]]), [(200, 100, 0)], [(0, 10)]).tolist()
    [[[0, 0, 0], [100, 50, 0], [200, 100, 0]]]
    """
    if pixels.ndim != 3:
        raise InputError(f"A composite needs pixels as (channel, y, x), not of shape {pixels.shape}.")
    if colours is None:
        palette = CHANNEL_COLOURS if len(pixels) > 1 else [WHITE]
        colours = list(itertools.islice(itertools.cycle(palette), len(pixels)))
    if ranges is None:
        ranges = [display_range(plane) for plane in pixels]
    total = np.zeros((3, *pixels.shape[1:]), np.float32)
    for plane, colour, (low, high) in zip(pixels, colours, ranges, strict=True):
        stretched = np.subtract(plane, low, dtype=np.float64) / max(high - low, 1e-200)
        shown = np.fmin(np.fmax(stretched, 0), 1).astype(np.float32)  # Unlike clip, these turn NaN into 0.
        total += np.multiply.outer(np.array(colour, np.float32), shown)
    return np.ascontiguousarray(np.minimum(total + 0.5, 255).astype(np.uint8).transpose(1, 2, 0))


def enlarge(array: NDArray[Any], factor: int) -> NDArray[Any]:
    """A copy in which each pixel is a square of `factor` by `factor`."""
    return array.repeat(factor, axis=1).repeat(factor, axis=0)


def draw_outlines(rgb: Rgb, labels: NDArray[Any], colour: Colour = YELLOW, *, factor: int = 1) -> Rgb:
    """A copy with a line one pixel wide just inside each object. Objects that touch share one line.

    The result is `factor` times the size of `labels`, so that lines hide less of small objects. `rgb` may
    have either size, so that the result can take a second set of outlines.
    """
    large = enlarge(labels, factor)
    if rgb.shape[:2] not in (labels.shape, large.shape):
        raise InputError(f"Labels of shape {labels.shape} do not fit a picture of shape {rgb.shape[:2]}.")
    picture = enlarge(rgb, factor if rgb.shape[:2] == labels.shape else 1)
    outline = np.zeros(large.shape, np.bool_)
    for ids, edge in ((large, outline), (large.T, outline.T)):
        changes = ids[:-1] != ids[1:]
        edge[:-1] |= changes & (ids[:-1] != 0)
        edge[1:] |= changes & (ids[:-1] == 0)
    picture[outline] = colour
    return picture


def draw_scale_bar(rgb: Rgb, pixel_size: float | None, *, factor: float = 1) -> Rgb:
    """A copy with a bar of a round length at the bottom left, in pixels if there is no `pixel_size`.

    `pixel_size` is in microns per pixel of the image, and `factor` is how much the picture enlarges that.
    A picture with no room for the bar's label gets no bar.
    """
    import cv2

    height, width = rgb.shape[:2]
    length, text = scale_bar_length(width / factor, pixel_size)
    bar, size = round(length * factor), max(round(width / 32), 11)
    font, gap, thickness = cv2.FontFace("sans"), size // 2, max(size // 5, 2)
    text_width = cv2.getTextSize((width, height), text, (0, 0), font, size, _BOLD)[2]
    right, top = max(bar, text_width) + 2 * gap, height - size - thickness - 2 * gap
    picture = rgb.copy()
    if right <= width and top >= 0:
        picture[top:, :right] //= 3  # Dark behind the bar, which must show on bright-field images too.
        picture[height - gap - thickness : height - gap, gap : gap + bar] = WHITE
        cv2.putText(picture, text, (gap, height - gap - thickness - size // 3), WHITE, font, size, _BOLD)
    return picture


def scale_bar_length(width: float, pixel_size: float | None) -> tuple[float, str]:
    """In pixels and in words, the longest 1, 2 or 5 times a power of ten within a quarter of `width`.

    >>> scale_bar_length(512, 0.5), scale_bar_length(30_000, 0.5), scale_bar_length(512, None)
    ((100.0, '50 µm'), (4000.0, '2 mm'), (100.0, '100 px'))
    """
    room = width * (pixel_size or 1) / 4
    power = 10.0 ** math.floor(math.log10(room))
    length = power * max(step for step in (1, 2, 5) if step == 1 or step * power <= room)
    if not pixel_size:
        return length, f"{length:g} px"
    return length / pixel_size, f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
