"""Long work that the page starts, watches and may cancel."""

import itertools
import logging
import threading
from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel

from phenolens.errors import InputError
from phenolens.tasks.progress import Progress
from phenolens.tasks.runner import Cancelled, Runner, available_cores

_MOST_KEPT = 50


class JobStatus(BaseModel):
    id: int
    title: str
    state: Literal["running", "done", "failed", "cancelled"]
    stage: str
    done: int
    total: int
    reason: str | None
    """Why it failed."""
    result: Any


class _Job(Progress):
    def __init__(self, number: int, title: str, key: str) -> None:
        self.key, self.cancel = key, threading.Event()
        self.status = JobStatus(
            id=number, title=title, state="running", stage="", done=0, total=0, reason=None, result=None
        )

    def update(self, title: str, done: int, total: int) -> None:
        self._set(stage=title, done=done, total=total)

    def note(self, message: str) -> None:
        self._set(stage=message)

    def run(self, work: Callable[[Runner], Any]) -> None:
        try:
            # One core is left for the page's requests.
            self._set(result=work(Runner(max(1, available_cores() - 1), self, cancel=self.cancel)), state="done")
        except Cancelled:
            self._set(state="cancelled")
        except (InputError, OSError) as error:
            self._set(state="failed", reason=str(error))
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed", self.status.title)
            self._set(state="failed", reason=f"{type(error).__name__}: {error}")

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

    def statuses(self) -> list[JobStatus]:
        with self._lock:
            return [job.status for job in self._jobs.values()]

    def cancel(self, number: int) -> None:
        if job := self._jobs.get(number):
            job.cancel.set()
