"""Cells as QuPath's objects."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from phenolens.columns import IMAGE, LABEL, X, Y, bare
from phenolens.errors import InputError, counted
from phenolens.formats import qupath
from phenolens.formats.tables.classes import CLASS_NAMES
from phenolens.formats.tables.keys import named
from phenolens.imaging.outlines import outline_objects
from phenolens.imaging.runs import Runs
from phenolens.phenotyping.exporting.order import Order
from phenolens.phenotyping.exporting.shapes import geojson_files, require_pixels
from phenolens.phenotyping.labellings import TREE, Labelling
from phenolens.pipeline.masks import trace_mask
from phenolens.study.records import CELLS, NUCLEI

_CELLS_AT_ONCE = 10_000
_MANY_CELLS = 50_000  # These repay the start of processes. Spelling out shapes holds the GIL, so threads gain little.


@dataclass(frozen=True)
class _Batch:
    """Some of an image's cells, with all that a worker on any machine needs to spell them out."""

    cells: pl.DataFrame
    labellings: list[str]
    markers: list[str]
    classes: list[dict[str, Any] | None]
    """Each cell's class, as QuPath has it."""
    runs: dict[str, Runs]
    """By compartment."""


def write_detections(order: Order) -> list[Path]:
    """Each cell's outlines, or its centre if it has no mask, with its classes and its markers."""
    now, pieces = order.now, order.cells()
    require_pixels(now.cells.in_microns)
    if now.cells.has_crops:
        raise InputError("Single-cell crops lie in no image that QuPath could open. Export them as a table.")
    likely = (*now.made_labellings[::-1], TREE, *named(now.labellings, CLASS_NAMES))
    filled = [name for name in likely if now.labelling(name).classes]
    shown = now.labelling(order.classes or filled[0]) if order.classes or filled else None
    if shown and not order.classes and len(set(filled)) > 1:
        order.runner.progress.note(f"The classes are those of {bare(shown.name)}. Choose others with --classes.")
    chosen = order.chosen()
    images = [image for image, rows in now.cells.images.items() if chosen[rows].any()]
    files = geojson_files(order, images, "cells")
    for piece in pieces:
        if piece.height:
            qupath.write_features(files[piece[IMAGE][0]], _detections(order, piece, shown))
    return list(files.values())


def _detections(order: Order, cells: pl.DataFrame, shown: Labelling | None) -> Iterator[str]:
    now, image = order.now, cells[IMAGE][0]
    with order.study.masks(now.cells.records[image]) as masks:
        traced = {role: trace_mask(mask, 0, order.runner) for role, mask in masks.items()}
    if not traced and X not in cells.columns:
        raise InputError(f"The cells of {image} have neither a mask nor positions. Export them as a table.")
    classes = {name: qupath.classification(name, shown.colour(name)) for name in shown.classes} if shown else {}
    labellings = [name for name in now.labellings if name in cells.columns]
    cells = cells[[IMAGE, LABEL, *(() if traced else (X, Y)), *labellings, *now.cells.markers]]

    def batch(part: pl.DataFrame) -> _Batch:
        names = shown.names(now.cells.find(image, part[LABEL])).to_list() if shown else [""] * part.height
        runs = {role: own.take(_shared(part[LABEL], own)[1]) for role, own in traced.items()}
        return _Batch(part, labellings, now.cells.markers, list(map(classes.get, names)), runs)

    batches, written = list(map(batch, cells.iter_slices(_CELLS_AT_ONCE))), 0
    spread = order.runner if len(batches) > 1 else order.runner.local
    with spread.with_processes(worthwhile=cells.height >= _MANY_CELLS) as runner:
        for features in runner.map(_features, batches, "Writing outlines"):
            written += len(features)
            yield from features
    if unplaced := cells.height - written:
        order.runner.progress.note(f"Left out {counted(unplaced, 'cell')} of {image} with no outline or position.")


def _features(batch: _Batch) -> list[str]:
    cells, image = batch.cells, batch.cells[IMAGE][0]
    shapes = {role: qupath.geometries(_outlines(runs, cells[LABEL])) for role, runs in batch.runs.items()}
    outlines = shapes.get(CELLS) or shapes.get(NUCLEI) or qupath.geometries(_centres(cells))
    nuclei = shapes[NUCLEI] if len(shapes) > 1 else [None] * cells.height
    names, features = list(map(bare, batch.labellings)), []
    rows = cells[[LABEL, *batch.labellings, *batch.markers]].iter_rows()
    for outline, nucleus, group, (label, *row) in zip(outlines, nuclei, batch.classes, rows, strict=True):
        if outline:
            said = {name: str(text) for name, text in zip(names, row, strict=False) if text is not None}
            values = zip(batch.markers, row[len(names) :], strict=True)
            properties = {
                "objectType": "cell" if CELLS in shapes else "detection",
                # As text: QuPath keeps measurements as 32-bit floats, which would round a large label.
                "metadata": said | {"image": image, "label": str(label)},
                "measurements": {name: value for name, value in values if value is not None and math.isfinite(value)},
                **({"classification": group} if group else {}),
            }
            features.append(qupath.feature(f"{image}/cell/{label}", outline, properties, nucleus))
    return features


def _shared(labels: pl.Series, runs: Runs) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where the labels that both have lie in each."""
    return np.intersect1d(labels.to_numpy(), runs.labels, assume_unique=True, return_indices=True)[1:]


def _outlines(runs: Runs, labels: pl.Series) -> NDArray[Any]:
    """None for a label that the mask lacks."""
    shapes = np.full(len(labels), None)
    shapes[_shared(labels, runs)[0]] = outline_objects(runs)
    return shapes


def _centres(cells: pl.DataFrame) -> NDArray[Any]:
    points = cells[X, Y].to_numpy()
    return np.where(np.isfinite(points).all(axis=1), shapely.points(np.nan_to_num(points)), np.array(None))
