"""A recipe names steps and their options, in Python or in TOML."""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import polars as pl
from pydantic import Field

from phenolens.display import Described
from phenolens.errors import InputError
from phenolens.files import PathLike
from phenolens.profiling.fitted import Fit, FittedRecipe, FittedStep, recipe_facts, run_steps
from phenolens.profiling.sources import CellsLike
from phenolens.profiling.steps import step_named
from phenolens.profiling.steps.step import Context, State, Step, choices
from phenolens.profiling.table import Mask, Profiles

__all__ = ["Context", "Fit", "FittedRecipe", "Recipe"]


class Function(Step):
    """A user's function from a polars table to a table. It learns nothing, and is not saved."""

    name: ClassVar[str] = "function"
    function: Callable[[pl.DataFrame], Any] = Field(exclude=True)

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        changed = Profiles.of(self.function(data.to_frame()))
        kept = set(changed.features)
        context.ledger.features(self.name, [name for name in data.features if name not in kept], "was not returned")
        if len(changed) < len(data):
            context.ledger.note(self.name, "rows", "were not returned", len(data) - len(changed))
        return changed


class Recipe(Described):
    """Steps in order. Those before the first that aggregates work on cells.

    >>> recipe = Recipe.parse('step = [{name = "normalise", method = "z"}]')
    >>> wells = pl.DataFrame({"compound": ["DMSO", "DMSO", "taxol"], "Area": [9, 11, 14]})
    >>> recipe.fit(wells, Context(controls="compound=DMSO")).profiles.values.ravel().tolist()
    [-1.0, 1.0, 4.0]
    """

    def __init__(self, steps: Iterable[Step | Callable[[pl.DataFrame], Any]], name: str = "recipe") -> None:
        self.steps = tuple(step if isinstance(step, Step) else Function(function=step) for step in steps)
        self.name = name

    @classmethod
    def load(cls, path: PathLike, *, steps: Mapping[str, type[Step]] | None = None) -> "Recipe":
        """From a TOML file. `steps` names your own."""
        try:
            return cls.parse(Path(path).read_text(encoding="utf-8-sig"), Path(path).stem, steps=steps)
        except (OSError, UnicodeError) as error:
            raise InputError(f"{path} cannot be read. Give a recipe as a TOML file, saved as UTF-8.") from error
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def parse(cls, text: str, name: str = "recipe", *, steps: Mapping[str, type[Step]] | None = None) -> "Recipe":
        """From TOML: an optional `name`, and for each step a `[[step]]` with its `name` and options."""
        try:
            document = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f'The recipe is not valid TOML: {error}. Put text in quotes: name = "sphere".') from None
        for key in document.keys() - {"name", "step"}:
            raise InputError(f"A recipe has no key '{key}'. {choices(key, ['name', 'step'])}")
        tables = document.get("step")
        if not isinstance(tables, list) or not all(isinstance(table, dict) and "name" in table for table in tables):
            raise InputError('Begin each step with a line [[step]], and then its name, such as name = "normalise".')
        found = [step_named(str(options.pop("name")), steps).of(options) for options in tables]
        return cls(found, str(document.get("name", name)))

    def fit(self, table: CellsLike, context: Context | None = None, *, on: Mask | None = None) -> Fit:
        """The profiles of all rows, and the fitted recipe. With `on`, steps learn from the marked rows alone."""
        return run_steps(FittedRecipe(tuple(map(FittedStep, self.steps)), self.name), table, context or Context(), on)

    def facts(self) -> dict[str, str]:
        return recipe_facts(self.name, self.steps)

    def __repr__(self) -> str:
        return f"Recipe({list(self.steps)!r}, {self.name!r})"
