"""`add --crops`: each sample becomes one image, a sheet of its crops, with a row of the cell table for each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from phenolens.columns import CROP_HEIGHT, CROP_WIDTH, FILE, LABEL, SAMPLE, X, Y
from phenolens.errors import InputError, Problem, counted
from phenolens.formats.discovery import HARMLESS
from phenolens.formats.discovery.crops import Columns, discover_crops
from phenolens.formats.images import Source, open_image
from phenolens.formats.images.image import Sheet
from phenolens.pipeline.addition import Addition
from phenolens.pipeline.cell_import import ImportedCells
from phenolens.pipeline.settings import Inputs
from phenolens.study.links import Link
from phenolens.study.records import IMAGE, ImageRecord, Pixels
from phenolens.tasks.runner import Runner

LARGEST_CROP = 1024
_GUTTER = 2  # Pixels on each side, so that no cell touches another or the sheet's border.
_FILES_A_TASK = 256


class _Crop(NamedTuple):
    pixels: Pixels
    channels: tuple[str, ...]
    means: list[float]

    @property
    def kind(self) -> str:
        return f"{counted(len(self.channels), 'channel')} of {self.pixels.dtype}"


def take_crops(addition: Addition, inputs: Inputs, exclude: Sequence[Path], runner: Runner) -> None:
    """Every crop is decoded once, so that one which cannot be is listed now and never stops later work."""
    if not inputs.path_list:
        raise InputError("--crops needs the crops' folder. Give it after the study.")
    if any(given is not None for given in (inputs.mask, inputs.nuclei_mask, inputs.cells)):
        raise InputError("With --crops each file is one cell, so there is no use for a mask or a cell table. Omit it.")
    found = discover_crops(inputs.path_list, pattern=inputs.pattern, exclude=exclude)
    paths = [path for own in found.samples.values() for path in own]
    in_full = [path.absolute() for path in paths]  # A cluster's workers are in another folder.
    batches = [in_full[start : start + _FILES_A_TASK] for start in range(0, len(paths), _FILES_A_TASK)]
    inspected = [each for batch in runner.map(_inspect_all, batches, "Reading crops") for each in batch]
    crops, usual, problems = _alike(dict(zip(paths, inspected, strict=True)))
    addition.namings = ["single-cell crops, with an image for each sample"]
    addition.left_out = [each for each in found.left_out if each.reason in HARMLESS]
    addition.problems += [each for each in found.left_out if each.reason not in HARMLESS] + problems
    for name, files in found.samples.items():
        if own := {path: crops[path] for path in files if path in crops}:
            record = _record(name, own, usual, addition.known.get(name))
            addition.update([record])
            addition.imported[name] = ImportedCells(_table(record, own, files), record.source.paths[0].parent)
        else:
            addition.problems.append(Problem(name, "the sample is left out, as none of its crops can be used"))


def name_means(addition: Addition) -> None:
    """Call each crop's means after the channels, once the user's names for those are known."""
    for name, share in addition.imported.items():
        record = addition.records[name]
        names = {_mean_column(index): channel for index, channel in enumerate(record.channels)}
        addition.imported[name] = replace(share, rows=share.cells.rename(names))


def _inspect_all(paths: Sequence[Path]) -> list[_Crop | Problem]:
    return [_inspect(path) for path in paths]


def _inspect(path: Path) -> _Crop | Problem:
    try:
        with open_image(path) as image:
            if max(image.bounds) > LARGEST_CROP:
                size = f"{image.bounds.width:,} x {image.bounds.height:,}"
                return Problem(str(path), f"{size} pixels is too large for one cell. Add whole images without --crops.")
            return _Crop(Pixels.of(image), image.channels, image.read().mean(axis=(1, 2), dtype=np.float64).tolist())
    except InputError as error:
        return Problem(str(path), str(error).removeprefix(f"{path} "))


def _alike(inspected: dict[Path, _Crop | Problem]) -> tuple[dict[Path, _Crop], _Crop, list[Problem]]:
    """The crops of the commonest kind, one of them, and why the others are left out. Grey ones pass among colour."""
    problems = [each for each in inspected.values() if isinstance(each, Problem)]
    crops = {path: each for path, each in inspected.items() if isinstance(each, _Crop)}
    if not crops:
        raise InputError(f"None of the {counted(len(inspected), 'file')} is a usable crop. {problems[0]}")
    in_colour = {each.pixels.dtype: each for each in crops.values() if each.pixels.rgb}
    for path, crop in crops.items():
        if len(crop.channels) == 1 and (coloured := in_colour.get(crop.pixels.dtype)):
            crops[path] = _Crop(replace(crop.pixels, rgb=True), coloured.channels, crop.means * 3)
    commonest = Counter(crop.kind for crop in crops.values()).most_common(1)[0][0]
    usual = next(crop for crop in crops.values() if crop.kind == commonest)
    kept = {}
    for path, crop in crops.items():
        if crop.kind != commonest:
            problems.append(Problem(str(path), f"it has {crop.kind}, and most crops have {commonest}"))
        elif crop.channels != usual.channels and sorted(crop.channels) == sorted(usual.channels):
            problems.append(Problem(str(path), "its channels are in another order than those of the other crops"))
        else:
            kept[path] = crop
    return kept, usual, problems


def _record(name: str, crops: dict[Path, _Crop], usual: _Crop, earlier: ImageRecord | None) -> ImageRecord:
    """A crop keeps its label when its sample is added again, and no label is used twice: people's edits hold."""
    known, last = _earlier_labels(earlier, list(crops)) if earlier else ({}, 0)
    labels = {path: known[path] if path in known else (last := last + 1) for path in crops}
    paths = sorted(labels, key=labels.__getitem__)
    side = max(max(crop.pixels.width, crop.pixels.height) for crop in crops.values()) + 2 * _GUTTER
    numbers = tuple(labels[path] for path in paths)
    sheet = Sheet(side, numbers, last, usual.channels, usual.pixels.dtype, usual.pixels.rgb)
    (width, height), channels = sheet.size, usual.channels
    pixels = replace(usual.pixels, width=width, height=height)
    if earlier:
        pixels = replace(pixels, size=earlier.pixel_size or pixels.size)
        channels = earlier.channels if len(earlier.channels) == len(channels) else channels
    samples = {SAMPLE: name, **(earlier.samples if earlier else {})}
    return ImageRecord(name, channels, pixels, {IMAGE: Link.to(Source((tuple(paths),), sheet=sheet))}, samples=samples)


def _earlier_labels(earlier: ImageRecord, paths: Sequence[Path]) -> tuple[dict[Path, int], int]:
    if not earlier.sheet:
        raise InputError(f"The study already has an image {earlier.name}. Give the crops' folder another name.")
    before, now = ({path.parent for path in each} for each in (earlier.source.paths, paths))
    if not before <= now:
        raise InputError(
            f"The study already has a sample {earlier.name}, from {min(before - now)}, and {min(now)} is another "
            "folder. Rename it or, if the crops have moved, mend with `phenolens relink`."
        )
    return dict(zip(earlier.source.paths, earlier.sheet.labels, strict=True)), earlier.sheet.last


def _table(record: ImageRecord, crops: dict[Path, _Crop], read: dict[Path, Columns]) -> pl.DataFrame:
    assert record.sheet
    sheet, paths = record.sheet, record.source.paths
    corners = np.array([sheet.square(label)[:2] for label in sheet.labels]) + (sheet.side - 1) / 2
    means = np.array([crops[path].means for path in paths])
    means[np.isinf(means)] = np.nan
    return pl.DataFrame(
        [
            pl.Series(LABEL, sheet.labels, pl.UInt32),
            pl.Series(X, corners[:, 0]),
            pl.Series(Y, corners[:, 1]),
            pl.Series(FILE, [path.name for path in paths]),
            *(pl.Series(column, [read[path][column] for path in paths], pl.String) for column in read[paths[0]]),
            pl.Series(CROP_WIDTH, [crops[path].pixels.width for path in paths], pl.UInt32),
            pl.Series(CROP_HEIGHT, [crops[path].pixels.height for path in paths], pl.UInt32),
            *(pl.Series(_mean_column(index), column, nan_to_null=True) for index, column in enumerate(means.T)),
        ]
    )


def _mean_column(channel: int) -> str:
    return f"mean of channel {channel}"
