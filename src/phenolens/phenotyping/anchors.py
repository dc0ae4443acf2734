"""Remembering particular cells so that they can be found again after a new segmentation."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, model_validator

from phenolens.columns import IMAGE, LABEL, X, Y
from phenolens.imaging.tiling import Box
from phenolens.phenotyping.cells import Cells, Rows
from phenolens.study.records import CELLS, NUCLEI

_TILE = 512


class CellSet(BaseModel):
    """Some of one image's cells. Without `outlines`, the labels are those of the image's masks now."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    image: str
    labels: list[int]
    outlines: str | None = None
    points: list[tuple[float, float]] | None = None

    @model_validator(mode="after")
    def _a_point_for_each(self) -> "CellSet":
        if self.points is not None and len(self.points) != len(self.labels):
            raise ValueError("there must be one point for each label")
        return self


def anchor(cells: Cells, rows: Rows) -> list[CellSet]:
    """These rows, with where they lie and which masks they are of."""
    rows, axes, sets = np.unique(rows), [X, Y] if X in cells.schema else [], []
    table = pl.DataFrame({IMAGE: cells.images_of(rows), **cells.take(rows, [LABEL, *axes])})
    for (image,), own in table.partition_by(IMAGE, as_dict=True).items():
        points = own[axes].cast(pl.Float64).to_numpy().round(1) if axes else None
        placed = points.tolist() if points is not None and np.isfinite(points).all() else None
        sets.append(CellSet(image=image, labels=own[LABEL].to_list(), outlines=cells.outlines(image), points=placed))
    return sets


def locate(cells: Cells, sets: Iterable[CellSet]) -> Rows:
    """The row of each remembered cell, or -1. After a new segmentation it is the cell that covers its centre."""
    return np.concatenate([np.empty(0, np.intp), *(_locate(cells, each) for each in sets)])


def is_current(cells: Cells, remembered: CellSet) -> bool:
    return cells.has_outlines(remembered.image, remembered.outlines)


def _locate(cells: Cells, remembered: CellSet) -> Rows:
    if is_current(cells, remembered):
        return cells.find(remembered.image, remembered.labels)
    if remembered.image not in cells.records or not remembered.points:
        return np.full(len(remembered.labels), -1)
    return cells.find(remembered.image, _labels_at(cells, remembered.image, np.array(remembered.points)))


def _labels_at(cells: Cells, image: str, points: NDArray[np.float64]) -> NDArray[np.int64]:
    record, labels = cells.records[image], np.full(len(points), -1)
    pixels = points.round().astype(np.int64)
    inside = np.flatnonzero(((pixels >= 0) & (pixels < record.bounds[2:])).all(axis=1))
    corners, tile_of = np.unique(pixels[inside] // _TILE * _TILE, axis=0, return_inverse=True)
    with cells.study.masks(record) as masks:
        mask = masks.get(CELLS) or masks.get(NUCLEI)
        for tile, (left, top) in enumerate(corners.tolist() if mask else ()):
            assert mask
            own = inside[tile_of == tile]
            plane = mask.read(Box(left, top, left + _TILE, top + _TILE).clipped(record.bounds))[0]
            labels[own] = plane[pixels[own, 1] - top, pixels[own, 0] - left]
    return labels
