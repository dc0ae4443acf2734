"""From a survey's offsets, some of them wrong, to a better transform."""

import numpy as np

from phenolens.imaging.registration.survey import Survey
from phenolens.imaging.registration.transform import Floats, Transform

_STIFFNESS = 0.1
"""What bending costs, against a patch whose correlation is about 0.7."""
_ANCHOR = 0.002
"""A slight pull towards no change, so that a correction fades out where nothing matched."""
_OUTLYING = 2.0
"""A patch that misses the fit by this many pixels of the survey counts half."""
_LUCK = 2
"""In standard deviations of chance."""
_PULLS = 0.003, 0.01, 0.03
"""Peaks are chosen and fitted in turn, each time nearer to the last fit."""


def fit_affine(transform: Transform, survey: Survey) -> Transform:
    """An affine transform corrected by robust least squares."""
    if np.count_nonzero(survey.tested) < 6:
        return transform
    nodes = survey.nodes.reshape(-1, 2)
    middle, spread = survey.nodes[survey.tested].mean(axis=0), survey.nodes[survey.tested].std(axis=0).max()
    design = np.column_stack([(nodes - middle) / spread, np.ones(len(nodes))])
    expected = survey.offsets.reshape(-1, 2)
    for pull in _PULLS:
        offsets, weights = _observed(survey, expected, pull)
        weighted = design.T * (np.minimum(weights, 1) + 1e-9)
        normal = weighted @ design
        # The ridge leaves the transform as it is across a row of patches, which says nothing about that direction.
        change = np.linalg.solve(normal + 0.003 * normal[2, 2] * np.diag([1, 1, 0]), weighted @ offsets)
        expected = design @ change
    slope = change[:2].T * survey.scale / spread
    step = np.eye(3)
    step[:2] += np.column_stack([slope, change[2] * survey.scale - slope @ middle])
    return Transform(transform.affine @ step)


def fit_shifts(transform: Transform, survey: Survey) -> Transform:
    """The transform after the smoothest correction that follows the offsets: a robust thin-plate spline on the grid."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    def differences(size: int, order: int) -> sparse.csr_array:
        return sparse.csr_array(np.diff(np.eye(size), order, axis=0))

    rows, columns = survey.tested.shape
    bending = sparse.vstack(
        [
            weight * sparse.kron(differences(rows, down), differences(columns, across))
            for weight, down, across in ((1, 2, 0), (2**0.5, 1, 1), (1, 0, 2))
        ]
    )
    penalty = _STIFFNESS * (bending.T @ bending)
    change = survey.offsets.reshape(-1, 2)
    for pull in _PULLS:
        offsets, weights = _observed(survey, change, pull)
        system = (penalty + sparse.diags_array(weights + _ANCHOR)).tocsc()
        solver = splu(system, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        change = solver.solve(weights[:, None] * offsets)
    step = change.reshape(rows, columns, 2) * survey.scale
    return Transform(transform.affine, step + transform.shift(survey.nodes + step), survey.spacing)


def _observed(survey: Survey, expected: Floats, pull: float) -> tuple[Floats, Floats]:
    """Each node's peak near where the last fit expects it, and its weight.

    A patch counts by the inverse of its offset's variance, which is about (1 - r²) / r² at correlation r. So the
    same section in two stains is followed closely, and neighbouring sections, which only look alike, broadly.
    """
    offsets, correlations = survey.peaks_near(expected.reshape(survey.nodes.shape), pull)
    # The best of many offsets correlates a little even where nothing matches.
    luck = _LUCK * survey.chance
    offsets, squared = offsets.reshape(-1, 2), (np.maximum(correlations.ravel() - luck, 0) / max(1 - luck, 0.1)) ** 2
    misses = np.linalg.norm(offsets - expected, axis=1)
    return offsets, squared / (1.02 - squared) / (1 + (misses / _OUTLYING) ** 2)
