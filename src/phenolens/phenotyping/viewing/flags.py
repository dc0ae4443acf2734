"""Columns of true and false, by which cells can be excluded at a click."""

from phenolens.phenotyping.recipes import InClass
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.study.verdicts import EXCLUDED


def flag_recipes(now: Snapshot) -> list[InClass]:
    """The flagged cells of each column: the study's own, and imported ones, which keep the spelling of their table."""
    recipes = [InClass(labelling=name, classes=["true"]) for name in now.cells.flags if name != EXCLUDED]
    for name in filter(now.cells.schema.__contains__, now.labellings):
        classes = now.labelling(name).classes
        true = [each for each in classes if each.casefold() == "true"]
        if true and all(each.casefold() in ("true", "false") for each in classes):
            recipes.append(InClass(labelling=name, classes=true))
    return recipes
