"""Other features of a study than the measured ones: those of tiles, and a pretrained network's of cells or fields.

Each function yields tables like those of cells, an image at a time. What it computes is kept in the study.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import BORDER, IMAGE, LABEL, X, Y
from phenolens.errors import InputError
from phenolens.features.selection import MARKERS, Selection
from phenolens.features.tiles import EMPTY, TILE_SIDE, in_tiles, measure_tiles
from phenolens.files import PathLike
from phenolens.phenotyping.changes import WellMark
from phenolens.phenotyping.pixels.describing import embed_cells, find_encoder
from phenolens.phenotyping.pixels.framing import Framing
from phenolens.phenotyping.workspace import Workspace
from phenolens.pipeline import intake
from phenolens.pipeline.corrected import CorrectedImage
from phenolens.pipeline.illumination import check_lighting, illuminated
from phenolens.pipeline.plan import Job
from phenolens.pipeline.scheduling import is_field
from phenolens.pipeline.settings import Settings
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.settings import CELL_EMBEDDINGS, TILES, ProfileSettings
from phenolens.profiling.sources import CellSource
from phenolens.profiling.study_cells import is_omitted
from phenolens.profiling.table import CELL_COUNT
from phenolens.study.cell_table import cell_count
from phenolens.study.embeddings import load_embeddings, save_embeddings
from phenolens.study.fingerprint import fingerprint
from phenolens.study.study import RUN, Study
from phenolens.study.verdicts import EXCLUDE
from phenolens.tasks.runner import Runner
from phenolens.version import __version__

if TYPE_CHECKING:
    from phenolens.nets.encoders import Encoder

Matrix = NDArray[np.float32]
Describe = Callable[[Matrix, Sequence[str]], Matrix]
"""Rows of numbers from a field's pixels and the names of its channels."""

TILE = "Metadata_Tile"
"""Counts a field's tiles from 1, row by row."""
EMBEDDED_SIDE = 192
"""Pixels across the tiles of a field that an encoder sees."""
_IMAGES_AT_ONCE = 64


def pixel_source(work: Workspace, settings: ProfileSettings, ledger: Ledger, runner: Runner) -> CellSource:
    """The rows that `--features` asks for, less those of the wells that people have omitted."""
    if settings.features == TILES:
        tables = tile_features(work, ledger=ledger, runner=runner)
    else:
        embed = cell_embeddings if settings.features == CELL_EMBEDDINGS else field_embeddings
        tables = embed(work, settings.encoder, ledger=ledger, runner=runner)
    marks = work.now().changes(WellMark)

    def standing() -> Iterator[pl.DataFrame]:
        for table in tables:
            if is_omitted(table.row(0, named=True), marks):
                ledger.note("read", table[IMAGE][0], "lies in a well that is marked as omitted")
            else:
                yield table

    return CellSource.of(standing(), ledger=ledger)


def tile_features(
    study: PathLike | Workspace, side: int = TILE_SIDE, *, ledger: Ledger | None = None, runner: Runner | None = None
) -> Iterator[pl.DataFrame]:
    """`features.tiles.measure_tiles` of each field, without the empty tiles. The study need not have been run."""
    ledger, measure = ledger or Ledger(), partial(_measured_tiles, side)
    fields = _of_fields(
        Workspace.of(study).study, measure, [TILES, side], "Measuring tiles", ledger, runner or Runner()
    )
    names: list[str] = []
    for described, channels, values in fields:
        names = names or measure_tiles(np.zeros((len(channels), side, side)), channels, side).columns
        tiles = pl.DataFrame(values, names, orient="row").with_row_index(TILE, 1)
        if empty := int(tiles[EMPTY].sum()):
            ledger.note("read", described[IMAGE][0], "empty tiles were left out", empty)
        if (filled := tiles.filter(pl.col(EMPTY) == 0).drop(EMPTY)).height:
            yield _joined(described, filled)
        else:
            ledger.note("read", described[IMAGE][0], "shows nothing but noise, and was left out")


def field_embeddings(
    study: PathLike | Workspace,
    encoder: str | None = None,
    *,
    ledger: Ledger | None = None,
    runner: Runner | None = None,
) -> Iterator[pl.DataFrame]:
    """A row for each field: the mean embedding of its tiles. The study need not have been run.

    Each channel is stretched to its own 99.9th percentile, so exposure hardly matters.
    """
    net = find_encoder(encoder)
    embed = partial(_embedded_field, net)
    title, identity = f"Encoding with {net.name}", [net.identity, EMBEDDED_SIDE]
    fields = _of_fields(Workspace.of(study).study, embed, identity, title, ledger or Ledger(), runner or Runner())
    for described, _, values in fields:
        yield _joined(described, _embedded(values, "Field"))


def cell_embeddings(
    study: PathLike | Workspace,
    encoder: str | None = None,
    *,
    ledger: Ledger | None = None,
    runner: Runner | None = None,
) -> Iterator[pl.DataFrame]:
    """A row for each cell that is neither excluded nor cut by its field's edge, as `train --model encoder` sees it."""
    now, ledger, runner = Workspace.of(study).now(), ledger or Ledger(), runner or Runner()
    cells, samples = now.cells, now.cells.study.samples().partition_by(IMAGE, as_dict=True)
    cut = cells.column(BORDER).fill_null(False).to_numpy() if BORDER in cells.schema else now.mask_of([])
    if not len(rows := np.flatnonzero(now.included & ~cut)):
        raise InputError(f"{cells.study.folder} has no cells. Run `phenolens run`, or use --features field-embeddings.")
    for reason, lost in {"is excluded": ~now.included, "is cut by the edge of its field": now.included & cut}.items():
        for image, own in cells.by_image(np.flatnonzero(lost)).items():
            ledger.cells("read", samples[image,][[0] * len(own)], reason)
    framing, net, images = Framing.of(cells, rows), find_encoder(encoder), list(cells.by_image(rows).items())
    for note in framing.check(cells, rows):
        ledger.note("read", "images", note)
    runner.require_shared(cells.study.folder)
    at_once = max(_IMAGES_AT_ONCE, runner.at_once)
    for start in range(0, len(images), at_once):
        some = dict(images[start : start + at_once])
        values = embed_cells(cells, np.concatenate(list(some.values())), framing, net, runner)
        blocks = np.split(values, np.cumsum([len(own) for own in some.values()])[:-1])
        for (image, own), block in zip(some.items(), blocks, strict=True):
            places = pl.DataFrame(cells.take(own, [name for name in (LABEL, X, Y) if name in cells.schema]))
            yield _joined(samples[image,], places.hstack(_embedded(block, "Cells")))


def _of_fields(
    study: Study,
    describe: Describe,
    identity: Sequence[object],
    title: str,
    ledger: Ledger,
    runner: Runner,
) -> Iterator[tuple[pl.DataFrame, Sequence[str], Matrix]]:
    """Each usable field's row of the samples, its channels, and its rows. Light is corrected as in a run."""
    runner.require_shared(study.folder)
    jobs = _usable(study, ledger)
    jobs = illuminated(study, jobs, check_lighting(Settings(**study.setting(RUN) or {}), jobs), runner)[0]
    samples, current = study.samples().partition_by(IMAGE, as_dict=True), study.current()
    for job, rows in zip(jobs, runner.map(partial(_of_field, describe, identity), jobs, title), strict=True):
        name = job.record.name
        if isinstance(rows, InputError):
            ledger.note("read", name, f"was left out: {rows}")
        else:
            count = pl.Series(CELL_COUNT, [cell_count(current.get(name, {}))], pl.Int64)
            yield samples[name,].with_columns(count), job.record.channels, rows


def _of_field(describe: Describe, identity: Sequence[object], job: Job) -> Matrix | InputError:
    record, light = job.record, job.illumination
    name = fingerprint(record.contents, record.channels, light and light.fingerprint, identity, __version__)
    if kept := load_embeddings(job.study, name):
        return np.array(list(kept.values()), np.float32)
    try:
        with record.open() as raw:
            pixels = (CorrectedImage(raw, light.of(raw)) if light else raw).read().astype(np.float32)
    except InputError as error:
        return error
    rows = describe(np.nan_to_num(pixels, posinf=0, neginf=0), record.channels)
    save_embeddings(job.study, name, dict(enumerate(rows)))
    return rows


def _measured_tiles(side: int, pixels: Matrix, channels: Sequence[str]) -> Matrix:
    return np.asarray(measure_tiles(pixels, channels, side).to_numpy(), np.float32)


def _embedded_field(encoder: "Encoder", pixels: Matrix, _channels: Sequence[str]) -> Matrix:
    low, high = np.quantile(pixels[:, ::2, ::2], [0.01, 0.999], axis=(1, 2), keepdims=True)
    planes = ((pixels - low) / np.where(high > low, high - low, 1)).clip(0, 1).astype(np.float32)
    side = min(EMBEDDED_SIDE, *pixels.shape[1:])
    crops = np.stack([in_tiles(plane, side) for plane in planes], axis=1)
    return np.asarray(encoder.embed(crops, central=False).mean(axis=0, keepdims=True))


def _usable(study: Study, ledger: Ledger) -> list[Job]:
    excluded, jobs, lost = study.verdicts().fields(EXCLUDE), [], []
    for record in study.images():
        if not record.pixels or record.sheet or not is_field(record):
            raise InputError(f"{record.name} is not the image of a field, so it has no tiles. Leave --features out.")
        if record.name in excluded:
            ledger.note("read", record.name, "is excluded by quality control")
            continue
        try:
            jobs.append(Job(study.folder.absolute(), intake.refreshed(record), None, Selection(MARKERS)))
        except InputError as error:
            lost.append(error)
            ledger.note("read", record.name, f"was left out: {error}")
    if not jobs:
        raise lost[0] if lost else InputError(f"{study.folder} has no field that is not excluded. Add or restore some.")
    if odd := [job.record for job in jobs if job.record.channels != jobs[0].record.channels]:
        raise InputError(
            f"{odd[0].name} has other channels than {jobs[0].record.name}. Name them alike with --channels."
        )
    return jobs


def _embedded(values: Matrix, prefix: str) -> pl.DataFrame:
    return pl.DataFrame(values, [f"{prefix}_Embedding_{number}" for number in range(values.shape[1])], orient="row")


def _joined(described: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """A field's count of cells stands in its first row alone, since aggregation adds the counts up."""
    table = described[[0] * rows.height].hstack(rows)
    if CELL_COUNT not in table.columns:
        return table
    return table.with_columns(pl.col(CELL_COUNT) * (pl.int_range(pl.len()) == 0))
