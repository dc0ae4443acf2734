"""Running steps on a table or on streamed cells, and keeping what they learned for new plates."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from phenolens.display import Described
from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike, atomic_path
from phenolens.model_folders import read_description
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.sources import CellsLike, CellSource
from phenolens.profiling.steps import STEPS, step_named
from phenolens.profiling.steps.aggregating import Summary
from phenolens.profiling.steps.step import HELD_OUT, Context, State, Step, held_out
from phenolens.profiling.streaming import summarise_changed
from phenolens.profiling.table import Mask, Profiles
from phenolens.version import __version__

FORMAT = 1
STEPS_FILE, ARRAYS_FILE = "recipe.json", "recipe.npz"
PROFILES = "profiles.parquet"
"""In an output folder, the wells that its recipe was fitted on."""
_MOST_LACKING = 0.5


@dataclass(frozen=True)
class FittedStep:
    step: Step
    features: tuple[str, ...] | None = None
    """Those that it was fitted on. None until it is."""
    state: State | None = None

    def ready_for(self, data: Profiles, context: Context) -> "FittedStep":
        """Fitted on these rows, or refitted if it has been fitted before."""
        if not len(data):
            raise InputError(f"No row is left for {self.step.name}. Loosen the step that drops cells.")
        held = held_out(data.metadata)
        usable = data.take(~held) if held.any() else data
        if self.features is None or self.state is None:
            return FittedStep(self.step, data.features, self.step.fit(usable, context))
        self.check(data.features, context.ledger)
        return replace(self, state=self.step.refit(usable.with_features(self.features), self.state, context))

    def check(self, features: Sequence[str], ledger: Ledger) -> None:
        """Record how a new table's features differ from those of the fit."""
        given, known = set(features), set(self.features or features)
        ledger.features(self.step.name, [name for name in features if name not in known], "was not there in the fit")
        lacking = [name for name in self.features or () if name not in given]
        if len(lacking) > _MOST_LACKING * len(known):
            raise InputError(
                f"The table lacks {len(lacking):,} of the {len(known):,} features that {self.step.name} was fitted on: "
                f"{listing(lacking, 3)}. Measure the same features, or fit the recipe again."
            )
        for name in lacking:
            ledger.note(self.step.name, name, "was there in the fit, but the table lacks it")

    def apply(self, data: Profiles, context: Context) -> Profiles:
        return self.step.apply(data.with_features(self.features or data.features), self.state or {}, context)


@dataclass(frozen=True)
class FittedRecipe(Described):
    """Steps with what they learned."""

    steps: tuple[FittedStep, ...]
    name: str = "recipe"

    def facts(self) -> dict[str, str]:
        return recipe_facts(self.name, [each.step for each in self.steps])

    def apply(self, table: CellsLike, context: Context | None = None) -> Profiles:
        """Profiles of new plates. What belongs to a plate is learned from its own wells, and the rest is reused."""
        return run_steps(self, table, context or Context()).profiles

    def save(self, folder: PathLike) -> None:
        """As `recipe.json` and `recipe.npz` in this folder."""
        steps = [
            {"name": each.step.name, "options": each.step.model_dump(mode="json"), "features": each.features}
            for each in self.steps
        ]
        arrays = {f"{n}.{key}": array for n, each in enumerate(self.steps) for key, array in (each.state or {}).items()}
        with atomic_path(Path(folder, ARRAYS_FILE)) as path:
            np.savez_compressed(path, allow_pickle=False, **arrays)
        with atomic_path(Path(folder, STEPS_FILE)) as path:
            document = {"format": FORMAT, "phenolens": __version__, "name": self.name, "steps": steps}
            path.write_text(json.dumps(document | {"arrays": sorted(arrays)}, indent=1), encoding="utf-8")

    @classmethod
    def load(cls, folder: PathLike, *, steps: Mapping[str, type[Step]] | None = None) -> "FittedRecipe":
        """`steps` names your own. No code is run from the files."""
        try:
            document = read_description(Path(folder, STEPS_FILE), FORMAT)
            if any(each["name"] == "function" for each in document["steps"]):
                raise InputError(f"{folder} used a Python function, which is not saved. Make it a subclass of Step.")
            states: list[State] = [{} for _ in document["steps"]]
            with Path(folder, ARRAYS_FILE).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                for key in document["arrays"]:
                    number, _, name = key.partition(".")
                    states[int(number)][name] = arrays[key]
            fitted = (
                FittedStep(step_named(each["name"], steps).of(each["options"]), tuple(each["features"]), state)
                for each, state in zip(document["steps"], states, strict=True)
            )
            return cls(tuple(fitted), document["name"])
        except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{folder} holds no fitted recipe, or a damaged one. Copy {STEPS_FILE} and {ARRAYS_FILE} again."
            ) from error


class Fit(NamedTuple):
    profiles: Profiles
    fitted: FittedRecipe

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """A tuple cannot be `Described`, so a notebook is shown its two parts."""
        first, second = (part._repr_mimebundle_() for part in (self.profiles, self.fitted))
        return {kind: f"{first[kind]}\n{second[kind]}" for kind in first}


def recipe_facts(name: str, steps: Sequence[Step]) -> dict[str, str]:
    return {"Recipe": name} | {f"{number}. {step.name}": step.options for number, step in enumerate(steps, 1)}


def run_steps(recipe: FittedRecipe, table: CellsLike, context: Context, on: Mask | None = None) -> Fit:
    """Fit the steps that are new, refit the others, and apply each in turn."""
    waiting = list(recipe.steps)
    done: list[FittedStep] = []
    summary = next((number for number, each in enumerate(waiting) if isinstance(each.step, Summary)), None)
    in_memory = isinstance(table, Profiles) or (not isinstance(table, pl.LazyFrame) and hasattr(table, "columns"))
    direct = summary == 0 and not getattr(waiting[0].step, "per_cell", False)
    if in_memory and (on is not None or not direct):
        data = Profiles.of(table, ledger=context.ledger)
    elif on is not None:
        raise InputError("Rows can be held out only of a table in memory. Aggregate the cells first.")
    elif summary is None:
        data = Profiles.concatenate(list(CellSource.of(table, ledger=context.ledger).batches()))
    else:
        data, done = _streamed(waiting[: summary + 1], CellSource.of(table, ledger=context.ledger), context)
    if on is not None:
        if len(on) != len(data) or not np.any(on):
            raise InputError(f"The rows to fit on must be a mask of all {len(data):,} rows that marks some of them.")
        data = data.with_metadata(pl.Series(HELD_OUT, ~np.asarray(on, bool)))
    for each in waiting[len(done) :]:
        done.append(each.ready_for(data, context))
        data = done[-1].apply(data, context)
    if not len(data):
        raise InputError("Every row was dropped. Drop the features that are mostly missing first, or impute.")
    if on is not None:
        data = replace(data, metadata=data.metadata.drop(HELD_OUT, strict=False))
    return Fit(data, replace(recipe, steps=tuple(done)))


def _streamed(steps: list[FittedStep], cells: CellSource, context: Context) -> tuple[Profiles, list[FittedStep]]:
    """The steps up to the first summary. They are fitted on a sample, and then applied a batch at a time."""
    *before, last = steps
    summary = last.step
    assert isinstance(summary, Summary)
    if not before and not summary.per_cell:
        return summary.summarise(cells, context), [FittedStep(summary, tuple(cells.features), {})]
    data, total = cells.sample(context.seed, runner=context.runner)
    if len(data) < total:
        context.ledger.note("read", "cells", f"steps on cells were fitted on {len(data):,} of {counted(total, 'cell')}")
    done = []
    for each in before:
        done.append(each.ready_for(data, context))
        data = done[-1].apply(data, replace(context, ledger=Ledger()))
    last = last.ready_for(data, context)
    del data
    # A user's own step may not pickle, and may move a cell to another group.
    spread = all(type(each.step) in STEPS.values() for each in steps)
    return summarise_changed(cells, partial(_changed, done, last), summary, context, spread=spread), [*done, last]


def _changed(steps: Sequence[FittedStep], summary: FittedStep, cells: Profiles, context: Context) -> Profiles:
    """What the summary is to summarise of these cells."""
    assert isinstance(summary.step, Summary)
    for each in steps:
        if not len(cells := each.apply(cells, context)):
            return cells
    return summary.step.prepare(cells.with_features(summary.features or ()), summary.state or {}, context)
