"""What was predicted against what is known."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from phenolens.profiling.interpret.drawing import dot_size
from phenolens.profiling.table import Floats
from phenolens.report.class_plots import matrix_map
from phenolens.report.figures import BLUE, FAINT, new_figure, shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CLASSES = 20


def confusion_plot(known: pl.Series, called: pl.Series, title: str) -> "Figure":
    """The commonest known classes against their calls. Calls of any other class share the last column."""
    counts = known.alias("known").value_counts().sort("count", "known", descending=[True, False])
    classes = sorted(counts["known"][:MOST_CLASSES])
    places, confusion = {name: place for place, name in enumerate(classes)}, np.zeros((len(classes), len(classes) + 1))
    for truth, call in zip(known, called, strict=True):
        if truth in places:
            confusion[places[truth], places.get(call, -1)] += 1
    confusion = confusion if confusion[:, -1].any() else confusion[:, :-1]
    names = [shortened(str(name), 28) for name in classes]
    return matrix_map(
        confusion / confusion.sum(axis=1, keepdims=True),
        names,
        [*names, "another"][: confusion.shape[1]],
        label="Share of the row",
        title=title if len(classes) == counts.height else f"{title}: {len(classes)} of {counts.height} classes",
        x_label="Called",
        y_label="Known",
        counts=confusion.astype(int).tolist(),
    )


def scatter_plot(known: Floats, predicted: Floats, name: str, title: str) -> "Figure":
    figure, axes = new_figure(title=title, x_label=f"Known {name}", y_label=f"Predicted {name}")
    axes.axline((known[0], known[0]), slope=1, color=FAINT, label="Equal")
    axes.scatter(known, predicted, s=dot_size(len(known)), color=BLUE, linewidths=0, alpha=0.8)
    axes.legend(frameon=False, fontsize=8)
    return figure
