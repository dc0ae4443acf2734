"""Cells' pictures as rows of numbers: an encoder's embeddings, and measurements. Neither is fitted to any data."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.phenotyping.cells import Cells, Rows
from phenolens.phenotyping.pixels.framing import Cutter, Framing, Pictures, batches, in_parts
from phenolens.study.embeddings import load_embeddings, save_embeddings
from phenolens.study.fingerprint import digest, fingerprint
from phenolens.study.records import IMAGE
from phenolens.tasks.runner import Runner
from phenolens.version import __version__

if TYPE_CHECKING:
    from phenolens.nets.encoders import Encoder

_CELLS_A_FILE = 2048
_CELLS_A_TASK = 256
_ENCODED_A_TASK = 16  # So few that one patient's cells keep every core busy.


def embed_cells(cells: Cells, rows: Rows, framing: Framing, encoder: "Encoder", runner: Runner) -> NDArray[np.float32]:
    """A row for each of the ascending rows. They are kept in the study, so work that was stopped goes on from there."""
    files = list(_files(cells, rows, framing, encoder))
    kept = {name: load_embeddings(cells.study.folder, name) for _, _, name in files}
    tasks = [
        (image, batch, name)
        for image, part, name in files
        for batch in in_parts(part[~np.isin(cells.labels[part], list(kept[name]))], _ENCODED_A_TASK)
    ]

    def embed(task: tuple[str, Rows, str]) -> NDArray[np.float16]:
        pictures = Cutter(cells, task[0], framing).pictures(task[1])
        return encoder.embed(_stretched(pictures, framing)).astype(np.float16)

    last_task = {name: index for index, (_, _, name) in enumerate(tasks)}
    for index, embedded in enumerate(runner.map(embed, tasks, f"Encoding with {encoder.name}")):
        _, batch, name = tasks[index]
        kept[name] |= dict(zip(cells.labels[batch].tolist(), embedded, strict=True))
        if index == last_task[name]:
            save_embeddings(cells.study.folder, name, kept[name])
    return np.array([kept[name][label] for _, part, name in files for label in cells.labels[part].tolist()], np.float32)


def measure_cells(cells: Cells, rows: Rows, framing: Framing, runner: Runner, *, in_full: bool = True) -> pl.DataFrame:
    """A row for each of the ascending rows: how bright each channel is and, `in_full`, what `measure_crops` finds."""
    from phenolens.features.crops import measure_crops  # These two load numba, which embedding does not need.
    from phenolens.pipeline.compiling import compile_once

    def measure(task: tuple[str, Rows]) -> pl.DataFrame:
        pictures = Cutter(cells, task[0], framing).pictures(task[1])
        table = _brightness(pictures, framing)
        return table.hstack(measure_crops(_stretched(pictures, framing), framing.channels)) if in_full else table

    if in_full:
        compile_once(runner.progress)
    return pl.concat(runner.map(measure, batches(cells, rows, _CELLS_A_TASK), "Measuring"))


def cut_cells(cells: Cells, rows: Rows, framing: Framing, runner: Runner) -> NDArray[np.uint8]:
    """The (cell, channel, y, x) of the ascending rows, each stretched to its own peak."""

    def cut(task: tuple[str, Rows]) -> NDArray[np.uint8]:
        pictures = Cutter(cells, task[0], framing).pictures(task[1])
        return (_stretched(pictures, framing) * 255).round().astype(np.uint8)

    return np.concatenate(list(runner.map(cut, batches(cells, rows, _CELLS_A_TASK), "Cutting out cells")))


def _stretched(pictures: Pictures, framing: Framing) -> Pictures:
    """Each picture from 0 to its own peak, channel by channel unless they are colours. Exposure then hardly matters."""
    peaks = pictures.max(axis=(1, 2, 3) if framing.rgb else (2, 3), keepdims=True)
    return np.asarray(pictures.clip(min=0) / np.where(peaks > 0, peaks, 1))


def _brightness(pictures: Pictures, framing: Framing) -> pl.DataFrame:
    """What stretching takes away, as cube roots, which draw in the long tail whatever the unit."""
    third = framing.size // 3
    levels = {"Peak": pictures.max(axis=(2, 3)), "Middle": pictures[..., third:-third, third:-third].mean(axis=(2, 3))}
    return pl.DataFrame(
        pl.Series(f"{level}_{channel}", np.cbrt(column))
        for level, values in levels.items()
        for channel, column in zip(framing.channels, values.T, strict=True)
    )


def _files(cells: Cells, rows: Rows, framing: Framing, encoder: "Encoder") -> Iterator[tuple[str, Rows, str]]:
    """The rows by the file that keeps their embeddings: its image, those rows, and its fingerprint."""
    for image, own in cells.by_image(rows).items():
        blocks, starts = np.unique((own - cells.images[image].start) // _CELLS_A_FILE, return_index=True)
        for block, part in zip(blocks.tolist(), np.split(own, starts[1:]), strict=True):
            yield image, part, _fingerprint(cells, image, block, framing, encoder)


def _fingerprint(cells: Cells, image: str, block: int, framing: Framing, encoder: "Encoder") -> str:
    record, span = cells.records[image], cells.images[image]
    rows = slice(span.start + block * _CELLS_A_FILE, min(span.start + (block + 1) * _CELLS_A_FILE, span.stop))
    places = () if record.sheet else cells.positions() or ()
    which = [digest(column[rows].tobytes()) for column in (cells.labels, *places)]
    pixels = record.contents[IMAGE], record.channels, record.pixel_size
    return fingerprint(pixels, which, asdict(framing), encoder.identity, __version__)
