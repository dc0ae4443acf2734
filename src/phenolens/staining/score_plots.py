"""Plots of how a virtual stain agrees with the real one, and of how its training went."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from phenolens.report.figures import BLUE, FAINT, MUTED, ORANGE, add_colour_bar, new_figure
from phenolens.staining.evaluation import BASELINE, MODEL, Evaluation, Judged
from phenolens.staining.fitting import Fit
from phenolens.staining.model import Calibration
from phenolens.stats.sampling import evenly

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DOTS = 3000


def slide_maps(tiles: Sequence[Judged], calibration: Calibration) -> Iterator["Figure"]:
    """For each marker, one slide's real tile means and then its predicted ones, over the same range."""
    from matplotlib.collections import PolyCollection

    size, unit = (calibration.resolution, "µm") if calibration.resolution else (1, "px")
    corners = size * np.array([tile.box for tile in tiles])[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    for place, marker in enumerate(calibration.stain.markers):
        means = np.array([tile.comparisons[MODEL, place, :2] for tile in tiles])
        for kind, values in zip(("real", "predicted"), means.T, strict=True):
            figure, axes = new_figure(title=f"{marker}: {kind}", x_label=f"x ({unit})", y_label=f"y ({unit})")
            squares = PolyCollection(list(corners), array=values, clim=(0, means.max()), antialiased=False)
            axes.add_collection(squares)
            axes.set(xlim=(0, corners[..., 0].max()), ylim=(corners[..., 1].max(), 0), aspect="equal")
            add_colour_bar(axes, squares, f"Mean ({calibration.stain.unit})")
            yield figure


def agreement_plot(evaluation: Evaluation, marker: int) -> "Figure":
    stain = evaluation.calibration.stain
    means = np.array([tile.comparisons[:, marker, :2] for tile in evenly(evaluation.tiles, _MOST_DOTS)])
    figure, axes = new_figure(
        title=f"{stain.markers[marker]}: mean of each tile",
        x_label=f"Real ({stain.unit})",
        y_label=f"Predicted ({stain.unit})",
    )
    axes.plot(*[(means.min(), means.max())] * 2, color=MUTED, linewidth=0.8, label="Equal")
    for method, colour, name in ((BASELINE, FAINT, "Linear baseline"), (MODEL, BLUE, "Model")):
        axes.plot(*means[:, method].T, ".", color=colour, markersize=6, markeredgewidth=0, label=name)
    axes.legend(fontsize=9)
    return figure


def loss_plot(fit: Fit) -> "Figure":
    figure, axes = new_figure(title="Losses", x_label="Step", y_label="Mean loss on training batches")
    parts = np.array_split(np.arange(len(fit.losses)), min(len(fit.losses), 100))
    means = np.array([fit.losses[part].mean(axis=0) for part in parts])
    for line, colour, name in zip(means.T, (BLUE, ORANGE), ("Generator", "Discriminator"), strict=True):
        if np.isfinite(line).any():
            axes.plot([part[-1] + 1 for part in parts], line, ".-", color=colour, markersize=2, label=name)
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False, fontsize=9)
    return figure


def checks_plot(fit: Fit) -> "Figure":
    figure, axes = new_figure(title="Held-out tiles", x_label="Step", y_label="Mean over markers")
    steps, _, pearson, f1, _ = zip(*fit.checks, strict=True)
    axes.plot(steps, pearson, "o-", color=BLUE, markersize=4, label="Tile Pearson")
    axes.plot(steps, f1, "o-", color=ORANGE, markersize=4, label="Cell F1")
    axes.axvline(fit.best.steps, color=MUTED, linewidth=0.8, linestyle="--", label="Kept")
    axes.set_xlim(0, 1.05 * steps[-1])
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False, fontsize=9)
    return figure
