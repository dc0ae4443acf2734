"""The Correlation family: CellProfiler's MeasureColocalization within objects."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from phenolens.features.costes import Thresholds, costes_thresholds
from phenolens.features.objects import Channel, Columns, Objects
from phenolens.features.sorting import dense_ranks
from phenolens.kernels import kernel_with_fast_sums

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]

_THRESHOLD = np.float32(0.15)  # Of the object's brightest pixel.


class _Stain:
    """What all of a channel's pairs need of it.

    Pixels are scaled in single precision, as in CellProfiler, for that decides those exactly at a threshold.
    """

    def __init__(self, objects: Objects, channel: Channel) -> None:
        self.name, self.scale = channel.name, channel.scale
        self.values = channel.values / np.float32(channel.scale)
        self.thresholds = _THRESHOLD * np.maximum.reduceat(self.values, objects.offsets[:-1])
        self.means, self.spreads, self.above = _summaries(self.values, objects.offsets, self.thresholds)
        groups = objects.offsets[-1:] if objects.whole_field else objects.runs.areas
        self.ranks, levels = dense_ranks(channel.values, groups)
        self.levels = np.full(len(objects.runs), levels)


def colocalisation(
    objects: Objects, channels: Sequence[Channel], *, costes: bool, field_costes: Mapping[tuple[str, str], Thresholds]
) -> Columns:
    """Every pair of `channels`. Ranks and Costes's thresholds are the field's, or else each object's own."""
    own = "" if objects.whole_field else "Cell"
    columns: Columns = {}
    for a, b in combinations([_Stain(objects, channel) for channel in channels], 2):
        sums = _pair_sums(objects, a, b, a.thresholds, b.thresholds)
        cross, sum_a, sum_b, square_a, square_b, product, weighted_a, weighted_b = sums
        ab, ba = f"{a.name}_{b.name}", f"{b.name}_{a.name}"
        features = {
            f"Correlation_{ab}": (cross / np.sqrt(a.spreads * b.spreads)).clip(-1, 1),
            f"Overlap_{ab}": product / np.sqrt(square_a * square_b),
            f"K_{ab}": product / square_a,
            f"K_{ba}": product / square_b,
            f"Manders_{ab}": sum_a / a.above,
            f"Manders_{ba}": sum_b / b.above,
            f"{own}RWC_{ab}": weighted_a / a.above,
            f"{own}RWC_{ba}": weighted_b / b.above,
        }
        if costes:
            found = field_costes.get((a.name, b.name)) or costes_thresholds(
                a.values, b.values, objects.offsets, a.scale
            )
            limits = [np.full(len(objects.runs), limit) for limit in found]
            both = _pair_sums(objects, a, b, *limits)[1:3]
            for pair, stain, limit, part in zip((ab, ba), (a, b), limits, both, strict=True):
                features[f"{own}Costes_{pair}"] = part / _summaries(stain.values, objects.offsets, limit)[2]
        unknown = ~np.isfinite(cross)
        columns |= {f"Correlation_{name}": np.where(unknown, np.nan, row) for name, row in features.items()}
    return columns


def _pair_sums(objects: Objects, a: _Stain, b: _Stain, least_a: Singles, least_b: Singles) -> Floats:
    levels = np.maximum(a.levels, b.levels)
    return _sums(a.values, b.values, a.ranks, b.ranks, objects.offsets, a.means, b.means, least_a, least_b, levels)


@kernel_with_fast_sums
def _summaries(values: Singles, offsets: NDArray[np.int64], thresholds: Singles) -> Floats:
    """Rows: the mean, the sum of squares about it, and the sum of the values that reach the threshold."""
    rows = np.empty((3, len(thresholds)))
    for index in range(len(thresholds)):
        own, threshold = values[offsets[index] : offsets[index + 1]], thresholds[index]
        total = above = spread = 0.0
        for at in range(len(own)):
            total += float(own[at])
            above += float(own[at] if own[at] >= threshold else np.float32(0))
        mean = total / len(own)
        for at in range(len(own)):
            spread += (own[at] - mean) * (own[at] - mean)
        rows[0, index], rows[1, index], rows[2, index] = mean, spread, above
    return rows


@kernel_with_fast_sums
def _sums(
    first: Singles,
    second: Singles,
    first_ranks: NDArray[np.int32],
    second_ranks: NDArray[np.int32],
    offsets: NDArray[np.int64],
    first_means: Floats,
    second_means: Floats,
    first_least: Singles,
    second_least: Singles,
    levels: NDArray[np.int32],
) -> Floats:
    """Rows: the sum of products about the means; then, where both reach their thresholds, the sums of
    a, b, a², b², ab, and of a and b weighted by how near their ranks are."""
    rows = np.empty((8, len(levels)))
    for index in range(len(levels)):
        start = offsets[index]
        a, b, rank_a, rank_b = (
            first[start : offsets[index + 1]],
            second[start:],
            first_ranks[start:],
            second_ranks[start:],
        )
        mean_a, mean_b, least_a, least_b = (
            first_means[index],
            second_means[index],
            first_least[index],
            second_least[index],
        )
        cross = sum_a = sum_b = square_a = square_b = product = apart_a = apart_b = 0.0
        for at in range(len(a)):
            x, y = np.float64(a[at]), np.float64(b[at])
            cross += (x - mean_a) * (y - mean_b)
            both = (a[at] >= least_a) & (b[at] >= least_b)
            x, y = (x, y) if both else (np.float64(0), np.float64(0))
            gap = abs(np.float64(np.int32(rank_a[at] - rank_b[at])))
            sum_a, sum_b, square_a, square_b = sum_a + x, sum_b + y, square_a + x * x, square_b + y * y
            product, apart_a, apart_b = product + x * y, apart_a + x * gap, apart_b + y * gap
        weighted_a, weighted_b = sum_a - apart_a / levels[index], sum_b - apart_b / levels[index]
        row = (cross, sum_a, sum_b, square_a, square_b, product, weighted_a, weighted_b)
        for at in range(len(row)):
            rows[at, index] = row[at]
    return rows
