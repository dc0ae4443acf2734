"""`--model cnn`: a network that reads only the tiles that hold the labelled cells, or the cells that are asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from phenolens.columns import names_in
from phenolens.errors import InputError, counted
from phenolens.imaging.tiling import Box
from phenolens.learning.familiarity import Drift, Ranges
from phenolens.learning.fitting import row_weights
from phenolens.learning.folds import Folds
from phenolens.learning.validation import Positions
from phenolens.nets import Schedule, best_device, load_unet, save_unet
from phenolens.nets.cell_net import JITTER, CellNet, train_cell_net
from phenolens.phenotyping.cells import Cells, Rows
from phenolens.phenotyping.classifying.examples import Examples
from phenolens.phenotyping.classifying.findings import Insights
from phenolens.phenotyping.classifying.models import CellModel
from phenolens.phenotyping.classifying.settings import FOLDS, Training
from phenolens.phenotyping.pixels.cutting import Cutter, Pictures, cutters
from phenolens.phenotyping.pixels.framing import Framing
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.tasks.runner import Runner

STEPS, STEPS_ON_CROPS = 300, 1500
_RATE = 8e-3
_WINDOW = 28  # What the network trains on, in its own pixels after folding.
_TILE = 256
_CELLS_A_TASK = 64
_MOST_VALUES = 200_000_000
_DESCRIPTION, _WEIGHTS = "cnn.json", "cnn.safetensors"


class _Description(BaseModel):
    framing: Framing
    means: list[float]
    deviations: list[float]
    ranges: Ranges
    """Of the cells' means in each channel."""
    steps: int


@dataclass(frozen=True)
class TileModel:
    network: CellNet
    framing: Framing
    ranges: Ranges
    steps: int

    def predict(self, now: Snapshot, rows: Rows, runner: Runner, warnings: list[str]) -> Iterator[Pictures]:
        warnings += self.framing.check(now.cells, rows)
        ready = replace(self, network=replace(self.network, net=self.network.net.frozen()))
        tasks = [part for cutter in cutters(now.cells, rows, self.framing) for part in self._parts(cutter)]
        probabilities, drifts = np.empty((len(rows), self.network.net.layout.outputs), np.float32), []
        for part, (found, drift) in zip(tasks, runner.map(ready.classify_part, tasks, "Classifying"), strict=True):
            probabilities[np.searchsorted(rows, part.rows)] = found
            drifts.append(drift)
        warnings += Drift.together(drifts).warnings(self.ranges, self.framing.channels)
        yield probabilities

    def save(self, folder: Path) -> None:
        save_unet(self.network.net, folder / _WEIGHTS)
        scaling = {"means": self.network.means, "deviations": self.network.deviations}
        about = _Description(framing=self.framing, ranges=self.ranges, steps=self.steps, **scaling)
        (folder / _DESCRIPTION).write_text(about.model_dump_json(indent=2), "utf-8")

    def _parts(self, cutter: Cutter) -> list[Cutter]:
        """An image's cells by the tile of a grid in which their centres lie. Empty tiles are never visited."""
        if cutter.record.sheet:
            return cutter.batches(_CELLS_A_TASK)
        squares = cutter.centres() // (_TILE * self.network.net.layout.fold)
        _, tile, counts = np.unique(squares[:, ::-1], axis=0, return_inverse=True, return_counts=True)
        return list(map(cutter.only, np.split(np.argsort(tile, kind="stable"), np.cumsum(counts)[:-1])))

    def classify_part(self, cutter: Cutter) -> tuple[Pictures, Drift]:
        layout, count = self.network.net.layout, len(cutter.rows)
        if cutter.record.sheet:
            pictures, labels = cutter.pictures(), cutter.outlines()
        else:
            box = _around(cutter.centres(), self.framing.size // 2 + layout.reach // 2, layout.step)
            pictures, labels = cutter.pixels(box)[None], cutter.mask(box)[None]
        owners = _positions(labels, cutter.labels)
        drift = Drift.of(_means(pictures, owners, count), self.ranges)
        return self.network.probabilities(pictures, owners, count), drift


@dataclass(frozen=True)
class TileLearner:
    now: Snapshot
    examples: Examples
    framing: Framing
    fold: int
    tiles: Pictures
    owners: NDArray[np.int32]
    schedule: Schedule
    runner: Runner

    def hold_out(self, seen: Positions, held: Positions, /) -> NDArray[np.floating]:
        quiet = Runner(1, cancel=self.runner.cancel)
        (probabilities,) = self._trained(seen).predict(self.now, self.examples.rows[held], quiet, [])
        return np.nan_to_num(probabilities, nan=1 / probabilities.shape[1])

    def fit(self) -> TileModel:
        return self._trained(np.arange(len(self.tiles)))

    def insights(self, model: CellModel, folds: Folds, runner: Runner) -> Insights:
        assert isinstance(model, TileModel)
        return Insights(method=self.framing.facts() | {"steps": model.steps, "device": best_device().type})

    def _trained(self, seen: Positions) -> TileModel:
        classes, weights = np.zeros(len(self.tiles), np.intp), np.zeros(len(self.tiles))
        classes[seen] = np.unique(self.examples.codes[seen], return_inverse=True)[1]
        weights[seen] = row_weights(classes[seen])

        network, steps = train_cell_net(
            self.tiles,
            self.owners,
            classes,
            weights,
            self.schedule,
            fold=self.fold,
            progress=lambda *_: self.runner.stop_if_cancelled(),
        )
        own = np.where(self.owners == np.arange(len(self.tiles))[:, None, None], self.owners, -1)
        return TileModel(network, self.framing, Ranges.fit(_means(self.tiles, own, len(self.tiles))[seen]), steps)


def prepare(now: Snapshot, examples: Examples, settings: Training, runner: Runner) -> TileLearner:
    framing = Framing.of(now.cells, examples.rows, names_in(settings.using), names_in(settings.without))
    on_crops = any(now.cells.records[image].sheet for image in now.cells.by_image(examples.rows))
    schedule = _schedule(settings, STEPS_ON_CROPS if on_crops else STEPS)
    framing, fold = _fitted(framing, on_crops)
    examples.notices.extend(framing.check(now.cells, examples.rows))
    examples = examples.at_most(_MOST_VALUES // ((len(framing.channels) + 2) * framing.size**2), settings.seed or 0)
    tiles, owners = _read_tiles(now.cells, examples.rows, framing, runner)
    if outside := int((owners != np.arange(len(owners))[:, None, None]).all(axis=(1, 2)).sum()):
        if outside > len(owners) / 2:
            raise InputError("Most labelled cells are not in their image's mask. Give the mask of these cells.")
        examples.notices.append(f"{counted(outside, 'labelled cell')} had no pixels in the mask to learn from.")
    return TileLearner(now, examples, framing, fold, tiles, owners, schedule, runner)


def load(folder: Path) -> TileModel:
    about = _Description.model_validate_json((folder / _DESCRIPTION).read_bytes())
    network = CellNet(load_unet(folder / _WEIGHTS), about.means, about.deviations)
    return TileModel(network, about.framing, about.ranges, about.steps)


def _schedule(settings: Training, steps: int) -> Schedule:
    """The minutes are shared among the networks of the folds and the final one."""
    given = steps if settings.steps is None and settings.minutes is None else settings.steps
    whole = Schedule(given, settings.minutes, settings.seed or 0, _RATE)
    networks = max((settings.folds or FOLDS) * (settings.repeats or 1), 0) + 1
    return replace(whole, minutes=whole.minutes and whole.minutes / networks)


def _fitted(framing: Framing, on_crops: bool) -> tuple[Framing, int]:
    """A frame of the size that the network trains on, and its fold: large cells cost no more than small ones."""
    across = _WINDOW + JITTER
    fold = min(max(round(framing.side / across), 1), 2 if on_crops else 4)
    side = framing.side if on_crops or framing.side > 1.5 * across * fold else across * fold
    return replace(framing, side=side, size=across * fold), fold


def _read_tiles(cells: Cells, rows: Rows, framing: Framing, runner: Runner) -> tuple[Pictures, NDArray[np.int32]]:
    """A tile around each cell, and the position among `rows` of each pixel's cell, or -1."""
    tiles = np.empty((len(rows), len(framing.channels), framing.size, framing.size), np.float32)
    owners = np.empty((len(rows), framing.size, framing.size), np.int32)
    tasks = [batch for cutter in cutters(cells, rows, framing) for batch in cutter.batches(_CELLS_A_TASK)]
    for task, (pictures, outlines) in zip(tasks, runner.map(_cut, tasks, "Reading tiles"), strict=True):
        span, places = cells.images[task.record.name], np.searchsorted(rows, task.rows)
        first, last = np.searchsorted(rows, [span.start, span.stop])
        found = _positions(outlines, cells.labels[rows[first:last]])
        tiles[places], owners[places] = pictures, np.where(found < 0, -1, found + first)
    return tiles, owners


def _cut(cutter: Cutter) -> tuple[Pictures, NDArray[np.uint32]]:
    return cutter.pictures(), cutter.outlines()


def _around(centres: NDArray[np.intp], margin: int, step: int) -> Box:
    """Its edges are multiples of the network's step, so a cell is pooled on the same grid in any company."""
    near, far = (centres.min(axis=0) - margin) // step * step, -((-centres.max(axis=0) - margin) // step) * step
    return Box(*near.tolist(), *far.tolist())


def _positions(labels: NDArray[np.uint32], wanted: NDArray[np.uint32]) -> NDArray[np.intp]:
    """Each pixel's place among the ascending wanted labels, or -1."""
    places = np.searchsorted(wanted, labels).clip(max=len(wanted) - 1)
    return np.where((wanted[places] == labels) & (labels > 0), places, -1)


def _means(pictures: Pictures, owners: NDArray[np.integer], cells: int) -> Pictures:
    """(cells, channels), with NaN for a cell that has no pixel."""
    inside = owners >= 0
    areas = np.bincount(owners[inside], minlength=cells)
    sums = [np.bincount(owners[inside], planes[inside], cells) for planes in pictures.swapaxes(0, 1)]
    return np.asarray((sums / np.where(areas > 0, areas, np.nan)).T, np.float32)
