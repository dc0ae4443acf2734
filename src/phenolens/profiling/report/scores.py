"""Plots of how well treatments replicate, and of how many dimensions profiles fill."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from phenolens.profiling.interpret.drawing import add_shares, dot_size
from phenolens.report.figures import BLUE, FAINT, INK, MUTED, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def precision_plot(treatments: pl.DataFrame, title: str) -> "Figure":
    """Each tested treatment's mean average precision against the size of its effect."""
    tested = treatments.drop_nulls(["map", "effect_size", "active"])
    figure, axes = new_figure(
        title=title, x_label="Effect size (a single control well is 1)", y_label="mAP against the controls"
    )
    for name, active, colour in (("Not active", False, FAINT), ("Active", True, BLUE)):
        own = tested.filter(pl.col("active") == active)
        size, label = dot_size(tested.height), f"{name} ({own.height:,})"
        axes.scatter(own["effect_size"], own["map"], s=size, color=colour, linewidths=0, alpha=0.8, label=label)
    if tested["effect_size"].gt(20).any():
        axes.set_xscale("symlog", linthresh=1)
        axes.xaxis.set_major_formatter("{x:g}")
    axes.set_ylim(0, 1.04)
    axes.legend(frameon=False, fontsize=8, loc="lower right")
    return figure


def null_plot(treatments: pl.DataFrame, null: pl.DataFrame, measure: str, title: str) -> "Figure":
    """The replicates' similarities over those of random groups of wells, with the median of their thresholds."""
    tested = treatments.drop_nulls("replicating")
    figure, axes = new_figure(
        title=title, x_label=f"Median {measure} in a group of wells", y_label="Share of the groups"
    )
    groups = {"Random wells": null["similarity"], f"Replicates ({tested.height:,})": tested["replicate_similarity"]}
    known = {name: values.drop_nulls().drop_nans().to_numpy() for name, values in groups.items()}
    edges = np.histogram_bin_edges(np.concatenate(list(known.values())), 36)
    for (name, values), colour in zip(known.items(), (MUTED, BLUE), strict=True):
        if values.size:
            add_shares(axes, values, edges, colour, name)
    axes.axvline(
        np.median(tested["null_threshold"]), color=INK, linewidth=1, linestyle="--", ymax=0.88, label="95% of random"
    )
    axes.margins(y=0.2)
    axes.legend(frameon=False, fontsize=8, loc="upper left", ncols=3, columnspacing=1)
    return figure


def variance_plot(variance: pl.DataFrame) -> "Figure":
    figure, axes = new_figure(title="Cumulative variance", x_label="Principal components", y_label="Variance (%)")
    percents = 100 * variance["cumulative"].to_numpy()
    axes.plot(np.arange(len(percents) + 1), [0, *percents], color=BLUE)
    for level, style in ((90, "o"), (99, "s")):
        needed = int(np.searchsorted(percents, level))
        axes.plot(needed + 1, percents[needed], style, color=INK, markersize=4, label=f"{level}% with {needed + 1:,}")
    axes.set(xlim=(0, None), ylim=(0, 103))
    axes.legend(frameon=False, fontsize=8, loc="lower right")
    return figure
