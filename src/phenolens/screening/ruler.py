"""Classes drawn as straight lines on a scatter plot, to set beside learned ones (Horvath et al. 2011)."""

import math
from collections.abc import Sequence

from phenolens.errors import InputError
from phenolens.files import PathLike
from phenolens.phenotyping.choosing import find_feature
from phenolens.phenotyping.classes.editing import labels_from_nodes
from phenolens.phenotyping.outcome import Outcome
from phenolens.phenotyping.recipes import Shape
from phenolens.phenotyping.scales import ScaleName
from phenolens.phenotyping.workspace import Workspace
from phenolens.stats.robust import finite

Point = tuple[float, float]
Line = tuple[Point, Point]

_MOST_LINES = 6


def ruler(
    study: PathLike | Workspace,
    x: str,
    y: str,
    lines: Sequence[Line],
    *,
    name: str = "Ruler",
    x_scale: ScaleName = "linear",
    y_scale: ScaleName = "linear",
) -> Outcome:
    """Make classes by cutting the plot of two features along straight lines, each given by two points on it.

    The points are on the axes' scales, and the lines have no ends. Each region that holds cells becomes a node and a
    class of the labelling `name`, numbered from the bottom up.
    """
    import shapely
    from shapely.ops import split

    work = Workspace.of(study)
    now = work.now()
    if not 1 <= len(lines) <= _MOST_LINES or not all(0 < math.dist(*line) < math.inf for line in lines):
        raise InputError(f"The ruler takes 1 to {_MOST_LINES} lines, each through two different points.")
    x, y = find_feature(now, x), find_feature(now, y)
    across, up = finite(now.scaled(x, x_scale)), finite(now.scaled(y, y_scale))
    if not across.size or not up.size:
        raise InputError(f"No cell has values of both {x} and {y}. Choose other features.")
    regions = [shapely.box(across.min() - 1, up.min() - 1, across.max() + 1, up.max() + 1)]
    corners = regions[0].exterior.coords
    for first, second in lines:
        reach = 2 * max(math.dist(first, corner) for corner in corners) / math.dist(first, second)
        ends = [[a + side * reach * (b - a) for a, b in zip(first, second, strict=True)] for side in (-1, 1)]
        regions = [piece for region in regions for piece in split(region, shapely.LineString(ends)).geoms]
    regions.sort(key=lambda region: (region.centroid.y, region.centroid.x))
    shapes = [Shape(x=x, y=y, x_scale=x_scale, y_scale=y_scale, points=each.exterior.coords[:-1]) for each in regions]
    filled = [shape for shape in shapes if now.select(shape).any()]
    if len(filled) < 2:
        raise InputError("All the cells lie on one side. Draw a line between them.")
    with work.step(f"ruling “{name}”") as draft:
        nodes = [draft.add_node(f"{name} {number}", shape).id for number, shape in enumerate(filled, start=1)]
        return labels_from_nodes(draft, nodes, name=name)
