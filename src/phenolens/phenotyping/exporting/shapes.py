"""Masks as images, and regions as QuPath's annotations."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from phenolens.buckets import require_local
from phenolens.errors import InputError, listing
from phenolens.formats import qupath
from phenolens.formats.label_images import MaskFormat
from phenolens.phenotyping.exporting.order import Order
from phenolens.phenotyping.regions import region_features
from phenolens.study.cell_table import in_microns
from phenolens.study.masks import open_masks
from phenolens.study.records import ImageRecord
from phenolens.study.steps import SEGMENT, Finished

_GEOJSON = ".geojson"


def write_masks(form: MaskFormat, order: Order) -> list[Path]:
    records, current = order.study.images(), order.study.current()
    jobs = [
        (record, segmented, role, order.file_of(record.name, f"_{role}{form.ending}"))
        for record in records
        if (segmented := current.get(record.name, {}).get(SEGMENT)) or record.has_own_masks
        for role in record.compartments
    ]
    if not jobs:
        raise InputError(f"{order.study.folder} has no masks yet. Make them with `phenolens run`.")
    require_local(order.path, "masks are written to a file system. Choose a folder there")
    order.path.mkdir(parents=True, exist_ok=True)
    order.runner.require_shared(order.path)
    for _ in order.runner.map(partial(_write_mask, form, Path.cwd()), jobs, "Writing masks"):
        pass
    masked = {record.name for record, *_ in jobs}
    order.tell_left_out([record.name for record in records if record.name not in masked], "with no mask")
    return [file for *_, file in jobs]


def write_regions(order: Order) -> list[Path]:
    now = order.work.now()
    features = {image: own for image, own in region_features(now.tree).items() if now.cells.has_image(image)}
    if not features:
        raise InputError(f"{order.study.folder} has no regions. Draw one in `phenolens view`, and save it as a node.")
    current = order.study.current()
    require_pixels([image for image in features if in_microns(current.get(image, {}))])
    files = geojson_files(order, list(features), "regions")
    for image, own in features.items():
        qupath.write_features(files[image], own)
    return list(files.values())


def _write_mask(form: MaskFormat, here: Path, job: tuple[ImageRecord, Finished | None, str, Path]) -> None:
    """`here` is the command's working folder, which a worker's is not."""
    record, segmented, role, file = job
    with open_masks(record, segmented, [role]) as masks:
        form.write(here / file, masks[role], role, record.pixel_size)


def require_pixels(without: Sequence[str]) -> None:
    if without:
        raise InputError(f"The positions in {listing(without)} are in microns. Add the image, for its pixels.")


def geojson_files(order: Order, images: list[str], what: str) -> dict[str, Path]:
    """A file holds one image's, since QuPath would draw them all on whichever image is open."""
    if not images:
        raise InputError(f"There are no {what} to export. Choose others.")
    if order.path.suffix.lower() not in (_GEOJSON, ".json"):
        return {image: order.file_of(image, "_cells" * (what == "cells") + _GEOJSON) for image in images}
    if len(images) > 1:
        raise InputError(f"{listing(images)} each have {what}, and need a file each. Name a folder with -o.")
    return {images[0]: order.path}
