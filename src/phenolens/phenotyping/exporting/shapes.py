"""Masks as images, and cells and regions as QuPath's objects."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely

from phenolens.buckets import require_local
from phenolens.columns import IMAGE, LABEL, X, Y, bare
from phenolens.errors import InputError, counted, listing
from phenolens.formats import qupath
from phenolens.formats.label_images import MaskFormat
from phenolens.formats.tables.classes import CLASS_NAMES
from phenolens.formats.tables.keys import named
from phenolens.imaging.outlines import outline_objects
from phenolens.imaging.runs import Runs
from phenolens.phenotyping.exporting.order import Order
from phenolens.phenotyping.labellings import TREE, Labelling
from phenolens.phenotyping.regions import region_features
from phenolens.pipeline.masks import trace_mask
from phenolens.study.cell_table import in_microns
from phenolens.study.masks import open_masks
from phenolens.study.records import CELLS, NUCLEI, ImageRecord
from phenolens.study.steps import SEGMENT, Finished

_CELLS_AT_ONCE = 10_000
_GEOJSON = ".geojson"


def write_masks(form: MaskFormat, order: Order) -> list[Path]:
    records, current = order.study.images(), order.study.current()
    jobs = [
        (record, segmented, {role: order.file_of(record.name, f"_{role}{form.ending}") for role in record.compartments})
        for record in records
        if (segmented := current.get(record.name, {}).get(SEGMENT)) or record.has_own_masks
    ]
    if not jobs:
        raise InputError(f"{order.study.folder} has no masks yet. Make them with `phenolens run`.")
    files = [file for _, _, own in jobs for file in own.values()]
    require_local(order.path, "masks are written to a file system. Choose a folder there")
    order.path.mkdir(parents=True, exist_ok=True)
    order.runner.require_shared(order.path)
    for _ in order.runner.map(partial(_write_masks_of, form, Path.cwd()), jobs, "Writing masks"):
        pass
    masked = {record.name for record, _, _ in jobs}
    order.tell_left_out([record.name for record in records if record.name not in masked], "with no mask")
    return files


def write_regions(order: Order) -> list[Path]:
    features = region_features(order.work.now().tree)
    if not features:
        raise InputError(f"{order.study.folder} has no regions. Draw one in `phenolens view`, and save it as a node.")
    current = order.study.current()
    _require_pixels([image for image in features if in_microns(current.get(image, {}))])
    files = _geojson_files(order, list(features), "regions")
    for image, own in features.items():
        qupath.write_features(files[image], own)
    return list(files.values())


def write_detections(order: Order) -> list[Path]:
    """Each cell's outlines, or its centre if it has no mask, with its classes and its markers."""
    now, pieces = order.now, order.cells()
    _require_pixels(now.cells.in_microns)
    if now.cells.has_crops:
        raise InputError("Single-cell crops lie in no image that QuPath could open. Export them as a table.")
    likely = (*now.made_labellings[::-1], TREE, *named(now.labellings, CLASS_NAMES))
    filled = [name for name in likely if now.labelling(name).classes]
    shown = now.labelling(order.classes or filled[0]) if order.classes or filled else None
    if shown and not order.classes and len(set(filled)) > 1:
        order.runner.progress.note(f"The classes are those of {bare(shown.name)}. Choose others with --classes.")
    chosen = order.chosen()
    images = [image for image, rows in now.cells.images.items() if chosen[rows].any()]
    files = _geojson_files(order, images, "cells")
    for piece in pieces:
        if piece.height:
            qupath.write_features(files[piece[IMAGE][0]], _detections(order, piece, shown))
    return list(files.values())


def _write_masks_of(form: MaskFormat, here: Path, job: tuple[ImageRecord, Finished | None, dict[str, Path]]) -> None:
    """`here` is the command's working folder, which a worker's is not."""
    record, segmented, files = job
    with open_masks(record, segmented) as masks:
        for role, mask in masks.items():
            form.write(here / files[role], mask, role, record.pixel_size)


def _require_pixels(without: Sequence[str]) -> None:
    if without:
        raise InputError(f"The positions in {listing(without)} are in microns. Add the image, for its pixels.")


def _geojson_files(order: Order, images: list[str], what: str) -> dict[str, Path]:
    """A file holds one image's, since QuPath would draw them all on whichever image is open."""
    if not images:
        raise InputError(f"There are no {what} to export. Choose others.")
    if order.path.suffix.lower() not in (_GEOJSON, ".json"):
        return {image: order.file_of(image, "_cells" * (what == "cells") + _GEOJSON) for image in images}
    if len(images) > 1:
        raise InputError(f"{listing(images)} each have {what}, and need a file each. Name a folder with -o.")
    return {images[0]: order.path}


def _detections(order: Order, cells: pl.DataFrame, shown: Labelling | None) -> Iterator[str]:
    now, image = order.now, cells[IMAGE][0]
    with order.study.masks(now.cells.records[image]) as masks:
        traced = {role: trace_mask(mask, 0, order.runner) for role, mask in masks.items()}
    if not traced and X not in cells.columns:
        raise InputError(f"The cells of {image} have neither a mask nor positions. Export them as a table.")
    classes = {name: qupath.classification(name, shown.colour(name)) for name in shown.classes} if shown else {}
    others = [name for name in now.labellings if name in cells.columns]
    unplaced = 0
    for part in cells.iter_slices(_CELLS_AT_ONCE):
        shapes = {role: qupath.geometries(_outlines(runs, part[LABEL])) for role, runs in traced.items()}
        outlines = shapes.get(CELLS) or shapes.get(NUCLEI) or qupath.geometries(_centres(part))
        nuclei = shapes[NUCLEI] if len(shapes) > 1 else [None] * part.height
        names = shown.names(now.cells.find(image, part[LABEL])) if shown else [None] * part.height
        values = part[[LABEL, *others, *now.cells.markers]].iter_rows(named=True)
        for outline, nucleus, name, row in zip(outlines, nuclei, names, values, strict=True):
            said = {bare(column): str(text) for column in others if (text := row.pop(column)) is not None}
            properties: dict[str, Any] = {
                "objectType": "cell" if CELLS in shapes else "detection",
                # As text: QuPath keeps measurements as 32-bit floats, which would round a large label.
                "metadata": said | {"image": image, "label": (label := str(row.pop(LABEL)))},
                "measurements": {
                    key: value for key, value in row.items() if value is not None and math.isfinite(value)
                },
            }
            if outline:
                own = properties | ({"classification": classes[name]} if name else {})
                yield qupath.feature(f"{image}/cell/{label}", outline, own, nucleus)
            unplaced += not outline
    if unplaced:
        order.runner.progress.note(f"Left out {counted(unplaced, 'cell')} of {image} with no outline or position.")


def _outlines(runs: Runs, labels: pl.Series) -> Any:
    """None for a label that the mask lacks."""
    _, wanted, present = np.intersect1d(labels.to_numpy(), runs.labels, assume_unique=True, return_indices=True)
    shapes = np.full(len(labels), None)
    if len(wanted):
        shapes[wanted] = outline_objects(runs.take(present))
    return shapes


def _centres(cells: pl.DataFrame) -> Any:
    points = cells[X, Y].to_numpy()
    return np.where(np.isfinite(points).all(axis=1), shapely.points(np.nan_to_num(points)), None)
