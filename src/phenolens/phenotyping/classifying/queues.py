"""The cells to put before a person who is labelling."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from phenolens.errors import InputError
from phenolens.learning import cross_validate
from phenolens.learning.classifier import Scaling
from phenolens.learning.estimators import QUICK
from phenolens.learning.matrix import Matrix
from phenolens.learning.queues import most_similar, most_uncertain, most_unlike
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.classifying.live import (
    MOST_FEATURES,
    LiveModel,
    kept_inputs,
    labelling_so_far,
    live_model,
    pool,
)
from phenolens.phenotyping.labellings import NONE, Labelling
from phenolens.phenotyping.recipes import Mask
from phenolens.phenotyping.scope import Scope
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.stats.sampling import thinned

_SAMPLE = 4000
_MOST_SPREADS = 3  # So that one wild value does not make a cell unlike all others.


class CellName(BaseModel):
    model_config = ConfigDict(frozen=True)

    image: str
    label: int

    def row(self, now: Snapshot) -> int:
        if (row := int(now.cells.find(self.image, [self.label])[0])) < 0:
            raise InputError(f"{self.image} has no cell {self.label}.")
        return row


class Queue(BaseModel):
    """`uncertain`, `similar`, `unlike` and `random` leave out cells that a person has labelled."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    labelling: str
    kind: Literal["uncertain", "similar", "unlike", "mistakes", "random", "selected"] = "uncertain"
    like: CellName | None = None
    """For `similar`."""
    of_class: str | None = None
    """For `mistakes`."""
    scope: Scope = Scope()
    skip: list[CellName] = []
    """Those that were shown already."""
    count: int = Field(default=24, ge=1, le=200)


def next_cells(now: Snapshot, queue: Queue) -> Rows:
    """Until there is a model, `uncertain` gives random cells, as these soonest show the common classes."""
    labelling = labelling_so_far(now, queue.labelling)
    rows = pool(now, queue.scope.selected(now) if queue.kind == "selected" else queue.scope.shown(now))
    fresh = ~np.isin(rows, [cell.row(now) for cell in queue.skip])
    if queue.kind == "selected" or not len(rows):
        return thinned(rows[fresh], queue.count)
    model = live_model(now, labelling)
    if queue.kind == "mistakes":
        return _mistakes(now, model, labelling, rows, fresh, queue) if model else rows[:0]
    places: Rows = np.flatnonzero(fresh & ~labelling.by_person[rows])
    if queue.kind == "uncertain" and model:
        guesses = model.guesses(now, rows)
        return np.asarray(rows[places[most_uncertain(guesses.called[places], guesses.margins[places], queue.count)]])
    if queue.kind in ("uncertain", "random"):
        return np.asarray(rows[np.random.default_rng(0).permutation(places)[: queue.count]])
    space = _Space(now, model, rows)
    if queue.kind == "unlike":
        places = thinned(places, _SAMPLE)
        known = space.of(thinned(np.flatnonzero(labelling.codes != NONE), _SAMPLE))
        return rows[places[most_unlike(space.pool[places], known, queue.count)]]
    if queue.like is None:
        return rows[:0]
    like = np.array([queue.like.row(now)])
    places = places[rows[places] != like[0]]
    return np.asarray(rows[places[most_similar(space.pool[places], space.of(like), queue.count)]])


class _Space:
    """Where distances are measured: the model's features if there are many, scaled by their spread in the pool."""

    def __init__(self, now: Snapshot, model: LiveModel | None, rows: Rows) -> None:
        self._now, self._kept = now, kept_inputs(now)
        unaided = self._kept.names[:: 1 + (len(self._kept.names) - 1) // MOST_FEATURES]
        self._names = model.classifier.features if model and len(unaided) < len(self._kept.names) else unaided
        values = self._kept.of_many(now, rows, self._names)
        self._scaling = Scaling.fit(values[thinned(np.arange(len(rows)), _SAMPLE)])
        self.pool = self._scaled(values)

    def of(self, rows: Rows) -> Matrix:
        columns = [self._kept.names.index(name) for name in self._names]
        return self._scaled(self._kept.of_few(self._now, rows)[:, columns])

    def _scaled(self, values: Matrix) -> Matrix:
        return self._scaling.apply(values).clip(-_MOST_SPREADS, _MOST_SPREADS)


def _mistakes(now: Snapshot, model: LiveModel, labelling: Labelling, rows: Rows, fresh: Mask, queue: Queue) -> Rows:
    """First the class's cells that a model which has not seen them calls otherwise; then its least sure guesses."""
    examples = model.examples
    if queue.of_class not in examples.classes:
        return rows[:0]
    code, guesses = examples.classes.index(queue.of_class), model.guesses(now, rows)
    doubt = np.where(guesses.called == code, -guesses.sure, guesses.sure)
    unseen = cross_validate(model.matrix, np.take(examples.classes, examples.codes), kind=QUICK, folds=3)
    _, in_pool, taught = np.intersect1d(rows, examples.rows, return_indices=True)
    doubt[in_pool] = np.where(unseen.called == code, -1, 1)[taught] * unseen.probabilities.max(axis=1)[taught]
    own = labelling.codes[rows]
    of_class = np.isin(own, [at for at, name in enumerate(labelling.classes) if name == queue.of_class])
    places = np.flatnonzero(fresh & ((of_class & (doubt > 0)) | ((own == NONE) & (guesses.called == code))))
    return rows[places[np.argsort(-doubt[places], kind="stable")[: queue.count]]]
