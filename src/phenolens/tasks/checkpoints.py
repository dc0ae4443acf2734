"""Keep each tile's result on disk, so that an interrupted slide resumes at the tile where it stopped."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from phenolens.files import atomic_path
from phenolens.tasks.runner import Runner

Item = TypeVar("Item")
Arrays = dict[str, NDArray[Any]]


def resumable_map(
    runner: Runner, task: Callable[[Item], Arrays], items: Sequence[Item], title: str, folder: Path | None
) -> Iterator[Arrays]:
    """`runner.map`, skipping the tasks whose result an earlier call left in `folder`.

    Results are known by their position, so the folder's name must fingerprint the task and its items.
    """
    if folder is None or len(items) == 1:
        yield from runner.map(task, items, title)
        return
    paths = [folder.absolute() / f"{index}.npz" for index in range(len(items))]
    unfinished = [(item, path) for item, path in zip(items, paths, strict=True) if not path.exists()]
    if len(unfinished) < len(items):
        runner.progress.note(f"{title}: {len(items) - len(unfinished)} of {len(items)} tiles were already done.")
    awaited = {path for _, path in unfinished}
    finishing = runner.map(partial(_run_and_keep, task), unfinished, title)
    for path in paths:
        if path in awaited:
            next(finishing)
        with np.load(path) as kept:
            yield dict(kept)
    next(finishing, None)  # Lets the pool close.


def _run_and_keep(task: Callable[[Item], Arrays], job: tuple[Item, Path]) -> None:
    item, path = job
    arrays = task(item)
    with atomic_path(path) as temporary:
        np.savez(temporary, allow_pickle=False, **arrays)
