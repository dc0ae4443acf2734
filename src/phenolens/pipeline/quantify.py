"""From an image and its mask to a cell table, with no study."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from phenolens.buckets import as_path
from phenolens.columns import BORDER, IMAGE, LABEL, X, Y
from phenolens.errors import InputError
from phenolens.features.markers import CELL_ID
from phenolens.features.selection import MARKERS, select_features
from phenolens.files import PathLike
from phenolens.formats.images import Source, image_stem, open_image, open_mask
from phenolens.formats.images.reader import as_source
from phenolens.formats.tables import TableLike
from phenolens.pipeline.channels import given_names, names_origin, renamed
from phenolens.pipeline.masks import Masks, given_masks
from phenolens.pipeline.measuring import measure_image
from phenolens.tasks.runner import Runner


def quantify(
    images: PathLike | Sequence[PathLike],
    mask: PathLike,
    *,
    nuclei_mask: PathLike | None = None,
    mask_planes: str | None = None,
    markers: "TableLike | None" = None,
    channels: Sequence[str] | str | None = None,
    features: str = MARKERS,
    colocalise: Sequence[str] | str | None = None,
    costes: bool = False,
    extra: str | None = None,
    runner: Runner | None = None,
) -> pl.DataFrame:
    """Measure the cells of a mask in an image of any size, with no study.

    Several `images` are the channels of one field.
    The channels are named by `channels`, by the marker table `markers`, or else by the files. The `markers`
    features come as mcquant's table, with `CellID` first; any other set begins with `Metadata_Image`.
    `colocalise`, `costes` and `extra` are as in `phenolens.features.measure`, and `mask_planes` as in `Inputs`.
    """
    runner = runner or Runner()
    paths = [as_path(path) for path in ([images] if isinstance(images, str | os.PathLike) else images)]
    with ExitStack() as stack:
        image = stack.enter_context(open_image(_field(paths)))
        given_by = names_origin(markers)
        names = renamed(image.channels, given_names(channels, markers), where=str(paths[0]), origin=given_by)
        selection = select_features(
            features, names, image.bounds, colocalise=colocalise, costes=costes, extra=extra, where=str(paths[0])
        )
        if selection.note:
            runner.progress.note(selection.note)
        given = given_masks(mask, nuclei_mask, mask_planes).items()
        masks = Masks.of({role: stack.enter_context(open_mask(each.path, channel=each.plane)) for role, each in given})
        if masks.nuclei and features == MARKERS:
            runner.progress.note("The markers set measures only the cells. For nuclei, use --features basic.")
        table = measure_image(image, masks, channels=names, features=selection, runner=runner)
    if table.is_empty():
        runner.progress.note(f"{mask} holds no cells: every pixel is 0.")
    if features == MARKERS:
        return table.drop(X, Y, BORDER).rename({LABEL: CELL_ID})
    return table.insert_column(0, pl.Series(IMAGE, [image_stem(paths[0])] * len(table), pl.String))


def _field(paths: Sequence[Path]) -> Source:
    if not paths:
        raise InputError("There is no image to measure. Give one, or one file for each channel.")
    sources = [as_source(path) for path in paths]  # This refuses a file that holds several images.
    return sources[0] if len(paths) == 1 else Source.of(*paths)
