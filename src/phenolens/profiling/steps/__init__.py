"""The steps of profiling by name, as recipes know them."""

from collections.abc import Mapping

from phenolens.errors import InputError
from phenolens.profiling.steps.aggregating import Aggregate
from phenolens.profiling.steps.consensus import Consensus
from phenolens.profiling.steps.missing import DropCells, DropFeatures, Impute
from phenolens.profiling.steps.normalising import Normalise
from phenolens.profiling.steps.selecting import Select
from phenolens.profiling.steps.sphering import Sphere
from phenolens.profiling.steps.step import Step, choices

STEPS: dict[str, type[Step]] = {
    step.name: step for step in (DropCells, DropFeatures, Impute, Normalise, Sphere, Select, Aggregate, Consensus)
}


def step_named(name: str, own: Mapping[str, type[Step]] | None = None) -> type[Step]:
    """One of `STEPS`, or of a user's `own`."""
    known = STEPS | dict(own or {})
    if name not in known:
        raise InputError(f"There is no step '{name}'. {choices(name, known)}")
    return known[name]
