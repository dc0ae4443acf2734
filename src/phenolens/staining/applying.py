"""The job: H&E images in, virtual stains out."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phenolens.display import warned
from phenolens.errors import InputError, Problem, listing
from phenolens.files import PathLike, make_folder, refuse_overwriting
from phenolens.formats.images import image_stem, is_image, natural_key
from phenolens.imaging.resampling import read_scaled
from phenolens.imaging.tissue import TissueMask, find_tissue
from phenolens.model_folders import refuse_model_folder
from phenolens.report import Picture, Report, Reported
from phenolens.report.page import PAGE
from phenolens.staining.appearance import Appearance, traits
from phenolens.staining.evaluation import EXAMPLES
from phenolens.staining.model import StainModel
from phenolens.staining.patches import random_boxes
from phenolens.staining.pictures import overviews
from phenolens.staining.presets import BLOCK, TILE, require_positive
from phenolens.staining.rendering import Rendering
from phenolens.staining.slides import Slide, open_source, working_scale
from phenolens.staining.stain_reports import rendering_report
from phenolens.stats.sampling import evenly
from phenolens.study.fingerprint import fingerprint
from phenolens.study.links import stamp
from phenolens.tasks.runner import Runner
from phenolens.version import __version__

_WORK = ".rendering"
_LOOKED_AT = 24
_TOO_COARSE = 0.7


@dataclass(frozen=True)
class AppliedStain(Reported):
    model: StainModel
    files: dict[Path, Path]
    """Each image's virtual stain."""
    problems: list[Problem]
    """Warnings. Every image was rendered."""
    pictures: list[Picture]
    settings: dict[str, object]
    report: Path

    def as_report(self) -> Report:
        return rendering_report(self.model, self.files, self.pictures, self.problems, self.settings)

    def facts(self) -> dict[str, str]:
        return {"Predicted": listing(self.files.values(), most=3), "Report": str(self.report)}

    def shown(self) -> dict[str, str]:
        return warned(self.facts(), [listing(self.problems, 3)] if self.problems else [])


def apply_stain(
    model: PathLike | StainModel,
    images: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    pixel_size: float | None = None,
    block: int = BLOCK,
    runner: Runner | None = None,
) -> AppliedStain:
    """Render the virtual stain of H&E images, or of a folder of them, as `<image>.ome.tif` in the folder `output`.

    It has the image's own size, and is RGB for DAB or has a channel for each marker. `pixel_size` is for the images
    that state none, those that the model was trained on included. `block` changes memory and speed, not the picture.
    The same call goes on where one stopped.
    """
    opened, folder, runner = StainModel.open(model), Path(output), runner or Runner()
    require_positive("--pixel-size", pixel_size)
    require_positive("block", block)
    files, resolution = _outputs(images, folder), opened.about.calibration.resolution or pixel_size
    for path in files:
        with open_source(path, pixel_size) as slide:
            working_scale(slide, resolution, path)
            if slide.pixel_size and not resolution:
                _refuse_other_magnification(slide, opened.about.calibration.appearance, path)
    identity, shown = opened.identity, evenly(list(files), EXAMPLES)
    generator = opened.loader()
    calibration = generator().calibration
    make_folder(folder)
    runner.require_shared(folder)
    runner.require_shared(opened.path)
    problems, pictures = [], []
    for path, written in files.items():
        work = folder / _WORK / written.name / fingerprint(identity, stamp(path), pixel_size, block, __version__)
        finished = work.with_suffix(".finished")
        with open_source(path, pixel_size) as slide:
            tissue = find_tissue(slide, brightfield=True)
            rendering = Rendering(generator, slide, tissue, working_scale(slide, resolution, path))
            problems += [Problem(str(path), warning) for warning in _warnings(rendering, resolution)]
            if not (finished.exists() and written.exists() and finished.read_text() == stamp(written).probe):
                own = runner.for_part(f"{path.name}: ")
                rendering.write(written, opened.name, block=block, work=work, runner=own)
                finished.parent.mkdir(parents=True, exist_ok=True)
                finished.write_text(stamp(written).probe)
                shutil.rmtree(work, ignore_errors=True)
        if path in shown:
            pictures += overviews(path, tissue, written, calibration)
        runner.stop_if_cancelled()
    settings: dict[str, object] = {"model": opened.path, "pixel_size": pixel_size, "block": block}
    applied = AppliedStain(opened, files, problems, pictures, settings, folder / PAGE)
    applied.as_report().write(folder)
    for written in files.values():
        shutil.rmtree(folder / _WORK / written.name)
    with suppress(OSError):  # Another command may be rendering other slides into the same folder.
        (folder / _WORK).rmdir()
    return applied


def _outputs(images: PathLike | Sequence[PathLike], folder: Path) -> dict[Path, Path]:
    given = [Path(path) for path in ([images] if isinstance(images, str | os.PathLike) else images)]
    files = {path: folder / f"{image_stem(path)}.ome.tif" for each in given for path in _images_at(each)}
    if not files:
        raise InputError("There is nothing to render. Give one or more H&E images.")
    taken: dict[str, Path] = {}
    for path, written in files.items():
        if (other := taken.setdefault(written.name.casefold(), path)) != path:
            raise InputError(f"{other} and {path} would both become {written}. Rename one, or render them apart.")
    refuse_overwriting(files.values(), files)
    refuse_model_folder(folder)
    return files


def _images_at(path: Path) -> list[Path]:
    if not path.is_dir() or is_image(path):
        return [path]
    if found := [each for each in path.iterdir() if is_image(each) and not each.name.startswith(".")]:
        return sorted(found, key=lambda each: natural_key(each.name))
    raise InputError(f"{path} holds no images. Give H&E images, or the folder that they lie in.")


def _refuse_other_magnification(slide: Slide, trained: Appearance, path: Path) -> None:
    if not trained.has_sharpness_of(_traits(slide, find_tissue(slide, brightfield=True), 1)):
        raise InputError(
            f"{path} has pixels of {slide.pixel_size:.3g} µm, and seems to have another magnification than the model's "
            "training images, which stated none. Give theirs with --pixel-size, and it will be rescaled."
        )


def _traits(slide: Slide, tissue: TissueMask, scale: float) -> NDArray[np.float64]:
    boxes = [] if tissue.is_empty else random_boxes(slide, tissue, scale, side=TILE, most=_LOOKED_AT)
    return traits([read_scaled(slide, box, scale) for box in boxes])


def _warnings(rendering: Rendering, resolution: float | None) -> list[str]:
    slide, tissue, scale, fixed = rendering.slide, rendering.tissue, rendering.scale, rendering.generator().calibration
    if tissue.is_empty:
        return ["It shows no tissue, so its virtual stain is blank."]
    warnings = []
    if unlike := fixed.appearance.warning(_traits(slide, tissue, scale)):
        warnings.append(
            f"It is {unlike}. Check that it is H&E at the right pixel size, and score the model on its like."
        )
    if scale < _TOO_COARSE:
        warnings.append(f"Its pixels are {1 / scale:.1f} times as large as the model's, so it lacks detail.")
    if slide.pixel_size and not resolution:
        warnings.append(
            "It was not rescaled, as the training images state no pixel size. Give theirs with --pixel-size."
        )
    return warnings
