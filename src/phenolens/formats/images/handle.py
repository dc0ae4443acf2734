"""A library's open file, shared by the planes of one image."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Handle:
    """Opens the file when it is first needed, and again after `close`."""

    def __init__(self, open_file: Callable[[], Any]) -> None:
        self._open, self._lock = open_file, threading.RLock()
        self._file: Any = None
        self._closer: weakref.finalize[..., Handle] | None = None

    def get(self) -> Any:
        """The file, of a library that lets several threads read at once."""
        with self._lock:
            if self._closer is None:
                self._file = self._open()
                self._closer = weakref.finalize(self, self._file.close)
            return self._file

    @contextmanager
    def alone(self) -> Iterator[Any]:
        """The file, for one thread at a time."""
        with self._lock:
            yield self.get()

    def abandon(self) -> None:
        """Open the file anew next time. Threads may still be reading the old one, which has to close itself."""
        with self._lock:
            if self._closer is not None:
                self._closer.detach()
            self._file = self._closer = None

    def close(self) -> None:
        with self._lock:
            if self._closer is not None:
                self._closer()
            self._file = self._closer = None
