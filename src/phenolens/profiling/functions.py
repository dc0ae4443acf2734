"""Each step as a function from table to table: pandas or polars in, polars out."""

import inspect
import warnings
from collections.abc import Sequence
from typing import Any, Protocol

import polars as pl

from phenolens.profiling.ledger import Ledger
from phenolens.profiling.recipe import Context, Recipe
from phenolens.profiling.sources import CellsLike, CellSource
from phenolens.profiling.steps import STEPS
from phenolens.profiling.table import Profiles


class ProfilingWarning(UserWarning):
    """A step dropped or filled in something on its way, and no ledger was given to record it in."""


class TableFunction(Protocol):
    def __call__(self, table: CellsLike, /, **options: Any) -> pl.DataFrame: ...


def _function(name: str) -> TableFunction:
    """A step's options are declared once, as its fields. The function shows them in its signature."""
    step = STEPS[name]

    def run(
        table: CellsLike,
        /,
        *,
        controls: str | None = None,
        treatment: str | Sequence[str] = (),
        batch: str | None = None,
        features: Sequence[str] | None = None,
        seed: int = 0,
        ledger: Ledger | None = None,
        **options: Any,
    ) -> pl.DataFrame:
        recipe, context = Recipe([step.of(options)]), Context(controls, treatment, batch, seed, ledger or Ledger())
        if features is not None:
            table = (
                table.with_features(features)
                if isinstance(table, Profiles)
                else CellSource.of(table, features=features)
            )
        profiles = recipe.fit(table, context).profiles
        unasked = [entry for entry in context.ledger.entries if entry.step != name or not step.selects]
        if unasked and ledger is None:
            warnings.warn("\n".join(map(": ".join, Ledger(unasked).facts().items())), ProfilingWarning, stacklevel=2)
        return profiles.to_frame()

    table, *shared, _ = inspect.signature(run).parameters.values()
    keyword = inspect.Parameter.KEYWORD_ONLY
    own = [inspect.Parameter(key, keyword, default=field.default) for key, field in step.model_fields.items()]
    run.__dict__["__signature__"] = inspect.Signature([table, *own, *shared], return_annotation=pl.DataFrame)
    run.__name__ = run.__qualname__ = name
    run.__doc__ = step.__doc__
    return run


aggregate = _function("aggregate")
autoencoder = _function("autoencoder")
balance = _function("balance")
cap = _function("cap")
cca = _function("cca")
consensus = _function("consensus")
drop_cells = _function("drop_cells")
drop_features = _function("drop_features")
factor_analysis = _function("factor_analysis")
harmony = _function("harmony")
ica = _function("ica")
impute = _function("impute")
lda = _function("lda")
median_polish = _function("median_polish")
normalise = _function("normalise")
pca = _function("pca")
polynomial_surface = _function("polynomial_surface")
quantile_normalise = _function("quantile_normalise")
running_average = _function("running_average")
select = _function("select")
select_forest = _function("select_forest")
select_loadings = _function("select_loadings")
select_mrmr = _function("select_mrmr")
select_replicating = _function("select_replicating")
select_residual = _function("select_residual")
select_svm = _function("select_svm")
sphere = _function("sphere")
subpopulations = _function("subpopulations")
transform = _function("transform")
weigh = _function("weigh")
