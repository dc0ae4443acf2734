"""A tree of cell states after SPADE (Qiu et al. 2011), and how treatments move cells along it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from phenolens.columns import find_name
from phenolens.errors import InputError, counted, listing
from phenolens.learning.clustering.prototypes import Prototypes
from phenolens.learning.matrix import Matrix
from phenolens.profiling.compare.rows import Columns
from phenolens.profiling.interpret.drawing import Plotted
from phenolens.profiling.interpret.layouts import spanning_tree, tree_layout
from phenolens.profiling.interpret.maps import leading_components, standardised
from phenolens.profiling.interpret.rows import groups_of
from phenolens.profiling.table import Floats, Indices, Profiles, ProfilesLike, group_sums
from phenolens.report.figures import FAINT, HALF_WIDTH, INK, add_colour_bar, new_figure, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COMPONENTS = 12
_SURVEYED, _NEIGHBOURS = 4000, 10
_OUTLIERS, _SPARSE = 0.01, 0.2
"""The shares of the cells, from the loneliest on, that are left out of the fit, and that are all kept."""
_PRIOR = 0.002
"""Added to each share of cells, so that a node with hardly any shows no great shift."""
_LARGEST_SHIFT = 3


@dataclass(frozen=True, eq=False)
class CellTree(Plotted):
    """Cells in states that a tree joins, and how many each treatment has in each state."""

    cells: Profiles
    nodes: Indices
    """Of each cell."""
    edges: Indices
    """(nodes - 1, 2)."""
    places: Floats
    """Where each node is drawn. Only the edges have a meaning."""
    names: list[str]
    counts: Floats
    """Cells by (treatment, node)."""
    expected: Floats
    """The same as shares of the controls, weighted by how many of the treatment's cells each stratum has."""

    @property
    def shifts(self) -> Floats:
        """By (treatment, node): log2 of the share of its cells over that of its controls."""
        return np.asarray(np.log2((self._shares + _PRIOR) / (self.expected + _PRIOR)))

    @property
    def table(self) -> pl.DataFrame:
        """A row per `treatment` and `node`: its `cells`, their `share`, the `control_share` and the `shift`."""
        treatments, nodes = np.indices(self.counts.shape).reshape(2, -1)
        grids = {"cells": self.counts.astype(int), "share": self._shares, "control_share": self.expected}
        columns = {name: grid.ravel() for name, grid in (grids | {"shift": self.shifts}).items()}
        return pl.DataFrame({"treatment": np.take(self.names, treatments), "node": nodes, **columns}, nan_to_null=True)

    @property
    def _shares(self) -> Floats:
        return np.asarray(self.counts / self.counts.sum(axis=1, keepdims=True))

    @property
    def _most_moving(self) -> list[int]:
        """The treatments, by how many cells they move beyond chance."""
        by_chance = np.sqrt(2 / np.pi * self.expected * (1 - self.expected) / self.counts.sum(axis=1, keepdims=True))
        return list(np.argsort((by_chance - np.abs(self._shares - self.expected)).sum(axis=1), kind="stable"))

    def facts(self) -> dict[str, str]:
        return {
            "Tree": f"{counted(len(self.cells), 'cell')} in {len(self.places)} states",
            "Moving most cells": listing((self.names[each] for each in self._most_moving), 4),
        }

    def plot(self, treatments: Sequence[str] | None = None) -> "Figure":
        """The tree for each treatment, by default the eight that move most cells beyond chance. Area shows cells."""
        from phenolens.report.canvas import Canvas

        moved = self._most_moving[:8]
        if treatments is not None:
            moved = [self.names.index(find_name(name, self.names, kind="treatment")) for name in treatments]
        columns = min(len(moved), 4)
        rows = -(-len(moved) // columns)
        figure = Canvas(figsize=(2.4 * columns + 1, 2.3 * rows + 0.3), layout="compressed")
        figure.suptitle("Where treatments move cells", x=0.01, ha="left", fontsize=11, fontweight="bold", color=INK)
        for place, treatment in enumerate(moved):
            axes = figure.add_subplot(rows, columns, place + 1)
            title = f"{shortened(self.names[treatment], 28)}\n{counted(int(self.counts[treatment].sum()), 'cell')}"
            axes.set_title(title, fontsize=8, color=INK, parse_math=False)
            style = {"cmap": "RdBu_r", "vmin": -_LARGEST_SHIFT, "vmax": _LARGEST_SHIFT}
            dots = self._draw(axes, self._shares[treatment], self.shifts[treatment], **style)
            if place == columns - 1:
                add_colour_bar(axes, dots, "log2 of the share over the controls'")
        return figure

    def plot_feature(self, feature: str) -> "Figure":
        """The tree of all cells, coloured by each node's median."""
        name = find_name(feature, self.cells.features, kind="feature")
        values = pl.DataFrame({"node": self.nodes, "value": self.cells.values[:, self.cells.features.index(name)]})
        medians = dict(values.fill_nan(None).group_by("node").median().rows())
        figure, axes = new_figure(title=f"Tree by {shortened(name, 40)}", size=(HALF_WIDTH, 3.8))
        shares = np.bincount(self.nodes, minlength=len(self.places)) / len(self.nodes)
        colours = np.array([medians.get(node) for node in range(len(self.places))], np.float64)
        add_colour_bar(axes, self._draw(axes, 2 * shares, colours), "Median, as measured")
        return figure

    def _draw(self, axes: "Axes", shares: Floats, colours: Floats, **style: Any) -> Any:
        from matplotlib.collections import LineCollection

        axes.add_collection(LineCollection(list(self.places[self.edges]), colors=FAINT, linewidths=0.8, zorder=0))
        axes.set_axis_off()
        axes.margins(0.08)
        x, y = self.places.T
        return axes.scatter(x, y, s=9 + 1200 * shares, c=colours, edgecolors=INK, linewidths=0.3, **style)


def cell_tree(
    cells: ProfilesLike,
    treatment: Columns,
    controls: str | ArrayLike,
    *,
    nodes: int = 40,
    within: Columns | None = None,
    seed: int = 0,
) -> CellTree:
    """Thin the cells where they are dense, cluster them by Ward's method, and join the clusters in a spanning tree.

    Features are standardised and reduced to 12 principal components. Cells are centred on, and later compared with,
    the controls that agree with them in `within`: by default, those of their plate.
    """
    from scipy.cluster.hierarchy import fcluster, ward

    profiles = Profiles.of(cells)
    names, groups, is_control, strata = groups_of(profiles, treatment, controls, within)
    if not 3 <= nodes <= len(profiles) / 5:
        raise InputError(f"A tree needs 3 nodes or more and 5 cells a node, not {nodes} nodes for {len(profiles):,}.")
    matrix = leading_components(standardised(profiles), _COMPONENTS, seed)[0]
    own, count = strata[is_control], strata.max() + 1
    sizes = np.bincount(own, minlength=count)[:, None]
    centres = np.where(
        sizes, group_sums(matrix[is_control], own, count) / sizes.clip(min=1), matrix[is_control].mean(0)
    )
    matrix = (matrix - centres[strata]).astype(np.float32)
    even = _evened(matrix, np.random.default_rng(seed))
    clusters = fcluster(ward(even), nodes, "maxclust") - 1
    if (nodes := clusters.max() + 1) < 3:
        raise InputError("These cells are too alike for a tree. Give more features.")
    centres = group_sums(even, clusters, nodes) / np.bincount(clusters)[:, None]
    of_cell = Prototypes(centres, np.arange(nodes)).assign(matrix)[0].astype(np.intp)
    edges = spanning_tree(centres)

    def tally(rows: Indices, columns: Indices, shape: tuple[int, int]) -> Floats:
        return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape).astype(np.float64)

    treated = groups >= 0
    counts = tally(groups[treated], of_cell[treated], (len(names), nodes))
    weights = tally(groups[treated], strata[treated], (len(names), count))
    expected = weights @ (tally(own, of_cell[is_control], (count, nodes)) / sizes.clip(min=1))
    expected /= np.where(expected.any(axis=1), expected.sum(axis=1), np.nan)[:, None]
    return CellTree(profiles, of_cell, edges, tree_layout(edges), names, counts, expected)


def _evened(matrix: Matrix, random: np.random.Generator) -> Matrix:
    """A sample in which rare states have about as much say as common ones.

    Density is judged from the distance to the tenth neighbour, as if cells filled three dimensions.
    """
    from scipy.spatial import KDTree

    sample = matrix[random.permutation(len(matrix))[:_SURVEYED]]
    reach = KDTree(sample).query(sample, [_NEIGHBOURS + 1])[0][:, 0]
    sparse, lonely = np.quantile(reach, [1 - _SPARSE, 1 - _OUTLIERS])
    return np.asarray(sample[(reach <= lonely) & (random.random(len(sample)) * sparse**3 <= reach**3)])
