"""The Intensity and Location families: CellProfiler's MeasureObjectIntensity."""

import numpy as np
from numpy.typing import NDArray

from phenolens.features.objects import Channel, Columns, Objects
from phenolens.features.sorting import sort_within
from phenolens.imaging.runs import LEFT, RIGHT, Y
from phenolens.kernels import kernel, kernel_with_fast_sums

Floats = NDArray[np.float64]

_SUMMARIES = ("Integrated", "Mean", "Std", "Min", "Max")
_QUANTILES = ("LowerQuartile", "Median", "UpperQuartile", "MAD")


def intensity(objects: Objects, channel: Channel) -> Columns:
    runs, offsets, values, scale = objects.runs, objects.offsets, channel.values, channel.scale
    summaries = _summaries(values, offsets)
    whole, edge = summaries / scale, _summaries(values.take(objects.edge), objects.edge_offsets) / scale
    quantiles = _quantiles(sort_within(values, offsets), offsets) / scale
    places = _places(values, runs.starts, runs.spans, summaries[-1])
    unknown = ~np.isfinite(whole[0])
    quantiles[:, unknown] = places[:, unknown] = np.nan
    mass_x, mass_y, displacement, peak_x, peak_y = places
    columns = {
        **{f"Intensity_{name}Intensity": row for name, row in zip(_SUMMARIES, whole, strict=True)},
        **{f"Intensity_{name}Intensity": row for name, row in zip(_QUANTILES, quantiles, strict=True)},
        **{f"Intensity_{name}IntensityEdge": row for name, row in zip(_SUMMARIES, edge, strict=True)},
        "Intensity_MassDisplacement": displacement,
        "Location_CenterMassIntensity_X": mass_x,
        "Location_CenterMassIntensity_Y": mass_y,
        "Location_CenterMassIntensity_Z": np.where(np.isfinite(mass_x), 0.0, np.nan),
        "Location_MaxIntensity_X": peak_x,
        "Location_MaxIntensity_Y": peak_y,
        "Location_MaxIntensity_Z": np.where(unknown, np.nan, 0.0),
    }
    return {f"{name}_{channel.name}": row for name, row in columns.items()}


@kernel
def _summaries(values: NDArray[np.float32], offsets: NDArray[np.int64]) -> Floats:
    """Rows: `_SUMMARIES`, which are NaN for no values, or where one is not finite."""
    rows = np.empty((5, len(offsets) - 1))
    for index in range(len(offsets) - 1):
        own = values[offsets[index] : offsets[index + 1]]
        # Sums about one of the values lose nothing to cancellation, so one pass is enough.
        origin = least = most = np.float64(own[0]) if len(own) else np.nan
        total = squares = 0.0
        for at in range(len(own)):
            value = np.float64(own[at])
            total += value - origin
            squares += (value - origin) * (value - origin)
            least, most = min(least, value), max(most, value)
        shift = total / len(own)
        rows[0, index], rows[1, index] = total + origin * len(own), origin + shift
        rows[2, index] = np.sqrt(max(squares / len(own) - shift * shift, 0.0))
        rows[3, index], rows[4, index] = least, most
        if not np.isfinite(shift):
            for row in range(5):
                rows[row, index] = np.nan
    return rows


@kernel
def _quantiles(ordered: NDArray[np.float32], offsets: NDArray[np.int64]) -> Floats:
    """Rows: `_QUANTILES`. CellProfiler takes quantile q of n values at rank q * n, counted from 0."""
    rows = np.empty((4, len(offsets) - 1))
    for index in range(len(offsets) - 1):
        own = ordered[offsets[index] : offsets[index + 1]]
        count = len(own)
        for row in range(3):
            rank, part = (row + 1) * count // 4, (row + 1) * count % 4 / 4
            rows[row, index] = own[rank] * (1 - part) + own[min(rank + 1, count - 1)] * part
        median, rank = rows[1, index], count // 2
        lower = upper = _deviation(own, median, rank)
        if count % 2 and count > 1:
            upper = _deviation(own, median, rank + 1)
        rows[3, index] = (lower + upper) / 2
    return rows


@kernel
def _deviation(ordered: NDArray[np.float32], median: float, rank: int) -> float:
    """The absolute deviation of this rank. The values nearest the median lie side by side, so bisection finds them."""
    low, high = 0, len(ordered) - rank - 1
    while low < high:
        middle = (low + high) // 2
        if median - ordered[middle] > ordered[middle + rank + 1] - median:
            low = middle + 1
        else:
            high = middle
    return float(max(median - ordered[low], ordered[low + rank] - median))


@kernel_with_fast_sums
def _places(values: NDArray[np.float32], starts: NDArray[np.int64], spans: NDArray[np.int32], peaks: Floats) -> Floats:
    """Rows: the centre of mass (x, y), its distance from the centroid, the last brightest pixel (x, y)."""
    rows = np.empty((5, len(starts) - 1))
    pixel = 0
    for index in range(len(starts) - 1):
        x0, y0, peak = spans[starts[index], LEFT], spans[starts[index], Y], np.float32(peaks[index])
        area = sum_x = sum_y = peak_x = peak_y = 0
        mass = mass_x = mass_y = 0.0
        for span in range(starts[index], starts[index + 1]):
            y, left, right = spans[span, Y] - y0, spans[span, LEFT] - x0, spans[span, RIGHT] - x0
            length = right - left
            row = values[pixel : pixel + length]
            pixel += length
            total, lever, has_peak = 0.0, 0.0, False
            for x in range(length):
                total, lever = total + row[x], lever + np.float64(row[x]) * np.int32(x)
                has_peak |= row[x] == peak
            for x in range(length if has_peak else 0):
                if row[x] == peak:
                    peak_x, peak_y = left + x, y
            area, sum_x, sum_y = area + length, sum_x + length * (left + right - 1) // 2, sum_y + length * y
            mass, mass_x, mass_y = mass + total, mass_x + total * left + lever, mass_y + total * y
        rows[0, index], rows[1, index] = x0 + mass_x / mass, y0 + mass_y / mass
        rows[2, index] = np.hypot(mass_x / mass - sum_x / area, mass_y / mass - sum_y / area)
        rows[3, index], rows[4, index] = x0 + peak_x, y0 + peak_y
    return rows
