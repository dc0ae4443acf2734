"""One image's spatial read-outs, as long tables."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from phenolens.columns import IMAGE
from phenolens.errors import InputError
from phenolens.phenotyping.regions import outlines
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.pipeline.settings import in_pixels
from phenolens.stats.rank_tests import q_values
from phenolens.stats.spatial import (
    Enrichment,
    covered_area,
    enrichment,
    nearest_distances,
    nearest_neighbours,
    neighbour_pairs,
    pairs_within,
    surroundings,
)
from phenolens.tissue.maps import CellMap
from phenolens.tissue.settings import NEAREST, WINDOW, SpatialSettings

_MOST_NEIGHBOURS = 200  # A cell's average, within a radius.


class ImageReadouts(NamedTuple):
    contacts: pl.DataFrame
    distances: pl.DataFrame
    area: float
    """Of the tissue that the cells fill."""
    windows: NDArray[np.float32]
    """Each class's share of each cell's window."""


def read_out(
    classes: Sequence[str], settings: SpatialSettings, seed: int, workers: int, cells: CellMap
) -> ImageReadouts:
    """All that needs only the points, so that it can run on another machine."""
    radius, windows = _radius(settings, cells), nearest_neighbours(cells.points, WINDOW - 1, workers)
    pairs = neighbour_pairs(windows[:, : NEAREST + 1]) if radius is None else pairs_within(cells.points, radius)
    found = enrichment(
        pairs, cells.codes, len(classes), permutations=settings.permutations or 999, seed=seed, workers=workers
    )
    return ImageReadouts(
        _contacts(classes, cells, found),
        _distances(classes, cells, workers),
        covered_area(cells.tissue),
        surroundings(windows, cells.codes, len(classes)),
    )


def counts(now: Snapshot, classes: Sequence[str], cells: CellMap, tissue_area: float) -> pl.DataFrame:
    """Each class in the whole image (`region` is null) and in each region. Areas are in a million square units."""
    tables = []
    for region, inside, area in [
        (None, np.ones(len(cells.rows), np.bool_), tissue_area),
        *_regions(now, cells),
    ]:
        found = pl.Series(np.bincount(cells.codes[inside], minlength=len(classes)))
        table = pl.DataFrame({IMAGE: cells.image, "region": pl.Series([region] * len(classes), dtype=pl.String)})
        table = table.with_columns(**{"class": pl.Series(classes)}, cells=found, fraction=found / found.sum())
        tables.append(table.with_columns(area=(area or np.nan) / 1e6, density=found / ((area or np.nan) / 1e6)))
    return pl.concat(tables).fill_nan(None)


def _distances(classes: Sequence[str], cells: CellMap, workers: int) -> pl.DataFrame:
    """From the cells of each class to the nearest other cell of each class."""
    tables = []
    for code in np.unique(cells.codes):
        nearest = pl.Series(nearest_distances(cells.points, cells.codes == code, workers), nan_to_null=True)
        by_class = pl.DataFrame({"code": cells.codes, "distance": nearest}).group_by("code")
        distance = pl.col("distance")
        tables.append(
            by_class.agg(cells=pl.len(), median=distance.median(), mean=distance.mean()).with_columns(to=code)
        )
    table, names = pl.concat(tables).sort("code", "to"), pl.Series(classes)
    keys = {IMAGE: cells.image, "class": names.gather(table["code"]), "neighbour": names.gather(table["to"])}
    return pl.DataFrame(keys).hstack(table["cells", "median", "mean"])


def _contacts(classes: Sequence[str], cells: CellMap, found: Enrichment) -> pl.DataFrame:
    """Neighbourhood enrichment, for each unordered pair of the classes that the image has."""
    present = np.unique(cells.codes)
    first, second = (present[index] for index in np.triu_indices(len(present)))
    names = pl.Series(classes)
    values = {name: array[first, second] for name, array in found._asdict().items()}
    # Half a contact on each side keeps the ratio finite where there is none.
    ratio = np.where(np.isnan(values["z"]), np.nan, np.log2((values["observed"] + 0.5) / (values["expected"] + 0.5)))
    keys = {IMAGE: cells.image, "class": names.gather(first), "neighbour": names.gather(second)}
    return pl.DataFrame(keys | values | {"q": q_values(values["p"]), "log2_ratio": ratio}).fill_nan(None)


def _radius(settings: SpatialSettings, cells: CellMap) -> float | None:
    pixels = in_pixels(settings.radius, cells.pixel_size, option="--radius", where=cells.image)
    if pixels is None:
        return None
    radius = pixels * (cells.pixel_size or 1)
    if len(cells.points) * min(1, np.pi * radius**2 / max(np.ptp(cells.points, axis=0).prod(), 1)) > _MOST_NEIGHBOURS:
        raise InputError(
            f"--radius {settings.radius} gives a cell of {cells.image} more than {_MOST_NEIGHBOURS} neighbours. "
            "Give a smaller one."
        )
    return radius


def _regions(now: Snapshot, cells: CellMap) -> Iterator[tuple[str, np.ndarray, float]]:
    """Each drawn node's name, cells and area: its shape within its ancestors' and the image, less excluded ones."""
    drawn = {node.id: shape for node in now.tree if (shape := dict(outlines(node.recipe)).get(cells.image))}
    excluded = shapely.union_all([shape for node, shape in drawn.items() if now.tree.is_excluded(node)])
    record = now.cells.records[cells.image]
    frame = [shapely.box(*(edge - 0.5 for edge in record.bounds))] if record.pixels else []
    for node in drawn:
        if not now.tree.is_excluded(node):
            shapes = [drawn[above.id] for above in now.tree.ancestry(node) if above.id in drawn]
            area = shapely.intersection_all([*shapes, *frame]).difference(excluded).area
            yield now.tree[node].name, now.subset(node)[cells.rows], area * (cells.pixel_size or 1) ** 2
