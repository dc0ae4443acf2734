"""The recipes that come with Phenolens, and finding those that the settings ask for."""

from importlib import resources
from pathlib import Path

from phenolens.columns import unique_names
from phenolens.errors import InputError, listing
from phenolens.files import PathLike
from phenolens.profiling.fitted import FittedRecipe, FittedStep
from phenolens.profiling.recipe import Recipe
from phenolens.profiling.settings import RECIPES, ProfileSettings
from phenolens.profiling.steps.aggregating import steps_on_cells
from phenolens.profiling.steps.subpopulations import Subpopulations


def find_recipe(name: PathLike | Recipe) -> Recipe:
    """A TOML file, or one of the built-in `RECIPES`.

    >>> [step.name for step in find_recipe("pycytominer").steps]
    ['normalise', 'select', 'impute']
    """
    if isinstance(name, Recipe):
        return name
    if Path(name).is_file():
        return Recipe.load(name)
    if (own := str(name).strip().lower()) not in RECIPES:
        raise InputError(f"The recipe {name} is no file. Give a TOML file, or one of: {listing(RECIPES)}.")
    return Recipe.parse((resources.files(__package__) / "recipes" / f"{own}.toml").read_text("utf-8"), own)


def choose_recipes(settings: ProfileSettings) -> list[FittedRecipe]:
    """With names that differ. Only an earlier recipe's steps are fitted already."""
    if settings.fitted is not None:
        return [FittedRecipe.load(settings.fitted)]
    recipes = [find_recipe(name) for name in settings.recipes or ["fractions" if settings.classes else "default"]]
    if settings.classes:
        if any(steps_on_cells(recipe.steps) for recipe in recipes):
            raise InputError("--classes says how cells are summed up, and so does the recipe. Leave out one of them.")
        recipes = [Recipe([Subpopulations(labels=settings.classes), *each.steps], each.name) for each in recipes]
    names = unique_names([recipe.name for recipe in recipes])
    return [FittedRecipe(tuple(map(FittedStep, each.steps)), name) for each, name in zip(recipes, names, strict=True)]
