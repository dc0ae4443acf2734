"""A fitted clustering: its features, their scales and its clusters. As JSON it stands alone."""

from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from phenolens.errors import listing
from phenolens.learning.clustering.mixture import Mixture
from phenolens.learning.clustering.normalisation import Scale
from phenolens.learning.clustering.prototypes import Prototypes
from phenolens.learning.matrix import Features, Matrix, feature_matrix

NO_CLUSTER = -1
UNUSUAL = 0.01
"""This share of the fitted cells lies below `least_usual`."""
WORTH_A_WARNING = 0.05
FEWEST_ODD = 10  # Fewer could be chance, in a small field.

Rows2D = list[list[FiniteFloat]]


class Placed(NamedTuple):
    clusters: NDArray[np.int32]
    """From 0, or `NO_CLUSTER` for a row that lacks a value."""
    probabilities: Matrix | None
    warnings: list[str]
    are_foreign: bool = False
    """Most rows resemble no cluster, or lie outside most features' ranges, so their clusters mean nothing."""


class Space(BaseModel):
    """Where cells are compared."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    scales: dict[str, Scale] = Field(min_length=1)
    axes: Rows2D | None = None
    """With very many features, their first principal axes, as (features, axes)."""

    def apply(self, matrix: Matrix) -> Matrix:
        scaled = np.empty(matrix.shape, np.float32, order="F")
        for index, scale in enumerate(self.scales.values()):
            scaled[:, index] = scale.apply(np.ascontiguousarray(matrix[:, index]))
        return scaled if self.axes is None else scaled @ np.array(self.axes, np.float32)


class SavedMixture(BaseModel):
    weights: list[Annotated[float, Field(gt=0, le=1)]]
    means: Rows2D
    covariances: list[Rows2D]


class SavedPrototypes(BaseModel):
    centres: Rows2D
    owners: list[Annotated[int, Field(ge=0, lt=10_000)]]


class Clustering(BaseModel):
    """Clusters are numbered from the largest down, as they were when fitted."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: str
    seed: int
    space: Space
    normalisation: str
    """What was done to the features, and why."""
    clusters: SavedMixture | SavedPrototypes
    least_usual: FiniteFloat

    @staticmethod
    def saved(fitted: Mixture | Prototypes) -> Any:
        return {name: array.tolist() for name, array in vars(fitted).items()}

    @cached_property
    def fitted(self) -> Mixture | Prototypes:
        kind = Mixture if isinstance(self.clusters, SavedMixture) else Prototypes
        return kind(**{name: np.array(values) for name, values in self.clusters})

    @property
    def features(self) -> list[str]:
        return list(self.space.scales)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        """A file may have been edited. NumPy's complaints about shapes and singular matrices are ValueErrors."""
        try:
            with np.errstate(all="raise", under="ignore"):
                self.fitted.assign(self.space.apply(np.ones((1, len(self.features)), np.float32)))
        except (IndexError, FloatingPointError) as error:
            raise ValueError(str(error)) from None
        return self

    def place(self, features: Features) -> Placed:
        """The clusters of any rows, on the scales of the fit. A table's columns are found by name."""
        matrix, _ = feature_matrix(features, self.features)
        whole = np.asarray(~np.isnan(matrix).any(axis=1))
        matrix = matrix if whole.all() else matrix[whole]
        found, sure, usual = self.fitted.assign(self.space.apply(matrix))
        warnings = self._warnings(matrix, usual) if len(matrix) else []
        sure = sure if sure is None else spread_out(sure, whole)
        are_foreign = bool(warnings) and self._are_foreign(matrix, usual)
        return Placed(spread_out(found, whole, NO_CLUSTER), sure, warnings, are_foreign)

    def _are_foreign(self, matrix: Matrix, usual: Matrix) -> bool:
        # Clipping can put a far dimmer cell right on a cluster. Zeros are always below a logarithm's range.
        low, high = np.array([(scale.low, scale.high) for scale in self.space.scales.values()], np.float32).T
        outside = ((matrix < low) & (matrix != 0)) | (matrix > high)
        return bool(np.mean((outside.mean(axis=1) > 0.5) | self._unusual(usual)) > 0.5)

    def _unusual(self, usual: Matrix) -> NDArray[np.bool_]:
        return usual < self.least_usual - 1e-4

    def _warnings(self, matrix: Matrix, usual: Matrix) -> list[str]:
        def share(odd: NDArray[np.bool_]) -> float:
            return float(odd.mean()) if odd.sum() >= FEWEST_ODD else 0

        warnings = []
        if (strange := share(self._unusual(usual))) > WORTH_A_WARNING:
            warnings.append(f"{strange:.0%} of the cells resemble no cluster, against {UNUSUAL:.0%} when fitted")
        beyond = {
            name: outside
            for column, (name, scale) in zip(matrix.T, self.space.scales.items(), strict=True)
            if (outside := share((column < scale.low) | (column > scale.high))) > 2 * WORTH_A_WARNING
        }
        if beyond:
            shares = listing(f"{name} ({outside:.0%})" for name, outside in beyond.items())
            warnings.append(f"cells lie outside the range that it was fitted on in {shares}")
        return warnings


def spread_out(values: NDArray[Any], present: NDArray[np.bool_], missing: float = np.nan) -> NDArray[Any]:
    """`values` at the places that are `present`, and `missing` elsewhere."""
    spread = np.full(len(present), missing, values.dtype)
    spread[present] = values
    return spread
