"""What the plots of profiles share. Users' names are never read as maths."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from phenolens.columns import bare
from phenolens.display import Described
from phenolens.phenotyping.palette import PALETTE
from phenolens.profiling.table import Floats
from phenolens.report.figures import FAINT, MUTED, shortened
from phenolens.report.page import plot_uri

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LONGEST = 34
OTHERS = "Others"


class Plotted(Described):
    """A notebook shows its facts and its plot."""

    @abstractmethod
    def plot(self) -> "Figure":
        """As a matplotlib figure."""

    def _html(self, facts: dict[str, str]) -> str:
        figure = self.plot()
        return f'{super()._html(facts)}<img src="{plot_uri(figure)}" alt="" style="width: {figure.get_figwidth()}in">'


def class_colours(labels: pl.Series, first: Sequence[str] = ()) -> tuple[list[str], dict[str, str]]:
    """A colour for each label, and the legend. Those `first`, then the commonest, have their own; the rest are grey."""
    texts = labels.cast(pl.String).alias("label")
    counts = texts.drop_nulls().value_counts().sort("count", "label", descending=[True, False])
    present = dict.fromkeys(counts["label"])
    chosen = list(dict.fromkeys([*(name for name in first if name in present), *present]))
    legend = dict(zip(sorted(chosen[: len(PALETTE)]), PALETTE, strict=False))
    colours = [legend.get(text, FAINT) for text in texts]
    return colours, legend | ({OTHERS: FAINT} if FAINT in colours else {})


def colour_legend(
    axes: "Axes", colours: Mapping[str, str], title: str = "", most: int = _LONGEST, **where: Any
) -> None:
    """Dots and their names, by default to the right of the plot."""
    from matplotlib.lines import Line2D

    keys = [Line2D([], [], marker="o", linestyle="", color=colour, markersize=5) for colour in colours.values()]
    where = where or {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    names = [shortened(name, most) for name in colours]
    legend = axes.legend(keys, names, title=bare(title), frameon=False, fontsize=8, handletextpad=0.1, **where)
    legend.get_title().set(fontsize=8, color=MUTED, parse_math=False)
    for text in legend.get_texts():
        text.set_parse_math(False)


def name_rows(
    axes: "Axes", names: Sequence[str], size: float = 8, most: int = _LONGEST, places: Sequence[float] = ()
) -> None:
    axes.set_yticks(
        places or range(len(names)), [shortened(name, most) for name in names], parse_math=False, fontsize=size
    )


def add_shares(axes: "Axes", values: Floats, edges: Floats, colour: str, label: str) -> None:
    """A histogram of shares, through which others can be seen."""
    axes.stairs(np.histogram(values, edges)[0] / len(values), edges, fill=True, alpha=0.5, color=colour, label=label)


def dot_size(count: int) -> float:
    """In square points, for so many dots in one plot."""
    return float(np.clip(12_000 / max(count, 1), 2, 26))
