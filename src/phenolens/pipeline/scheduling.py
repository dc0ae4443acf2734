"""Sharing the workers: fields run side by side, and a slide has them all for its tiles."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TypeVar

from phenolens.errors import InputError
from phenolens.imaging.tiling import FIELD_PIXELS
from phenolens.study.records import ImageRecord
from phenolens.tasks.allocator import keep_freed_memory
from phenolens.tasks.runner import Runner

Job = TypeVar("Job")
Result = TypeVar("Result")

MANY_PIXELS = 2 * 10**8
"""Over all fields and channels: some ten seconds of work."""
_PIXELS_A_FIELD = 10**6  # A field's files and table take as long as so many pixels, however small it is.


def is_field(record: ImageRecord) -> bool:
    return record.bounds.width * record.bounds.height <= FIELD_PIXELS


def runner_for(records: Sequence[ImageRecord], runner: Runner) -> AbstractContextManager[Runner]:
    """Processes for a large plate, where they are allowed: the Python between a field's kernels holds threads up."""
    pixels = sum(_PIXELS_A_FIELD + each.bounds.width * each.bounds.height * len(each.channels) for each in records)
    only_fields = all(map(is_field, records))
    if only_fields and runner.processes:  # Not in a program that merely calls us, nor for a slide, whose peak counts.
        keep_freed_memory()
    return runner.with_processes(worthwhile=pixels >= MANY_PIXELS and only_fields)


def map_images(
    runner: Runner,
    task: Callable[[Job, Runner], Result],
    jobs: Sequence[Job],
    title: str,
    *,
    record_of: Callable[[Job], ImageRecord],
) -> Iterator[tuple[Job, Result | InputError]]:
    """Each job with `task(job, runner for its tiles)`, or with the error that bad input caused."""
    fields = [job for job in jobs if is_field(record_of(job))] if len(jobs) > 1 else []
    yield from zip(fields, runner.map(partial(_field, task), fields, title), strict=True)
    slides = [job for job in jobs if not fields or not is_field(record_of(job))]
    for number, job in enumerate(slides, start=1):
        heading = f"{record_of(job).name} ({number} of {len(slides)}), " if len(jobs) > 1 else ""
        yield job, _attempt(task, job, runner.for_part(heading))


def _field(task: Callable[[Job, Runner], Result], job: Job) -> Result | InputError:
    return _attempt(task, job, Runner(workers=1))


def _attempt(task: Callable[[Job, Runner], Result], job: Job, runner: Runner) -> Result | InputError:
    try:
        return task(job, runner)
    except InputError as error:
        return error
