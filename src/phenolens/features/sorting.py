"""Pixels in order of their values, for quantiles, ranks and max-trees."""

import numpy as np
from numpy.typing import NDArray

from phenolens.kernels import kernel

_SIGN = 0x8000_0000
_DIGIT_BITS = 9


def sort_within(values: NDArray[np.float32], offsets: NDArray[np.int64]) -> NDArray[np.float32]:
    """A copy of `values` in which each `offsets[i]:offsets[i + 1]` ascends.

    >>> sort_within(np.array([3, -1.5, 2, 9, 0], np.float32), np.array([0, 3, 5])).tolist()
    [-1.5, 2.0, 3.0, 0.0, 9.0]
    """
    return _radix_sort(values.view(np.uint32), offsets).view(np.float32)


def ascending(values: NDArray[np.float32]) -> NDArray[np.uint32]:
    """The positions of the values from the least up, and of equal ones from the first.

    >>> ascending(np.array([3, -1.5, 2, -4, 2], np.float32)).tolist()
    [3, 1, 2, 4, 0]
    """
    keys = _keys(values.view(np.uint32))
    keys.sort()  # NumPy sorts integers with vector instructions, several times faster than it finds an order.
    return keys.astype(np.uint32)


@kernel
def _keys(floats: NDArray[np.uint32]) -> NDArray[np.uint64]:
    keys = np.empty(len(floats), np.uint64)
    for at in range(len(floats)):
        keys[at] = (floats[at] ^ (0xFFFF_FFFF if floats[at] & _SIGN else _SIGN)) << 32 | at
    return keys


@kernel
def _radix_sort(floats: NDArray[np.uint32], offsets: NDArray[np.int64]) -> NDArray[np.uint32]:
    """Only the bits that vary within an object are sorted on: two passes for most cells of integer images."""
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
