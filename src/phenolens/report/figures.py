"""The plots that reports share. They use no pyplot and no global settings, and never read text as maths."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.errors import counted
from phenolens.imaging.tiling import Box
from phenolens.wells import ROW_NAMES, Well, plate_shape

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.figure import Figure

BLUE = "#0b6aa2"
ORANGE = "#d55e00"
GREEN = "#009e73"
INK = "#1b2430"
MUTED = "#566273"
FAINT = "#b4bcc8"
SHARES = -0.02, 1.02
"""The limits of an axis from 0 to 1."""
HALF_WIDTH = 5.3
"""Inches. Two plots of this width stand side by side in a report."""

_TEXT: dict[str, Any] = {"parse_math": False, "color": INK, "fontsize": 10}
_FEW_DOTS, _MOST_DOTS = 1000, 5000


def new_figure(
    *, title: str = "", x_label: str = "", y_label: str = "", size: tuple[float, float] = (HALF_WIDTH, 3.4)
) -> tuple["Figure", "Axes"]:
    """An empty plot in the reports' style. `size` is in inches."""
    from phenolens.report.canvas import Canvas

    figure = Canvas(figsize=size, layout="compressed")
    axes = figure.add_subplot()
    # Left to place a title itself, matplotlib measures every tick again. No "1e6" above the axis can be in its way.
    axes.set_title(title, loc="left", y=1, **_TEXT).set(fontsize=11, fontweight="bold")
    axes.ticklabel_format(axis="y", style="plain", useOffset=False)
    axes.set_xlabel(x_label, **_TEXT)
    axes.set_ylabel(y_label, **_TEXT)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(FAINT)
    axes.tick_params(color=FAINT, labelcolor=MUTED, labelsize=9)
    return figure, axes


def plate_heat_map(values: Mapping[Well, float], *, title: str, label: str) -> "Figure":
    """The smallest standard plate that holds the wells. One that is absent or NaN is a grey cross."""
    from matplotlib.transforms import ScaledTranslation

    rows, columns = plate_shape(values)
    grid = np.full((rows, columns), np.nan)
    for well, value in values.items():
        grid[well.row - 1, well.column - 1] = value
    figure, axes = new_figure(title=title, size=(HALF_WIDTH, 3.4) if columns <= 12 else (8.6, 5.4))
    mesh = axes.pcolormesh(
        np.arange(columns + 1) - 0.5,
        np.arange(rows + 1) - 0.5,
        np.ma.masked_invalid(grid),
        cmap="viridis",
        edgecolors="white",
        linewidth=min(1.5, 16 / columns),
    )
    absent_rows, absent_columns = np.nonzero(~np.isfinite(grid))
    axes.plot(absent_columns, absent_rows, "x", color=FAINT, markersize=min(6, 130 / columns))
    step = 2 if columns > 24 else 1
    axes.tick_params(left=False, bottom=False, length=0)
    axes.set_xticks(range(0, columns, step), [str(column + 1) for column in range(0, columns, step)])
    axes.set_yticks(range(0, rows, step), ROW_NAMES[:rows:step])
    axes.set(aspect="equal", xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
    axes.spines[:].set_visible(False)
    # As with the title: a label that has its place costs no measuring of ticks.
    axes.xaxis.set_label_coords(1, 0, axes.transAxes + ScaledTranslation(0, -0.25, figure.dpi_scale_trans))
    axes.yaxis.set_label_coords(0, 0)
    if len(absent_rows):
        axes.set_xlabel(f"× no value ({counted(len(absent_rows), 'well')})", color=MUTED, fontsize=9, ha="right")
    if len(absent_rows) < grid.size:
        add_colour_bar(axes, mesh, label)
    return figure


def histogram(values: ArrayLike, *, label: str, counting: str = "Cells", title: str = "") -> "Figure":
    """A distribution and its median. Far outliers and missing values are counted in a note, not drawn."""
    given = np.asarray(values, np.float64).ravel()
    finite = given[np.isfinite(given)]
    figure, axes = new_figure(title=title, x_label=label, y_label=counting)
    notes = []
    if finite.size:
        counts, edges = np.histogram(finite, _bin_edges(finite))
        axes.stairs(counts, edges, fill=True, color=BLUE)
        median = float(np.median(finite))
        axes.axvline(median, color="#e69f00", linewidth=1.5)
        axes.locator_params(axis="y", integer=True, nbins=5)
        axes.locator_params(axis="x", nbins=6)
        notes.append(f"median {median:,.0f}" if abs(median) >= 100 else f"median {median:.3g}")
        if beyond := finite.size - counts.sum():
            notes.append(f"{beyond:,} beyond the axis")
    if missing := given.size - finite.size:
        notes.append(f"{missing:,} missing")
    axes.set_title(", ".join(notes) or "no values", loc="right", y=1, color=MUTED, fontsize=9)
    return figure


def cell_map(
    x: ArrayLike,
    y: ArrayLike,
    bounds: Box,
    *,
    pixel_size: float | None,
    background: NDArray[np.uint8] | None = None,
    title: str = "",
) -> "Figure":
    """Where a slide's cells lie: a dot each up to 5,000, and their density beyond that.

    `x` and `y` are in pixels. `background` is an RGB picture of all of `bounds`, at any resolution.
    """
    scale, unit = (pixel_size, "µm") if pixel_size else (1.0, "pixels")
    left, top, right, bottom = ((edge - 0.5) * scale for edge in bounds)
    extent = left, right, bottom, top
    across, down = np.asarray(x, np.float64) * scale, np.asarray(y, np.float64) * scale
    height = float(np.clip(5.4 * bounds.height / bounds.width, 1.6, 6.4)) + 0.7
    figure, axes = new_figure(title=title, x_label=f"x ({unit})", y_label=f"y ({unit})", size=(7.2, height))
    if background is not None:
        axes.imshow(background, extent=extent)
    if across.size <= _MOST_DOTS:
        colour = BLUE if background is None else "#ff5a00"
        axes.plot(across, down, ".", color=colour, markersize=7 if across.size < _FEW_DOTS else 3.5, markeredgewidth=0)
    else:
        # Square bins that hold ten cells on average, so that the map shows structure and not chance.
        side = np.sqrt(bounds.width * bounds.height / min(across.size / 10, 40_000))
        bins = max(round(bounds.height / side), 1), max(round(bounds.width / side), 1)
        counts = np.histogram2d(down, across, bins, ((top, bottom), (left, right)))[0]
        bin_area = (right - left) * (bottom - top) / counts.size / 1e6
        density = axes.imshow(
            np.ma.masked_equal(counts, 0) / bin_area,
            extent=extent,
            cmap="viridis",
            vmin=0,
            alpha=1 if background is None else 0.6,
            interpolation="nearest",
        )
        add_colour_bar(axes, density, "Cells per mm²" if pixel_size else "Cells per million pixels")
    axes.set(aspect="equal", xlim=(left, right), ylim=(bottom, top))
    return figure


def _bin_edges(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Bins over all but far outliers. Whole numbers get bins of whole width, lest some hold more of them."""
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    reach = (high - low) / 2 or np.inf
    low, high = max(values.min(), low - reach), min(values.max(), high + reach)
    bins = int(np.clip(2 * np.sqrt(values.size), 8, 60))
    if low == high or np.array_equal(values, np.round(values)):
        width = np.ceil((high - low + 1) / bins)
        return np.asarray(low - 0.5 + width * np.arange((high - low) // width + 2))
    return np.linspace(low, high, bins + 1)


def add_colour_bar(axes: "Axes", colours: "ScalarMappable", label: str) -> None:
    bar = axes.figure.colorbar(colours, cax=axes.inset_axes((1.03, 0, 0.03, 1)))
    bar.set_label(label, **_TEXT)
    bar.ax.spines[:].set_visible(False)
    bar.ax.xaxis.set_visible(False)
    bar.ax.tick_params(color=FAINT, labelcolor=MUTED, labelsize=9)
    bar.ax.locator_params(nbins=5)


def add_legend(
    axes: "Axes", marks: Sequence["Artist"], names: Sequence[str], place: Any, anchor: tuple[int, int] | None = None
) -> None:
    # The frame has no edge, and keeps lines from running through the text.
    legend = axes.legend(marks, names, loc=place, bbox_to_anchor=anchor, edgecolor="none", fontsize=7.5, labelcolor=INK)
    for text in legend.get_texts():
        text.set_parse_math(False)


def add_diagonal(axes: "Axes") -> "Artist":
    """Chance in a ROC curve, or perfect agreement of two shares."""
    axes.set(xlim=SHARES, ylim=SHARES)
    return axes.plot([0, 1], [0, 1], "--", color=FAINT, zorder=0)[0]


def count_axis(axes: "Axes", counts: Sequence[int]) -> None:
    """A logarithmic x axis with these ascending counts as its ticks, but for one that would crowd the last."""
    axes.set_xscale("log")
    apart = [count for count in counts[:-1] if count < counts[-1] / 1.4] + [counts[-1]]
    axes.set_xticks(apart, [f"{count:,}" for count in apart])
    axes.minorticks_off()


def shortened(name: str, most: int) -> str:
    """Both ends of a long name stay, as the dose or the channel comes last.

    >>> shortened("Cells_Texture_Contrast_AGP", 15)
    'Cells_T…ast_AGP'
    """
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-((most - 1) // 2) :]}"
