"""The job: one slide, and points on it, brought onto another."""

import shutil
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.errors import InputError, counted
from phenolens.files import PathLike, atomic_path, make_folder, refuse_overwriting
from phenolens.formats.images import Image, open_image, write_ome_tiff
from phenolens.formats.images.calibration import PLAUSIBLE_MICRONS
from phenolens.formats.images.chunking import CHUNK
from phenolens.formats.tables import TableLike, write_table
from phenolens.imaging.registration import Alignment, Transform, estimate, read_warped
from phenolens.imaging.registration.survey import Survey
from phenolens.imaging.tiling import Box, tiles
from phenolens.imaging.tissue import find_tissue
from phenolens.model_folders import refuse_model_folder
from phenolens.report import Report, Reported
from phenolens.staining.blocks import made_in_blocks
from phenolens.staining.points import count_outside, moved_points, read_points
from phenolens.staining.registration_report import doubts, registration_report, verdict
from phenolens.study.fingerprint import fingerprint
from phenolens.study.links import Link
from phenolens.tasks.runner import Runner
from phenolens.version import __version__

_OUTPUTS = ALIGNED, POINTS, TRANSFORM, ERRORS = "aligned.ome.tif", "points.csv", "transform.npz", "errors.csv"
_WORK = ".registering"
_MOST_CHANNELS_IN_LARGE_BLOCKS = 8


@dataclass(frozen=True)
class Registration(Reported):
    fixed: Image
    moving: Image
    alignment: Alignment
    warnings: list[str]
    points: pl.DataFrame | None
    """The given table, with its X and Y in the fixed image."""
    settings: dict[str, object]
    aligned: Path | None = None
    report: Path | None = None

    @property
    def failed(self) -> bool:
        return self.alignment.failure is not None

    @property
    def verdict(self) -> str:
        """What was found, in a sentence or two."""
        return verdict(self.alignment, self.fixed, self.moving)

    @property
    def transform(self) -> Transform:
        if self.failed:
            raise InputError(self.verdict)
        return self.alignment.transform

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """`errors`, the error map, and `points` if any were given. A failed registration has neither."""
        return {} if self.failed else _tables(self.alignment, self.points)

    def facts(self) -> dict[str, str]:
        facts = {"Result": self.verdict, "Aligned": self.aligned, "Report": self.report}
        return {heading: str(fact) for heading, fact in facts.items() if fact}

    def as_report(self) -> Report:
        with self.fixed, self.moving:
            return registration_report(self.fixed, self.moving, self.alignment, self.warnings, self.settings)


def register(
    fixed: PathLike,
    moving: PathLike,
    *,
    output: PathLike | None = None,
    points: "TableLike | None" = None,
    affine: bool = False,
    fixed_pixel_size: float | None = None,
    moving_pixel_size: float | None = None,
    runner: Runner | None = None,
) -> Registration:
    """Align `moving` to `fixed`, across stains, rotations, mirror images and resolutions.

    `points` has an X and a Y in pixels of `moving`. `output` is a folder for the aligned image, the points, the
    transform, the error map and the report. With `affine`, nothing is bent. If the images do not match, the result
    has `failed`, and only the report is written. The same call goes on where one stopped.
    """
    refuse_model_folder(output)
    runner, folder = runner or Runner(), None if output is None else Path(output)
    with _opened(fixed, fixed_pixel_size, "fixed") as target, _opened(moving, moving_pixel_size, "moving") as source:
        table = None if points is None else read_points(points)
        sizes = {"fixed_pixel_size": target.pixel_size, "moving_pixel_size": source.pixel_size}
        work = None
        if folder:
            given = [Path(points)] if isinstance(points, str | Path) else []
            refuse_overwriting(
                [folder / name for name in _OUTPUTS], [*target.source.paths, *source.source.paths, *given]
            )
            make_folder(folder)
            runner.require_shared(folder)
            contents = [Link.to(image.source).content for image in (target, source)]
            work = folder / _WORK / fingerprint(contents, affine, sizes, __version__)
        alignment = _alignment(target, source, affine, work, runner)
        warnings, moved = doubts(alignment, target, source), None
        if table is not None and not alignment.failure:
            moved = moved_points(table, alignment.transform)
            if beyond := count_outside(table, source.bounds):
                warnings.append(f"Outside {moving}: {counted(beyond, 'point')}. Are they in its own pixels?")
        settings: dict[str, object] = {"fixed": str(fixed), "moving": str(moving), "affine": affine, **sizes}
        found = Registration(target, source, alignment, warnings, moved, settings)
        return _written(found, folder, work, runner) if folder and work else found


def _written(found: Registration, folder: Path, work: Path, runner: Runner) -> Registration:
    for name in _OUTPUTS:  # An earlier pair's would pass for this one's.
        (folder / name).unlink(missing_ok=True)
    if not found.failed:
        _write_tables(folder, found.alignment, found.points)
        _write_aligned(folder / ALIGNED, found.fixed, found.moving, found.alignment, work, runner)
    report = found.as_report().write(folder)
    shutil.rmtree(folder / _WORK, ignore_errors=True)
    return replace(found, aligned=None if found.failed else folder / ALIGNED, report=report)


def _opened(path: PathLike, pixel_size: float | None, role: str) -> Image:
    if pixel_size is not None and not PLAUSIBLE_MICRONS[0] <= pixel_size <= PLAUSIBLE_MICRONS[1]:
        raise InputError(f"--{role}-pixel-size is {pixel_size:g}. Give microns per pixel, such as 0.5.")
    image = open_image(path)
    image.pixel_size = pixel_size or image.pixel_size
    return image


def _alignment(fixed: Image, moving: Image, affine: bool, work: Path | None, runner: Runner) -> Alignment:
    if work and (work / TRANSFORM).exists():
        runner.progress.note("The transform was already found.")
        with np.load(work / "check.npz") as kept:
            one, other = kept["brightfield"].tolist()
            tissues = find_tissue(fixed, brightfield=one), find_tissue(moving, brightfield=other)
            check = Survey(
                float(kept["scale"]), float(kept["spacing"]), kept["nodes"], kept["tested"], kept["surfaces"]
            )
            return Alignment(Transform.load(work / TRANSFORM), *tissues, None, check, bool(kept["reached_finest"]))
    # A patch takes a millisecond, which is not worth sending to a cluster.
    found = estimate(fixed, moving, local=not affine, mapper=runner.local.map)
    tissues = found.fixed_tissue, found.moving_tissue
    for image, tissue in zip((fixed, moving), tissues, strict=True):
        if tissue.is_empty:
            path = image.source.paths[0]
            raise InputError(f"{path} shows no tissue, so it cannot be registered. Is it the right scan?")
    if work and found.check:
        arrays = {field.name: getattr(found.check, field.name) for field in fields(Survey)}
        with atomic_path(work / "check.npz") as temporary:
            kinds = [tissue.brightfield for tissue in tissues]
            np.savez(temporary, reached_finest=found.reached_finest, brightfield=kinds, **arrays)
        found.transform.save(work / TRANSFORM)
    return found


def _write_tables(folder: Path, alignment: Alignment, points: pl.DataFrame | None) -> None:
    alignment.transform.save(folder / TRANSFORM)
    for name, table in _tables(alignment, points).items():
        write_table(table, folder / f"{name}.csv")


def _tables(alignment: Alignment, points: pl.DataFrame | None) -> dict[str, pl.DataFrame]:
    assert alignment.check
    tested = alignment.check.tested
    x, y = alignment.check.nodes[tested].round(1).T
    errors, matched = alignment.errors[tested].round(2), alignment.check.matched[tested]
    tables = {"errors": pl.DataFrame({"X": x, "Y": y, "error_px": errors, "matched": matched})}
    return tables | ({} if points is None else {"points": points})


def _write_aligned(path: Path, fixed: Image, moving: Image, alignment: Alignment, work: Path, runner: Runner) -> None:
    """The moving image's channels on the fixed one's pixels, with glass where it does not reach."""
    tissue, transform = alignment.moving_tissue, alignment.transform
    fill = np.array(tissue.background if tissue.brightfield else [0] * len(moving.channels)).astype(moving.dtype)
    side = CHUNK * (2 if len(moving.channels) <= _MOST_CHANNELS_IN_LARGE_BLOCKS else 1)

    def glass(box: Box) -> NDArray[Any]:
        return np.broadcast_to(fill[:, None, None], (len(fill), box.height, box.width))

    def reaches(box: Box) -> bool:
        there = transform.to_moving([(x, y) for x in box[::2] for y in box[1::2]])
        around = Box(*there.min(axis=0).astype(int), *there.max(axis=0).astype(int)).padded(side // 4)
        return not around.clipped(moving.bounds).is_empty

    warp, blocks = partial(read_warped, moving, transform, fill=fill), list(filter(reaches, tiles(fixed.bounds, side)))
    origin = f"{moving.source.paths[0].name}, registered to {fixed.source.paths[0].name}."
    with made_in_blocks(warp, glass, blocks, side, title="Warping", work=work, runner=runner) as read:
        write_ome_tiff(
            path,
            read,
            width=fixed.bounds.width,
            height=fixed.bounds.height,
            channels=moving.channels,
            dtype=moving.dtype,
            pixel_size=fixed.pixel_size or (moving.pixel_size and moving.pixel_size * transform.zoom),
            description=f"{moving.prediction} {origin}".strip(),
            simulated=moving.simulated,
            rgb=moving.rgb,
        )
