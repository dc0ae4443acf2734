"""What a scatter plot draws: an even sample of cells. A `Shape` drawn on it still selects from all of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenolens.phenotyping.plots.axes import Axis, axis_of, places
from phenolens.phenotyping.recipes import Mask
from phenolens.phenotyping.scales import ScaleName
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.viewing.colouring import feature_range
from phenolens.stats.sampling import thinned

MOST_POINTS = 50_000


@dataclass(frozen=True)
class PointClass:
    name: str
    colour: str


@dataclass(frozen=True)
class ImageRun:
    name: str
    points: int


@dataclass(frozen=True)
class Cloud:
    count: int
    """Of the cells that the sample stands for."""
    axes: list[Axis]
    places: list[list[int]]
    """For each axis, each point's place."""
    images: list[ImageRun]
    """The points are in the order of the images: how many each has."""
    labels: list[int]
    classes: list[PointClass]
    codes: list[int]
    """Each point's position in `classes`, or -1. Empty without a labelling."""


def cloud(
    now: Snapshot,
    cells: Mask,
    features: Sequence[str],
    *,
    scale: ScaleName | None = None,
    labelling: str | None = None,
    shading: str | None = None,
    most: int = MOST_POINTS,
) -> Cloud:
    """Up to `most` of the cells, on `scale` or on the one that suits each feature.

    A `shading` feature gives one more axis, with the range over which it colours cells in the image.
    """
    now.cells.load([feature for feature in features if feature in now.cells.schema])
    rows = np.flatnonzero(cells)
    drawn, axes = thinned(rows, most), [axis_of(now, feature, scale) for feature in features]
    if shading:
        axes.append(Axis(shading, "linear", *feature_range(now, shading)))
    ends = np.searchsorted(drawn, [own.stop for own in now.cells.images.values()])
    starts = np.searchsorted(drawn, [own.start for own in now.cells.images.values()])
    classes = now.labelling(labelling) if labelling else None
    return Cloud(
        count=len(rows),
        axes=axes,
        places=[places(now, axis, drawn) for axis in axes],
        images=[
            ImageRun(name, int(count)) for name, count in zip(now.cells.images, ends - starts, strict=True) if count
        ],
        labels=now.cells.labels[drawn].tolist(),
        classes=list(map(PointClass, classes.classes, classes.colours)) if classes else [],
        codes=classes.codes[drawn].tolist() if classes else [],
    )
