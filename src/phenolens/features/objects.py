"""One compartment's objects, with what several families of features need worked out once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.features import adjacency
from phenolens.features.depth import squared_depths
from phenolens.features.ellipse import Ellipses, fit_ellipses
from phenolens.features.hull import Hulls, convex_hulls
from phenolens.imaging.runs import LEFT, RIGHT, Runs, Y
from phenolens.imaging.tiling import Box

Columns = dict[str, NDArray[Any]]
"""Features by name, with a value for each object. One that cannot be computed is not finite."""


class Channel(NamedTuple):
    """One channel's pixels under some objects, in gathered order. `scale` is the value that counts as 1."""

    name: str
    values: NDArray[np.float32]
    scale: float
    openings: NDArray[np.float32] | None = None
    """Those of the whole field, for its granularity."""


@dataclass(frozen=True)
class Objects:
    """Objects in an image that covers `bounds`.

    An array with a value per pixel is in *gathered order*: object by object, and in raster order within each.
    Nothing is the size of a bounding box, so a label in far-apart pieces costs no more than its pixels.
    """

    runs: Runs
    bounds: Box
    whole_field: bool = False
    """Whether to measure these as CellProfiler does a field, in which some numbers depend on the other objects."""

    @cached_property
    def span_offsets(self) -> NDArray[np.int64]:
        """Where each span's pixels begin in gathered order, and where the last ends."""
        offsets = np.zeros(len(self.runs.spans) + 1, np.int64)
        np.cumsum(self.runs.spans[:, RIGHT] - self.runs.spans[:, LEFT], out=offsets[1:])
        return offsets

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """Where each object's pixels begin in gathered order, and where the last ends."""
        return self.span_offsets[self.runs.starts]

    @cached_property
    def contacts(self) -> NDArray[np.int64]:
        return adjacency.contacts(self.runs)

    @cached_property
    def neighbours(self) -> NDArray[np.uint8]:
        """For each pixel, a bit for each of its eight neighbours that is in the same object."""
        return adjacency.neighbours(self.runs.spans, self.span_offsets, self.contacts)

    @cached_property
    def links(self) -> NDArray[np.int32]:
        """Rows: how far on in gathered order each pixel's neighbour above and below is, or 0 if it has none."""
        return adjacency.links(self.runs.spans, self.span_offsets, self.contacts)

    @cached_property
    def squared_depths(self) -> NDArray[np.float32]:
        """The square of each pixel's distance to the nearest outside its object, be that beyond the image."""
        return squared_depths(self.runs.spans, self.span_offsets, self.contacts)

    @cached_property
    def edge(self) -> NDArray[np.intp]:
        """The pixels that have another label or the background on one of their four sides.

        What lies beyond the image is unknown, and so makes no edge.
        """
        right, bottom = self.bounds.right, self.bounds.bottom
        return adjacency.edge(self.runs.spans, self.span_offsets, self.neighbours, right, bottom)

    @cached_property
    def edge_offsets(self) -> NDArray[np.int64]:
        """Where each object's pixels begin in `edge`, and where the last ends."""
        return np.searchsorted(self.edge, self.offsets)

    @cached_property
    def ellipses(self) -> Ellipses:
        return fit_ellipses(self.runs)

    @cached_property
    def hulls(self) -> Hulls:
        return convex_hulls(self.runs)

    @cached_property
    def box_areas(self) -> NDArray[np.int64]:
        left, top, right, bottom = self.runs.boxes.T
        areas: NDArray[np.int64] = (right - left).astype(np.int64) * (bottom - top)
        return areas

    @cached_property
    def places(self) -> NDArray[np.float64]:
        """The (x, y) of each pixel."""
        spans, lengths = self.runs.spans, np.diff(self.span_offsets)
        x = np.arange(self.span_offsets[-1]) + np.repeat(spans[:, LEFT] - self.span_offsets[:-1], lengths)
        return np.column_stack([x, np.repeat(spans[:, Y], lengths)]).astype(np.float64)

    @cached_property
    def centroids(self) -> NDArray[np.float64]:
        return self.total(self.places) / self.runs.areas[:, None]

    def select(self, keep: NDArray[np.bool_]) -> "Objects":
        """The objects of only the pixels that `keep` marks."""
        return Objects(adjacency.select(self.runs, keep), self.bounds)

    def total(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Each object's sum of a value per pixel."""
        return np.add.reduceat(values, self.offsets[:-1], dtype=np.float64)
