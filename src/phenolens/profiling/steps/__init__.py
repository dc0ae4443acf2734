"""The steps of profiling by name, as recipes know them."""

from collections.abc import Mapping

from phenolens.errors import InputError
from phenolens.profiling.steps.aggregating import Aggregate
from phenolens.profiling.steps.autoencoder import Autoencoder
from phenolens.profiling.steps.consensus import Consensus
from phenolens.profiling.steps.harmony import Harmony
from phenolens.profiling.steps.layout import MedianPolish, PolynomialSurface, RunningAverage
from phenolens.profiling.steps.missing import DropCells, DropFeatures, Impute
from phenolens.profiling.steps.normalising import Normalise
from phenolens.profiling.steps.projections import Cca, FactorAnalysis, Ica, Lda, Pca
from phenolens.profiling.steps.quantiles import QuantileNormalise
from phenolens.profiling.steps.ranking import SelectForest, SelectLoadings
from phenolens.profiling.steps.replicate_selection import SelectMrmr, SelectReplicating, SelectResidual
from phenolens.profiling.steps.selecting import Select
from phenolens.profiling.steps.sphering import Sphere
from phenolens.profiling.steps.step import Step, choices
from phenolens.profiling.steps.subpopulations import Subpopulations
from phenolens.profiling.steps.svm_rfe import SelectSvm
from phenolens.profiling.steps.transforming import Transform
from phenolens.profiling.steps.weighting import Balance, Cap, Weigh

STEPS: dict[str, type[Step]] = {
    step.name: step
    for step in (
        *(DropCells, DropFeatures, Impute),
        *(MedianPolish, PolynomialSurface, RunningAverage),
        *(Transform, Normalise, QuantileNormalise, Sphere, Cca, Harmony),
        *(Select, SelectReplicating, SelectResidual, SelectMrmr, SelectSvm, SelectForest, SelectLoadings),
        *(Weigh, Balance, Cap),
        *(Pca, Ica, FactorAnalysis, Lda, Autoencoder),
        *(Aggregate, Subpopulations, Consensus),
    )
}


def step_named(name: str, own: Mapping[str, type[Step]] | None = None) -> type[Step]:
    """One of `STEPS`, or of a user's `own`."""
    known = STEPS | dict(own or {})
    if name not in known:
        raise InputError(f"There is no step '{name}'. {choices(name, known)}")
    return known[name]
