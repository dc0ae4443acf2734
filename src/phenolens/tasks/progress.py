"""How long work tells whoever is waiting for it how far it has come."""

import logging
import sys
import threading
import time
from datetime import timedelta
from typing import Any

_BAR = 24
_WORTH_TELLING = 0.2  # Seconds that a stage must take to get a line.


class Progress:
    """Silent. The command line, notebooks and the workbench each override it."""

    def update(self, title: str, done: int, total: int) -> None:
        """`done` of the `total` tasks of the stage called `title` have finished."""

    def note(self, message: str) -> None:
        """Something that the user should know while waiting."""


class LoggedNotes(Progress):
    """For notes that a script must not miss. Python prints them on stderr, unless logging is set up otherwise."""

    def note(self, message: str) -> None:
        logging.getLogger("phenolens").warning(message)


class Prefixed(Progress):
    """The progress of one part of a job, under that part's name."""

    def __init__(self, whole: Progress, prefix: str) -> None:
        self._whole, self._prefix = whole, prefix

    def update(self, title: str, done: int, total: int) -> None:
        self._whole.update(self._prefix + title, done, total)

    def note(self, message: str) -> None:
        self._whole.note(self._prefix + message)


class TerminalProgress(Progress):
    """One line redrawn in place on a terminal; a line now and then in a log."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._interval = 0.1 if self._live else 5.0
        self._started = self._shown = time.monotonic()
        self._drawn = 0

    def update(self, title: str, done: int, total: int) -> None:
        now = time.monotonic()
        if done == 0:
            self._started = self._shown = now
        if total == 1 or (0 < done < total and now - self._shown < self._interval):
            return
        self._shown = now
        elapsed = now - self._started
        line = f"{title}: {done:,} of {total:,}"
        if done == total:
            if elapsed >= _WORTH_TELLING or self._drawn:
                self._finish(f"{line} in {_duration(elapsed)}")
        elif done:
            line += f", about {_duration(elapsed / done * (total - done))} left"
            self._draw(f"[{'#' * (_BAR * done // total):-<{_BAR}}] {line}") if self._live else self.note(line)

    def note(self, message: str) -> None:
        self._erase()
        self._write(f"{message}\n")

    def _finish(self, line: str) -> None:
        self.note(line)

    def _erase(self) -> None:
        if self._drawn:
            self._draw("")

    def _draw(self, line: str) -> None:
        self._write(f"\r{line:<{self._drawn}}\r{line}")
        self._drawn = len(line)

    def _write(self, text: str) -> None:
        sys.stderr.write(text)
        sys.stderr.flush()


class NotebookProgress(TerminalProgress):
    """One line below the cell, which is replaced as the work goes on and is gone at its end. Only the notes stay."""

    def __init__(self) -> None:
        super().__init__()
        self._live, self._interval = True, 0.5
        self._output: Any = None

    def _finish(self, line: str) -> None:
        self._erase()

    def _draw(self, line: str) -> None:
        # With carriage returns, a notebook that is run or exported by nbconvert would keep every line.
        from IPython.display import display

        content, self._drawn = {"text/plain": line} if line else {"text/html": ""}, len(line)
        if self._output:
            self._output.update(content, raw=True)
        else:
            self._output = display(content, raw=True, display_id=True)
        if not line:  # The next line belongs below the notes since, and perhaps below another cell.
            self._output = None

    def _write(self, text: str) -> None:
        sys.stdout.write(text)  # Jupyter would colour stderr as an error.
        sys.stdout.flush()


def default_progress() -> Progress:
    """A notebook's cell hears of its work. Scripts do not, nor do the threads of a workbench that a notebook opened."""
    in_cell = "ipykernel" in sys.modules and threading.current_thread() is threading.main_thread()
    return NotebookProgress() if in_cell else Progress()


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
