"""A pool of processes, for work that is long enough to repay their start and that threads would slow."""

import gc
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing import get_context, parent_process

from phenolens.errors import InputError
from phenolens.tasks.allocator import keep_freed_memory


@contextmanager
def process_pool(workers: int) -> Iterator[Executor]:
    """The workers leave Ctrl-C to this process, and end with it however it ends."""
    try:
        with ProcessPoolExecutor(workers, get_context("spawn"), initializer=_start_worker) as pool:
            yield pool
    except BrokenProcessPool:
        raise InputError(
            "A worker was killed, most likely for lack of memory. Run the command again with fewer --workers; "
            "finished work is kept."
        ) from None


def prepare_worker() -> None:
    """For a process that runs tasks, be it the pool's or a cluster's."""
    # The workers are the parallelism. These libraries read their setting when a task first imports them.
    os.environ.update(POLARS_MAX_THREADS="1", OPENCV_FOR_THREADS_NUM="1", OMP_NUM_THREADS="1")
    gc.set_threshold(50_000)  # Imports and wide tables make many objects, and little garbage.
    keep_freed_memory()


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    prepare_worker()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
