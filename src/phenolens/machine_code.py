"""What numba makes of a kernel. Importing this imports numba."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys


class _Cache(FunctionCache):
    """numba's own readies the whole compiler before it loads anything, which takes longer than many a command's work.

    Stored machine code needs only the allocator of arrays. The compiler readies itself when it is needed.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    """Runs the function's machine code for its arguments' types: from the disk, or else compiled and stored there."""
    made = numba.njit(nogil=True, error_model="numpy", **options)(function)
    made._cache = _Cache(function)  # type: ignore[no-untyped-call]  # In place of `cache=True`.
    return made
