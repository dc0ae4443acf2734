"""The features that set a treatment apart from its controls."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from phenolens.columns import find_name
from phenolens.errors import InputError, counted, listing
from phenolens.profiling.compare.rows import Columns
from phenolens.profiling.interpret.drawing import Plotted, name_rows
from phenolens.profiling.interpret.rows import Groups, groups_of
from phenolens.profiling.table import Floats, Indices, Mask, Profiles, ProfilesLike, group_sums
from phenolens.report.figures import BLUE, FAINT, HALF_WIDTH, INK, MUTED, ORANGE, new_figure, shortened
from phenolens.stats.rank_tests import q_values
from phenolens.stats.sampling import thinned

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALIKE = 0.9
"""The correlation from which two features say the same."""
UNIT = "Standard deviations of the controls"
_CANDIDATES, _SAMPLED_ROWS = 300, 256
_LINEAR_WITHIN = 200


@dataclass(frozen=True, eq=False)
class Contrast(Plotted):
    """Each well against its controls, feature by feature."""

    profiles: Profiles
    groups: Groups
    centres: Floats
    """(strata, features): the controls' means."""
    counts: Floats
    """How many values each of those is of."""
    spreads: Floats
    """Of the controls about those means, pooled. NaN where they do not vary."""

    def scores(self, rows: Indices | Mask) -> Floats:
        """These rows' (rows, features), in standard deviations of the controls from their own controls."""
        return np.asarray((self.profiles.values[rows] - self.centres[self.groups.strata[rows]]) / self.spreads)

    def rows_of(self, treatment: str) -> Indices:
        name = find_name(treatment, self.groups.names, kind="treatment")
        return np.flatnonzero(self.groups.codes == self.groups.names.index(name))

    def features(self, treatment: str, most: int | None = None) -> pl.DataFrame:
        """A row per `feature`, the largest |`t`| first: the `shift`, which is its `wells`' mean score, `p` and `q`.

        The test is Student's with the controls' variance, and turns into Welch's as far as the treatment's wells
        vary more, so that one wild well brings no feature to the top. `q` is over all the features. With `most`,
        only so many are listed, and none that says the same as one above it.
        """
        from scipy.special import stdtr

        rows = self.rows_of(treatment)
        scores, (strata, places) = self.scores(rows), np.unique(self.groups.strata[rows], return_inverse=True)
        wells = group_sums(np.isfinite(scores).astype(np.float64), places, len(strata))
        tested = np.flatnonzero(wells.any(axis=0))
        wells, total = wells[:, tested], wells.sum(axis=0)[tested]
        shifts = np.nansum(scores[:, tested], axis=0) / total
        variance = 1 / total + ((wells / total) ** 2 / self.counts[strata][:, tested].clip(min=1)).sum(axis=0)
        others = (total - 1).clip(min=1)
        excess = (np.nansum((scores[:, tested] - shifts) ** 2, axis=0) / others - 1).clip(min=0) / total
        freedom = (variance + excess) ** 2 / (variance**2 / self._freedom[tested] + excess**2 / others)
        t = shifts / np.sqrt(variance + excess)
        p, order = 2 * stdtr(freedom, -np.abs(t)), np.argsort(-np.abs(t), kind="stable")
        if most is not None:
            order = order[self._distinct(tested[order[: max(most, _CANDIDATES)]], most)]
        named = pl.Series("feature", [self.profiles.features[index] for index in tested[order]], pl.String)
        found = {"shift": shifts, "t": t, "p": p, "q": q_values(p), "wells": total.astype(int)}
        return pl.DataFrame([named, *(pl.Series(name, column[order]) for name, column in found.items())])

    @cached_property
    def strongest(self) -> str:
        """The treatment whose wells lie farthest from their controls."""
        treated = self.groups.codes >= 0
        sizes, codes = np.nansum(np.abs(self.scores(treated)), axis=1), self.groups.codes[treated]
        return self.groups.names[(np.bincount(codes, sizes) / np.bincount(codes)).argmax()]

    def facts(self) -> dict[str, str]:
        treatments, controls = len(self.groups.names), int(self.groups.is_control.sum())
        return {
            "Compared": f"{counted(treatments, 'treatment')} with {counted(controls, 'control')}",
            "Features": f"{np.isfinite(self.spreads).sum():,} that vary among the controls",
            "Strongest": f"{self.strongest}, in {listing(self.features(self.strongest, 3)['feature'])}",
        }

    def plot(self, treatment: str | None = None, most: int = 8) -> "Figure":
        """A bar for each leading feature of a treatment, by default the strongest, and a dot for each well."""
        treatment = treatment or self.strongest
        found = self.features(treatment, most).sort(-pl.col("shift").abs(), maintain_order=True)
        figure, axes = new_figure(x_label=UNIT, size=(HALF_WIDTH, 1.1 + 0.2 * max(found.height, 3)))
        figure.suptitle(shortened(treatment, 50), x=0.01, ha="left", color=INK, fontweight="bold", parse_math=False)
        shifts, columns = found["shift"].to_numpy(), [self.profiles.features.index(name) for name in found["feature"]]
        axes.barh(range(found.height), shifts, 0.7, color=np.where(shifts > 0, BLUE, ORANGE), alpha=0.75)
        wells = self.scores(thinned(self.rows_of(treatment), 50))[:, columns]
        axes.plot(wells.ravel(), np.tile(range(found.height), len(wells)), ".", color=INK, markersize=3)
        axes.set_title(f"dots: {counted(len(wells), 'well')}", loc="right", color=MUTED, fontsize=8)
        if np.abs(shifts).max(initial=0) > _LINEAR_WITHIN:
            axes.set_xscale("symlog", linthresh=10)
        axes.axvline(0, color=FAINT, linewidth=1)
        name_rows(axes, found["feature"].to_list(), 7, 52)
        axes.tick_params(axis="y", length=0, labelsize=7)
        axes.set_ylim(max(found.height, 1) - 0.4, -0.6)
        axes.xaxis.label.set_fontsize(8)
        return figure

    def table(self, treatments: Sequence[str] | None = None, most: int = 10) -> pl.DataFrame:
        """`features` for each `treatment`."""
        names = self.groups.names if treatments is None else treatments
        return pl.concat(self.features(name, most).select(pl.lit(name).alias("treatment"), pl.all()) for name in names)

    @cached_property
    def _freedom(self) -> Floats:
        return np.asarray((self.counts - 1).clip(min=0).sum(axis=0))

    @cached_property
    def _patterns(self) -> Floats:
        """(features, some rows), of length 1. Far scores are drawn in, or one wild well would tie all features."""
        scores = np.arcsinh(np.nan_to_num(self.scores(thinned(np.arange(len(self.profiles)), _SAMPLED_ROWS)))).T
        scores = scores - scores.mean(axis=1, keepdims=True)
        return np.ascontiguousarray(scores / np.linalg.norm(scores, axis=1, keepdims=True).clip(min=1e-12))

    def _distinct(self, columns: Indices, most: int) -> list[int]:
        patterns, free, kept = self._patterns[columns], np.ones(len(columns), np.bool_), list[int]()
        while free.any() and len(kept) < most:
            kept.append(int(free.argmax()))
            free &= np.abs(patterns @ patterns[kept[-1]]) < ALIKE
            free[kept[-1]] = False
        return kept


def contrast(
    table: ProfilesLike, treatment: Columns, controls: str | ArrayLike, *, within: Columns | None = None
) -> Contrast:
    """Set each well against the controls that agree with it in `within`, by default those of its plate.

    Give features as they were measured: after sphering or PCA they no longer mean what they are called. A well with
    no such controls, and a feature that is constant in the controls, have no score.

    >>> wells = pl.DataFrame({"drug": ["DMSO"] * 3 + ["a"], "Area": [9, 10, 11, 15], "Extent": [1, 3, 5, 1]})
    >>> contrast(wells, "drug", "drug=DMSO").features("a").select("feature", "shift").rows()
    [('Area', 5.0), ('Extent', -1.0)]
    """
    profiles = Profiles.of(table)
    groups = groups_of(profiles, treatment, controls, within)
    values, own = profiles.values[groups.is_control], groups.strata[groups.is_control]
    counts = group_sums(np.isfinite(values).astype(np.float64), own, groups.strata.max() + 1)
    centres = group_sums(np.nan_to_num(values), own, len(counts)) / np.where(counts > 0, counts, np.nan)
    freedom = (counts - 1).clip(min=0).sum(axis=0)
    spreads = np.sqrt(np.nansum((values - centres[own]) ** 2, axis=0) / freedom.clip(min=1))
    spreads[spreads <= 1e-9 * np.fmax.reduce(np.abs(centres), initial=0)] = np.nan
    if np.isnan(spreads).all():
        raise InputError("No feature varies among controls of one plate, so a shift has no unit. Give more controls.")
    return Contrast(profiles, groups, centres, counts, spreads)
