"""Decoded chunks that are far larger than the regions read from them, kept for the next read."""

import math
import tempfile
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

MEGABYTE = 1 << 20
# Each spilled chunk holds a file open, and macOS allows a process 256.
SPILLED_FILES = 96
Key = tuple[Hashable, int, int]
"""A chunk's plane, row and column."""


class SpilledChunk:
    """Pixels in a nameless temporary file, mapped anew for each read so that they never stay resident."""

    def __init__(self, pixels: NDArray[Any]) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._shape, self._dtype, self.nbytes = pixels.shape, pixels.dtype, pixels.nbytes
        pixels.tofile(self._file)

    def mapped(self) -> NDArray[Any]:
        return np.memmap(self._file, self._dtype, "r", shape=self._shape)


class Shelf:
    """Chunks up to a number of bytes, or the newest alone if it is larger. The least recently used goes."""

    def __init__(self, capacity: int, most: float = math.inf) -> None:
        self._capacity, self._most = capacity, most
        self._used = 0
        self._chunks: OrderedDict[Key, NDArray[Any] | SpilledChunk] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Key) -> NDArray[Any] | None:
        with self._lock:
            if key not in self._chunks:
                return None
            self._chunks.move_to_end(key)
            chunk = self._chunks[key]
            return chunk.mapped() if isinstance(chunk, SpilledChunk) else chunk

    def put(self, key: Key, chunk: NDArray[Any] | SpilledChunk) -> None:
        with self._lock:
            self._chunks[key] = chunk
            self._used += chunk.nbytes
            while len(self._chunks) > (1 if self._used > self._capacity else self._most):
                self._used -= self._chunks.popitem(last=False)[1].nbytes

    def forget(self, planes: Collection[Hashable]) -> None:
        with self._lock:
            for key in [key for key in self._chunks if key[0] in planes]:
                self._used -= self._chunks.pop(key).nbytes


class ChunkCache:
    """Small chunks stay in memory. Large ones go to disk, as a slide's planes would push each other out."""

    def __init__(self, *, memory: int, disk: int, spill_above: int) -> None:
        self._memory, self._disk, self._spill_above = Shelf(memory), Shelf(disk, SPILLED_FILES), spill_above
        self._decoding: weakref.WeakValueDictionary[Key, threading.Lock] = weakref.WeakValueDictionary()
        self._lock = threading.Lock()

    def get(self, key: Key, decode: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """The chunk, decoded once even if several threads ask for it at the same time."""
        with self._lock:  # No two chunks may share a lock, since `decode` may ask for other chunks.
            decoding = self._decoding.setdefault(key, threading.Lock())
        with decoding:
            for shelf in (self._memory, self._disk):
                if (pixels := shelf.get(key)) is not None:
                    return pixels
            pixels = decode()
            if pixels.nbytes <= self._spill_above:
                self._memory.put(key, pixels)
            else:
                with suppress(OSError):  # With no room on disk, reading is slower but still right.
                    self._disk.put(key, SpilledChunk(pixels))
            return pixels

    def forget(self, planes: Collection[Hashable]) -> None:
        self._memory.forget(planes)
        self._disk.forget(planes)


CACHE = ChunkCache(memory=192 * MEGABYTE, disk=8192 * MEGABYTE, spill_above=16 * MEGABYTE)
