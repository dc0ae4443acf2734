"""Running a recipe on an experiment's wells: on all of them, and again with some held out of every fit."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from phenolens.columns import MAP_CONFLICT, PLATE, WELL
from phenolens.errors import InputError
from phenolens.profiling.compare.metrics import pairwise
from phenolens.profiling.compare.rows import Rows, members
from phenolens.profiling.design import IS_CONTROL, NAME, Design, among, read_design
from phenolens.profiling.fitted import PROFILES, Fit, FittedRecipe, run_steps
from phenolens.profiling.inputs import Inputs
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.settings import ProfileSettings
from phenolens.profiling.steps.aggregating import steps_on_cells
from phenolens.profiling.steps.consensus import Consensus
from phenolens.profiling.steps.step import Context
from phenolens.profiling.table import CELL_COUNT, Mask, Profiles, as_profiles

FEWEST_HELD_COMPOUNDS = 4
"""With fewer, folds hold out treatments."""
_SAME_WELL = 0.999  # A cosine that no two measurements reach.


@dataclass(frozen=True)
class Fold:
    wells: Rows
    """All of them, through steps that were fitted on the others."""
    held_out: Mask


@dataclass
class Experiment:
    inputs: Inputs
    recipe: FittedRecipe
    """Its steps may be fitted already, or not yet."""
    settings: ProfileSettings
    seed: int
    ledger: Ledger = field(default_factory=Ledger)

    def __post_init__(self) -> None:
        steps, name = list(self.recipe.steps), self.recipe.name
        self._last = (steps.pop(),) if steps and isinstance(steps[-1].step, Consensus) else ()
        if any(isinstance(each.step, Consensus) for each in steps):
            raise InputError(f"In the recipe {name}, consensus comes before other steps. Make it the last.")
        end = steps_on_cells([each.step for each in steps])
        self._on_cells, self._on_wells = FittedRecipe(tuple(steps[:end]), name), FittedRecipe(tuple(steps[end:]), name)
        self.ledger.entries += self.inputs.ledger.entries
        settings, runner = self.settings, self.inputs.runner
        self._context = Context(settings.controls, settings.treatment_columns, settings.batch, self.seed, runner=runner)
        wells, self._summary = self.inputs.wells(self._on_cells, replace(self._context, ledger=self.ledger))
        self.problems = self.inputs.problems + self.inputs.plate_map.mismatches(wells.metadata)
        self.raw, self.design = self._designed(wells, self.ledger)

    @cached_property
    def fit(self) -> Fit:
        """Of all wells."""
        profiles, fitted = self._run(self.raw, self.ledger)
        return Fit(profiles, replace(fitted, steps=self._summary.steps + fitted.steps + self._last))

    @cached_property
    def seen_plates(self) -> list[str]:
        """With `--fitted`, the plates that the earlier run has too. No fold can hold their controls out of its fit.

        A name may have been used again, so the controls must also have the profiles that they had then.
        """
        if self.settings.fitted is None or not (path := Path(self.settings.fitted, PROFILES)).is_file():
            return []
        now, before, seen = self.fit.profiles, as_profiles(pl.read_parquet(path, glob=False)), []
        for plate in now.metadata.join(before.metadata, PLATE, "semi")[PLATE].unique().sort():
            wells = now.metadata.filter(pl.col(PLATE) == plate, IS_CONTROL)
            old = before.take(among(before.metadata, wells.select(PLATE, WELL))).with_features(now.features)
            both = np.nan_to_num([*now.take(among(now.metadata, wells)).values, *old.values])
            if (pairwise(both)[: wells.height, wells.height :] > _SAME_WELL).sum() > wells.height / 2:
                seen.append(plate)
        return seen

    @property
    def supervised(self) -> bool:
        return any(each.step.supervised for each in self.recipe.steps)

    def consensus(self, wells: Rows) -> Rows:
        """A row for each treatment, in the order of their names: the mean, unless the recipe ends in another."""
        step = self._last[0].step if self._last else Consensus(method="mean")
        treated = wells.take(~wells.metadata[IS_CONTROL].to_numpy())
        table = Profiles(treated.metadata.select(self.design.columns), treated.values, tuple(wells.features))
        return Rows.of(step.model_copy(update={"by": (NAME,)}).apply(table, {}, self._context))

    def folds(self) -> list[Fold]:
        """Each treatment is held out once, with half of each plate's controls, so that no step can favour either.

        Controls that a step was fitted on lie nearer the origin than any other well, and as a null they would make
        everything look active. A recipe that fits on no particular wells needs no folds.
        """
        if not any(each.step.on_controls or each.step.supervised for each in self.recipe.steps):
            return [Fold(Rows.of(self.fit.profiles), np.ones(len(self.fit.profiles), np.bool_))]
        folds, learns = [], any(each.step.on_controls or each.step.supervised for each in self._on_cells.steps)
        for held in self._halves():
            raw, held_out = self.raw, self.raw.metadata.filter(held)
            if learns:
                wells = self.inputs.wells(self._on_cells, replace(self._context, ledger=Ledger()), held_out).profiles
                raw = self._designed(wells, Ledger())[0]
            profiles = self._run(raw, Ledger(), ~among(raw.metadata, held_out)).profiles
            folds.append(Fold(Rows.of(profiles), among(profiles.metadata, held_out)))
        return folds

    def _halves(self) -> list[Mask]:
        rows, random = Rows(self.raw.metadata, self.raw.values), np.random.default_rng(self.seed)
        is_control = rows.metadata[IS_CONTROL].to_numpy()
        units = rows.treatments(self.design.compound, is_control)
        if units.max() + 1 < FEWEST_HELD_COMPOUNDS:
            units = rows.treatments(NAME, is_control)
        sides = random.permutation(units.max() + 1)[units] % 2
        halves = [~is_control & (sides == side) for side in range(min(units.max() + 1, 2))]
        plates = rows.codes([PLATE, *self.design.context], blank_is_value=True)
        for controls in members(np.where(is_control, plates, -1)).values():
            order, fitted = random.permutation(controls), max(len(controls) // 2, 2)  # A spread needs two.
            for half, own in zip(halves, (order, order[::-1]), strict=False):
                half[own[fitted:]] = True
        return halves

    def _designed(self, wells: Profiles, ledger: Ledger) -> tuple[Profiles, Design]:
        if fewest := self.settings.min_cells:
            if CELL_COUNT not in wells.metadata.columns:
                raise InputError(
                    f"--min-cells needs each well's number of cells. Give the tables a column {CELL_COUNT}."
                )
            few = (wells.metadata[CELL_COUNT] < fewest).fill_null(False)
            if few.all():
                raise InputError(f"Every well has fewer than {fewest:,} cells. Lower --min-cells.")
            ledger.wells("design", wells.metadata.filter(few), f"has fewer than {fewest:,} cells")
            wells = wells.take(~few.to_numpy())
        if MAP_CONFLICT in wells.metadata.columns:
            disputed = (wells.metadata[MAP_CONFLICT] != "").fill_null(False)
            ledger.wells("design", wells.metadata.filter(disputed), "is in the plate map twice, with different values")
            wells = wells.take(~disputed.to_numpy())
        # Filled in, such wells would all be alike. Plates may have different columns, so each sets its own measure.
        known = wells.metadata.select(PLATE, count=np.count_nonzero(~np.isnan(wells.values), axis=1))
        empty = known.select(2 * pl.col("count") <= pl.max("count").over(PLATE)).to_series().to_numpy()
        ledger.wells("design", wells.metadata.filter(empty), "lacks half or more of its plate's features")
        return read_design(wells.take(~empty) if empty.any() else wells, self.settings, ledger)

    def _run(self, wells: Profiles, ledger: Ledger, on: Mask | None = None) -> Fit:
        """A cell line's own controls are its null, but not its origin: how lines differ is part of the result."""
        context = replace(self._context, treatment=self.design.treatment, batch=self.design.batch, ledger=ledger)
        return run_steps(self._on_wells, wells, context, on)
