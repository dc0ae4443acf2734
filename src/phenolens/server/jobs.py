"""Long work that the page starts, watches and may cancel."""

import gc
import itertools
import logging
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Literal

from pydantic import BaseModel

from phenolens.errors import InputError
from phenolens.tasks.progress import Progress
from phenolens.tasks.runner import Cancelled, Runner

_MOST_KEPT = 50
_HEARD_SECONDS = 3
"""By then, every view that waits for a reading has asked again, and heard that it was cancelled or failed."""

MAY_REPEAT: ContextVar[bool] = ContextVar("may_repeat", default=False)
"""Whether this thread serves a request that edits nothing, and so can be sent again."""


class NotYet(Exception):
    """A job is reading what the request needs. A browser has six connections, so none may wait for minutes."""


class JobStatus(BaseModel):
    id: int
    title: str
    state: Literal["running", "done", "failed", "cancelled"]
    stage: str
    done: int
    total: int
    seconds_left: float | None = None
    """Of this stage, at its pace so far."""
    reason: str | None
    """Why it failed."""
    result: Any


class _Job(Progress):
    def __init__(self, number: int, title: str, key: str) -> None:
        self.key, self.cancel = key, threading.Event()
        self._stage_began, self.ended = time.monotonic(), math.inf
        self.status = JobStatus(
            id=number, title=title, state="running", stage="", done=0, total=0, reason=None, result=None
        )

    def update(self, title: str, done: int, total: int) -> None:
        if done == 0:
            self._stage_began = time.monotonic()
        left = (time.monotonic() - self._stage_began) * (total - done) / done if done else None
        self._set(stage=title, done=done, total=total, seconds_left=left)

    def note(self, message: str) -> None:
        self._set(stage=message, done=0, total=0, seconds_left=None)

    def runner(self) -> Runner:
        """On all cores. One kept for the page's short requests would mostly stand idle."""
        return Runner(progress=self, cancel=self.cancel)

    def run(self, work: Callable[[Runner], Any]) -> None:
        if sys.platform == "linux":  # There it is only this thread, and those it starts, that give way to requests.
            os.nice(5)
        try:
            self._set(result=work(self.runner()), state="done")
        except Cancelled:
            self._set(state="cancelled")
        except (InputError, OSError) as error:
            self._set(state="failed", reason=str(error))
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed", self.status.title)
            self._set(state="failed", reason=f"{type(error).__name__}: {error}")
        self.ended = time.monotonic()
        gc.collect(1)  # A report's figures are cycles, and would pile up over many jobs. Older objects take long.

    def _set(self, **values: Any) -> None:
        self.status = self.status.model_copy(update=values)


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[int, _Job] = {}
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()

    def start(self, title: str, work: Callable[[Runner], Any], *, key: str | None = None) -> JobStatus:
        """Run `work` on a thread, unless a job with this `key` (by default its title) is running already."""
        with self._lock:
            running = [job for job in self._jobs.values() if job.status.state == "running"]
            if same := [job for job in running if job.key == (key or title)]:
                return same[0].status
            for old in [job for job in self._jobs.values() if job not in running][:-_MOST_KEPT]:
                del self._jobs[old.status.id]
            job = _Job(next(self._numbers), title, key or title)
            self._jobs[job.status.id] = job
        threading.Thread(target=job.run, args=[work], daemon=True).start()
        return job.status

    def attend(self, title: str, reading: Callable[[Runner], object]) -> None:
        """List a long reading that some work turns out to need. Raises `NotYet` for a request that `MAY_REPEAT`."""
        if not MAY_REPEAT.get():
            with self._listed(title) as runner:
                reading(runner)
            return
        with self._lock:
            latest = next((job for job in reversed(self._jobs.values()) if job.key == title), None)
        if (
            latest
            and latest.status.state in ("cancelled", "failed")
            and time.monotonic() < latest.ended + _HEARD_SECONDS
        ):
            # An InputError would pass for a feature that is no longer measured, and leave its nodes empty.
            raise OSError(latest.status.reason) if latest.status.reason else Cancelled
        self.start(title, reading)
        raise NotYet(f"{title} of all cells. Try again when that is done.")

    def awaited(self, title: str) -> AbstractContextManager[Runner]:
        """For work that a request does itself: it is listed while it lasts, and cancels earlier work of that title."""
        with self._lock:
            for earlier in self._jobs.values():
                if earlier.key == title:
                    earlier.cancel.set()
        return self._listed(title)

    @contextmanager
    def _listed(self, title: str) -> Iterator[Runner]:
        with self._lock:
            job = _Job(next(self._numbers), title, title)
            self._jobs[job.status.id] = job
        try:
            yield job.runner()
        finally:
            with self._lock:
                del self._jobs[job.status.id]

    def statuses(self) -> list[JobStatus]:
        with self._lock:
            return [job.status for job in self._jobs.values()]

    def cancel(self, number: int) -> None:
        if job := self._jobs.get(number):
            job.cancel.set()
