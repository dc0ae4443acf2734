"""The one way that a function becomes a numba kernel."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

P = ParamSpec("P")
R = TypeVar("R")

PIXEL_TYPES = (np.uint8, np.uint16, np.float32, np.float64)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, keep the machine code on disk, and release the GIL so that threads scale."""
    return cast(Callable[P, R], numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def kernel_array(array: NDArray[Any], dtype: type[np.generic] | None = None) -> NDArray[Any]:
    """An array in a form that the kernels are compiled for: contiguous, writable and of `dtype`.

    Without `dtype`, the narrowest of `PIXEL_TYPES` that holds the values. Copies only if it must.
    """
    if dtype is None:
        dtype = next(kind for kind in PIXEL_TYPES if np.can_cast(array.dtype, kind))
    return np.require(array, dtype, ["C", "W", "A", "E"])
