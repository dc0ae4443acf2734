"""The one way that a function becomes a numba kernel."""

import hashlib
import sys
from collections.abc import Callable
from functools import update_wrapper
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

P = ParamSpec("P")
R = TypeVar("R")

PIXEL_TYPES = (np.uint8, np.uint16, np.float32, np.float64)


class Kernel:
    """It imports numba when it is first called, so a module with kernels costs nothing to those who use its rest."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self._function, self._options = function, options
        self._made: list[Any] = []

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.dispatcher(*arguments, **named)

    def __reduce__(self) -> str:
        """By name, as a function travels to a worker."""
        return self._function.__qualname__

    @property
    def dispatcher(self) -> Any:
        if not self._made:  # Of threads that come together the first wins. A lock here could cross the compiler's.
            import numba

            self._made.append(numba.njit(cache=True, nogil=True, error_model="numpy", **self._options)(self._function))
        return self._made[0]

    @property
    def _numba_type_(self) -> Any:
        """numba asks for this when one kernel calls another."""
        import numba

        return numba.typeof(self.dispatcher)  # type: ignore[no-untyped-call]


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, keep the machine code on disk, and release the GIL so that threads scale."""
    return Kernel(function)


def kernel_with_fast_sums(function: Callable[P, R]) -> Callable[P, R]:
    """A `kernel` that may add floats in any order, which lets its sums use vector instructions."""
    return Kernel(function, fastmath={"reassoc", "nsz"})


def kernel_array(array: NDArray[Any], dtype: type[np.generic] | None = None) -> NDArray[Any]:
    """An array in a form that the kernels are compiled for: contiguous, writable and of `dtype`.

    Without `dtype`, the narrowest of `PIXEL_TYPES` that holds the values. Copies only if it must.
    """
    if dtype is None:
        dtype = next(kind for kind in PIXEL_TYPES if np.can_cast(array.dtype, kind))
    return np.require(array, dtype, ["C", "W", "A", "E"])


def cache_folder() -> Path:
    """Where numba keeps this package's machine code: beside the source, or else in the user's cache."""
    return Path(Kernel(cache_folder).dispatcher.stats.cache_path)


def installation() -> str:
    """A name that changes when numba would compile again: with the source, numba, Python or the processor."""
    import numba
    from llvmlite.binding import get_host_cpu_name

    modules = sorted(Path(__file__).parent.rglob("*.py"))
    sources = [path.stat().st_mtime_ns for path in modules if b"\n@kernel" in path.read_bytes()]
    facts = sources, numba.__version__, sys.version, get_host_cpu_name()
    return hashlib.blake2b(repr(facts).encode(), digest_size=8).hexdigest()
