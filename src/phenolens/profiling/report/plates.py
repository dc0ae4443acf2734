"""Plots that show effects of plates and of places on them."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from phenolens.columns import PLATE, WELL, bare
from phenolens.profiling.compare.metrics import pairwise
from phenolens.profiling.interpret.drawing import add_shares, name_rows
from phenolens.profiling.interpret.rows import completed
from phenolens.profiling.table import Floats, Profiles, ProfilesLike, group_rows
from phenolens.report.figures import BLUE, HALF_WIDTH, INK, ORANGE, add_colour_bar, new_figure, plate_heat_map
from phenolens.wells import parse_well

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_WELLS = 600
_MOST_NAMED = 24


def layout_map(wells: pl.Series, values: ArrayLike, *, title: str, label: str) -> "Figure":
    """A heat map of a plate. A well that occurs several times, as on several plates, shows its median."""
    table = pl.DataFrame({"well": wells, "value": np.asarray(values, np.float64)}, nan_to_null=True).drop_nulls()
    medians = table.group_by("well").median().rows()
    figure = plate_heat_map(
        {place: value for well, value in medians if (place := parse_well(well))}, title=title, label=label
    )
    if figure.get_figwidth() > HALF_WIDTH:
        figure.set_size_inches(HALF_WIDTH, 3.4)
        figure.axes[0].tick_params(labelsize=6)
    return figure


def correlation_map(table: ProfilesLike, by: str = PLATE, *, title: str = "All wells") -> "Figure":
    """Each well against each, sorted by the column `by` and then by plate and well. Blocks are effects of batches."""
    profiles, correlations = _correlated(table, by)
    keys, codes = profiles.groups([by])
    label = f"Wells, by {bare(keys.columns[0])}" if keys.height > 1 else "Wells, row by row"
    figure, axes = new_figure(title=title, x_label=label, size=(HALF_WIDTH, 4.2))
    add_colour_bar(axes, axes.imshow(correlations, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none"), "Pearson's r")
    axes.set(xticks=[], yticks=[])
    if 1 < keys.height <= _MOST_NAMED:
        members = group_rows(codes)
        name_rows(axes, [str(name) for name in keys.to_series()], 7, 20, places=[rows.mean() for rows in members])
        for edge in (rows[0] - 0.5 for rows in members[1:]):
            axes.axhline(edge, color=INK, linewidth=0.4)
            axes.axvline(edge, color=INK, linewidth=0.4)
    return figure


def plate_pairs_plot(table: ProfilesLike, compound: str, *, title: str = "Plate effects") -> "Figure":
    """Correlations of wells with different compounds, on one plate and on two. Without plate effects they agree."""
    profiles, correlations = _correlated(table, PLATE)
    plates, compounds = (profiles.groups([name])[1] for name in (PLATE, compound))
    unrelated, together = (
        np.triu(compounds[:, None] != compounds) & np.isfinite(correlations),
        plates[:, None] == plates,
    )
    figure, axes = new_figure(title=title, x_label="Pearson's r of two wells", y_label="Share of the pairs")
    for name, pairs, colour in (("Across plates", ~together, BLUE), ("Within a plate", together, ORANGE)):
        if (values := correlations[unrelated & pairs]).size:
            add_shares(axes, values, np.linspace(-1, 1, 41), colour, f"{name}: median {np.median(values):.2f}")
    if unrelated.any():
        axes.legend(frameon=False, fontsize=8, loc="upper left")
    axes.margins(y=0.25)
    return figure


def _correlated(table: ProfilesLike, by: str) -> tuple[Profiles, Floats]:
    """Of evenly spaced wells, on features standardised over them so that units do not matter."""
    profiles = Profiles.of(table)
    codes = profiles.groups([by, *(name for name in (PLATE, WELL) if name in profiles.metadata.columns)])[1]
    order, count = np.argsort(codes, kind="stable"), min(len(codes), MOST_WELLS)
    profiles = completed(profiles.take(order[np.arange(count) * len(order) // count]))
    scaled = (profiles.values - profiles.values.mean(axis=0)) / profiles.values.std(axis=0)
    return profiles, np.asarray(pairwise(scaled, "pearson"), np.float64)
