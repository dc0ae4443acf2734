"""How far apart two images still are, measured on a grid of patches at one scale."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from phenolens.imaging.registration import signals
from phenolens.imaging.registration.peaks import peaks, surface
from phenolens.imaging.registration.sections import Section
from phenolens.imaging.registration.transform import Floats, Transform
from phenolens.imaging.tiling import Box

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like `map`; it may use workers."""

# In pixels of the survey's scale.
PATCH, REACH, STRIDE = 32, 8, 12
_MARGIN = 8
_BLOCK = 512

_CLEAR, _CONFIRMED = 0.5, 0.12
"""A peak this high needs no neighbour to confirm it; a correlation this high where they predict one confirms it."""

MOST_PATCHES = 8000
"""A large slide is sampled: its patches lie further apart, so that time and memory stay flat."""
_MOST_NODES = 40_000
_WEIGHT_SAMPLES = 24
_POOLED = 1.5
"""The radius of a neighbourhood, in nodes."""


@dataclass(frozen=True, eq=False)
class Survey:
    """Arrays are (row, column, ...) of a grid whose `nodes` are `spacing` full-resolution pixels apart.

    Offsets lead from a node to where the warped image shows the same, in pixels of `scale`.
    """

    scale: float
    spacing: float
    nodes: Floats
    tested: NDArray[np.bool_]
    """Where both images have tissue."""
    surfaces: signals.Planes
    """The patch's correlation with the warped image at each offset; 0 if it was not tested."""

    @property
    def independent(self) -> float:
        """About how many patches were tested, not counting their overlap."""
        return np.count_nonzero(self.tested) * min(1, self.spacing / self.scale / PATCH) ** 2

    def peaks_near(self, expected: Floats, pull: float) -> tuple[Floats, Floats]:
        """Each patch's offset and correlation, if each squared pixel away from `expected` costs `pull`."""
        across, down = ((pull * (np.arange(-REACH, REACH + 1) - expected[..., [axis]]) ** 2) for axis in (0, 1))
        return peaks(self.surfaces, across.astype(np.float32)[..., None, :] + down.astype(np.float32)[..., None])

    @cached_property
    def _own(self) -> tuple[Floats, Floats]:
        return peaks(self.surfaces)

    @cached_property
    def _pooled(self) -> tuple[Floats, Floats]:
        """Chance peaks lie anywhere and true ones coincide, so adding up surfaces brings out a faint match."""
        import cv2

        pooled, taps = self.surfaces, 2 * round(4 * _POOLED) + 1
        for _ in ("rows", "columns"):
            flat = pooled.reshape(len(pooled), -1)
            blurred = cv2.GaussianBlur(flat, (1, taps), _POOLED, borderType=cv2.BORDER_CONSTANT)
            pooled = np.asarray(blurred, np.float32).reshape(pooled.shape).swapaxes(0, 1)
        return peaks(pooled)

    @cached_property
    def offsets(self) -> Floats:
        """A patch's own offset if its peak is clear, otherwise its neighbourhood's, and 0 if that has no peak."""
        return np.where(self._own[1][..., None] > _CLEAR, self._own[0], self._pooled[0])

    @property
    def misses(self) -> Floats:
        """How far away each patch by itself fits best, up to `REACH`. NaN if it was not tested.

        Like a landmark, it owes nothing to its neighbours. `offsets` do, and so agree with any smooth transform.
        """
        offsets, correlations = self._own
        distances = np.where(correlations > 0, np.linalg.norm(offsets, axis=-1), np.inf)
        return np.where(self.tested, np.minimum(distances, REACH), np.nan)

    @cached_property
    def support(self) -> Floats:
        """Each patch's correlation at the offset that the patches around it, which share no pixel with it, predict.

        No patch chooses its own peak, so this is about 0 for unrelated images.
        """
        step = math.ceil(PATCH * self.scale / self.spacing - 1e-9)
        rows, columns = self.tested.shape
        flat = self.surfaces.reshape(rows, columns, -1)
        padded, around = np.pad(flat, ((step, step), (step, step), (0, 0))), -flat
        for top, left in product((0, step, 2 * step), repeat=2):
            around += padded[top : top + rows, left : left + columns]
        return np.take_along_axis(flat, around.argmax(axis=-1)[..., None], axis=-1)[..., 0].astype(np.float64)

    @cached_property
    def chance(self) -> float:
        """The standard deviation of correlations at wrong offsets."""
        return 1.48 * float(np.median(np.abs(self.surfaces[self.tested, ::4, ::4]))) if self.tested.any() else 0.0

    @property
    def evidence(self) -> float:
        """The mean support, in standard errors."""
        if not self.chance:
            return 0.0
        return float(self.support[self.tested].mean() / self.chance * math.sqrt(self.independent))

    @cached_property
    def matched(self) -> NDArray[np.bool_]:
        """The patches whose offset can be believed."""
        return (self._own[1] > _CLEAR) | ((self.support > _CONFIRMED) & (self._pooled[1] > 0))


@dataclass(frozen=True)
class Comparison:
    """Two sections under a transform, at one scale."""

    fixed: Section
    moving: Section
    transform: Transform
    scale: float
    outline: bool = True
    """Whether the tissue's outline counts. Any two round cores share one."""

    def survey(self, mapper: Mapper = map, *, learn: bool = True, between: bool = False) -> Survey:
        """Match a patch at each node that has tissue in both images.

        The channels are mixed as correlates best if `learn`, and otherwise evenly. With `between`, the patches
        lie halfway between the usual ones, which a fit has followed.
        """
        bounds = self.fixed.bounds
        spacing = max(
            STRIDE * self.scale,
            math.sqrt(self.fixed.tissue.area / MOST_PATCHES),
            math.sqrt(bounds.width * bounds.height / _MOST_NODES),
        )
        x, y = (spacing * (np.arange(math.ceil(size / spacing) + 1) + between / 2) for size in bounds[2:])
        nodes = np.stack(np.meshgrid(x, y), axis=-1)
        there = self.transform.to_moving(nodes)
        tested = self.fixed.tissue.at(x, y[:, None]) & self.moving.tissue.at(there[..., 0], there[..., 1])
        found = np.zeros((*tested.shape, 2 * REACH + 1, 2 * REACH + 1), np.float32)
        if tested.any():
            places = np.rint((nodes[tested] + 0.5) / self.scale).astype(int)
            # Patches that lie close together are read and filtered as one block.
            side = _BLOCK if spacing < 1.5 * PATCH * self.scale else 1
            _, block_of = np.unique(places[:, ::-1] // side, axis=0, return_inverse=True)
            order = np.argsort(block_of, kind="stable")
            blocks = np.split(places[order], np.flatnonzero(np.diff(block_of[order])) + 1)
            matches = np.concatenate(list(mapper(partial(self._match, self._weights(places, learn)), blocks)))
            found[tested] = matches[np.argsort(order)]
        return Survey(self.scale, spacing, nodes, tested, found)

    def _stains(self, box: Box) -> list[tuple[signals.Planes, NDArray[np.bool_]]]:
        return [self.fixed.stain(Transform(), box, self.scale), self.moving.stain(self.transform, box, self.scale)]

    def _weights(self, places: NDArray[np.int_], learn: bool) -> Sequence[Floats]:
        """One mixture of each image's channels for the whole slide, from patches all over it."""
        boxes = [_around(places).padded(PATCH // 2)]
        if boxes[0].width * boxes[0].height > _WEIGHT_SAMPLES * (2 * PATCH) ** 2:
            chosen = places[np.linspace(0, len(places) - 1, _WEIGHT_SAMPLES).astype(int)]
            boxes = [_around(place[None]).padded(PATCH) for place in chosen]
        samples: tuple[list[Any], list[Any]] = [], []
        for box in boxes:
            stains = self._stains(box)
            both = stains[0][1] & stains[1][1]
            for sample, (stain, _) in zip(samples, stains, strict=True):
                sample.append(np.stack([signals.detail(plane)[both] for plane in stain]))
        details = [np.concatenate(sample, axis=1) for sample in samples]
        return signals.shared_weights(*details) if learn else [signals.plain_weights(one) for one in details]

    def _match(self, weights: Sequence[Floats], places: NDArray[np.int_]) -> signals.Planes:
        box = _around(places).padded(PATCH // 2 + REACH + _MARGIN)
        fixed, moving = (
            signals.evened(signals.detail(signals.mixed(stain, mixture))) * covered
            for (stain, covered), mixture in zip(self._stains(box), weights, strict=True)
        )
        if not self.outline:
            fixed *= self.fixed.interior(box, self.scale)
        patches = sliding_window_view(fixed[REACH:, REACH:], (PATCH, PATCH))
        surroundings = sliding_window_view(moving, (PATCH + 2 * REACH,) * 2)
        corners = places - box[:2] - PATCH // 2 - REACH
        return np.array([surface(patches[y, x], surroundings[y, x]) for x, y in corners.tolist()])


def _around(places: NDArray[np.int_]) -> Box:
    return Box(*places.min(axis=0).tolist(), *places.max(axis=0).tolist())
