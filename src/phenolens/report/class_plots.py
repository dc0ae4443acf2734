"""Plots whose axes are classes or groups."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from phenolens.report.figures import BLUE, HALF_WIDTH, INK, add_colour_bar, new_figure
from phenolens.report.page import shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_WRITTEN = 12  # Columns that leave room for a number in each square.
_MOST_COUNTED = 30
_MOST_IN_A_SMALL_MAP = 10_000
_LETTERS_ACROSS = 36
_TALLEST = 14  # Inches.


def matrix_map(
    values: ArrayLike,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    label: str,
    title: str = "",
    x_label: str = "",
    y_label: str = "",
    centred: bool = False,
    counts: Sequence[Sequence[int]] | None = None,
) -> "Figure":
    """A heat map with named rows and columns. `centred` puts white at zero; a missing value is grey.

    `counts` are written in the squares in place of the values, and zeros are not.
    """
    grid = np.ma.masked_invalid(np.asarray(values, np.float64))
    width = min(2 * HALF_WIDTH, max(HALF_WIDTH, 3.2 + 0.3 * len(columns)))
    height = min(2 + 0.28 * len(rows), _TALLEST)
    figure, axes = new_figure(title=title, x_label=x_label, y_label=y_label, size=(width, height))
    reach = float(np.abs(grid.filled(0)).max()) or 1.0
    colours, low = ("RdBu_r", -reach) if centred else ("viridis", min(0.0, float(grid.filled(0).min())))
    picture = axes.imshow(grid, cmap=colours, vmin=low, vmax=reach, aspect="auto", interpolation="nearest")
    axes.set_facecolor("#d9dde3")
    crowded = len(columns) * (2 + max(map(len, columns), default=0)) > _LETTERS_ACROSS
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(range(len(columns)), columns, parse_math=False, **slant)
    axes.set_yticks(range(len(rows)), rows, parse_math=False)
    axes.tick_params(length=0, labelsize=float(np.clip(400 / max(grid.shape), 3, 9)))
    axes.spines[:].set_visible(False)
    written = ~np.ma.getmaskarray(grid) if counts is None else np.asarray(counts) > 0
    for row, column in np.argwhere(written) if len(columns) <= (_MOST_COUNTED if counts else _MOST_WRITTEN) else ():
        value = float(grid[row, column])
        dark = np.dot(picture.to_rgba(np.array(value))[:3], (0.3, 0.59, 0.11)) < 0.5
        text = str(counts[row][column]) if counts else shown(round(value, 2 if reach <= 1 else 1) + 0)
        colour = "white" if dark else INK
        axes.text(column, row, text, ha="center", va="center", fontsize=7, color=colour, in_layout=False)
    add_colour_bar(axes, picture, label)
    return figure


def strip_plot(groups: Mapping[str, ArrayLike], *, label: str, title: str = "") -> "Figure":
    """A dot for each value, and a bar at each group's median."""
    figure, axes = new_figure(title=title, y_label=label)
    for place, given in enumerate(groups.values()):
        values = np.asarray(given, np.float64)
        if (values := values[np.isfinite(values)]).size:
            spread = (np.arange(values.size) * 0.618 % 1 - 0.5) * 0.3
            axes.plot(place + spread, values, "o", color=BLUE, markersize=5, alpha=0.75, markeredgewidth=0)
            axes.hlines(np.median(values), place - 0.25, place + 0.25, color=INK)
    axes.set_xticks(range(len(groups)), list(groups), parse_math=False)
    axes.set_xlim(-0.6, len(groups) - 0.4)
    return figure


def class_map(
    points: ArrayLike, codes: ArrayLike, colours: Mapping[str, str], *, unit: str, title: str = ""
) -> "Figure":
    """Cells as dots in their classes' colours, y downwards. `colours` is by class, in the order of the codes."""
    from matplotlib.colors import to_rgba_array
    from matplotlib.lines import Line2D

    step = max(1, len(np.asarray(codes)) // 60_000)
    (x, y), kinds = np.asarray(points)[::step].T, np.asarray(codes)[::step]
    small = len(x) <= _MOST_IN_A_SMALL_MAP and len(colours) <= _MOST_WRITTEN
    size = (HALF_WIDTH, 3.9) if small else (8.6, 5.4)
    figure, axes = new_figure(title=title, x_label=f"x ({unit})", y_label=f"y ({unit})", size=size)
    dots = to_rgba_array(list(colours.values()))[kinds]
    axes.scatter(x, y, c=dots, s=float(np.clip(1400 * size[1] ** 2 / len(x), 0.6, 20)), linewidths=0)
    axes.set_aspect("equal")
    axes.invert_yaxis()
    keys = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in colours.values()]
    legend = axes.legend(
        keys, colours, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8, ncols=1 + len(keys) // 26
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
