"""Profiling: from measured cells to a profile for each well, and to conclusions about treatments.

Each name below is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phenolens.profiling.assess.activity import activity as activity
    from phenolens.profiling.assess.activity import effect_size as effect_size
    from phenolens.profiling.assess.average_precision import average_precision as average_precision
    from phenolens.profiling.assess.average_precision import mean_average_precision as mean_average_precision
    from phenolens.profiling.assess.confounding import confounding as confounding
    from phenolens.profiling.assess.mechanisms import nearest_mechanisms as nearest_mechanisms
    from phenolens.profiling.assess.replicating import percent_replicating as percent_replicating
    from phenolens.profiling.assess.structure import cluster_quality as cluster_quality
    from phenolens.profiling.assess.structure import cumulative_variance as cumulative_variance
    from phenolens.profiling.compare.doses import informative_doses as informative_doses
    from phenolens.profiling.compare.doses import maximum_correlation as maximum_correlation
    from phenolens.profiling.compare.doses import titration_invariant as titration_invariant
    from phenolens.profiling.compare.learned import classifier_distance as classifier_distance
    from phenolens.profiling.compare.metrics import Metric as Metric
    from phenolens.profiling.compare.similarity import mahalanobis_from_controls as mahalanobis_from_controls
    from phenolens.profiling.compare.similarity import nearest_neighbours as nearest_neighbours
    from phenolens.profiling.compare.similarity import similarity_matrix as similarity_matrix
    from phenolens.profiling.functions import aggregate as aggregate
    from phenolens.profiling.functions import autoencoder as autoencoder
    from phenolens.profiling.functions import cca as cca
    from phenolens.profiling.functions import consensus as consensus
    from phenolens.profiling.functions import drop_cells as drop_cells
    from phenolens.profiling.functions import drop_features as drop_features
    from phenolens.profiling.functions import factor_analysis as factor_analysis
    from phenolens.profiling.functions import harmony as harmony
    from phenolens.profiling.functions import impute as impute
    from phenolens.profiling.functions import lda as lda
    from phenolens.profiling.functions import median_polish as median_polish
    from phenolens.profiling.functions import normalise as normalise
    from phenolens.profiling.functions import pca as pca
    from phenolens.profiling.functions import polynomial_surface as polynomial_surface
    from phenolens.profiling.functions import quantile_normalise as quantile_normalise
    from phenolens.profiling.functions import running_average as running_average
    from phenolens.profiling.functions import select as select
    from phenolens.profiling.functions import select_mrmr as select_mrmr
    from phenolens.profiling.functions import select_replicating as select_replicating
    from phenolens.profiling.functions import select_residual as select_residual
    from phenolens.profiling.functions import select_svm as select_svm
    from phenolens.profiling.functions import sphere as sphere
    from phenolens.profiling.functions import subpopulations as subpopulations
    from phenolens.profiling.functions import transform as transform
    from phenolens.profiling.functions import weigh as weigh
    from phenolens.profiling.ledger import Ledger as Ledger
    from phenolens.profiling.recipe import Context as Context
    from phenolens.profiling.recipe import FittedRecipe as FittedRecipe
    from phenolens.profiling.recipe import Recipe as Recipe
    from phenolens.profiling.sources import CellSource as CellSource
    from phenolens.profiling.steps import STEPS as STEPS
    from phenolens.profiling.steps.step import Step as Step
    from phenolens.profiling.steps.transforming import distributions as distributions
    from phenolens.profiling.study_cells import cells_of as cells_of
    from phenolens.profiling.table import Profiles as Profiles

_HOMES = {
    "CellSource": "sources",
    "Context": "recipe",
    "FittedRecipe": "recipe",
    "Ledger": "ledger",
    "Metric": "compare.metrics",
    "Profiles": "table",
    "Recipe": "recipe",
    "STEPS": "steps",
    "Step": "steps.step",
    "activity": "assess.activity",
    "aggregate": "functions",
    "autoencoder": "functions",
    "average_precision": "assess.average_precision",
    "cca": "functions",
    "cells_of": "study_cells",
    "classifier_distance": "compare.learned",
    "cluster_quality": "assess.structure",
    "confounding": "assess.confounding",
    "consensus": "functions",
    "cumulative_variance": "assess.structure",
    "distributions": "steps.transforming",
    "drop_cells": "functions",
    "drop_features": "functions",
    "effect_size": "assess.activity",
    "factor_analysis": "functions",
    "harmony": "functions",
    "impute": "functions",
    "informative_doses": "compare.doses",
    "lda": "functions",
    "mahalanobis_from_controls": "compare.similarity",
    "maximum_correlation": "compare.doses",
    "mean_average_precision": "assess.average_precision",
    "median_polish": "functions",
    "nearest_mechanisms": "assess.mechanisms",
    "nearest_neighbours": "compare.similarity",
    "normalise": "functions",
    "pca": "functions",
    "percent_replicating": "assess.replicating",
    "polynomial_surface": "functions",
    "quantile_normalise": "functions",
    "running_average": "functions",
    "select": "functions",
    "select_mrmr": "functions",
    "select_replicating": "functions",
    "select_residual": "functions",
    "select_svm": "functions",
    "similarity_matrix": "compare.similarity",
    "sphere": "functions",
    "subpopulations": "functions",
    "titration_invariant": "compare.doses",
    "transform": "functions",
    "weigh": "functions",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
