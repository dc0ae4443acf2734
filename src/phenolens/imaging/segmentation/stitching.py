"""Segmenting a slide tile by tile, with the result that segmenting it whole would give."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.runs import Runs, trace
from phenolens.imaging.segmentation.segmenter import Segmenter, raster_order
from phenolens.imaging.tiling import Box

Piece = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class SegmentedRuns:
    """A `Segmentation` as runs, in image coordinates."""

    nuclei: Runs
    cells: Runs
    too_small: int
    too_large: int


def segment_tile(
    segmenter: Segmenter, read: Callable[[Box], NDArray[Any]], bounds: Box, core: Box
) -> dict[str, NDArray[Any]]:
    """The cells that `core` owns, whole, as plain arrays for `stitch`.

    `read` gives a box of the image as (1 or 2, y, x): the nuclear channel, then the cell channel. A cell
    belongs to the tile that holds the centre of its nucleus's bounding box.
    """
    box = core.padded(segmenter.halo).clipped(bounds)
    step = segmenter.finder.step if segmenter.finder else 1
    left, top = box.left - (box.left - bounds.left) % step, box.top - (box.top - bounds.top) % step
    channels = read(box._replace(left=left, top=top))
    *masks, too_small, too_large = segmenter.outline(channels[0], channels[1] if len(channels) > 1 else None)
    nuclei, cells = (trace(mask) for mask in masks)

    def owned(objects: Runs) -> NDArray[np.intp]:
        x, y = ((objects.boxes[:, :2] + objects.boxes[:, 2:] - 1) // 2 + (left, top)).T
        return np.flatnonzero((core.left <= x) & (x < core.right) & (core.top <= y) & (y < core.bottom))

    piece: dict[str, NDArray[Any]] = {"dropped": np.array([len(owned(too_small)), len(owned(too_large))])}
    for name, objects in ("nuclei", nuclei), ("cells", cells):
        own = objects.take(owned(nuclei))
        piece[f"{name}_counts"] = np.diff(own.starts)
        piece[f"{name}_spans"] = own.spans + np.array([top, left, left], np.int32)
    return piece


def stitch(pieces: Iterable[Piece]) -> SegmentedRuns:
    """Join the results of `segment_tile`, in any order, and number the cells as `Segmentation` does."""
    pieces = list(pieces)
    nuclei, cells = _concatenated(pieces, "nuclei"), _concatenated(pieces, "cells")
    order = raster_order(nuclei)
    too_small, too_large = np.sum([piece["dropped"] for piece in pieces], axis=0).tolist()
    return SegmentedRuns(_renumbered(nuclei, order), _renumbered(cells, order), too_small, too_large)


def _concatenated(pieces: Sequence[Piece], name: str) -> Runs:
    starts = np.concatenate([[0], *(piece[f"{name}_counts"] for piece in pieces)]).cumsum(dtype=np.int64)
    spans = np.concatenate([piece[f"{name}_spans"] for piece in pieces])
    return Runs(np.arange(1, len(starts), dtype=np.uint32), starts, spans)


def _renumbered(objects: Runs, order: NDArray[np.intp]) -> Runs:
    moved = objects.take(order)
    return Runs(objects.labels, moved.starts, moved.spans)
