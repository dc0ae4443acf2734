"""The Texture family: Haralick's features (1973) of 256 grey levels, for pixels 3 apart in four directions."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from phenolens.features.objects import Channel, Columns, Objects
from phenolens.imaging.runs import LEFT, RIGHT, Y
from phenolens.kernels import kernel

Floats = NDArray[np.float64]

_LEVELS = 256
_DISTANCE = 3
_DIRECTIONS = ((1, 0), (1, 1), (0, 1), (-1, 1))
_FEATURES = (
    "AngularSecondMoment",
    "Contrast",
    "Correlation",
    "Variance",
    "InverseDifferenceMoment",
    "SumAverage",
    "SumVariance",
    "SumEntropy",
    "Entropy",
    "DifferenceVariance",
    "DifferenceEntropy",
    "InfoMeas1",
    "InfoMeas2",
)


def texture(objects: Objects) -> Callable[[Channel], Columns]:
    """Black pixels are in no pair. An object that lacks a pair in any direction has no texture."""
    runs, offsets = objects.runs, objects.offsets
    pairings = [
        _pairings(runs.starts, runs.spans, objects.span_offsets, _DISTANCE * dx, _DISTANCE * dy)
        for dx, dy in _DIRECTIONS
    ]
    counts = np.arange(2.0 * runs.areas.max(initial=0) + 1)
    n_log_n = counts * np.log2(np.maximum(counts, 1))

    def measure(channel: Channel) -> Columns:
        greys, brightest = _grey_levels(channel.values, offsets, channel.scale)
        features = np.array([_haralick(greys, brightest, *pairing, n_log_n) for pairing in pairings])
        features[..., np.isnan(features[:, 0]).any(axis=0)] = np.nan
        return {
            f"Texture_{name}_{channel.name}_{_DISTANCE}_{direction:02}_{_LEVELS}": features[direction, row]
            for row, name in enumerate(_FEATURES)
            for direction in range(len(_DIRECTIONS))
        }

    return measure


@kernel
def _pairings(
    starts: NDArray[np.int64], spans: NDArray[np.int32], offsets: NDArray[np.int64], dx: int, dy: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Stretches of an object's pixels that have a partner at (dx, dy), and where each object's begin.

    A stretch is (first pixel, first partner, length) in gathered order. They serve every channel.
    """
    firsts = np.zeros(len(starts), np.int64)
    stretches = np.empty((2 * len(spans), 3), np.int64)
    count = 0
    for index in range(len(starts) - 1):
        span = partner = starts[index]
        while span < starts[index + 1] and partner < starts[index + 1]:
            gap = spans[span, Y] + dy - spans[partner, Y]
            left = max(spans[span, LEFT] + dx, spans[partner, LEFT])
            length = min(spans[span, RIGHT] + dx, spans[partner, RIGHT]) - left
            if gap == 0 and length > 0:
                stretches[count, 0] = offsets[span] + left - dx - spans[span, LEFT]
                stretches[count, 1], stretches[count, 2] = offsets[partner] + left - spans[partner, LEFT], length
                count += 1
            if gap < 0 or (gap == 0 and spans[span, RIGHT] + dx < spans[partner, RIGHT]):
                span += 1
            else:
                partner += 1
        firsts[index + 1] = count
    return firsts, stretches


@kernel
def _grey_levels(
    values: NDArray[np.float32], offsets: NDArray[np.int64], scale: float
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Each pixel's level and each object's highest. An object that is not finite is black.

    White is `scale` or, where floats exceed that, the object's brightest pixel.
    """
    greys, brightest = np.empty(len(values), np.uint8), np.empty(len(offsets) - 1, np.int64)
    for index in range(len(offsets) - 1):
        own, levels = values[offsets[index] : offsets[index + 1]], greys[offsets[index] : offsets[index + 1]]
        white, unknown, beyond = np.float32(scale), False, False
        for at in range(len(own)):
            unknown |= not np.isfinite(own[at])
            beyond |= own[at] > white
        for at in range(len(own) if beyond else 0):
            white = max(white, own[at])
        for at in range(len(own)):
            level = np.rint(max(own[at], np.float32(0)) / white * np.float32(_LEVELS - 1))
            levels[at] = np.int32(np.float32(0) if unknown else level)
        top = np.uint8(0)
        for at in range(len(own)):
            top = max(top, levels[at])
        brightest[index] = top
    return greys, brightest


@kernel
def _haralick(
    greys: NDArray[np.uint8],
    brightest: NDArray[np.int64],
    firsts: NDArray[np.int64],
    stretches: NDArray[np.int64],
    n_log_n: Floats,
) -> Floats:
    """Rows: `_FEATURES` in one direction.

    Only the entries of the co-occurrence matrix that an object uses are visited, and everything stays a
    count until the end, so that entropies come from a table.
    """
    features = np.empty((len(_FEATURES), len(brightest)))
    matrix, used = np.zeros(_LEVELS * _LEVELS, np.uint32), np.empty(_LEVELS * _LEVELS, np.uint16)
    singles, sums, gaps = np.zeros(_LEVELS, np.int64), np.zeros(2 * _LEVELS, np.int64), np.zeros(_LEVELS, np.int64)
    for index in range(len(brightest)):
        entries = np.uintp(0)
        for stretch in range(firsts[index], firsts[index + 1]):
            pixel, partner = np.uintp(stretches[stretch, 0]), np.uintp(stretches[stretch, 1])
            for x in range(np.uintp(stretches[stretch, 2])):
                one, other = greys[pixel + x], greys[partner + x]
                entry = np.uintp(min(one, other) * _LEVELS + max(one, other))
                seen = matrix[entry]
                matrix[entry], used[entries] = seen + 1, entry
                entries += np.uintp(seen == 0)
        total, squares, joint, darkest = np.int64(0), np.int64(0), 0.0, np.intp(_LEVELS)
        for at in range(entries):
            low, high = np.intp(used[at]) >> 8, np.intp(used[at]) & 255
            count = np.int64(matrix[used[at]]) * (low > 0)
            matrix[used[at]] = 0
            singles[low] += count
            singles[high] += count
            sums[low + high] += 2 * count
            gaps[np.uintp(high - low)] += 2 * count
            # The matrix is symmetric: a pair counts on both sides of the diagonal, or twice on it.
            doubled = np.intp(low == high)
            squares += count * count << (1 + doubled)
            joint += n_log_n[np.uintp(count << doubled)] * (2 - doubled)
            total, darkest = total + 2 * count, np.minimum(darkest, low)
        first = second = contrast = 0
        single = summed = gapped = closeness = gap_squares = 0.0
        for level in range(darkest, brightest[index] + 1):
            gap = level - darkest
            first, second = first + gap * singles[level], second + gap * gap * singles[level]
            contrast += gap * gap * gaps[gap]
            closeness += gaps[gap] / (1 + gap * gap)
            gap_squares += gaps[gap] * gaps[gap]
            single, gapped = single + n_log_n[singles[level]], gapped + n_log_n[gaps[gap]]
            summed += n_log_n[sums[2 * level]] + n_log_n[sums[2 * level + 1]]
            singles[level] = gaps[gap] = sums[2 * level] = sums[2 * level + 1] = 0
        whole, width = n_log_n[total], brightest[index] + 1
        variance = (float(second) * total - float(first) * first) / total / total
        information = max((whole - single) - (single - joint), 0.0) / total
        row = (
            squares / total / total,
            contrast / total,
            1 - contrast / total / (2 * variance),
            variance,
            closeness / total,
            2 * (darkest + first / total),
            max(4 * variance - contrast / total, 0.0),
            (whole - summed) / total,
            (whole - joint) / total,
            gap_squares / total / total / width - 1 / (width * width),
            (whole - gapped) / total,
            -information * total / (whole - single),
            np.sqrt(1 - np.exp(-2 * information)),
        )
        for feature in range(len(row)):
            features[feature, index] = row[feature]
    return features
