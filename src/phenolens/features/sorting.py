"""Pixels in order of their values, for quantiles, ranks and max-trees."""

import numpy as np
from numpy.typing import NDArray

from phenolens.kernels import kernel

_SIGN = 0x8000_0000
_DIGIT_BITS = 9
_WHOLE_NUMBERS = 1 << 16


def sort_within(values: NDArray[np.float32], offsets: NDArray[np.int64]) -> NDArray[np.float32]:
    """A copy of `values` in which each `offsets[i]:offsets[i + 1]` ascends.

    >>> sort_within(np.array([3, -1.5, 2, 9, 0], np.float32), np.array([0, 3, 5])).tolist()
    [-1.5, 2.0, 3.0, 0.0, 9.0]
    """
    levels = _whole_levels(values)
    if 0 < levels * (len(offsets) - 1) < len(values):
        return _counting_sort(values, offsets, levels)
    return _radix_sort(values.view(np.uint32), offsets).view(np.float32)


def ascending(values: NDArray[np.float32]) -> NDArray[np.uint32]:
    """The positions of the values from the least up, and of equal ones from the first.

    >>> ascending(np.array([3, -1.5, 2, -4, 2], np.float32)).tolist()
    [3, 1, 2, 4, 0]
    """
    return _sorted_keys(values).astype(np.uint32)


def dense_ranks(values: NDArray[np.float32], areas: NDArray[np.int64]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """How many different values lie below each in its group, and how many each has. Groups have `areas` values.

    >>> [part.tolist() for part in dense_ranks(np.array([7, 2, 7, 9, 0.5], np.float32), np.array([4, 1]))]
    [[1, 0, 1, 2, 0], [3, 1]]
    """
    if len(areas) == 1 and (levels := _whole_levels(values)):
        return _ranks_by_counting(values, levels)
    owners = np.repeat(np.arange(len(areas), dtype=np.uint32), areas if len(areas) > 1 else 0)
    return _ranks_by_sorting(_sorted_keys(values), owners, len(areas))


def _sorted_keys(values: NDArray[np.float32]) -> NDArray[np.uint64]:
    """Each value above its position. NumPy sorts integers several times faster than it finds an order."""
    keys = _keys(values.view(np.uint32))
    keys.sort()
    return keys


@kernel
def _keys(floats: NDArray[np.uint32]) -> NDArray[np.uint64]:
    keys = np.empty(len(floats), np.uint64)
    for at in range(len(floats)):
        keys[at] = (floats[at] ^ 0xFFFF_FFFF if floats[at] > _SIGN else floats[at] | _SIGN) << 32 | at
    return keys


@kernel
def _whole_levels(values: NDArray[np.float32]) -> int:
    """One more than the greatest value if all are whole numbers of 16 bits, which can be counted. Otherwise 0."""
    whole, greatest = True, np.int32(0)
    for at in range(len(values)):
        number = np.int32(values[at] if (values[at] >= 0) & (values[at] < _WHOLE_NUMBERS) else np.float32(0))
        whole &= np.float32(number) == values[at]
        greatest = np.maximum(greatest, number)
    return int(greatest + 1) if whole else 0


@kernel
def _ranks_by_counting(values: NDArray[np.float32], levels: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    ranks, table, used = np.empty(len(values), np.int32), np.zeros(levels, np.int32), np.zeros(1, np.int32)
    for at in range(len(values)):
        table[np.uint32(np.int32(values[at]))] = 1
    for value in range(levels):
        table[value], used[0] = used[0], used[0] + table[value]
    for at in range(len(values)):
        ranks[at] = table[np.uint32(np.int32(values[at]))]
    return ranks, used


@kernel
def _ranks_by_sorting(
    keys: NDArray[np.uint64], owners: NDArray[np.uint32], count: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    ranks, levels, latest = np.empty(len(keys), np.int32), np.zeros(count, np.int32), np.zeros(count, np.uint32)
    for turn in range(len(keys)):
        pixel, value = np.uint32(keys[turn]), np.uint32(keys[turn] >> np.uint64(32))
        owner = owners[pixel] if count > 1 else np.uint32(0)
        level = levels[owner] + (value != latest[owner])
        levels[owner], latest[owner], ranks[pixel] = level, value, level - 1
    return ranks, levels


@kernel
def _counting_sort(values: NDArray[np.float32], offsets: NDArray[np.int64], levels: int) -> NDArray[np.float32]:
    result, counts = np.empty(len(values), np.float32), np.zeros(levels, np.uint32)
    for index in range(len(offsets) - 1):
        own, filled = values[offsets[index] : offsets[index + 1]], np.uintp(offsets[index])
        for at in range(len(own)):
            counts[np.uint32(np.int32(own[at]))] += 1
        for value in range(levels):
            for at in range(filled, filled + counts[value]):
                result[at] = value
            filled, counts[value] = filled + counts[value], 0
    return result


@kernel
def _radix_sort(floats: NDArray[np.uint32], offsets: NDArray[np.int64]) -> NDArray[np.uint32]:
    """Only the bits that vary within an object are sorted on."""
    result, scratch = np.empty(len(floats), np.uint32), np.empty(len(floats), np.uint32)
    cursors = np.empty(1 << _DIGIT_BITS, np.uint32)
    for index in range(len(offsets) - 1):
        given, wanted = (
            floats[offsets[index] : offsets[index + 1]],
            result[offsets[index] : offsets[index + 1]],
        )
        keys, spare = wanted, scratch[: len(given)]
        least, most, varying = 0xFFFF_FFFF, 0, 0
        for at in range(len(given)):  # Flipped like this, the bits of floats order as integers do.
            key = given[at] ^ (0xFFFF_FFFF if given[at] & _SIGN else _SIGN)
            keys[at] = key
            least, most, varying = min(least, key), max(most, key), varying | (key ^ keys[0])
        low = bits = 0
        while varying and not varying >> low & 1:
            low += 1
        while (most - least) >> (low + bits) > 0:
            bits += 1
        passes = (bits + _DIGIT_BITS - 1) // _DIGIT_BITS
        for done in range(passes):
            width = (bits + passes - 1) // passes
            shift, mask = low + done * width, (1 << width) - 1
            for digit in range(mask + 1):
                cursors[digit] = 0
            for at in range(len(keys)):
                cursors[np.uintp((keys[at] - least) >> shift & mask)] += 1
            total = 0
            for digit in range(mask + 1):
                cursors[digit], total = total, total + cursors[digit]
            for at in range(len(keys)):
                bucket = np.uintp((keys[at] - least) >> shift & mask)
                spare[cursors[bucket]] = keys[at]
                cursors[bucket] += 1
            keys, spare = spare, keys
        for at in range(len(keys)):
            wanted[at] = keys[at] ^ (_SIGN if keys[at] & _SIGN else 0xFFFF_FFFF)
    return result
