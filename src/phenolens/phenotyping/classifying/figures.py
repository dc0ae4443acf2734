"""The plots of a model's report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.comparison import Regions
from phenolens.phenotyping.classifying.examples import Examples
from phenolens.phenotyping.classifying.findings import ClassScore, RankedFeature, TrialScore
from phenolens.report.class_plots import matrix_map
from phenolens.report.figures import (
    BLUE,
    FAINT,
    HALF_WIDTH,
    INK,
    MUTED,
    ORANGE,
    add_diagonal,
    add_legend,
    count_axis,
    new_figure,
    shortened,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONGEST_CLASS = 26
_MOST_IN_LEGEND = 12
_MOST_BARS = 15


def confusion_figure(confusion: list[list[int]], classes: Sequence[str]) -> "Figure":
    shares, names = (
        confusion / np.sum(confusion, axis=1, keepdims=True),
        [shortened(name, _LONGEST_CLASS) for name in classes],
    )
    words = {"title": "Confusion matrix", "x_label": "Called", "y_label": "Labelled", "label": "Share of the row"}
    return matrix_map(shares, names, names, centred=False, counts=confusion, **words)


def roc_figure(classes: Sequence[ClassScore]) -> "Figure":
    """Where the classes are too many to name, the legend has those with the lowest areas."""
    labels = {"x_label": "False positive rate", "y_label": "True positive rate"}
    figure, axes = new_figure(title="ROC curves", size=(HALF_WIDTH, 3.6), **labels)
    add_diagonal(axes)
    ranked = sorted(classes, key=lambda each: each.auc)
    for each in ranked[_MOST_IN_LEGEND:]:
        axes.plot(*np.array(each.roc).T, color=FAINT, linewidth=0.8)
    named = ranked[:_MOST_IN_LEGEND]
    lines = [axes.plot(*np.array(each.roc).T, color=each.colour, linewidth=1.5)[0] for each in named]
    add_legend(
        axes, lines, [f"{shortened(each.name, _LONGEST_CLASS)}  {each.auc:.3f}" for each in named], "upper left", (1, 1)
    )
    return figure


def gain_figure(features: Sequence[RankedFeature]) -> "Figure":
    best = features[:_MOST_BARS]
    figure, axes = new_figure(title="The most telling features", x_label="Information gain (bits)")
    axes.barh(range(len(best)), [each.gain for each in best], color=BLUE)
    axes.set_yticks(range(len(best)), [shortened(each.name, 40) for each in best], parse_math=False, fontsize=8)
    axes.invert_yaxis()
    return figure


def models_figure(trials: Sequence[TrialScore]) -> "Figure":
    figure, axes = new_figure(title="Kinds of model", x_label="Score out of fold, with its 95% interval")
    marks = []
    for shift, colour, scores in _series(trials):
        value, low, high = scores.T
        places = np.arange(len(trials)) + shift
        axes.hlines(places, low, high, color=colour, linewidth=1.2)
        marks += axes.plot(value, places, "o", color=colour, markersize=4)
    axes.set_yticks(range(len(trials)), [each.model for each in trials], parse_math=False)
    axes.invert_yaxis()
    axes.locator_params(axis="x", nbins=4)
    add_legend(axes, marks, ["Accuracy", "Macro-F1"], "upper left", (1, 1))
    return figure


def feature_count_figure(trials: Sequence[TrialScore]) -> "Figure":
    figure, axes = new_figure(
        title="Numbers of features", x_label="Best features, chosen inside each fold", y_label="Score, out of fold"
    )
    counts, lines = [each.features for each in trials], []
    for _, colour, scores in _series(trials):
        axes.fill_between(counts, scores[:, 1], scores[:, 2], color=colour, alpha=0.15, linewidth=0)
        lines += axes.plot(counts, scores[:, 0], "o-", color=colour, markersize=4)
    count_axis(axes, counts)
    add_legend(axes, lines, ["Accuracy", "Macro-F1"], "lower right")
    return figure


def regions_figure(
    slices: Sequence[Regions],
    points: NDArray[np.float32],
    truth: NDArray[np.intp],
    names: list[str],
    examples: Examples,
) -> "Figure":
    """A panel for each slice, with the cells that lie nearest to its level."""
    from matplotlib.colors import to_rgba_array
    from matplotlib.lines import Line2D

    flat = slices[0].level is None
    size = (7.5, 4.4) if flat else (max(3.5 * len(slices), HALF_WIDTH), 3.4)
    figure, first = new_figure(size=size)
    first.remove()
    title = f"Decision regions on the best {len(names)} features"
    figure.suptitle(title, x=0.01, ha="left", color=INK, fontsize=11, fontweight="bold")
    colours = to_rgba_array(examples.colours)
    nearest = np.abs(points[:, -1:] - [each.level or 0 for each in slices]).argmin(axis=1)
    for index, (x, y, level, called) in enumerate(slices):
        axes = figure.add_subplot(1, len(slices), index + 1)
        extent = float(x[0]), float(x[-1]), float(y[0]), float(y[-1])
        axes.imshow(colours[called], extent=extent, origin="lower", aspect="auto", alpha=0.3)
        own = nearest == index
        axes.scatter(points[own, 0], points[own, 1], s=9, c=colours[truth[own]], edgecolors="white", linewidths=0.25)
        axes.set(xlim=extent[:2], ylim=extent[2:])
        style: dict[str, Any] = {"parse_math": False, "color": INK, "fontsize": 9}
        axes.set_title("" if flat else f"{shortened(names[2], 32)} = {level:.3g}", loc="left", **style)
        axes.set_xlabel(shortened(names[0], 44), **style)
        axes.set_ylabel("" if index else shortened(names[1], 44), **style)
        axes.spines[:].set_color(FAINT)
        axes.tick_params(color=FAINT, labelcolor=MUTED, labelsize=8)
    if flat:
        largest = np.sort(np.argsort(-examples.counts, kind="stable")[:24])
        dots = [Line2D([], [], marker="o", linestyle="", color=examples.colours[code]) for code in largest]
        add_legend(
            axes, dots, [shortened(examples.classes[code], _LONGEST_CLASS) for code in largest], "upper left", (1, 1)
        )
    return figure


def _series(trials: Sequence[TrialScore]) -> list[tuple[float, str, NDArray[np.float64]]]:
    return [
        (-0.15, BLUE, np.array([each.accuracy for each in trials])),
        (0.15, ORANGE, np.array([each.macro_f1 for each in trials])),
    ]
