"""The job: one slide, and points on it, brought onto another."""

import shutil
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike, atomic_path, refuse_overwriting
from phenolens.formats.images import Image, open_image, write_ome_tiff
from phenolens.formats.images.calibration import PLAUSIBLE_MICRONS
from phenolens.formats.images.chunking import CHUNK
from phenolens.formats.tables import TableLike, write_table
from phenolens.formats.tables.keys import named, spelling
from phenolens.formats.tables.numbers import is_missing
from phenolens.formats.tables.reading import load_table, with_numbers
from phenolens.imaging.registration import Alignment, Transform, estimate, read_warped
from phenolens.imaging.registration.survey import Survey
from phenolens.imaging.resampling import covers
from phenolens.imaging.tiling import Box, tiles
from phenolens.imaging.tissue import find_tissue
from phenolens.staining.blocks import made_in_blocks
from phenolens.staining.predicted import prediction_in
from phenolens.staining.registration_report import doubts, verdict, write_registration_report
from phenolens.study.fingerprint import fingerprint
from phenolens.study.links import Link
from phenolens.tasks.runner import Runner
from phenolens.version import __version__

ALIGNED, POINTS, TRANSFORM, ERRORS = "aligned.ome.tif", "points.csv", "transform.npz", "errors.csv"
_WORK = ".registering"
_MOST_CHANNELS_IN_LARGE_BLOCKS = 8
_X_SPELLINGS = ("x", "xcentroid", "centroidxpx", "locationcenterx")
"""Ours, MCMICRO's, QuPath's and CellProfiler's. All are in pixels."""
_AXES = {axis: [name.replace("x", axis.lower(), 1) for name in _X_SPELLINGS] for axis in "XY"}


@dataclass(frozen=True)
class Registration:
    alignment: Alignment
    verdict: str
    """What was found, in a sentence or two."""
    warnings: list[str]
    points: pl.DataFrame | None
    """The given table, with its X and Y in the fixed image."""
    aligned: Path | None
    report: Path | None

    @property
    def failed(self) -> bool:
        return self.alignment.failure is not None

    @property
    def transform(self) -> Transform:
        if self.failed:
            raise InputError(self.verdict)
        return self.alignment.transform

    def facts(self) -> dict[str, str]:
        facts = {"Result": self.verdict, "Aligned": self.aligned, "Report": self.report}
        return {heading: str(fact) for heading, fact in facts.items() if fact}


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
    runner, folder = runner or Runner(), None if output is None else Path(output)
    with _opened(fixed, fixed_pixel_size, "fixed") as target, _opened(moving, moving_pixel_size, "moving") as source:
        table, axes = (None, []) if points is None else _read_points(points)
        settings = {"fixed": str(fixed), "moving": str(moving), "affine": affine}
        pixel_sizes = {"fixed_pixel_size": target.pixel_size, "moving_pixel_size": source.pixel_size}
        work = None
        if folder:
            given = [Path(points)] if isinstance(points, str | Path) else []
            outputs = [folder / name for name in (ALIGNED, POINTS, TRANSFORM, ERRORS)]
            refuse_overwriting(outputs, [*target.source.paths, *source.source.paths, *given])
            contents = [Link.to(image.source).content for image in (target, source)]
            work = folder / _WORK / fingerprint(contents, affine, pixel_sizes, __version__)
        alignment = _alignment(target, source, affine, work, runner)
        warnings, moved, aligned, report = doubts(alignment, target, source), None, None, None
        if table is not None and not alignment.failure:
            places = table.select(axes).cast(pl.Float64).to_numpy()
            if beyond := np.count_nonzero(np.isfinite(places).all(axis=1) & ~covers(source.bounds, *places.T)):
                warnings.append(f"Outside {moving}: {counted(int(beyond), 'point')}. Are they in its own pixels?")
            x, y = alignment.transform.to_fixed(places).round(3).T
            moved = table.rename(dict(zip(axes, "XY", strict=True))).with_columns(
                pl.Series("X", x, nan_to_null=True), pl.Series("Y", y, nan_to_null=True)
            )
        if folder and work:
            for path in outputs:  # An earlier pair's would pass for this one's.
                path.unlink(missing_ok=True)
            if not alignment.failure:
                aligned = folder / ALIGNED
                _write_tables(folder, alignment, moved)
                _write_aligned(aligned, target, source, alignment, work, runner)
            report = write_registration_report(folder, target, source, alignment, warnings, settings | pixel_sizes)
            shutil.rmtree(folder / _WORK, ignore_errors=True)
        return Registration(alignment, verdict(alignment, target, source), warnings, moved, aligned, report)


def _opened(path: PathLike, pixel_size: float | None, role: str) -> Image:
    if pixel_size is not None and not PLAUSIBLE_MICRONS[0] <= pixel_size <= PLAUSIBLE_MICRONS[1]:
        raise InputError(f"--{role}-pixel-size is {pixel_size:g}. Give microns per pixel, such as 0.5.")
    image = open_image(path)
    image.pixel_size = pixel_size or image.pixel_size
    return image


def _read_points(points: TableLike) -> tuple[pl.DataFrame, list[str]]:
    """The table, with all but its positions as they were typed, and the names of its X and Y."""
    table = load_table(points, is_text=lambda _: True, is_known=lambda name: spelling(name) in _X_SPELLINGS)
    headings = table.frame.columns
    axes = [name for axis in "XY" for name in ([axis] if axis in headings else named(headings, _AXES[axis])[:1])]
    if len(axes) < 2:
        raise InputError(
            f"{table.where} has the columns {listing(headings)}. It needs an X and a Y, in pixels of the moving image."
        )
    frame = with_numbers(table, axes).frame
    for name in axes:
        if not frame.schema[name].is_numeric():
            text = frame[name].cast(pl.String)
            numbers = text.cast(pl.Float64, strict=False)
            if (wrong := (numbers.is_null() & ~is_missing(text)).arg_true()).len():
                raise InputError(f"{table.at(wrong[0])}: {name} is '{text[wrong[0]]}'. Give a number of pixels.")
            frame = frame.with_columns(numbers)
    return frame, axes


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
    assert alignment.check
    alignment.transform.save(folder / TRANSFORM)
    tested = alignment.check.tested
    x, y = alignment.check.nodes[tested].round(1).T
    errors = pl.DataFrame({"X": x, "Y": y, "error_px": alignment.errors[tested].round(2)})
    write_table(errors.fill_nan(None), folder / ERRORS)
    if points is not None:
        write_table(points, folder / POINTS)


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

    runner.require_shared(path.parent)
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
            description=f"{prediction_in(moving)} {origin}".strip(),
            simulated=moving.simulated,
            rgb=moving.rgb,
        )
