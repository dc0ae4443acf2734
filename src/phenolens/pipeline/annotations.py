"""Reading the images that a segmenter is to learn from, each with its mask or its scribbles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError, Problem, listing
from phenolens.formats.discovery import match_masks
from phenolens.formats.images import open_mask
from phenolens.imaging.tiling import Box
from phenolens.learning.folds import held_out_groups
from phenolens.pipeline.add import prepare
from phenolens.pipeline.masks import MaskChannel, Masks, trace_masks
from phenolens.pipeline.nuclear_stain import find_nuclear_stain, read_stains, stain_name
from phenolens.pipeline.settings import Inputs
from phenolens.study.records import ImageRecord
from phenolens.tasks.runner import Runner

LARGEST_IMAGE = 6000 * 6000  # Pixels. Training holds its images in memory.
_HELD_OUT = 0.2


@dataclass(frozen=True)
class Annotated:
    """The nuclear stain of an image, and the labels that were drawn on it."""

    name: str
    group: str
    """Its well or, off a plate, its file. A group is held out whole."""
    channel: str
    pixel_size: float | None
    image: NDArray[Any]
    labels: NDArray[np.uint32]

    def cropped(self, box: Box, name: str) -> "Annotated":
        return replace(self, name=name, image=self.image[box.slices()], labels=self.labels[box.slices()])


def read_annotated(
    inputs: Inputs, path: Path, *, scribbles: bool, nuclei: str | None, runner: Runner
) -> tuple[list[Annotated], list[Problem]]:
    """The images that have labels in `path`, and what was left out."""
    addition = prepare(None, inputs, runner, nuclei=nuclei)
    records = sorted(addition.pictured, key=lambda record: record.order)
    matches = match_masks(records, path, nuclei=True)
    if not matches:
        raise InputError(
            f"No file in {path} is named after an image ({listing((record.name for record in records), 3)}). "
            "Name each as its image, or <image>_labels.tif."
        )

    def read(record: ImageRecord) -> Annotated:
        return _read(record, matches[record.name], scribbles, nuclei)

    annotated = list(runner.local.map(read, [record for record in records if record.name in matches], "Reading"))
    if not any(each.labels.any() for each in annotated):
        raise InputError(f"Nothing is labelled in {path}: every pixel is 0. Check how the labels were saved.")
    unlabelled = [Problem(record.name, f"no labels in {path}") for record in records if record.name not in matches]
    return annotated, addition.problems + unlabelled


def hold_out(annotated: Sequence[Annotated], seed: int) -> tuple[list[Annotated], list[Annotated], str]:
    """What to train on, what to score on, and the latter in words: a fifth of the groups that have nuclei.

    With only one, it is the strip of each image that holds the last fifth of its nuclear pixels.
    """
    groups = {each.group for each in annotated if each.labels.any()}
    if len(groups) > 1:
        held = set(held_out_groups(groups, _HELD_OUT, seed))
        training = [each for each in annotated if each.group not in held]
        return training, [each for each in annotated if each.group in held], "whole images"
    training, scoring = [each for each in annotated if not each.labels.any()], []
    for each in annotated:
        if len(rows := np.nonzero(each.labels)[0]):
            height, width = each.labels.shape
            cut = max(1, int(np.quantile(rows, 1 - _HELD_OUT)))
            training.append(each.cropped(Box(0, 0, width, cut), each.name))
            scoring.append(each.cropped(Box(0, cut, width, height), f"{each.name} from y = {cut}"))
    return training, scoring, "the bottom of the image"


def _read(record: ImageRecord, path: Path, scribbles: bool, nuclei: str | None) -> Annotated:
    stain, (_, _, width, height) = find_nuclear_stain(record, nuclei), record.bounds
    if width * height > LARGEST_IMAGE:
        raise InputError(
            f"{record.source.paths[0]} is {width:,} x {height:,} pixels, too large to train on. "
            "Save a few regions of it, and their labels, as images of their own."
        )
    with record.open() as image, open_mask(path) as mask:
        if mask.bounds != image.bounds:
            raise InputError(
                f"{path} is {mask.bounds.width} x {mask.bounds.height} pixels, but {record.source.paths[0]} is "
                f"{width} x {height}. Give this image's labels, at full resolution."
            )
        labels = mask.read()[0]
        if not scribbles:
            trace_masks(image, Masks(nuclei=MaskChannel(mask)), Runner(1))  # This refuses a binary mask.
        elif labels.max() > 3:
            raise InputError(
                f"{path} holds the value {labels.max()}, but scribbles are 1 for background, 2 for nucleus and 3 for "
                "boundary. If each nucleus has its own number, give it with --mask."
            )
        group = f"{record.plate} {record.well}" if record.well else str(record.source.paths[0])
        pixels = read_stains(image, [stain])[0]
    return Annotated(record.name, group, stain_name(record, stain), record.pixel_size, pixels, labels)
