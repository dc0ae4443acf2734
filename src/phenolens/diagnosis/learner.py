"""All that is fitted to patients, from the encoder to the calibration, for a fold and the final model alike."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.diagnosis.patients import Column
from phenolens.diagnosis.settings import AUTOENCODER, END_TO_END, TOP_K
from phenolens.learning.bags import BagModel, Bags, Reduction
from phenolens.learning.bags.bags import Floats, Positions
from phenolens.learning.bags.calibration import Covariates
from phenolens.tasks.runner import Runner

_STEPS = 400


class LearnedEncoder(NamedTuple):
    parameters: Floats
    steps: Positions

    def encode(self, pictures: Bags) -> Bags:
        from phenolens.nets.cell_encoder import CellEncoder
        from phenolens.nets.vectors import with_vector

        net = with_vector(CellEncoder(pictures.values.shape[1]), self.parameters)
        return pictures.holding(net.encode(pictures.values))


class Reading(NamedTuple):
    """What a model makes of some patients."""

    probabilities: Floats
    from_cells: Floats
    """Of (patients, classes): with the covariates, and without."""
    cells: Floats
    """Of (cells, classes)."""
    novelty: Floats


@dataclass(frozen=True)
class Fitted:
    encoder: LearnedEncoder | None
    reduction: Reduction
    covariates: Covariates
    model: BagModel
    cohort: int | None
    """How many patients the probabilities rest on; None in a model that was stored without that."""

    def features(self, bags: Bags) -> Bags:
        return self.encoder.encode(bags) if self.encoder else bags

    def read(self, features: Bags, covariates: dict[str, Column]) -> Reading:
        codes, model = self.reduction.codes(features), self.model
        together = model.probabilities(codes, self.covariates.matrix(covariates, len(codes)))
        together, alone = self._tempered(together), self._tempered(model.probabilities(codes))
        return Reading(together, alone, model.cell_probabilities(codes), self.reduction.novelty(features))

    def _tempered(self, probabilities: Floats) -> Floats:
        """Laplace's rule of succession: ten patients cannot vouch for 99%. It changes no call and no order."""
        if self.cohort is None:
            return probabilities
        return np.asarray((self.cohort * probabilities + 1) / (self.cohort + probabilities.shape[1]))


@dataclass(frozen=True)
class Learner:
    kind: str
    bags: Bags
    truth: Positions
    covariates: dict[str, Column]
    chosen: NDArray[np.bool_]
    seed: int
    trains: str | None
    """The kind of encoder that it trains, if the bags hold pictures."""
    steps: int | None
    minutes: float | None
    """For each encoder."""
    runner: Runner

    def covariates_of(self, patients: Positions) -> dict[str, Column]:
        return {name: column[patients] for name, column in self.covariates.items()}

    def fit(self, seen: Positions) -> tuple[Fitted, Bags]:
        """A model that knows only the `seen` patients, and its features of all patients."""
        # An encoder that learns from labels parts its own patients too well, so probabilities are set on others.
        calibrating = _third_of_each(self.truth[seen], self.seed) if self.trains == END_TO_END else None
        taught = seen if calibrating is None else np.delete(seen, calibrating)
        encoder = self._train_encoder(taught) if self.trains else None
        features = encoder.encode(self.bags) if encoder else self.bags
        own, columns = features.take(seen), self.covariates_of(seen)
        reduction, covariates = Reduction.fit(own), Covariates.fit(columns)
        codes = reduction.codes(own, self.chosen[features.cells_of(seen)])
        clinical = covariates.matrix(columns, len(seen))
        model = BagModel.fit(self.kind, codes, self.truth[seen], clinical, self.seed, calibrating=calibrating)
        return Fitted(encoder, reduction, covariates, model, len(self.truth)), features

    def _train_encoder(self, seen: Positions) -> LearnedEncoder:
        from phenolens.nets.cell_encoder import CODE, train_autoencoder, train_end_to_end
        from phenolens.nets.pooling import GatedAttention, TopCells
        from phenolens.nets.training import Schedule
        from phenolens.nets.vectors import as_vector

        schedule = Schedule(self.steps or (_STEPS if self.minutes is None else None), self.minutes, self.seed)
        pictures = self.bags.take(seen)
        if self.trains == AUTOENCODER:
            net, steps = train_autoencoder(pictures.values, schedule, lambda *_: self.runner.stop_if_cancelled())
        else:
            pooling = (TopCells if self.kind == TOP_K else GatedAttention)(CODE, self.truth.max() + 1, self.seed)
            net, steps = train_end_to_end(
                pictures.parts(), self.truth[seen], pooling, schedule, lambda *_: self.runner.stop_if_cancelled()
            )
        return LearnedEncoder(as_vector(net), np.array(steps))


def _third_of_each(classes: Positions, seed: int) -> Positions:
    """Random places, at least one of each class and never all of it.

    >>> classes = np.repeat([0, 1], [2, 9])
    >>> classes[_third_of_each(classes, 0)].tolist()
    [0, 1, 1, 1]
    """
    random = np.random.default_rng(seed)
    return np.concatenate([random.permutation(np.flatnonzero(classes == code))[1::3] for code in np.unique(classes)])
