"""Plots of how features are distributed, by which to judge whether they need a transformation."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from phenolens.columns import find_name
from phenolens.phenotyping.palette import PALETTE
from phenolens.profiling.interpret.drawing import add_legend
from phenolens.profiling.interpret.rows import completed
from phenolens.profiling.table import Floats, Profiles, ProfilesLike
from phenolens.report.figures import BLUE, FAINT, new_figure
from phenolens.stats.robust import finite, robust_spread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SKEW = 6
_MOST_DOTS = 400


def distribution_plot(table: ProfilesLike, features: Sequence[str] | None = None, *, title: str = "") -> "Figure":
    """Quantiles against the normal's. By default of the least skewed feature, the middle one and the most skewed."""
    from scipy.special import ndtri

    profiles = Profiles.of(table)
    if features is None:
        varying = completed(profiles)
        order = np.argsort(np.abs(_skews(varying.values)), kind="stable")
        features = [varying.features[index] for index in dict.fromkeys(order[[0, len(order) // 2, -1]])]
    colours = dict(
        zip((find_name(name, profiles.features, kind="feature") for name in features), PALETTE, strict=False)
    )
    figure, axes = new_figure(title=title, x_label="Normal quantile", y_label="Robust z-score")
    normal = np.linspace(-3.5, 3.5)  # As points, since the axis may turn logarithmic.
    axes.plot(normal, normal, color=FAINT, linewidth=1)
    for name, colour in colours.items():
        if (values := np.sort(finite(profiles.values[:, profiles.features.index(name)]))).size:
            scores = (values - np.median(values)) / (robust_spread(values) or values.std() or 1)
            ranks = np.unique(np.linspace(0, len(values) - 1, _MOST_DOTS).astype(int))
            axes.plot(ndtri((ranks + 0.5) / len(values)), scores[ranks], ".", color=colour, markersize=4)
    if max(map(abs, axes.get_ylim())) > 20:
        axes.set_yscale("symlog", linthresh=4, linscale=2)
    add_legend(axes, colours, most=44, loc="upper left")
    return figure


def skew_plot(tables: Mapping[str, ProfilesLike], *, title: str = "") -> "Figure":
    """For each of up to two named tables, a histogram of its features' skewness."""
    x_label = f"Skewness (the ends hold all beyond ±{_MOST_SKEW})"
    figure, axes = new_figure(title=title, x_label=x_label, y_label="Share of the features")
    for (name, table), colour in zip(tables.items(), ("#d55e00", BLUE), strict=False):
        skews = _skews(completed(table).values)
        counts, edges = np.histogram(skews.clip(-_MOST_SKEW, _MOST_SKEW), 36, (-_MOST_SKEW, _MOST_SKEW))
        label = f"{name}: {np.mean(np.abs(skews) > 1):.0%} beyond ±1"
        axes.stairs(counts / len(skews), edges, fill=True, alpha=0.5, color=colour, label=label)
    axes.legend(frameon=False, fontsize=8, loc="upper left")
    axes.margins(y=0.25)
    return figure


def _skews(values: Floats) -> Floats:
    scores = (values - values.mean(axis=0)) / values.std(axis=0)
    return np.asarray((scores * scores * scores).mean(axis=0))
