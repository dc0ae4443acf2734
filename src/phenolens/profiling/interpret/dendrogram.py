"""Hierarchical clustering with bootstrap support (Felsenstein 1985), drawn beside its heat map."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.profiling.compare.metrics import Metric, find_metric, pairwise
from phenolens.profiling.compare.rows import Columns
from phenolens.profiling.interpret.drawing import Plotted, class_colours, colour_legend
from phenolens.profiling.interpret.rows import completed, groups_of
from phenolens.profiling.table import Floats, Indices, ProfilesLike, group_sums
from phenolens.report.figures import FAINT, INK, MUTED, new_figure, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FIRM = 0.9
"""The support from which a branch is drawn dark."""
_MOST_NAMED = 150
_LETTERS = 120  # Of one point's size, to the inch.
_MOST_LEAVES = 5000


@dataclass(frozen=True, eq=False)
class Dendrogram(Plotted):
    """Treatments or features, joined from the most alike on."""

    names: list[str]
    similarity: Floats
    """Of each leaf to each, in the order of `names`. A distance is negated."""
    linkage: Floats
    """SciPy's: a row for each merge."""
    support: Floats
    """For each merge, the share of resamples in which exactly its leaves form a branch."""
    measure: str
    is_distance: bool = False
    labels: pl.Series | None = None
    """What is known of each leaf, shown as a colour."""

    @property
    def order(self) -> Indices:
        from scipy.cluster.hierarchy import leaves_list

        return np.asarray(leaves_list(self.linkage), np.intp)

    @property
    def table(self) -> pl.DataFrame:
        """A row for each branch, from the leaves up: its `size`, `height`, `support` and `members`."""
        members = [[name] for name in self.names]
        for left, right in self.linkage[:, :2].astype(int).tolist():
            members.append(members[left] + members[right])
        columns = {"size": self.linkage[:, 3].astype(int), "height": self.linkage[:, 2], "support": self.support}
        return pl.DataFrame(columns | {"members": members[len(self.names) :]}, nan_to_null=True)

    def facts(self) -> dict[str, str]:
        nearest = " and ".join(self.names[leaf] for leaf in self.linkage[0, :2].astype(int))
        facts = {"Leaves": f"{len(self.names):,}, by {self.measure.lower()}", "Most alike": nearest}
        if np.isfinite(support := self.support[:-1]).any():
            facts["Firm branches"] = f"{(support >= FIRM).sum()} of {len(support)} recur in {FIRM:.0%} of the resamples"
        return facts

    def plot(self, title: str = "Dendrogram") -> "Figure":
        count, order = len(self.names), self.order
        side = float(np.clip(2 + 0.085 * count, 3.2, 7.4))
        names = [self.names[leaf] for leaf in order] if count <= _MOST_NAMED else []
        size = min(7, 62 * side / count)
        room = float(np.clip(size * max(map(len, names), default=0) / _LETTERS, 2, 9.4 - side))
        figure, axes = new_figure(size=(side + 1.2 + room, side + 1.2))
        figure.set_layout_engine(None)  # A hundred names are slow to measure, and the places below leave them room.
        width, height = figure.get_size_inches()

        def box(left: float, bottom: float, across: float, up: float) -> tuple[float, float, float, float]:
            return left / width, bottom / height, across / width, up / height

        axes.set_position(box(1.15, 0.9, side, side))
        shown = self.similarity[np.ix_(order, order)]
        if self.is_distance:
            picture = axes.imshow(-shown, cmap="viridis_r", interpolation="nearest")
        else:
            picture = axes.imshow(shown, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
        axes.set_axis_off()
        for row, name in enumerate(names):  # As ticks, each would bring four hidden artists along.
            text = shortened(name, round(_LETTERS * room / size))
            axes.text(count * (1 + 0.05 / side) - 0.5, row, text, va="center", size=size, color=INK, parse_math=False)
        branches = figure.add_axes(box(0.05, 0.9, 1.08, side))
        figure.suptitle(title, x=0.01, y=0.995, ha="left", fontsize=11, fontweight="bold", color=INK, parse_math=False)
        self._draw_branches(branches)
        bar = figure.colorbar(picture, figure.add_axes(box(side + 1.4, 0.55, 1.6, 0.1)), orientation="horizontal")
        bar.set_label(self.measure, fontsize=8, color=INK)
        bar.ax.tick_params(labelsize=8, color=FAINT, labelcolor=MUTED)
        bar.ax.spines[:].set_visible(False)
        if self.labels is not None:
            colours, legend = class_colours(self.labels)
            strip = figure.add_axes(box(1.15, 0.78, side, 0.1), xlim=(0, count), ylim=(0, 1))
            strip.bar(range(count), 1, 1, align="edge", color=[colours[leaf] for leaf in order])
            strip.set_axis_off()
            columns = -(-len(legend) // 4)
            most = int(_LETTERS / 8 * (side / columns - 0.3))
            colour_legend(
                strip,
                legend,
                most=most,
                loc="upper center",
                bbox_to_anchor=(0.5, 0.6),
                ncols=columns,
                columnspacing=0.5,
            )
        return figure

    def _draw_branches(self, axes: "Axes") -> None:
        from matplotlib.collections import LineCollection

        count = len(self.names)
        places, heights = np.argsort(self.order).astype(float).tolist(), [0.0] * count
        forks = []
        for left, right, height in self.linkage[:, :3].tolist():
            (x, y), (other_x, other_y) = ((heights[int(end)], places[int(end)]) for end in (left, right))
            forks.append([(x, y), (height, y), (height, other_y), (other_x, other_y)])
            places.append((y + other_y) / 2)
            heights.append(height)
        firm = ~(self.support < FIRM)
        axes.add_collection(
            LineCollection(forks, colors=np.where(firm, INK, FAINT).tolist(), linewidths=0.7 + 0.5 * firm)
        )
        axes.set(xlim=(1.03 * max(heights) or 1, 0), ylim=(count - 0.5, -0.5))
        axes.set_axis_off()
        if np.isfinite(self.support).all():
            legend = {f"{FIRM:.0%} or more": INK, "less": FAINT}
            colour_legend(axes, legend, "Support", loc="upper left", bbox_to_anchor=(-0.1, 0))


def dendrogram(
    table: ProfilesLike,
    by: Columns,
    *,
    labels: str | None = None,
    metric: str | Metric = "cosine",
    resamples: int = 100,
    seed: int = 0,
) -> Dendrogram:
    """Cluster the mean profiles of the groups of rows that share `by`, by average linkage.

    Each resample draws anew both the features and each group's rows, so give wells and not a consensus where you
    can. Rows with a blank first column are left out. `labels` is a column to show beside the leaves.

    >>> wells = pl.DataFrame({"drug": ["a", "b", "c"], "p": [1, 2, -1], "q": [2, 5, -3], "r": [3, 6, -1]})
    >>> dendrogram(wells, "drug").table["members"][0].to_list()
    ['a', 'b']
    """
    profiles = completed(table)
    names, codes, _, _ = groups_of(profiles, by)
    order, sizes = np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :], np.bincount(codes[codes >= 0])
    values, codes, starts = np.ascontiguousarray(profiles.values[order]), codes[order], np.cumsum(sizes) - sizes

    def means(rows: Indices) -> Floats:
        return np.asarray(group_sums(values[rows], codes, len(names)) / sizes[:, None])

    tree = _clustered(means(np.arange(len(codes))), names, metric)
    random = np.random.default_rng(seed)
    keys = random.integers(2**64, size=len(names), dtype=np.uint64)
    own, found = _branch_keys(tree.linkage, keys), np.zeros(len(tree.linkage))
    for _ in range(resamples):
        drawn = means(starts[codes] + random.integers(sizes[codes]))
        drawn = drawn[:, random.integers(values.shape[1], size=values.shape[1])]
        found += np.isin(own, _branch_keys(_linkage(pairwise(drawn, metric), tree.is_distance), keys))
    known = None if labels is None else profiles.column(labels).gather(order[starts])
    return replace(tree, support=found / resamples if resamples else tree.support, labels=known)


def feature_dendrogram(table: ProfilesLike, *, metric: str | Metric = "spearman") -> Dendrogram:
    """Cluster the features by how they rise and fall together over the rows."""
    profiles = completed(table)
    return _clustered(profiles.values.T, list(profiles.features), metric)


def _clustered(values: Floats, names: list[str], metric: str | Metric) -> Dendrogram:
    if not 2 <= len(names) <= _MOST_LEAVES:
        raise InputError(f"A dendrogram takes 2 to {_MOST_LEAVES:,} leaves, not {len(names):,}. Choose other rows.")
    similarity, is_distance = np.asarray(pairwise(values, metric), np.float64), find_metric(metric).is_distance
    kind = "distance" if is_distance else "similarity"
    measure = f"{metric} {kind}" if isinstance(metric, str) else kind
    linkage = _linkage(similarity, is_distance)
    return Dendrogram(names, similarity, linkage, np.full(len(linkage), np.nan), measure.capitalize(), is_distance)


def _linkage(similarity: NDArray[np.floating], is_distance: bool) -> Floats:
    """A profile with no direction is taken to be unrelated to all."""
    from scipy.cluster.hierarchy import linkage

    pairs = np.nan_to_num(similarity[np.triu_indices(len(similarity), 1)])
    return np.asarray(linkage(np.maximum(-pairs if is_distance else 1 - pairs, 0), "average"))


def _branch_keys(linkage: Floats, keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Each branch as the exclusive or of its leaves' random keys, which is equal only for equal sets."""
    nodes = keys.tolist()
    for left, right in linkage[:, :2].astype(int).tolist():
        nodes.append(nodes[left] ^ nodes[right])
    return np.array(nodes[len(keys) :], np.uint64)
