"""Plots of how features are distributed, by which to judge whether they need a transformation."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from phenolens.columns import find_name
from phenolens.phenotyping.palette import PALETTE
from phenolens.profiling.interpret.drawing import add_shares, colour_legend
from phenolens.profiling.interpret.rows import completed
from phenolens.profiling.table import Floats, Profiles, ProfilesLike
from phenolens.report.figures import BLUE, FAINT, ORANGE, new_figure
from phenolens.stats.robust import finite, robust_spread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Kind = Literal["quantiles", "histogram", "cumulative"]

_AXES = {
    "quantiles": ("Normal quantile", "Robust z-score"),
    "histogram": ("Robust z-score (the ends hold all beyond ±6)", "Share of the rows"),
    "cumulative": ("Robust z-score (the ends hold all beyond ±6)", "Share of the rows below"),
}
_BINS = np.linspace(-6, 6, 37)
_MOST_DOTS = 400


def distribution_plot(
    table: ProfilesLike, features: Sequence[str] | None = None, *, kind: Kind = "quantiles", title: str = "Features"
) -> "Figure":
    """Features beside the normal distribution in grey: as `quantiles`, a `histogram` or `cumulative` curves.

    By default they are the least skewed feature, the middle one and the most skewed.
    """
    from scipy.special import ndtri

    profiles = Profiles.of(table)
    if features is None:
        varying = completed(profiles)
        order = np.argsort(np.abs(_skews(varying.values)), kind="stable")
        features = [varying.features[index] for index in dict.fromkeys(order[[0, len(order) // 2, -1]])]
    names = (find_name(name, profiles.features, kind="feature") for name in features)
    colours = dict(zip(names, PALETTE, strict=False))
    x_label, y_label = _AXES[find_name(kind, list(_AXES), kind="kind of plot", where="Phenolens")]
    figure, axes = new_figure(title=title, x_label=x_label, y_label=y_label)

    def draw(scores: Floats, colour: str, style: str) -> None:
        places = np.unique(np.linspace(0, len(scores) - 1, _MOST_DOTS).astype(int))
        shares = (places + 0.5) / len(scores)
        if kind == "histogram":
            add_shares(axes, scores.clip(_BINS[0], _BINS[-1]), _BINS, colour, "")
        elif kind == "cumulative":
            axes.plot(scores[places].clip(_BINS[0], _BINS[-1]), shares, color=colour)
        else:
            axes.plot(ndtri(shares), scores[places], style, color=colour, markersize=4, linewidth=1)

    draw(ndtri((np.arange(2000) + 0.5) / 2000), FAINT, "-")
    for name, colour in colours.items():
        if (values := np.sort(finite(profiles.values[:, profiles.features.index(name)]))).size:
            draw((values - np.median(values)) / (robust_spread(values) or values.std() or 1), colour, ".")
    if max(map(abs, axes.get_ylim())) > 20:
        axes.set_yscale("symlog", linthresh=4, linscale=2)
    colour_legend(axes, {"Normal": FAINT} | colours, most=44, loc="upper left")
    return figure


def skew_plot(tables: Mapping[str, ProfilesLike], *, title: str = "Skew") -> "Figure":
    """For each of up to two named tables, a histogram of its features' skewness."""
    x_label = "Skewness (the ends hold all beyond ±6)"
    figure, axes = new_figure(title=title, x_label=x_label, y_label="Share of the features")
    for (name, table), colour in zip(tables.items(), (ORANGE, BLUE), strict=False):
        skews = _skews(completed(table).values)
        label = f"{name[:1].upper()}{name[1:]}: {np.mean(np.abs(skews) > 1):.0%} beyond ±1"
        add_shares(axes, skews.clip(_BINS[0], _BINS[-1]), _BINS, colour, label)
    axes.legend(frameon=False, fontsize=8, loc="upper left")
    axes.margins(y=0.25)
    return figure


def _skews(values: Floats) -> Floats:
    scores = (values - values.mean(axis=0)) / values.std(axis=0)
    return np.asarray((scores * scores * scores).mean(axis=0))
