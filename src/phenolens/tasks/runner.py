"""Map a task over fields or tiles on a pool of workers."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from phenolens.errors import InputError
from phenolens.tasks.progress import Prefixed, Progress, default_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_A_BATCH, _BATCHES_A_SLOT = 8, 4


class Cancelled(Exception):
    """The work was stopped through `Runner.cancel`."""


def available_cores() -> int:
    """The cores that this process may use, which a cluster's scheduler may have limited."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Runner:
    """How many tasks run at once, where they run, and how their progress is shown.

    The default pool is of threads: decoders and kernels release the GIL, and threads cost nothing to start.
    Tasks can be pickled, so any other `executor` runs them too. Those that share memory are given to `local`.
    """

    workers: int = field(default_factory=available_cores)
    progress: Progress = field(default_factory=default_progress)
    executor: Executor | None = None
    cancel: threading.Event = field(default_factory=threading.Event)
    processes: bool = False
    """Whether long work may start processes. A script must then work under `if __name__ == "__main__"`."""
    slots: int | None = None
    """How many tasks the `executor` runs at once, if that is not `workers`."""

    def __post_init__(self) -> None:
        if self.workers < 1:
            raise InputError(f"--workers is {self.workers}. Give 1 or more.")

    @property
    def local(self) -> "Runner":
        """The same on this process's threads, for tasks that share what is in memory."""
        return replace(self, executor=None, slots=None)

    @property
    def at_once(self) -> int:
        """How many tasks run side by side."""
        return self.slots or self.workers

    @contextmanager
    def with_processes(self, *, worthwhile: bool) -> Iterator["Runner"]:
        """The same on processes, where they are allowed and the work is long enough to repay their start."""
        if worthwhile and self.processes and self.executor is None and self.workers > 1:
            from phenolens.tasks.processes import process_pool

            with process_pool(self.workers) as pool:
                yield replace(self, executor=pool)
        else:
            yield self

    def for_part(self, prefix: str) -> "Runner":
        """The same, with this before the titles of its progress and its notes."""
        return replace(self, progress=Prefixed(self.progress, prefix))

    def stop_if_cancelled(self) -> None:
        """For long loops that are not a `map`."""
        if self.cancel.is_set():
            raise Cancelled

    def require_shared(self, folder: Path) -> None:
        """Refuse workers that cannot read or write this folder where the command does."""
        if self.executor and not self.executor.submit(Path.is_dir, folder.absolute()).result():
            raise InputError(f"The workers cannot see {folder}. Put it on a file system that they share.")

    def map(self, task: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
        """Yield `task(item)` for each item, in order. Only a few results are ever held at once."""
        return self._counted(self._results(task, items, len(items)), len(items), title)

    def map_in_batches(
        self, task: Callable[[Item], Result], items: Iterable[Item], count: int, title: str
    ) -> Iterator[Result]:
        """`map` for `count` short tasks. Several travel together, and each item is made only when its turn comes."""
        size = min(_MOST_A_BATCH, 1 + count // (_BATCHES_A_SLOT * self.at_once))
        remaining = iter(items)
        batches = iter(lambda: list(islice(remaining, size)), [])
        done = self._results(partial(_each, task), batches, math.ceil(count / size))
        return self._counted((result for results in done for result in results), count, title)

    def _counted(self, results: Generator[Result], count: int, title: str) -> Iterator[Result]:
        if not count:
            return
        self.progress.update(title, 0, count)
        with closing(results):
            for done, result in enumerate(results, start=1):
                self.progress.update(title, done, count)
                yield result
                self.stop_if_cancelled()

    def _results(self, task: Callable[[Item], Result], items: Iterable[Item], count: int) -> Generator[Result]:
        if self.executor is None and (self.workers == 1 or count == 1):
            yield from map(task, items)
            return
        with nullcontext(self.executor) if self.executor else ThreadPoolExecutor(self.workers) as pool:
            futures = (pool.submit(task, item) for item in items)
            pending: deque[Future[Result]] = deque(islice(futures, 3 * self.at_once))
            try:
                while pending:
                    result = pending[0].result()
                    pending.popleft()
                    pending.extend(islice(futures, 1))
                    yield result
            finally:  # On Ctrl-C or an error, tasks that have begun finish and keep their output.
                wait([future for future in pending if not future.cancel()])


def _each(task: Callable[[Item], Result], batch: Sequence[Item]) -> list[Result]:
    return [task(item) for item in batch]
