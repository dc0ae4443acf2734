import math
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

from phenolens.tasks.checkpoints import resumable_map
from phenolens.tasks.progress import Progress
from phenolens.tasks.runner import Cancelled, Runner


class Heard(Progress):
    def __init__(self):
        self.updates = []

    def update(self, title, done, total):
        self.updates.append((title, done, total))


def test_results_keep_their_order_when_a_later_task_finishes_first():
    second_done = threading.Event()

    def task(number):
        second_done.set() if number else second_done.wait(10)
        return number * 10

    progress = Heard()
    assert list(Runner(2, progress).map(task, [0, 1], "Work")) == [0, 10]
    assert progress.updates == [("Work", 0, 2), ("Work", 1, 2), ("Work", 2, 2)]


def test_any_executor_runs_the_tasks():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert list(Runner(1, executor=pool).map(math.sqrt, [4, 9], "Work")) == [2, 3]


def test_cancelling_leaves_most_tasks_unstarted():
    runner, started = Runner(2), []
    runner.cancel.set()
    with pytest.raises(Cancelled):
        list(runner.map(started.append, range(1000), "Work"))
    assert 0 < len(started) < 10


def test_resuming_runs_only_the_tasks_that_had_not_finished(tmp_path):
    ran = []

    def task(number):
        ran.append(number)
        if ran == [0, 1, 2]:
            raise KeyboardInterrupt
        return {"square": np.array(number**2)}

    with pytest.raises(KeyboardInterrupt):
        list(resumable_map(Runner(1), task, range(4), "Work", tmp_path))
    results = list(resumable_map(Runner(1), task, range(4), "Work", tmp_path))
    assert [result["square"] for result in results] == [0, 1, 4, 9]
    assert ran == [0, 1, 2, 2, 3]
