"""The family of models that learn from what a frozen encoder, or measuring, makes of each cell's picture."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from phenolens.columns import names_in
from phenolens.errors import InputError
from phenolens.learning import Classifier, Folds, load_classifier, save_classifier, train_classifier
from phenolens.learning.averaging import Averaged
from phenolens.learning.estimators import logistic_regression, multilayer_perceptron
from phenolens.learning.familiarity import Drift, Ranges
from phenolens.learning.fitting import Estimator
from phenolens.learning.matrix import Matrix
from phenolens.learning.validation import Positions, matrix_hold_out
from phenolens.phenotyping.cells import Cells, Rows
from phenolens.phenotyping.classifying.examples import Examples
from phenolens.phenotyping.classifying.findings import Insights
from phenolens.phenotyping.classifying.models import CellModel
from phenolens.phenotyping.classifying.settings import ENCODER, MEASURED, Training
from phenolens.phenotyping.pixels.describing import embed_cells, find_encoder, measure_cells
from phenolens.phenotyping.pixels.framing import Framing
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.tasks.runner import Runner

if TYPE_CHECKING:
    from phenolens.nets.encoders import Encoder

_MOST_CELL_CHANNELS = 60_000
_AT_ONCE = 8192  # Cells times channels.
_FREEDOM = 0.07  # Logistic regression's C, for hundreds of features that say much the same.
_DESCRIPTION = "pictures.json"


class _Description(BaseModel):
    framing: Framing
    in_full: bool
    """Whether the cells are measured, beyond their brightness."""
    encoder: str | None
    identity: str | None
    ranges: Ranges
    """Of the measurements."""


@dataclass(frozen=True)
class _Describer:
    framing: Framing
    in_full: bool
    encoder: "Encoder | None"

    def read(self, cells: Cells, rows: Rows, runner: Runner) -> tuple[Matrix, list[str]]:
        """The embeddings and then the measurements, with the names of the latter. Brightness comes first of those."""
        embedded = [embed_cells(cells, rows, self.framing, self.encoder, runner)] if self.encoder else []
        measured = measure_cells(cells, rows, self.framing, runner, in_full=self.in_full)
        return np.hstack([*embedded, measured.to_numpy()], dtype=np.float32), measured.columns


@dataclass(frozen=True)
class PictureModel:
    describer: _Describer
    classifier: Classifier
    ranges: Ranges

    def predict(self, now: Snapshot, rows: Rows, runner: Runner, warnings: list[str]) -> Iterator[Matrix]:
        warnings += self.describer.framing.check(now.cells, rows)
        step, drifts = max(_AT_ONCE // len(self.describer.framing.channels), 1), []
        for part in np.split(rows, range(step, len(rows), step)):
            matrix, names = self.describer.read(now.cells, part, runner)
            drifts.append(Drift.of(matrix[:, -len(names) :], self.ranges))
            yield self.classifier.probabilities(matrix)
        warnings += Drift.together(drifts).warnings(self.ranges, names)

    def save(self, folder: Path) -> None:
        save_classifier(self.classifier, folder)
        encoder = self.describer.encoder
        about = _Description(
            framing=self.describer.framing,
            in_full=self.describer.in_full,
            encoder=encoder.name if encoder else None,
            identity=encoder.identity if encoder else None,
            ranges=self.ranges,
        )
        (folder / _DESCRIPTION).write_text(about.model_dump_json(indent=2), "utf-8")


@dataclass(frozen=True)
class PictureLearner:
    examples: Examples
    describer: _Describer
    matrix: Matrix
    measured: list[str]
    seed: int

    def hold_out(self, seen: Positions, held: Positions, /) -> NDArray[np.floating]:
        return matrix_hold_out(self.matrix, self.examples.codes, self._estimator, self.seed)(seen, held)

    def fit(self) -> PictureModel:
        labels = np.take(self.examples.classes, self.examples.codes)
        names = [*(f"Embedding_{number}" for number in range(self._embedded)), *self.measured]
        classifier = train_classifier(self.matrix, labels, kind=self._estimator, names=names, seed=self.seed)
        return PictureModel(self.describer, classifier, Ranges.fit(self.matrix[:, self._embedded :]))

    def insights(self, model: CellModel, folds: Folds, runner: Runner) -> Insights:
        encoder = self.describer.encoder
        encoded: dict[str, str | int] = {"encoder": encoder.name, "embedding": self._embedded} if encoder else {}
        return Insights(method=self.describer.framing.facts() | encoded | {"measurements": len(self.measured)})

    @property
    def _embedded(self) -> int:
        return int(self.matrix.shape[1]) - len(self.measured)

    def _estimator(self, seed: int) -> Estimator:
        """A linear and a smooth model of each description. Both descriptions include the brightness."""
        brightness = 2 * len(self.describer.framing.channels)
        spans = [(0, self._embedded + brightness)] if self.describer.encoder else []
        spans += [(self._embedded, self.matrix.shape[1])] if self.describer.in_full else []
        kinds = partial(logistic_regression, freedom=_FREEDOM), multilayer_perceptron
        return Averaged([(kind(seed), *span) for span in spans for kind in kinds])


def prepare(now: Snapshot, examples: Examples, settings: Training, runner: Runner) -> PictureLearner:
    framing = Framing.of(now.cells, examples.rows, names_in(settings.using), names_in(settings.without))
    examples.notices.extend(framing.check(now.cells, examples.rows))
    examples = examples.at_most(_MOST_CELL_CHANNELS // max(len(framing.channels), 3), settings.seed or 0)
    try:
        encoder = None if settings.model == MEASURED else find_encoder(settings.encoder)
    except InputError as error:
        raise InputError(f"{error} --model {MEASURED} and --model cnn need no encoder.") from error
    describer = _Describer(framing, settings.model != ENCODER, encoder)
    return PictureLearner(examples, describer, *describer.read(now.cells, examples.rows, runner), settings.seed or 0)


def load(folder: Path) -> PictureModel:
    about = _Description.model_validate_json((folder / _DESCRIPTION).read_bytes())
    try:
        encoder = find_encoder(about.encoder) if about.encoder else None
        if encoder and encoder.identity != about.identity:
            raise InputError(f"The files of {encoder.name} are not those that the model was trained with.")
    except InputError as error:
        raise InputError(f'{error} To say where the encoder is, set "encoder" in {folder / _DESCRIPTION}.') from error
    return PictureModel(_Describer(about.framing, about.in_full, encoder), load_classifier(folder), about.ranges)
