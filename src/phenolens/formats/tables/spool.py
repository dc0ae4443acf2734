"""Tables set aside on disk, so that a plate's cells need never be in memory at once."""

import io
import tempfile
import threading
import weakref
from dataclasses import dataclass

import polars as pl


class Spool:
    """One temporary file, which is gone once nothing refers to it."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, frame: pl.DataFrame) -> "Spooled":
        content = frame.write_ipc(None).getvalue()
        with self._lock:
            start = self._file.seek(0, io.SEEK_END)
            self._file.write(content)
        return Spooled(self, start, len(content), frame.height)

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


@dataclass(frozen=True)
class Spooled:
    spool: Spool
    start: int
    size: int
    height: int

    def load(self) -> pl.DataFrame:
        return pl.read_ipc(self.spool.read(self.start, self.size))

    def __reduce__(self) -> tuple[object, ...]:
        """A worker cannot open the spool, so it gets the table itself."""
        return pl.read_ipc, (self.spool.read(self.start, self.size),)
