"""What a command costs, as a process of its own. Needs a Unix."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    printed: str


def cost_of(command: list[str]) -> Cost:
    """The memory is the peak of the process alone or, if that is more, of its sum with its workers."""
    start, together, ended = time.perf_counter(), [0], threading.Event()
    with TemporaryFile() as said, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=said, text=True) as child:
        threading.Thread(target=_watch, args=(psutil.Process(child.pid), together, ended), daemon=True).start()
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        ended.set()
        if status:
            said.seek(0)
            sys.exit(f"Failed: {command}\n{said.read().decode()}")
    megabytes = max(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), *together) / 1e6
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes, printed)


def phenolens(*arguments: object) -> Cost:
    """A command from a cold start."""
    return cost_of([sys.executable, "-m", "phenolens", *map(str, arguments)])


def apart(function, *arguments):
    """In a process of its own, because a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _watch(process: psutil.Process, sums: list[int], ended: threading.Event) -> None:
    while not ended.wait(0.25):
        with suppress(psutil.Error):
            sums.append(sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
