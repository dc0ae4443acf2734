"""Finding the illumination function in the experiment's own images.

The mean of many fields mistakes crowded places for bright ones. Their background is hardly touched by crowding,
but an unknown part of it is the camera's offset and stray light. How far single cells stand above the background
is free of both faults, but noisy. So the cells choose among a few shapes, and the simplest that fits them wins:
even light, the function that all channels share, the background's shape, a vignette, or a free surface.
It is applied only as far as it surely beats leaving the light alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.illumination.background import (
    BLOCK_TERMS,
    BLOCK_X,
    BLOCK_Y,
    camera_offset,
    dominant_background,
    shading_of,
    shared_background,
    without_cells,
)
from phenolens.imaging.illumination.shading import DIMMEST, POWERS, Floats, Shading, terms
from phenolens.imaging.illumination.survey import Survey
from phenolens.stats.robust import huber_weights

_FREE = len(POWERS) - 1
_FEWEST_PEAKS = 100
_ROUNDS = 4
_REGIONS = 4
_CONFLUENT = 3
_TOO_FEW = "unknown: too few cells"
WEAKENED = ", weakened"
"""Ends the name of a shape that is applied only in part."""
# A shape must lower chi-square by this much, and by this much more for each number that it fits.
# Channels pass through the same optics, so sharing a function is likelier even than having none.
_COST, _COST_PER_NUMBER, _COST_OF_SHARING = 7, 4, -2
_FINE = np.sum(POWERS[1:], axis=1) > 2
_DOUBT = np.diag(np.where(_FINE, 0.01, 0.002) ** 2)
"""The least variance of each coefficient, however many cells there are. Fine terms feel the field's edges."""
_USUALLY_FINE = 0.015
"""Most optics are smooth, so terms above the second degree that are larger than this add to a shape's cost."""
_PACKING = 0.2
"""By what share packing may change how bright cells look."""
_SURE = 3
"""In standard errors. It is more than the usual 2, as the same cells chose the shape."""
_MEAN_SQUARES = 1 / np.prod(2 * np.array(POWERS[1:]) + 1, axis=1)
"""Of each Legendre term, over the field."""


@dataclass(frozen=True)
class _Evidence:
    """What cells say of the light: a free surface's coefficients, and their inverse covariance.

    `background` is a surface over all the terms of `POWERS`. `cover` is how much fields disagree about it, as a
    multiple of their noise. Cells are `outshone` by a background that is over twice their height.
    """

    background: Floats
    estimate: Floats
    precision: Floats
    aspect: float
    cover: float = 0
    outshone: bool = False

    @classmethod
    def pooled(cls, channels: Sequence["_Evidence"]) -> "_Evidence":
        precision = np.sum([each.precision for each in channels], axis=0)
        estimate = np.linalg.lstsq(precision, np.sum([each.precision @ each.estimate for each in channels], axis=0))[0]
        background = np.sum([each.background for each in channels], axis=0)
        # The channels show the same cells, so together they are not as sure as independent ones would be.
        return cls(background, estimate, precision / np.sqrt(len(channels)), channels[0].aspect)

    def choose(self, shared: Floats | None = None) -> tuple[Floats, str]:
        """The coefficients with the least sum of chi-square and cost, and their shape's name."""
        candidates = [(np.zeros(_FREE), 0, "even")]
        if shared is not None and shared.any():
            candidates.append((shared, _COST_OF_SHARING, "that of all channels"))
        for name, directions in self._shapes().items():
            projected = directions.T @ self.precision
            weights = np.linalg.lstsq(projected @ directions, projected @ self.estimate)[0]
            candidates.append((directions @ weights, _COST + len(weights) * _COST_PER_NUMBER, name))
        best, _, name = min(candidates, key=lambda candidate: self._misfit(candidate[0]) + candidate[1])
        return best, name

    def supported(self, shared: Floats | None = None) -> tuple[Floats, str]:
        """The chosen shape, weakened until dividing by it cannot well make the field less even.

        In mean squares, a correction helps if the true shading holds at least half of it. So it is kept to
        twice the least share that the cells allow. `shared` has passed this test on all channels' cells.
        """
        coefficients, shape = self.choose(shared)
        if coefficients is shared or not coefficients.any():
            return coefficients, shape
        to_share = _MEAN_SQUARES * coefficients / (_MEAN_SQUARES @ coefficients**2)
        least = to_share @ self.estimate - _SURE * np.sqrt(to_share @ np.linalg.solve(self.precision, to_share))
        if least <= 0:
            return np.zeros(_FREE), _TOO_FEW
        return (coefficients, shape) if least >= 0.5 else (2 * least * coefficients, shape + WEAKENED)

    def _shapes(self) -> dict[str, Floats]:
        """Each shape is any sum of its columns."""
        squared_radii = (BLOCK_X * self.aspect) ** 2 + BLOCK_Y**2
        vignette = np.linalg.lstsq(BLOCK_TERMS, np.column_stack([squared_radii, squared_radii**2]))[0][1:]
        free = np.eye(_FREE)
        return {
            "the background's": self.background[1:, None],
            "a vignette": vignette[:, :1],
            "a quartic vignette": vignette,
            "an off-centre vignette": np.column_stack([vignette[:, 0], free[:, :2]]),
            "a quadratic surface": free[:, :5],
            "a quartic surface": free,
        }

    def _misfit(self, coefficients: Floats) -> float:
        error = coefficients - self.estimate
        wiggle = _COST_PER_NUMBER * np.log1p((coefficients[_FINE] / _USUALLY_FINE) ** 2).sum()
        return float(error @ self.precision @ error + wiggle)


def fit_shading(fields: Sequence[Sequence[Survey]]) -> list[Shading]:
    """Each channel's function, from a `survey_light` of each channel of each of a plate's fields.

    A channel in which the cells show no shading, or which has too few of them, gets one with no coefficients.
    """
    # A blank field has no peaks, and its floor is no background.
    channels = [[each for each in surveys if len(each.peaks)] or surveys for surveys in zip(*fields, strict=True)]
    dominant = [dominant_background(surveys) for surveys in channels]
    evidence = [_weigh(surveys) if bright is None else None for surveys, bright in zip(channels, dominant, strict=True)]
    informed = [each for each in evidence if each]
    # Brightfield has its own lamp, and a background that is no offset.
    informed = [each for each in informed if not each.outshone] or informed
    shared, of_all = _Evidence.pooled(informed).supported() if len(informed) > 1 else (None, "")
    clearest = min(informed, key=lambda each: each.cover, default=None)
    seen_offset = camera_offset(clearest.choose(shared)[0], clearest.background) if clearest else 0
    return [
        _shading(each, shared, seen_offset, of_all.endswith(WEAKENED))
        if bright is None
        else shading_of(bright, float(f"{min(seen_offset, (BLOCK_TERMS @ bright).min() / 2):.6g}"))
        for each, bright in zip(evidence, dominant, strict=True)
    ]


def _shading(evidence: _Evidence | None, shared: Floats | None, seen_offset: float, weakly_shared: bool) -> Shading:
    """A channel that cells cover hides the camera's offset, and takes the one seen in the clearest channel."""
    if evidence is None:
        return Shading(shape=_TOO_FEW)
    coefficients, shape = evidence.supported(shared)
    if not coefficients.any():
        return Shading(shape=shape)
    offset = camera_offset(evidence.choose(shared)[0], evidence.background)
    if evidence.cover > _CONFLUENT and seen_offset:
        offset = max(min(seen_offset, (BLOCK_TERMS @ evidence.background).min()), 0)
    shape += WEAKENED * (weakly_shared and coefficients is shared)
    return Shading(tuple(coefficients.round(6).tolist()), float(f"{offset:.6g}"), shape)


def _weigh(surveys: Sequence[Survey]) -> _Evidence | None:
    """Regress the logarithm of the peaks' heights on the terms, within fields, since wells differ in brightness.

    Each round starts from the shape that the last one chose, and picks the peaks that are tall once it is
    divided out; otherwise dim places would keep only their brightest cells, and seem better lit than they are.
    """
    floors = np.array([survey.floors.ravel() for survey in surveys], np.float64)
    background, disagreement = shared_background(floors)
    noise = float(np.median([survey.noise for survey in surveys]))
    cover = disagreement / noise if noise else 0
    x, y, values = np.concatenate([survey.peaks for survey in surveys]).T.astype(np.float64)
    field = np.repeat(np.arange(len(surveys)), [len(survey.peaks) for survey in surveys])
    column, row = (((axis + 1) / 2 * _REGIONS).astype(np.intp) for axis in (x, y))
    region = (field * _REGIONS + row) * _REGIONS + column
    basis, coefficients = terms(x, y), np.zeros(_FREE)
    for _ in range(_ROUNDS):
        light = np.maximum(1 + basis[:, 1:] @ coefficients, DIMMEST)
        beneath = without_cells(background, coefficients) if cover > _CONFLUENT else background
        heights = (values - basis @ beneath) / light
        tall = _tall(heights, field, noise)
        if tall.sum() < _FEWEST_PEAKS:
            return None
        # Neighbours' glow adds to a cell, so crowding is a term too, lest it pass for light.
        crowding = np.bincount(region[tall])[region[tall]]
        design = np.vstack([basis[tall, 1:].T / light[tall], np.log(crowding)])
        step, covariance = _regress(design, np.log(heights[tall]), field[tall], region[tall])
        estimate, covariance = coefficients + step[:_FREE], covariance[:_FREE, :_FREE] + _DOUBT
        coefficients = _Evidence(
            background, estimate, np.linalg.inv(covariance).astype(np.float64), surveys[0].aspect
        ).choose()[0]
    # Cells that are packed wall to wall are thicker, so a shading that looks like their map is less believed.
    packed = np.mean(floors - BLOCK_TERMS @ beneath > 0.1 * np.median(heights[tall]), axis=0)
    doubt = _PACKING * np.linalg.lstsq(BLOCK_TERMS, packed)[0][1:]
    # A fit to few regions hugs them, so its residuals understate its error. This is the jackknife's allowance (HC3).
    leverage = (len(np.unique(field[tall])) + len(design)) / len(np.unique(region[tall]))
    if leverage >= 1:
        return None
    precision = np.asarray(np.linalg.inv(covariance / (1 - leverage) ** 2 + np.outer(doubt, doubt)), np.float64)
    # A rough floor that outshines the cells, as in brightfield, is not made of them.
    outshone = np.median(floors) > 2 * np.median(heights[tall])
    return _Evidence(background, estimate, precision, surveys[0].aspect, 0 if outshone else cover, outshone)


def _tall(heights: Floats, field: NDArray[np.intp], noise: float) -> NDArray[np.bool_]:
    """Peaks well above the noise, and at least a third as tall as is typical of their field's."""
    clear = heights > 10 * noise
    weights = np.where(clear, heights, 0)
    # Weighting each peak by its height keeps any number of faint ones from setting the level.
    logarithms = np.log(heights, where=clear, out=np.zeros(len(heights)))
    typical = np.exp(np.bincount(field, weights * logarithms) / np.maximum(np.bincount(field, weights), 1e-300))
    return np.asarray(clear & (heights > typical[field] / 3))


def _regress(
    design: Floats, response: Floats, field: NDArray[np.intp], region: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    """Huber regression with a level for each field, and a covariance that lets a region's cells be alike.

    `design` is (term, peak), and the peaks come field by field.
    """
    table, weights = np.ascontiguousarray(np.vstack([design, response])), np.ones(len(response))
    _, firsts, counts = np.unique(field, return_index=True, return_counts=True)
    for _ in range(_ROUNDS):
        levels = np.add.reduceat(table * weights, firsts, axis=1) / np.add.reduceat(weights, firsts)
        centred = table - np.repeat(levels, counts, axis=1)
        weighted = centred[:-1] * weights
        inverse = np.linalg.pinv(weighted @ centred[:-1].T)
        solution = inverse @ (weighted @ centred[-1])
        residuals = centred[-1] - solution @ centred[:-1]
        weights = huber_weights(residuals)
    influences = np.column_stack([np.bincount(region, term * residuals) for term in weighted]) @ inverse
    # Down-weighted peaks do not pull the estimate back, which makes it less sure than least squares would say.
    return solution, influences.T @ influences * (weights.mean() / np.mean(weights == 1)) ** 2
