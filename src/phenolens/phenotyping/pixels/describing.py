"""Cells' pictures as rows of numbers: an encoder's embeddings, and measurements. Neither is fitted to any data."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.phenotyping.cells import Cells, Rows
from phenolens.phenotyping.pixels.cutting import Cutter, Pictures, cutters
from phenolens.phenotyping.pixels.framing import Framing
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


def find_encoder(name: str | None) -> "Encoder":
    """By default DINOv2. Only this call loads torch."""
    from phenolens.nets.encoders import DEFAULT_ENCODER, Encoder

    return Encoder.find(name or DEFAULT_ENCODER)


def embed_cells(cells: Cells, rows: Rows, framing: Framing, encoder: "Encoder", runner: Runner) -> NDArray[np.float32]:
    """A row for each of the ascending rows. They are kept in the study, so work that was stopped goes on from there."""
    parts = [part for cutter in cutters(cells, rows, framing) for part in _by_file(cells, cutter)]
    files = [(_fingerprint(cells, part, encoder), part) for part in parts]
    kept = {name: load_embeddings(cells.study.folder, name) for name, _ in files}
    tasks = [
        (name, batch)
        for name, part in files
        for batch in part.only(np.flatnonzero(~np.isin(part.labels, list(kept[name])))).batches(_ENCODED_A_TASK)
    ]
    last_batch = dict(tasks)
    results = runner.map(partial(_embedded, encoder), [batch for _, batch in tasks], f"Encoding with {encoder.name}")
    for (name, batch), embedded in zip(tasks, results, strict=True):
        kept[name] |= dict(zip(batch.labels.tolist(), embedded, strict=True))
        if batch is last_batch[name]:
            save_embeddings(cells.study.folder, name, kept[name])
    return np.array([kept[name][label] for name, part in files for label in part.labels.tolist()], np.float32)


def measure_cells(cells: Cells, rows: Rows, framing: Framing, runner: Runner, *, in_full: bool = True) -> pl.DataFrame:
    """A row for each of the ascending rows: how bright each channel is and, `in_full`, what `measure_crops` finds."""
    if not in_full:
        return pl.concat(runner.map(partial(_measured, None), _tasks(cells, rows, framing), "Measuring"))
    from phenolens.features.crops import measure_crops  # Embedding needs none of the features.
    from phenolens.pipeline.compiling import compile_once

    compile_once(runner.progress)
    return pl.concat(runner.map(partial(_measured, measure_crops), _tasks(cells, rows, framing), "Measuring"))


def cut_cells(cells: Cells, rows: Rows, framing: Framing, runner: Runner) -> NDArray[np.uint8]:
    """The (cell, channel, y, x) of the ascending rows, each stretched to its own peak."""
    return np.concatenate(list(runner.map(_as_bytes, _tasks(cells, rows, framing), "Cutting out cells")))


def _tasks(cells: Cells, rows: Rows, framing: Framing) -> list[Cutter]:
    return [batch for cutter in cutters(cells, rows, framing) for batch in cutter.batches(_CELLS_A_TASK)]


def _embedded(encoder: "Encoder", cutter: Cutter) -> NDArray[np.float16]:
    return encoder.embed(_stretched(cutter.pictures(), cutter.framing)).astype(np.float16)


def _measured(measure: Callable[[Pictures, Sequence[str]], pl.DataFrame] | None, cutter: Cutter) -> pl.DataFrame:
    pictures, framing = cutter.pictures(), cutter.framing
    table = _brightness(pictures, framing)
    return table.hstack(measure(_stretched(pictures, framing), framing.channels)) if measure else table


def _as_bytes(cutter: Cutter) -> NDArray[np.uint8]:
    return (_stretched(cutter.pictures(), cutter.framing) * 255).round().astype(np.uint8)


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


def _by_file(cells: Cells, cutter: Cutter) -> list[Cutter]:
    """An image's cells by the file that keeps their embeddings."""
    blocks = (cutter.rows - cells.images[cutter.record.name].start) // _CELLS_A_FILE
    return [cutter.only(np.flatnonzero(blocks == block)) for block in np.unique(blocks)]


def _fingerprint(cells: Cells, part: Cutter, encoder: "Encoder") -> str:
    record, span, light = part.record, cells.images[part.record.name], part.files.light
    start = part.rows[0] - (part.rows[0] - span.start) % _CELLS_A_FILE
    rows = slice(start, min(start + _CELLS_A_FILE, span.stop))
    places = () if record.sheet else cells.positions() or ()
    which = [digest(column[rows].tobytes()) for column in (cells.labels, *places)]
    pixels = record.contents[IMAGE], record.channels, record.pixel_size, *([light.fingerprint] if light else [])
    framing = {name: value for name, value in asdict(part.framing).items() if name != "corrected"}
    return fingerprint(pixels, which, framing, encoder.identity, __version__)
