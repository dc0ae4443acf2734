"""The Speckles family: small bright spots, such as foci and vesicles, found in each object's own pixels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.features.adjacency import CORNERS, EAST, SIDES, WEST
from phenolens.features.objects import Channel, Columns, Objects
from phenolens.kernels import kernel, kernel_with_fast_sums

_REACH = 3
_LEAST_RIM = 12  # Half of the pixels at that reach.
_NOISE_MULTIPLE = 3.0
_LEAST_SHARE = 0.1


class Speckles(NamedTuple):
    counts: NDArray[np.float64]
    contrasts: NDArray[np.float64]
    """Each object's number of speckles, and the sum of their contrasts. NaN where its noise is not known."""
    peaks: NDArray[np.bool_]
    """Which pixels are speckles."""


def speckles(objects: Objects, channel: Channel) -> Columns:
    found = find_speckles(objects, channel)
    return {
        f"Speckles_Count_{channel.name}": found.counts,
        f"Speckles_IntegratedContrast_{channel.name}": found.contrasts / channel.scale,
    }


def find_speckles(objects: Objects, channel: Channel) -> Speckles:
    """A speckle is the brightest pixel of a 7 x 7 window, off the object's outline, and clear of the window's rim.

    Its contrast, over the rim's brightest pixel, must exceed a tenth of its value and three times the object's
    noise, which is the mean difference between pixels side by side.
    """
    noise = _noise(channel.values, objects.neighbours, objects.offsets)
    if channel.scale > 1:
        noise = np.maximum(noise, 0.5)  # Rounding to whole numbers is noise too.
    thresholds, peaks = _NOISE_MULTIPLE * noise, np.zeros(len(channel.values), np.bool_)
    found = _speckles(channel.values, objects.offsets, objects.neighbours, objects.links, thresholds, peaks)
    counts, contrasts = np.where(np.isfinite(noise), found, np.nan)
    return Speckles(counts, contrasts, peaks)


@kernel_with_fast_sums
def _noise(
    values: NDArray[np.float32], neighbours: NDArray[np.uint8], offsets: NDArray[np.int64]
) -> NDArray[np.float64]:
    noise = np.empty(len(offsets) - 1)
    for index in range(len(noise)):
        own, bits = values[offsets[index] : offsets[index + 1]], neighbours[offsets[index] :]
        total, pairs = 0.0, 0.0
        for at in range(len(own) - 1):
            beside = np.float64(bits[at] & EAST != 0)
            total, pairs = total + beside * abs(own[at + 1] - own[at]), pairs + beside
        noise[index] = total / pairs
    return noise


@kernel
def _speckles(
    values: NDArray[np.float32],
    offsets: NDArray[np.int64],
    neighbours: NDArray[np.uint8],
    links: NDArray[np.int32],
    thresholds: NDArray[np.float64],
    peaks: NDArray[np.bool_],
) -> NDArray[np.float64]:
    """Rows: how many there are, and the sum of their contrasts. They are marked in `peaks`."""
    found = np.zeros((2, len(thresholds)))
    for index in range(len(thresholds)):
        own, bits = values[offsets[index] : offsets[index + 1]], neighbours[offsets[index] :]
        threshold, likely = thresholds[index], np.empty(max(len(own) - 2 * _REACH, 0), np.bool_)
        for at in range(len(likely)):  # Its own row rules out nearly every pixel, in a loop of vector instructions.
            value = own[at + 3]
            peak = (bits[at + 3] == SIDES | CORNERS) & (value > own[at + 2]) & (value >= own[at + 4])
            left = (value - own[at] > threshold) | (bits[at + 1] & bits[at + 2] & WEST == 0)
            right = (value - own[at + 6] > threshold) | (bits[at + 4] & bits[at + 5] & EAST == 0)
            likely[at] = peak & left & right
        for at in range(len(likely)):
            if likely[at]:
                pixel = offsets[index] + at + _REACH
                if values[pixel + links[0, pixel]] < values[pixel] >= values[pixel + links[1, pixel]]:
                    contrast = _contrast(values, neighbours, links, pixel)
                    if contrast > max(threshold, _LEAST_SHARE * values[pixel]):
                        peaks[pixel] = True
                        found[0, index] += 1
                        found[1, index] += contrast
    return found


@kernel
def _contrast(values: NDArray[np.float32], neighbours: NDArray[np.uint8], links: NDArray[np.int32], peak: int) -> float:
    """How far a pixel is above its window's rim: 0 unless it is the first brightest, with enough of a rim."""
    rim, rim_size = np.float32(-np.inf), 0
    for way in range(2):
        middle = peak
        for dy in range(_REACH + 1):
            for side, step in ((WEST, -1), (EAST, 1)):
                pixel = middle
                for dx in range(_REACH + 1):
                    if values[pixel] > values[peak] or (values[pixel] == values[peak] and pixel < peak):
                        return 0.0
                    if max(dx, dy) == _REACH and (dx or step > 0) and (dy or way):
                        rim, rim_size = max(rim, values[pixel]), rim_size + 1
                    if not neighbours[pixel] & side:
                        break
                    pixel += step
            if not links[way, middle]:
                break
            middle += links[way, middle]
    return float(values[peak] - rim) if rim_size >= _LEAST_RIM else 0.0
