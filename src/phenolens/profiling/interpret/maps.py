"""Wells, treatments or cells laid out in two dimensions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from phenolens.columns import bare, find_name
from phenolens.errors import InputError
from phenolens.learning import projection
from phenolens.learning.matrix import Matrix
from phenolens.profiling.interpret.drawing import add_legend, class_colours, dot_size
from phenolens.profiling.interpret.rows import completed
from phenolens.profiling.table import Floats, Mask, Profiles, ProfilesLike
from phenolens.report.figures import BLUE, FAINT, HALF_WIDTH, INK, add_colour_bar, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COMPONENTS = 50
_NEIGHBOURS = 10
_FITTED_ROWS = 2000  # Isomap's time grows with their cube.
_MOST_DOTS = 20_000


@dataclass(frozen=True, eq=False)
class ProfileMap:
    method: str
    profiles: Profiles
    points: Matrix
    explained: tuple[float, ...] = ()
    """For PCA, each axis's share of the variance."""

    @property
    def table(self) -> pl.DataFrame:
        """Each row's metadata, and its place."""
        axes = (pl.Series(f"{self.method} {number}", axis) for number, axis in enumerate(self.points.T, start=1))
        return pl.DataFrame([*self.profiles.metadata, *axes])

    def plot(
        self, colour: str | None = None, title: str = "", *, controls: Mask | None = None, first: Sequence[str] = ()
    ) -> "Figure":
        """`colour` is a column of the metadata, whose `controls` are black, or a feature.

        Where a column has more values than there are colours, those in `first` get one.
        """
        shares = [f" ({share:.0%} of the variance)" for share in self.explained] or [" (no unit)"] * 2
        x_label, y_label = (f"{self.method} {number}{share}" for number, share in enumerate(shares, start=1))
        figure, axes = new_figure(title=title or self.method, x_label=x_label, y_label=y_label, size=(HALF_WIDTH, 3.9))
        # In random order, so that no plate or class covers the others.
        rows = np.random.default_rng(0).permutation(len(self.points))[:_MOST_DOTS]
        dots = partial(axes.scatter, s=0.6 * dot_size(len(rows)), linewidths=0)
        if colour is None:
            dots(*self.points[rows].T, color=BLUE)
            return figure
        name = find_name(colour, [*self.profiles.metadata.columns, *self.profiles.features])
        if name in self.profiles.features:
            values = self.profiles.values[rows, self.profiles.features.index(name)]
            low, high = np.nanquantile(values, [0.02, 0.98])
            add_colour_bar(axes, dots(*self.points[rows].T, c=values, vmin=low, vmax=high), bare(name))
            return figure
        marked = np.zeros(len(self.points), np.bool_) if controls is None else controls
        colours = np.full(len(marked), INK)
        colours[~marked], legend = class_colours(self.profiles.column(name).filter(~marked), first)
        rows = rows[np.argsort(colours[rows] != FAINT, kind="stable")]
        dots(*self.points[rows].T, c=colours[rows])
        add_legend(axes, ({"Controls": INK} if marked.any() else {}) | legend, name, 24)
        return figure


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
    fitted = np.sort(np.random.default_rng(seed).permutation(len(matrix))[:_FITTED_ROWS])
    layout = fit(matrix[fitted], seed)
    points = projection.place(matrix, matrix[fitted], layout) if len(fitted) < len(matrix) else layout
    points[fitted] = layout
    return projection.Layout(points)


METHODS: dict[str, tuple[str, Callable[[Matrix, int], projection.Layout]]] = {
    "pca": ("PCA", lambda matrix, seed: projection.pca(matrix)),
    "isomap": ("Isomap", partial(_on_a_sample, _isomap)),
    "tsne": ("t-SNE", partial(_on_a_sample, _tsne)),
    "umap": ("UMAP", lambda matrix, seed: projection.umap(matrix, seed=seed)),
}


def project(
    table: ProfilesLike, method: str = "pca", *, standardise: bool = False, directions: bool = False, seed: int = 0
) -> ProfileMap:
    """Lay the rows out by `pca`, `isomap`, `tsne` or `umap`, from their first 50 principal components.

    `standardise` is for features that are not normalised, such as those of cells. `directions` gives each row the
    length 1, as cosine similarity does, so that a few strong treatments do not take up the map.
    """
    title, lay_out = METHODS[find_name(method.replace("-", ""), list(METHODS), kind="map", where="Phenolens")]
    profiles = Profiles.of(table)
    if len(profiles) < 3:
        raise InputError(f"A map needs 3 rows or more, and the table has {len(profiles)}.")
    matrix = standardised(profiles) if standardise else completed(profiles).values.astype(np.float32)
    if directions:
        matrix /= np.linalg.norm(matrix, axis=1, keepdims=True).clip(min=np.finfo(np.float32).tiny)
    scores, kept = leading_components(matrix, _COMPONENTS, seed)
    layout = lay_out(scores, seed)
    return ProfileMap(title, profiles, layout.points, tuple(share * kept for share in layout.explained))


def standardised(profiles: Profiles) -> Matrix:
    return np.array([projection.standardised(column) for column in profiles.values.T]).T


def leading_components(matrix: Matrix, most: int, seed: int) -> tuple[Matrix, float]:
    """The rows' scores, and the share of the variance that those keep."""
    from sklearn.utils.extmath import randomized_svd

    centred = matrix - matrix.mean(axis=0)
    left, sizes, _ = randomized_svd(centred, min(most, *centred.shape), n_iter=3, random_state=seed)
    return left * sizes, float((sizes**2).sum() / (np.square(centred).sum(dtype=np.float64) or 1))


def classical_scaling(distances: Floats) -> Floats:
    """The points in a plane whose distances come nearest to these (Torgerson 1952)."""
    from scipy.linalg import eigh

    squares, count = distances**2, len(distances)
    products = -(squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()) / 2
    variances, axes = eigh(products, subset_by_index=(count - 2, count - 1))
    return np.asarray((axes * np.sqrt(variances.clip(min=0)))[:, ::-1])
