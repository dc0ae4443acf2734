"""Whether a treatment breaks the relation between two features, such as that of mitochondria to cell size."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from phenolens.columns import find_name
from phenolens.errors import InputError, listing
from phenolens.profiling.compare.rows import Columns
from phenolens.profiling.interpret.contrasts import contrast
from phenolens.profiling.interpret.drawing import Plotted, colour_legend, dot_size
from phenolens.profiling.table import Floats, Indices, Profiles, ProfilesLike
from phenolens.report.figures import BLUE, FAINT, GREEN, HALF_WIDTH, INK, ORANGE, new_figure, shortened
from phenolens.stats.rank_tests import q_values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKED = (ORANGE, GREEN, "#cc79a7", "#e69f00")


@dataclass(frozen=True, eq=False)
class Relation(Plotted):
    """How one feature follows another in the controls, and which treatments depart from that."""

    x: str
    y: str
    slope: float
    """Among the controls, with both features in their standard deviations, so it is also their correlation."""
    table: pl.DataFrame
    """A row per `treatment`, the farthest first: its `wells`, their mean `x` and `y`, and `departure`, `p` and `q`.

    The departure is how far it lies above the controls' line, in standard deviations of the controls about that line.
    """
    points: Floats
    groups: Indices
    """Each point's row of `table`, and -1 for a control."""

    def facts(self) -> dict[str, str]:
        departing = self.table.filter(pl.col("q") <= 0.05)["treatment"]
        return {
            "Relation": f"{self.y} on {self.x}, with r = {self.slope:.2f} among the controls",
            "Departing": f"{len(departing):,} of {self.table.height:,} at q ≤ 0.05: {listing(departing, 4) or 'none'}",
        }

    def plot(self) -> "Figure":
        x_label, y_label = (
            f"{shortened(name, 44)}\n(standard deviations of the controls)" for name in (self.x, self.y)
        )
        title = f"Relation of two features: r = {self.slope:.2f} among the controls"
        figure, axes = new_figure(title=title, x_label=x_label, y_label=y_label, size=(1.5 * HALF_WIDTH, 4.2))
        farthest = dict(zip(self.table["treatment"], _MARKED, strict=False))
        dots = partial(axes.scatter, s=0.7 * dot_size(len(self.points)), linewidths=0)
        dots(*self.points[self.groups >= len(farthest)].T, color=FAINT)
        dots(*self.points[self.groups < 0].T, color=BLUE)
        for place, colour in enumerate(farthest.values()):
            dots(*self.points[self.groups == place].T, color=colour, s=26)
        axes.axline((0, 0), slope=self.slope, color=INK, linewidth=1)
        colour_legend(axes, {"Controls, with their line": BLUE, **farthest, "Other treatments": FAINT})
        return figure


def relation(
    table: ProfilesLike,
    x: str,
    y: str,
    treatment: Columns,
    controls: str | ArrayLike,
    *,
    within: Columns | None = None,
) -> Relation:
    """Fit a line of `y` on `x` to the control wells, each about its plate's mean, and test each treatment against it.

    The test allows for the doubt in the line, which grows with the distance from the controls.
    """
    from scipy.special import stdtr

    profiles = Profiles.of(table)
    x, y = (find_name(name, profiles.features, kind="feature") for name in (x, y))
    pair = profiles.with_features([x, y])
    pair = pair.with_values(np.where(np.isnan(pair.values).any(axis=1, keepdims=True), np.nan, pair.values))
    found = contrast(pair, treatment, controls, within=within)
    points, (names, codes, is_control, strata) = found.scores(np.arange(len(pair))), found.groups
    known = np.isfinite(points).all(axis=1) & (is_control | (codes >= 0))
    across, up = points[known & is_control].T
    freedom = (found.counts[:, 0] - 1).clip(min=0).sum() - 1
    slope = float(across @ up / (across @ across)) if len(across) else np.nan
    if freedom < 1 or not abs(slope) < 1 - 1e-9:
        raise InputError(f"{x} and {y} do not scatter about a line in the controls. Choose other features.")
    spread = np.sqrt(((up - slope * across) ** 2).sum() / freedom)
    wells = pl.DataFrame({"group": codes, "x": points[:, 0], "y": points[:, 1], "stratum": strata})
    wells = wells.with_columns(controls=found.counts[strata, 0]).filter(known & ~is_control)
    wells = wells.with_columns(doubt=pl.len().over("group", "stratum") / pl.col("controls"))
    means = wells.group_by("group").agg(pl.len().alias("wells"), pl.mean("x", "y", "doubt"))
    means = means.with_columns(departure=(pl.col("y") - slope * pl.col("x")) / spread)
    means = means.sort(-pl.col("departure").abs(), "group")
    variance = (1 + means["doubt"]) / means["wells"] + means["x"] ** 2 / float(across @ across)
    p = 2 * stdtr(freedom, -(means["departure"].abs() / variance.sqrt()).to_numpy())
    named = pl.Series("treatment", [names[group] for group in means["group"]], pl.String)
    ranks = np.full(len(names) + 1, -1)
    ranks[means["group"].to_numpy()] = np.arange(means.height)
    ranked = means.select(named, "wells", "x", "y", "departure", p=p, q=q_values(p))
    return Relation(x, y, slope, ranked, points[known], ranks[codes[known]])
