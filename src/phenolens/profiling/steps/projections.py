"""Fewer features, each a weighted sum of the old ones: PCA, ICA, factor analysis, LDA and CCA."""

import warnings
from abc import abstractmethod
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from phenolens.columns import PLATE
from phenolens.errors import InputError
from phenolens.profiling.steps.covariance import (
    principal_axes,
    shrunk_gains,
    signed,
    standardised,
    standardising,
    whitened,
)
from phenolens.profiling.steps.grouped import grouped
from phenolens.profiling.steps.step import Context, Count, Discriminating, State, Step, Supervised
from phenolens.profiling.table import Floats, Profiles

Shrinkage = Annotated[float, Field(gt=0, le=1)] | None


class Reduction(Step):
    """Standardises, takes missing values as the mean, and maps the rows to at most `components` new features."""

    prefix: ClassVar[str]
    components: Count = 50
    standardise: bool = True

    @abstractmethod
    def learn(self, values: Floats, data: Profiles, context: Context) -> State:
        """Gives `weights`, as (components, features), unless `project` is overridden."""

    def project(self, values: Floats, state: State) -> Floats:
        return np.asarray((state["weights"] @ values.T).T)

    def fit(self, data: Profiles, context: Context) -> State:
        state = standardising(context.reference_values(self, data, "all", least=3), scaled=self.standardise)
        self.without(data, state["reasons"], Context())
        return state | self.learn(np.nan_to_num(standardised(data.values, state), copy=False), data, context)

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        data = self.without(data, state["reasons"], context)
        values = standardised(data.values, state)
        empty = self.fill_gaps(values, data.features, context)
        values = self.project(values, state)
        values[empty] = np.nan
        return data.with_values(values, [f"{self.prefix}{number + 1}" for number in range(values.shape[1])])


class Pca(Reduction):
    """Principal components: `components` of them, or if it is given, as many as hold the share `variance`."""

    name: ClassVar[str] = "pca"
    prefix: ClassVar[str] = "PC"
    variance: Annotated[float, Field(gt=0, le=1)] | None = None

    def learn(self, values: Floats, data: Profiles, context: Context) -> State:
        lengths, directions = principal_axes(values)
        shares = np.cumsum(lengths**2) / (lengths**2).sum()
        return {"weights": directions[: shares.searchsorted(self.variance) + 1 if self.variance else self.components]}


class Ica(Reduction):
    """Independent components of the leading principal ones, by scikit-learn's FastICA (Hyvärinen and Oja 2000)."""

    name: ClassVar[str] = "ica"
    prefix: ClassVar[str] = "IC"

    def learn(self, values: Floats, data: Profiles, context: Context) -> State:
        from sklearn.decomposition import FastICA
        from sklearn.exceptions import ConvergenceWarning

        lengths, directions = (each[: self.components] for each in principal_axes(values))
        whitening = directions * np.sqrt(len(values)) / lengths[:, None]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = FastICA(whiten=False, random_state=context.seed).fit(values @ whitening.T)
        if model.n_iter_ == model.max_iter:
            context.ledger.note(self.name, "components", "did not all settle, as normally distributed ones never do")
        return {"weights": signed(model.components_ @ whitening)}


class FactorAnalysis(Reduction):
    """The expected factors of a model in which each feature also has noise of its own, by scikit-learn."""

    name: ClassVar[str] = "factor_analysis"
    prefix: ClassVar[str] = "Factor"

    def learn(self, values: Floats, data: Profiles, context: Context) -> State:
        from sklearn import decomposition

        most = max(1, min(self.components, len(values) - 2, values.shape[1]))
        # The tolerance is on the likelihood of all values together.
        model = decomposition.FactorAnalysis(most, tol=1e-5 * values.size, random_state=context.seed).fit(values)
        loadings = signed(model.components_[np.abs(model.components_).any(axis=1)])
        if not len(loadings):
            raise InputError(f"{self.name} found no factor that the features share. Use pca.")
        weighted = loadings / model.noise_variance_
        return {"weights": np.linalg.solve(np.eye(len(loadings)) + weighted @ loadings.T, weighted)}


class Lda(Reduction, Discriminating):
    """Fisher's discriminants: the directions in which treatments and controls differ most, against their replicates.

    `labels` names a column of classes to use instead. The replicates' covariance is shrunk as in `sphere`.
    """

    name: ClassVar[str] = "lda"
    prefix: ClassVar[str] = "LD"
    labels: str | None = None
    shrinkage: Shrinkage = None

    def learn(self, values: Floats, data: Profiles, context: Context) -> State:
        codes = (Context(treatment=[self.labels]) if self.labels else context).classes(data)
        values, codes = values[codes >= 0], codes[codes >= 0]
        sizes = np.bincount(codes)
        if len(sizes) < 2 or (sizes - 1).sum() < 2:
            raise InputError(f"{self.name} needs two classes or more, with replicates. Use pca, which needs neither.")
        means = grouped(values, codes).mean().T
        within = (values - means[codes])[sizes[codes] > 1]
        axes = principal_axes(within)
        whitening = axes.directions, *shrunk_gains(within, axes, self.shrinkage)
        between = whitened((means - values.mean(axis=0)) * np.sqrt(sizes)[:, None], *whitening)
        return {"weights": signed(whitened(principal_axes(between).directions[: self.components], *whitening))}


class Cca(Reduction, Supervised):
    """The directions in which a treatment's profiles in different batches correlate best.

    This is canonical correlation with one set of weights for all batches (Parra et al. 2018), so it fits new ones too.
    """

    name: ClassVar[str] = "cca"
    prefix: ClassVar[str] = "CC"
    shrinkage: Shrinkage = None

    def learn(self, values: Floats, data: Profiles, context: Context) -> State:
        treatments, batches = context.treatments(data), data.groups([context.batch or PLATE])[1]
        treated = treatments >= 0
        pairs, codes = np.unique(np.column_stack([treatments, batches])[treated], axis=0, return_inverse=True)
        repeated = np.bincount(pairs[:, 0])[pairs[:, 0]] > 1
        if len(np.unique(pairs[repeated, 0])) < 3:
            raise InputError(f"{self.name} needs three treatments or more that recur in several batches. Use sphere.")
        means = grouped(values[treated], codes.ravel()).mean().T[repeated]
        means -= means.mean(axis=0)
        axes = principal_axes(means)
        scaled = axes.directions * shrunk_gains(means, axes, self.shrinkage)[0][:, None]
        scores, owners = means @ scaled.T, np.unique(pairs[repeated, 0], return_inverse=True)[1]
        # Over all pairs of different batches: the square of a treatment's sum, less its squares.
        others = (grouped(scores, owners).mean() * np.bincount(owners)).T[owners] - scores
        agreement, vectors = np.linalg.eigh(scores.T @ (others / (np.bincount(owners)[owners, None] - 1)))
        most = min(self.components, max(1, int((agreement > 0).sum())))
        return {"weights": signed(vectors.T[::-1][:most] @ scaled)}
