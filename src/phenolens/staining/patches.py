"""Aligned tiles from pairs of images: registered where needed, refined one by one, and rejected where they differ."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from phenolens.errors import InputError, Problem, counted, listing
from phenolens.imaging.registration import Transform, estimate, read_warped, refine_tile
from phenolens.imaging.resampling import centres, covers, read_scaled, scaled_bounds
from phenolens.imaging.tiling import Box
from phenolens.imaging.tissue import TissueMask, find_tissue
from phenolens.staining.pairs import Pair, Pairs
from phenolens.staining.presets import TILE, Pairing
from phenolens.staining.slides import Slide, open_source, working_scale
from phenolens.staining.stain import Pixels, Stain
from phenolens.tasks.progress import Prefixed
from phenolens.tasks.runner import Runner

Result = TypeVar("Result")

KEPT, MISALIGNED, DAMAGED = "kept", "misaligned", "damaged"
SMALLEST_SIDE = 64
LEAST_TISSUE = 0.1
_LARGEST_TILE = 1024  # Two images of one size, up to this side, may be tiles that were cut from aligned slides.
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
    """An open pair, with the target laid over the source. Boxes are in pixels of `scale`."""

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

    def has_tissue(self, box: Box) -> bool:
        return self.source_tissue.share(box, self.scale) >= LEAST_TISSUE

    def matches_as_it_is(self) -> bool:
        (box,) = random_boxes(self.source, self.source_tissue, self.scale, side=TILE, most=1)
        return isinstance(replace(self, least_match=_SURE_MATCH).patch(box), Patch)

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


@dataclass
class Tally:
    """What became of the pairs and their tiles."""

    tiles: Counter[str] = field(default_factory=lambda: Counter({KEPT: 0, MISALIGNED: 0, DAMAGED: 0}))
    registered: int = 0
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def rejected(self) -> int:
        return self.tiles.total() - self.tiles[KEPT]

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {fate}" for fate, count in self.tiles.items())


class _Unusable(Exception):
    """A pair has to be left out, for this reason."""


@dataclass(frozen=True)
class Cutter:
    """Goes through a table's pairs at `resolution` microns per pixel, or else at their own."""

    pairs: Pairs
    stain: Stain
    pairing: Pairing
    resolution: float | None

    def each(
        self, work: Callable[[Overlay, Runner], Sequence[Result | str]], runner: Runner, title: str
    ) -> tuple[list[Result], Tally]:
        """What `work` makes of each tile of each pair; a string says why it rejected one.

        Many pairs are worked on side by side. Each of a few has all the workers.
        """
        rows, runner, alone = self.pairs.rows, runner.local, Runner(1, cancel=runner.cancel)
        are_many = len(rows) > 8 * runner.workers

        def one(pair: Pair) -> tuple[Sequence[Result | str], bool] | _Unusable:
            inner = alone if are_many else replace(runner, progress=Prefixed(runner.progress, f"{pair.source.name}: "))
            try:
                with self._overlay(pair, inner) as overlay:
                    return work(overlay, inner), overlay.transform is not None
            except _Unusable as reason:
                return reason

        kept, tally = list[Result](), Tally()
        for pair, outcome in zip(rows, (runner if are_many else alone).map(one, rows, title), strict=True):
            if isinstance(outcome, _Unusable):
                tally.problems.append(Problem(str(pair.source), str(outcome)))
                continue
            fates = Counter(tile if isinstance(tile, str) else KEPT for tile in outcome[0])
            kept += [tile for tile in outcome[0] if not isinstance(tile, str)]
            tally.tiles.update(fates)
            tally.registered += outcome[1]
            if not fates[KEPT]:
                reason = f"All its tiles are {' or '.join(fates)}." if fates else "It shows too little tissue."
                tally.problems.append(Problem(str(pair.source), reason))
        self._judge(tally)
        return kept, tally

    def _judge(self, tally: Tally) -> None:
        advice = "The two stains should be of the very same section. To keep tiles that differ, give --min-match 0."
        if not tally.tiles[KEPT]:
            raise InputError(
                f"No pair in {self.pairs.where} can be used. {listing(tally.problems, most=2)} "
                + (advice if tally.rejected else "")
            )
        if tally.problems:
            tally.notices.append(f"{len(tally.problems):,} of {counted(len(self.pairs.rows), 'pair')} were left out.")
        if tally.tiles[KEPT] < 0.8 * tally.tiles.total():
            tally.notices.append(f"Many tiles were rejected: {tally}. {advice}")
        if not self.stain.shows_nuclei:
            tally.notices.append("No marker is named as a nuclear stain, so the tiles' alignment was not checked.")

    @contextmanager
    def _overlay(self, pair: Pair, runner: Runner) -> Iterator[Overlay]:
        with (
            open_source(pair.source, self.pairing.pixel_size) as source,
            self.pairs.open_target(pair, self.stain) as target,
        ):
            scale = working_scale(source, self.resolution, pair.source)
            if min(scaled_bounds(source, scale)[2:]) < SMALLEST_SIDE:
                raise _Unusable(f"It is narrower than {SMALLEST_SIDE} pixels at the working resolution.")
            tissues = find_tissue(source, brightfield=True), find_tissue(target, brightfield=self.stain.brightfield)
            if tissues[0].is_empty:
                raise _Unusable("It shows no tissue.")
            # Without nuclei, a tile that lacks the marker matches nothing, and rejecting those would bias every score.
            least_match = self.pairing.least_match if self.stain.shows_nuclei else 0
            overlay = Overlay(pair, source, target, *tissues, scale, least_match)
            yield overlay if self._is_aligned(overlay) else _registered(overlay, runner)

    def _is_aligned(self, overlay: Overlay) -> bool:
        source, target = overlay.source.bounds, overlay.target.bounds
        if self.pairing.aligned and source != target:
            raise InputError(
                f"{overlay.pair.source} is {source.width} × {source.height} pixels, but its target is "
                f"{target.width} × {target.height}. Leave out --aligned to have them registered."
            )
        if self.pairing.aligned or source != target or max(source) > _LARGEST_TILE:
            return bool(self.pairing.aligned)
        return max(source) <= TILE or not self.stain.shows_nuclei or overlay.matches_as_it_is()


def _registered(overlay: Overlay, runner: Runner) -> Overlay:
    tissues = {"fixed_tissue": overlay.source_tissue, "moving_tissue": overlay.target_tissue}
    found = estimate(overlay.source, overlay.target, **tissues, local=True, mapper=runner.map)
    if found.failure:
        raise _Unusable(f"It cannot be registered. {found.failure} If it is already aligned, give --aligned.")
    return replace(overlay, transform=found.transform)
