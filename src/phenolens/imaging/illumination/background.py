"""The surface of the background, which is where a field has no cells."""

from collections.abc import Sequence

import numpy as np

from phenolens.imaging.illumination.shading import DIMMEST, Floats, Shading, centres, terms
from phenolens.imaging.illumination.survey import BLOCKS, Survey
from phenolens.stats.robust import robust_spread

_ROUNDS = 12
_FEWEST_CLEAR = 4
BLOCK_X, BLOCK_Y = np.tile(centres(BLOCKS), BLOCKS), np.repeat(centres(BLOCKS), BLOCKS)
BLOCK_TERMS = terms(BLOCK_X, BLOCK_Y)


def single_image_shading(survey: Survey, offset: float = 0) -> Shading:
    """The function that makes one field's background even. An `offset` that is too low corrects too little.

    A background that is too faint above the offset, or too much hidden by cells, gives none.
    """
    floors = _at_middles(survey.floors.ravel().astype(np.float64))
    surface = _robust_surface(floors)
    fitted = BLOCK_TERMS @ surface
    if fitted.min() - offset <= 5 * max(robust_spread(floors - fitted), survey.noise):
        return Shading(shape="unknown: too little background")
    return shading_of(surface, offset)


def shading_of(background: Floats, offset: float) -> Shading:
    return Shading(tuple((background[1:] / (background[0] - offset)).round(6).tolist()), offset, "the background's")


def dominant_background(surveys: Sequence[Survey]) -> Floats | None:
    """The background's surface, if it is brighter than the cells on it and clearly uneven, as in brightfield.

    The cells' heights would then drown in the surface's errors, while an offset matters little beside it.
    """
    floors = np.array([survey.floors.ravel() for survey in surveys], np.float64)
    surface, disagreement = shared_background(floors)
    x, y, values = np.concatenate([survey.peaks for survey in surveys]).T.astype(np.float64)
    heights = np.maximum(values - terms(x, y) @ surface, 0)
    # Weighted by themselves, so that a few cells outweigh the many peaks of noise.
    height = np.average(heights, weights=heights) if heights.any() else np.inf
    fitted = BLOCK_TERMS @ surface
    if fitted.min() > 2 * height and np.ptp(fitted) > max(height / 2, 10 * disagreement):
        return _robust_surface(_at_middles(np.median(floors, axis=0)))
    return None


def shared_background(floors: Floats) -> tuple[Floats, float]:
    """The surface under the plate's clearest fields, once each one's own level is taken off.

    A field is clear if its lower floors lie level above the plate's lowest. Also gives how much the clearest
    fields disagree, which is more than noise if cells leave no gaps in any.
    """
    above = floors - np.quantile(floors, 0.05, axis=0)
    levels, middles = np.quantile(above, [0.05, 0.3], axis=1)
    roughness = middles - levels
    clear = roughness <= 1.5 * np.sort(roughness)[:_FEWEST_CLEAR][-1]
    levelled = floors[clear] - (levels[clear] - np.median(levels[clear]))[:, None]
    return _robust_surface(np.quantile(levelled, 0.15, axis=0)), float(np.median(roughness[clear]))


def camera_offset(coefficients: Floats, background: Floats) -> float:
    """What the background would be with no light."""
    if not coefficients.any():
        return 0.0
    light, floor = 1 + BLOCK_TERMS[:, 1:] @ coefficients, BLOCK_TERMS @ background
    return float(max(min(np.polyfit(light, floor, 1)[1], floor.min()), 0))


def without_cells(background: Floats, coefficients: Floats) -> Floats:
    """Where the floors are cells too, only the lowest is believed, and the light gives the rest."""
    light = np.append(1, coefficients)
    offset = camera_offset(coefficients, background)
    level = np.min((BLOCK_TERMS @ background - offset) / np.maximum(BLOCK_TERMS @ light, DIMMEST))
    return np.asarray(max(level, 0) * light + np.eye(len(light))[0] * offset)


def _at_middles(floors: Floats) -> Floats:
    """A block's floor lies in its darkest corner, half a block down the slope from its middle."""
    slopes = np.gradient((BLOCK_TERMS @ _robust_surface(floors)).reshape(BLOCKS, BLOCKS))
    return np.asarray(floors + np.abs(slopes).sum(axis=0).ravel() / 2)


def _robust_surface(floors: Floats) -> Floats:
    """Cells only ever raise a floor, so blocks far above the surface lose their say."""
    weights = np.ones(len(floors))
    for _ in range(_ROUNDS):
        surface = np.linalg.lstsq(BLOCK_TERMS * weights[:, None], floors * weights)[0]
        residuals = floors - BLOCK_TERMS @ surface
        lowest, middle = np.quantile(residuals, [0.1, 0.4])
        weights = 1 / (1 + (np.maximum(residuals - middle, 0) / (2 * (middle - lowest) or np.inf)) ** 2)
    return np.asarray(surface)
