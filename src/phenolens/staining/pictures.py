"""Real and virtual stains side by side, always over the same ranges, so that faint noise never looks like signal."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np

from phenolens.files import atomic_path
from phenolens.formats.images import open_image
from phenolens.imaging.resampling import read_scaled
from phenolens.imaging.tissue import TissueMask
from phenolens.report import Picture, composite, draw_outlines, draw_scale_bar
from phenolens.report.pictures import Rgb
from phenolens.staining.evaluation import Example
from phenolens.staining.model import Calibration
from phenolens.staining.stain import Pixels

_COLOUR_NAMES = ("blue", "green", "magenta", "orange", "cyan", "red", "grey", "violet")


def in_colour(pixels: Pixels) -> Rgb:
    return np.ascontiguousarray(pixels.transpose(1, 2, 0))


def shown(pixels: Pixels, calibration: Calibration) -> Rgb:
    if calibration.stain.brightfield:
        return in_colour(pixels)
    return composite(pixels, ranges=[(0, top) for top in calibration.tops])


def legend(calibration: Calibration) -> str:
    markers = calibration.stain.markers
    if len(markers) == 1:
        return f"{markers[0]} is {'brown' if calibration.stain.brightfield else 'white'}."
    return ", ".join(f"{marker} is {colour}" for marker, colour in zip(markers, cycle(_COLOUR_NAMES))) + "."


def triplet(example: Example, calibration: Calibration) -> list[Picture]:
    patch = example.patch
    return [
        Picture(draw_scale_bar(in_colour(patch.source), calibration.resolution), f"H&E, group {patch.pair.group}"),
        Picture(shown(patch.target, calibration), "Real"),
        Picture(shown(example.virtual, calibration), "Predicted"),
    ]


def write_sample(path: Path, examples: Sequence[Example], calibration: Calibration) -> None:
    """A column for each tile: H&E, the real stain and the virtual one."""
    from PIL import Image

    height = min(example.patch.box.height for example in examples)
    columns = [np.vstack([rgb[:height] for rgb, _ in triplet(example, calibration)]) for example in examples]
    with atomic_path(path) as temporary:
        Image.fromarray(np.hstack(columns)).save(temporary, compress_level=1)


def overviews(source: Path, tissue: TissueMask, written: Path, calibration: Calibration) -> list[Picture]:
    """A whole slide with its tissue outlined, and its virtual stain."""
    with open_image(written) as image:
        virtual, pixel_size = read_scaled(image, scale=tissue.scale), image.pixel_size
    outlined = draw_outlines(in_colour(tissue.overview), tissue.mask, (0, 130, 60))
    return [
        Picture(draw_scale_bar(outlined, pixel_size, factor=1 / tissue.scale), source.name),
        Picture(shown(virtual, calibration), f"{written.name}: predicted"),
    ]
