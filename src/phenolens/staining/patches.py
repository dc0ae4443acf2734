"""Tiles of two images that lie over each other: refined one by one, and rejected where they differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from phenolens.imaging.registration import Transform, read_warped, refine_tile
from phenolens.imaging.resampling import centres, covers, read_scaled, scaled_bounds
from phenolens.imaging.tiling import Box
from phenolens.imaging.tissue import TissueMask
from phenolens.staining.pairs import Pair
from phenolens.staining.presets import TILE
from phenolens.staining.slides import Slide
from phenolens.staining.stain import Pixels

KEPT, MISALIGNED, DAMAGED = "kept", "misaligned", "damaged"
_LEAST_TISSUE = 0.1
_LARGEST_SHIFT = 12
_SURE_MATCH = 0.3  # Below this, a shift may be chance's.
_MOST_LOST = 0.25  # The share of a tile that may be tissue in H&E and glass in the other stain.


class Patch(NamedTuple):
    """One place in both stains, as (channel, y, x) at the working scale."""

    pair: Pair
    box: Box
    source: Pixels
    target: Pixels


def random_boxes(slide: Slide, tissue: TissueMask, scale: float, *, side: int, most: int, seed: int = 0) -> list[Box]:
    """Squares around random points of the tissue: enough to cover it about twice, or the whole of a small image."""
    rng, bounds = np.random.default_rng(seed), scaled_bounds(slide, scale)
    width, height = min(side, bounds.width), min(side, bounds.height)
    places = np.argwhere(tissue.mask)[:, ::-1]
    count = min(most, math.ceil(2 * tissue.area / (scale * side) ** 2))
    points = (rng.choice(places, count) + rng.random((count, 2))) * tissue.scale / scale
    corners = np.clip(points - side / 2, 0, (bounds.width - width, bounds.height - height)).astype(int)
    return [Box(x, y, x + width, y + height) for x, y in sorted(set(map(tuple, corners.tolist())))]


@dataclass(frozen=True, eq=False)
class Overlay:
    """A pair, with the target laid over the source. Boxes are in pixels of `scale`."""

    pair: Pair
    source: Slide
    target: Slide
    source_tissue: TissueMask
    target_tissue: TissueMask
    scale: float
    least_match: float
    """0 keeps every tile that both scans cover, as it is."""
    transform: Transform | None = None

    @property
    def bounds(self) -> Box:
        return scaled_bounds(self.source, self.scale)

    def close(self) -> None:
        self.source.close()
        self.target.close()

    def has_tissue(self, box: Box) -> bool:
        return self.source_tissue.share(box, self.scale) >= _LEAST_TISSUE

    def matches_as_it_is(self) -> bool:
        (box,) = random_boxes(self.source, self.source_tissue, self.scale, side=TILE, most=1)
        return isinstance(replace(self, least_match=_SURE_MATCH).patch(box), Patch)

    def patches(self, boxes: Sequence[Box]) -> list[Patch | str]:
        return [self.patch(box) for box in boxes]

    def patch(self, box: Box) -> Patch | str:
        """The tile in both stains, or why it is rejected."""
        around = box.padded(_LARGEST_SHIFT)
        source = read_scaled(self.source, box, self.scale)
        target = read_warped(self.target, self.transform or Transform(), around, self.scale)
        if self._is_lost(box) or not np.isfinite(target).all():
            return DAMAGED
        dx = dy = 0
        if self.least_match:
            seen = target[list(self.target_tissue.channels)]
            match = refine_tile(source, seen, self.source_tissue, self.target_tissue)
            if match.correlation < self.least_match:
                return MISALIGNED
            if match.correlation >= _SURE_MATCH:
                dx, dy = round(match.dx), round(match.dy)
        moved = Box(box.left + dx, box.top + dy, box.right + dx, box.bottom + dy)
        return Patch(self.pair, box, source, target[:, *moved.slices(around)].copy())

    def _is_lost(self, box: Box) -> bool:
        """Whether the target's scan ends in the tile or, where unstained tissue shows, the tissue has come off."""
        x, y = np.meshgrid(*(along[4::8] for along in centres(box, self.scale)))
        there = np.moveaxis((self.transform or Transform()).to_moving(np.dstack([x, y])), 2, 0)
        tissue = self.source_tissue.at(x, y)
        if (tissue & ~covers(self.target.bounds, *there)).mean() > 0.02:
            return True
        is_checked = self.least_match > 0 and self.target_tissue.brightfield
        return is_checked and (tissue & ~self.target_tissue.at(*there)).mean() > _MOST_LOST
