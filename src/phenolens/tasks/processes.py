"""A pool of processes, for work that is long enough to repay their start and that threads would slow."""

import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing import get_context, parent_process

from phenolens.errors import InputError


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


def without_pools() -> None:
    """The workers are the parallelism. These libraries read their setting when a task first imports them."""
    os.environ.update(POLARS_MAX_THREADS="1", OPENCV_FOR_THREADS_NUM="1", OMP_NUM_THREADS="1")


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    without_pools()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
