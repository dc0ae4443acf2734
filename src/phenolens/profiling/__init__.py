"""Profiling: from measured cells to a profile for each well, and to conclusions about treatments.

Each name below is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phenolens.profiling.functions import aggregate as aggregate
    from phenolens.profiling.functions import consensus as consensus
    from phenolens.profiling.functions import drop_cells as drop_cells
    from phenolens.profiling.functions import drop_features as drop_features
    from phenolens.profiling.functions import impute as impute
    from phenolens.profiling.functions import normalise as normalise
    from phenolens.profiling.functions import select as select
    from phenolens.profiling.functions import sphere as sphere
    from phenolens.profiling.ledger import Ledger as Ledger
    from phenolens.profiling.recipe import Context as Context
    from phenolens.profiling.recipe import FittedRecipe as FittedRecipe
    from phenolens.profiling.recipe import Recipe as Recipe
    from phenolens.profiling.sources import CellSource as CellSource
    from phenolens.profiling.steps import STEPS as STEPS
    from phenolens.profiling.steps.step import Step as Step
    from phenolens.profiling.table import Profiles as Profiles

_HOMES = {
    "CellSource": "sources",
    "Context": "recipe",
    "FittedRecipe": "recipe",
    "Recipe": "recipe",
    "STEPS": "steps",
    "Step": "steps.step",
    "aggregate": "functions",
    "consensus": "functions",
    "drop_cells": "functions",
    "drop_features": "functions",
    "impute": "functions",
    "normalise": "functions",
    "select": "functions",
    "sphere": "functions",
    "Ledger": "ledger",
    "Profiles": "table",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
