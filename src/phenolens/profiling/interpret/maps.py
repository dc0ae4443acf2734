"""Wells, treatments or cells laid out in two dimensions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from phenolens.columns import find_name
from phenolens.errors import InputError
from phenolens.learning import projection
from phenolens.learning.matrix import Matrix
from phenolens.profiling.interpret.drawing import Plotted, class_colours, colour_legend, dot_size
from phenolens.profiling.interpret.layouts import classical_scaling, spanning_tree, tree_layout
from phenolens.profiling.interpret.rows import completed
from phenolens.profiling.steps.covariance import principal_axes
from phenolens.profiling.table import Indices, Mask, Profiles, ProfilesLike
from phenolens.report.figures import BLUE, FAINT, HALF_WIDTH, INK, add_colour_bar, new_figure, shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COMPONENTS = 50
_EXACT_UP_TO = 1000
_NEIGHBOURS = 10
_FITTED_ROWS = 2000  # Isomap's time grows with their cube.
_MOST_DOTS = 20_000
_MOST_JOINED = 1000


@dataclass(frozen=True, eq=False)
class ProfileMap(Plotted):
    """A place for each row of a table."""

    method: str
    profiles: Profiles
    points: Matrix
    explained: tuple[float, ...] = ()
    """For PCA, each axis's share of the variance."""
    edges: Indices | None = None
    """For a spanning tree, the pairs of rows that it joins."""

    def facts(self) -> dict[str, str]:
        shown = {"Variance shown": f"{sum(self.explained):.0%}"} if self.explained else {}
        return {
            "Map": f"{self.method} of {len(self.points):,} rows of {len(self.profiles.features):,} features"
        } | shown

    @property
    def table(self) -> pl.DataFrame:
        """Each row's metadata, and its place. In a spanning tree, also the numbers of the rows that it is joined to."""
        axes = (pl.Series(f"{self.method} {number}", axis) for number, axis in enumerate(self.points.T, start=1))
        table = pl.DataFrame([*self.profiles.metadata, *axes])
        if self.edges is None:
            return table
        ends = np.vstack([self.edges, self.edges[:, ::-1]])
        joined = (" ".join(map(str, np.sort(ends[ends[:, 0] == row, 1]))) for row in range(table.height))
        return table.with_columns(joined_to=pl.Series(joined))

    def plot(
        self, colour: str | None = None, title: str = "", *, controls: Mask | None = None, first: Sequence[str] = ()
    ) -> "Figure":
        """`colour` is a column of the metadata, whose `controls` are black, or a feature.

        Where a column has more values than there are colours, those in `first` get one.
        """
        from matplotlib.colors import to_rgba_array

        figure, axes = self._frame(title or self.method)
        # In random order, so that no plate or class covers the others.
        rows = np.random.default_rng(0).permutation(len(self.points))[:_MOST_DOTS]
        dots = partial(axes.scatter, s=dot_size(len(rows)) * (0.6 if self.edges is None else 1.5), linewidths=0)
        if colour is None:
            dots(*self.points[rows].T, color=BLUE)
            return figure
        name = find_name(colour, [*self.profiles.metadata.columns, *self.profiles.features])
        if name in self.profiles.features:
            values = self.profiles.values[rows, self.profiles.features.index(name)]
            low, high = np.nanquantile(values, [0.02, 0.98])
            add_colour_bar(axes, dots(*self.points[rows].T, c=values, vmin=low, vmax=high), shortened(name, 44))
            return figure
        marked = np.zeros(len(self.points), np.bool_) if controls is None else controls
        colours = np.full(len(marked), INK)
        colours[~marked], legend = class_colours(self.profiles.column(name).filter(~marked), first)
        rows = rows[np.argsort(colours[rows] != FAINT, kind="stable")]
        names, codes = np.unique(colours[rows], return_inverse=True)
        dots(*self.points[rows].T, c=to_rgba_array(names)[codes])
        colour_legend(axes, ({"Controls": INK} if marked.any() else {}) | legend, name, 24)
        return figure

    def _frame(self, title: str) -> tuple["Figure", Any]:
        """The plot without its dots."""
        shares = [f" ({share:.0%} of the variance)" for share in self.explained] or [" (no unit)"] * 2
        x_label, y_label, *_ = (f"{self.method} {number}{share}" for number, share in enumerate(shares, start=1))
        figure, axes = new_figure(title=title, x_label=x_label, y_label=y_label, size=(HALF_WIDTH, 3.9))
        if self.edges is not None:
            axes.plot(*self.points[self.edges].T, color=FAINT, linewidth=0.8, zorder=0)
            axes.set_axis_off()
        if self.points.shape[1] == 2:
            return figure, axes
        axes.remove()
        space: Any = figure.add_subplot(projection="3d")
        space.set_title(title, loc="left", fontsize=11, fontweight="bold", color=INK, parse_math=False)
        space.set_box_aspect(None, zoom=0.85)
        for number, (axis, share) in enumerate(zip("xyz", self.explained, strict=True), start=1):
            space.set(**{f"{axis}label": f"PC {number} ({share:.0%})", f"{axis}ticklabels": []})
            getattr(space, f"{axis}axis").labelpad = -10
        return figure, space


def _isomap(matrix: Matrix, seed: int) -> Matrix:
    """Classical scaling of the shortest paths between near neighbours (Tenenbaum et al. 2000).

    The minimum spanning tree is added to their graph, so that separate clumps have a path between them.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
    from scipy.spatial.distance import cdist

    distances = cdist(matrix, matrix)
    distances += 1e-6 * distances.max()  # To a graph, 0 is no edge.
    reach = np.sort(distances, axis=1)[:, [min(_NEIGHBOURS, len(matrix) - 1)]]
    edges = (distances <= reach) | (minimum_spanning_tree(distances).toarray() > 0)
    return classical_scaling(shortest_path(distances * edges, "D", directed=False)).astype(np.float32)


def _tsne(matrix: Matrix, seed: int) -> Matrix:
    from sklearn.manifold import TSNE

    perplexity = min(30, max((len(matrix) - 1) / 3, 1))
    return np.asarray(TSNE(perplexity=perplexity, max_iter=500, random_state=seed).fit_transform(matrix))


def _on_a_sample(fit: Callable[[Matrix, int], Matrix], matrix: Matrix, seed: int) -> projection.Layout:
    return projection.on_a_sample(lambda fitted: fit(fitted, seed), matrix, _FITTED_ROWS, seed)


def _three_components(scores: Matrix, seed: int) -> projection.Layout:
    if scores.shape[1] < 3:
        raise InputError("These rows fill fewer than three dimensions. Use pca.")
    variances = scores.var(axis=0)
    return projection.Layout(scores[:, :3], tuple((variances[:3] / variances.sum()).tolist()))


def _tree(matrix: Matrix, seed: int) -> projection.Layout:
    if len(matrix) > _MOST_JOINED:
        raise InputError(f"A spanning tree takes up to {_MOST_JOINED:,} rows. Give a consensus, or use cell_tree.")
    return projection.Layout(tree_layout(spanning_tree(matrix)).astype(np.float32))


METHODS: dict[str, tuple[str, Callable[[Matrix, int], projection.Layout]]] = {
    "pca": ("PCA", lambda matrix, seed: projection.pca(matrix)),
    "isomap": ("Isomap", partial(_on_a_sample, _isomap)),
    "tsne": ("t-SNE", partial(_on_a_sample, _tsne)),
    "umap": ("UMAP", lambda matrix, seed: projection.umap(matrix, seed=seed)),
    "pca3d": ("PCA 3D", _three_components),
    "mst": ("Spanning tree", _tree),
}


def project(
    table: ProfilesLike, method: str = "pca", *, standardise: bool = False, directions: bool = False, seed: int = 0
) -> ProfileMap:
    """Lay the rows out by `pca`, `isomap`, `tsne` or `umap`, from their first 50 principal components.

    `pca3d` keeps three components, and `mst` joins the rows in their minimum spanning tree.

    `standardise` is for features that are not normalised, such as those of cells. `directions` gives each row the
    length 1, as cosine similarity does, so that a few strong treatments do not take up the map.
    """
    method = find_name(method.replace("-", ""), list(METHODS), kind="map", where="Phenolens")
    title, lay_out = METHODS[method]
    profiles = Profiles.of(table)
    if len(profiles) < 3:
        raise InputError(f"A map needs 3 rows or more, and the table has {len(profiles)}.")
    matrix = standardised(profiles) if standardise else completed(profiles).values.astype(np.float32)
    if directions:
        matrix /= np.linalg.norm(matrix, axis=1, keepdims=True).clip(min=np.finfo(np.float32).tiny)
    scores, kept = leading_components(matrix, _COMPONENTS, seed)
    layout = lay_out(scores, seed)
    explained = tuple(share * kept for share in layout.explained)
    return ProfileMap(title, profiles, layout.points, explained, spanning_tree(scores) if method == "mst" else None)


def standardised(profiles: Profiles) -> Matrix:
    return np.array([projection.standardised(column) for column in profiles.values.T]).T


def leading_components(matrix: Matrix, most: int, seed: int) -> tuple[Matrix, float]:
    """The rows' scores, and the share of the variance that those keep."""
    centred = matrix - matrix.mean(axis=0)
    if min(centred.shape) <= _EXACT_UP_TO:
        axes = principal_axes(centred.astype(np.float64)).directions[:most]
        # Rows that lie on a line still need two coordinates.
        scores = np.pad(centred @ axes.T.astype(np.float32), ((0, 0), (0, max(2 - len(axes), 0))))
    else:
        from sklearn.utils.extmath import randomized_svd

        left, sizes, _ = randomized_svd(centred, most, n_iter=3, random_state=seed)
        scores = left * sizes
    return scores, float(np.square(scores).sum(dtype=np.float64) / (np.square(centred).sum(dtype=np.float64) or 1))
