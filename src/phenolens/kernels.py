"""The one way that a function becomes a numba kernel."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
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


def kernel_with_fast_sums(function: Callable[P, R]) -> Callable[P, R]:
    """A `kernel` that may add floats in any order, which lets its sums use vector instructions."""
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "nsz"})
    return cast(Callable[P, R], jit(function))


def kernel_array(array: NDArray[Any], dtype: type[np.generic] | None = None) -> NDArray[Any]:
    """An array in a form that the kernels are compiled for: contiguous, writable and of `dtype`.

    Without `dtype`, the narrowest of `PIXEL_TYPES` that holds the values. Copies only if it must.
    """
    if dtype is None:
        dtype = next(kind for kind in PIXEL_TYPES if np.can_cast(array.dtype, kind))
    return np.require(array, dtype, ["C", "W", "A", "E"])


def cache_folder() -> Path:
    """Where numba keeps this package's machine code: beside the source, or else in the user's cache."""
    return Path(str(numba.njit(cache=True)(cache_folder).stats.cache_path))


def installation() -> str:
    """A name that changes when numba would compile again: with the source, numba, Python or the processor."""
    from llvmlite.binding import get_host_cpu_name

    modules = sorted(Path(__file__).parent.rglob("*.py"))
    sources = [path.stat().st_mtime_ns for path in modules if b"\n@kernel" in path.read_bytes()]
    facts = sources, numba.__version__, sys.version, get_host_cpu_name()
    return hashlib.blake2b(repr(facts).encode(), digest_size=8).hexdigest()
