"""Going through a table's pairs on workers: each is registered if need be, and its tiles are used or counted out."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from typing import Generic, NamedTuple, TypeVar

from phenolens.errors import InputError, Problem, counted, listing
from phenolens.imaging.registration import estimate
from phenolens.imaging.resampling import scaled_bounds
from phenolens.imaging.tissue import find_tissue
from phenolens.staining.pairs import Pair, Pairs
from phenolens.staining.patches import DAMAGED, KEPT, MISALIGNED, Overlay
from phenolens.staining.presets import TILE, Pairing
from phenolens.staining.slides import Slide, open_source, working_scale
from phenolens.staining.stain import Stain
from phenolens.tasks.progress import Progress
from phenolens.tasks.runner import Runner

Result = TypeVar("Result")
Part = Callable[[], list[Result | str]]
"""A task for some tiles of one pair. It gives what it makes of each, or a word for why it rejected it."""
Plan = Callable[[Overlay], list[Part[Result]]]

_SMALLEST_SIDE = 64
_LARGEST_TILE = 1024  # Two images of one size, up to this side, may be tiles that were cut from aligned slides.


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


class _Begun(NamedTuple, Generic[Result]):
    """A pair after its first task: a small one has its `tiles`, and a slide has `parts` that are still to do."""

    registered: bool
    tiles: list[Result | str]
    parts: list[Part[Result]]
    overlay: Overlay | None


class _Unusable(Exception):
    """A pair has to be left out, for this reason."""


@dataclass(frozen=True)
class Cutter:
    """Reads pairs at `resolution` microns per pixel, or else at their own."""

    stain: Stain
    pairing: Pairing
    resolution: float | None

    def each(self, pairs: Pairs, plan: Plan[Result], runner: Runner, title: str) -> tuple[list[Result], Tally]:
        """What the parts of `plan` make of the tiles of every pair, in order.

        Each pair is one task, and so is each part of a slide. Images pickle as their paths, so a cluster runs both.
        """
        kept, tally = list[Result](), Tally()
        runner.progress.update(title, 0, len(pairs.rows))
        for done, (pair, begun) in enumerate(zip(pairs.rows, self._begin_all(pairs, plan, runner), strict=True), 1):
            if isinstance(begun, Problem):
                tally.problems.append(begun)
                continue
            tiles = begun.tiles
            if begun.overlay:
                named = runner.for_part(f"{pair.source.name}: ")
                with closing(begun.overlay):
                    tiles = [tile for part in named.map(call, begun.parts, title) for tile in part]
            else:
                runner.progress.update(title, done, len(pairs.rows))
            fates = Counter(tile if isinstance(tile, str) else KEPT for tile in tiles)
            kept += [tile for tile in tiles if not isinstance(tile, str)]
            tally.tiles.update(fates)
            tally.registered += begun.registered
            if not fates[KEPT]:
                reason = f"All its tiles are {' or '.join(fates)}." if fates else "It shows too little tissue."
                tally.problems.append(Problem(str(pair.source), reason))
        self._review(tally, pairs)
        return kept, tally

    def _begin_all(self, pairs: Pairs, plan: Plan[Result], runner: Runner) -> Iterator[_Begun[Result] | Problem]:
        """On one machine, registrations share a pool, so that the largest or last pair still has every core."""
        threads = 1 if runner.executor else runner.workers
        with ThreadPoolExecutor(threads) if threads > 1 else nullcontext() as pool:
            begin = partial(self._begin, plan, threads, pool)
            yield from replace(runner, progress=Progress()).map(begin, pairs.rows, "Registering")

    def _begin(self, plan: Plan[Result], threads: int, pool: Executor | None, pair: Pair) -> _Begun[Result] | Problem:
        with open_source(pair.source, self.pairing.pixel_size) as source, pair.open_target(self.stain) as target:
            try:
                overlay = self._overlay(pair, source, target, Runner(threads, executor=pool))
            except _Unusable as reason:
                return Problem(str(pair.source), str(reason))
            parts, registered = plan(overlay), overlay.transform is not None
            if len(parts) > 1:
                return _Begun(registered, [], parts, overlay)
            return _Begun(registered, parts[0]() if parts else [], [], None)

    def _overlay(self, pair: Pair, source: Slide, target: Slide, runner: Runner) -> Overlay:
        scale = working_scale(source, self.resolution, pair.source)
        if min(scaled_bounds(source, scale)[2:]) < _SMALLEST_SIDE:
            raise _Unusable(f"It is narrower than {_SMALLEST_SIDE} pixels at the working resolution.")
        here, there = find_tissue(source, brightfield=True), find_tissue(target, brightfield=self.stain.brightfield)
        if here.is_empty:
            raise _Unusable("It shows no tissue.")
        # Without nuclei, a tile that lacks the marker matches nothing, and rejecting those would bias every score.
        least_match = self.pairing.least_match if self.stain.shows_nuclei else 0
        overlay = Overlay(pair, source, target, here.without_overview(), there.without_overview(), scale, least_match)
        if self._is_aligned(overlay):
            return overlay
        found = estimate(source, target, fixed_tissue=here, moving_tissue=there, mapper=runner.map)
        if found.failure:
            raise _Unusable(f"It cannot be registered. {found.failure} If it is already aligned, give --aligned.")
        return replace(overlay, transform=found.transform)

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

    def _review(self, tally: Tally, pairs: Pairs) -> None:
        advice = "The two stains should be of the very same section. To keep tiles that differ, give --min-match 0."
        if not tally.tiles[KEPT]:
            raise InputError(
                f"No pair in {pairs.where} can be used. {listing(tally.problems, most=2)} "
                + (advice if tally.rejected else "")
            )
        if tally.problems:
            tally.notices.append(f"{len(tally.problems):,} of {counted(len(pairs.rows), 'pair')} were left out.")
        if tally.tiles[KEPT] < 0.8 * tally.tiles.total():
            tally.notices.append(f"Many tiles were rejected: {tally}. {advice}")
        if not self.stain.shows_nuclei:
            tally.notices.append("No marker is named as a nuclear stain, so the tiles' alignment was not checked.")
