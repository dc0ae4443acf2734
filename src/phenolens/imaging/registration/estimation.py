"""The whole estimate: the pose, the affine transform, local refinement from coarse to fine, and a verdict."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phenolens.imaging.registration.fitting import fit_affine, fit_shifts
from phenolens.imaging.registration.poses import likely_poses
from phenolens.imaging.registration.sections import Section
from phenolens.imaging.registration.survey import PATCH, Comparison, Survey
from phenolens.imaging.registration.transform import Floats, Transform
from phenolens.imaging.resampling import Pyramid
from phenolens.imaging.tissue import TissueMask, find_tissue

TitledMapper = Callable[[Callable[[Any], Any], Sequence[Any], str], Iterable[Any]]
"""`Runner.map`, for workers and progress."""

FINEST_MICRONS = 0.5
"""Finer pixels than these show no more of where a cell is, unless the image would be small without them."""
_FIRST_SIDE = 130
"""At the first scale, the smaller tissue covers a square of about this many pixels."""
_SMALLEST_SIDE = 2 * PATCH
_RELATED, _STILL_MATCHING = 6.0, 4.0
"""The `Survey.evidence` that shows two images to be of the same tissue, and that makes a finer scale worth a fit."""
_TELLING_SCALES = 3


@dataclass(frozen=True, eq=False)
class Alignment:
    """What `estimate` found. After a failure the transform moves nothing, and there is no `check`."""

    transform: Transform
    fixed_tissue: TissueMask
    moving_tissue: TissueMask
    failure: str | None = None
    """A sentence that says why the images could not be registered."""
    check: Survey | None = None
    """The offsets that are left, at the finest scale where the images match."""
    reached_finest: bool = False
    """Whether that is the finest scale which the images' pixels allow."""

    @property
    def errors(self) -> Floats:
        """The error map, on `check.nodes`, in pixels of the fixed image. NaN where one image has no tissue.

        Patches that do not match count too: leaving them out would keep only those that agree with the transform.
        """
        return self.check.misses * self.check.scale if self.check else np.empty((0, 0))

    @property
    def median_error(self) -> float:
        known = self.errors[np.isfinite(self.errors)]
        return float(np.median(known)) if known.size else math.nan

    @property
    def matched(self) -> float:
        """The share of the tissue in both images where a match confirms the transform."""
        return float(self.check.matched[self.check.tested].mean()) if self.check else 0.0


def _in_turn(task: Callable[[Any], Any], items: Sequence[Any], _: str) -> Iterable[Any]:
    return map(task, items)


def estimate(
    fixed: Pyramid,
    moving: Pyramid,
    *,
    fixed_tissue: TissueMask | None = None,
    moving_tissue: TissueMask | None = None,
    local: bool = True,
    mapper: TitledMapper = _in_turn,
) -> Alignment:
    """Register two images of one section, or of neighbouring ones, in any stains, rotation or resolution.

    Without `local`, the transform is affine. Nothing is random. A grey image may be brightfield or fluorescence,
    so both are tried unless its tissue is given.
    """
    unknown = [image for image, tissue in ((fixed, fixed_tissue), (moving, moving_tissue)) if not tissue]
    masks = list(mapper(find_tissue, unknown, "Finding the tissue"))
    one, other = fixed_tissue or masks[0], moving_tissue or masks[-1]
    found = _estimate(fixed, moving, (one, other), local, mapper)
    if not found.failure or one.is_empty or other.is_empty:
        return found
    if not moving_tissue and other.is_grey:
        other = find_tissue(moving, brightfield=not other.brightfield)
    elif not fixed_tissue and one.is_grey:
        one = find_tissue(fixed, brightfield=not one.brightfield)
    else:
        return found
    again = _estimate(fixed, moving, (one, other), local, mapper)
    return found if again.failure else again


def _estimate(
    fixed: Pyramid, moving: Pyramid, tissues: tuple[TissueMask, TissueMask], local: bool, mapper: TitledMapper
) -> Alignment:
    for role, tissue in zip(("fixed", "moving"), tissues, strict=True):
        if tissue.area < _SMALLEST_SIDE**2:
            amount = "no tissue" if tissue.is_empty else "too little tissue to match"
            return Alignment(Transform(), *tissues, f"The {role} image shows {amount}.")
    sections = Section(fixed, tissues[0]), Section(moving, tissues[1])
    for zoom in _zooms(*sections):
        scales = _scales(*sections, zoom)
        if not scales:
            continue
        pose = _best_pose(*sections, zoom, scales[0], mapper)
        # The verdict comes before any bending, since a flexible fit makes anything look aligned.
        for number, scale in enumerate(scales[:_TELLING_SCALES]):
            if Comparison(*sections, pose, scale, outline=False).survey().evidence > _RELATED:
                transform, check = _refined(*sections, pose, scales, number + 1, local, mapper)
                return Alignment(transform, *tissues, check=check, reached_finest=check.scale == scales[-1])
    return Alignment(Transform(), *tissues, "The images match no better than chance in any rotation or mirror image.")


def _zooms(fixed: Section, moving: Section) -> Iterator[float]:
    """How many moving pixels may make a fixed one, likeliest first. Stated pixel sizes can be wrong too."""
    stated = [fixed.pixel_size / moving.pixel_size] if fixed.pixel_size and moving.pixel_size else []
    same_tissue = math.sqrt(moving.tissue.area / fixed.tissue.area)
    same_field = math.sqrt(math.prod(moving.bounds[2:]) / math.prod(fixed.bounds[2:]))
    # Objectives and pyramid levels differ by powers of two.
    others = [] if stated else [same_field, 2, 0.5, 4, 0.25]
    first = [same_tissue, 1.0] if abs(math.log(same_tissue)) > 0.3 else [1.0, same_tissue]
    tried: list[float] = []
    for zoom in (*stated, *first, *others):
        if all(abs(math.log(zoom / other)) > 0.05 for other in tried):
            tried.append(zoom)
            yield zoom


def _scales(fixed: Section, moving: Section, zoom: float) -> list[float]:
    """From an overview down to the coarser image's own pixels, in steps of about two."""
    side = min(math.sqrt(fixed.tissue.area), math.sqrt(moving.tissue.area) / zoom)
    enough = min(FINEST_MICRONS / fixed.pixel_size, side / (4 * _FIRST_SIDE)) if fixed.pixel_size else 0
    finest = max(1.0, 1 / zoom, enough)
    finest = 1.0 if finest < 1.2 else finest
    if side / finest < _SMALLEST_SIDE:
        return []
    first = max(finest, side / _FIRST_SIDE)
    return [float(scale) for scale in np.geomspace(first, finest, 1 + math.ceil(math.log2(first / finest) - 0.2))]


def _best_pose(fixed: Section, moving: Section, zoom: float, scale: float, mapper: TitledMapper) -> Transform:
    """Of the likely poses, and of the images as they came, the one with most matching tissue once it is affine."""

    def refined(pose: Transform) -> tuple[float, Transform]:
        for _ in range(2):
            survey = Comparison(fixed, moving, pose, scale).survey(learn=False)
            pose = fit_affine(pose, survey)
        return survey.evidence, pose

    poses = [Transform(zoom * np.eye(2, 3)), *likely_poses(fixed, moving, zoom)]
    best: Transform = max(mapper(refined, poses, "Trying poses"), key=lambda scored: scored[0])[1]
    return best


def _refined(
    fixed: Section,
    moving: Section,
    transform: Transform,
    scales: list[float],
    certain: int,
    local: bool,
    mapper: TitledMapper,
) -> tuple[Transform, Survey]:
    """Follow the images down the first `certain` scales, and on for as long as they match; then check."""

    def surveyed(scale: float, title: str, between: bool = False) -> Survey:
        comparison = Comparison(fixed, moving, transform, scale)
        return comparison.survey(lambda task, items: mapper(task, items, title), between=between)

    fit, reached = fit_shifts if local else fit_affine, scales[0]
    for number, scale in enumerate(scales, 1):
        title = f"Aligning, scale {number} of {len(scales)}"
        survey = surveyed(scale, title)
        if number > certain and survey.evidence < _STILL_MATCHING:
            break
        transform, reached = fit(transform, survey), scale
        # A patch that was much displaced was also distorted, so it is worth matching again.
        if survey.matched.any() and np.median(np.abs(survey.offsets[survey.matched])) > 0.4:
            transform = fit(transform, surveyed(scale, f"{title}, again"))
    return transform, surveyed(reached, "Checking the alignment", between=True)
