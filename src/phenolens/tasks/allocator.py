"""Settings of glibc's allocator, for processes that live long. With another C library they do nothing."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # From malloc.h.


def share_one_heap() -> None:
    """Otherwise each thread may get a heap of its own, which stays as large as the most that the thread ever needed.

    A server hands requests and jobs to any thread, so in time every heap would grow to the size of the largest job.
    """
    _set(_M_ARENA_MAX, 1)


def keep_freed_memory() -> None:
    """Otherwise a field's arrays go back to the system, and the next field's fault in page by page."""
    for size in (32 << 20, 64 << 20):  # A network's maps need the second, which glibc refuses before 2.35.
        _set(_M_MMAP_THRESHOLD, size)
    _set(_M_TRIM_THRESHOLD, 256 << 20)


def _set(parameter: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(parameter, value)
