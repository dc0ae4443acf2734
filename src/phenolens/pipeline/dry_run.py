"""Seeing how some inputs would be read and segmented, before anything is written to a study."""

import atexit
import shutil
import tempfile
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import find_name
from phenolens.display import Described
from phenolens.errors import InputError
from phenolens.files import PathLike
from phenolens.formats.images import Image
from phenolens.imaging.segmentation import survey
from phenolens.imaging.tiling import Box
from phenolens.pipeline.add import prepare
from phenolens.pipeline.addition import Addition
from phenolens.pipeline.compiling import compile_once
from phenolens.pipeline.corrected import CorrectedImage
from phenolens.pipeline.illumination import check_lighting, illuminated, with_references
from phenolens.pipeline.nuclear_stain import read_stains
from phenolens.pipeline.plan import Job, Recipe, plan
from phenolens.pipeline.previews import stained, with_outlines
from phenolens.pipeline.segmenting import segment_image, sized_by_plate
from phenolens.pipeline.settings import Inputs, Settings
from phenolens.report.page import picture_uri
from phenolens.report.pictures import Rgb
from phenolens.study.catalogue import Catalogue, is_study
from phenolens.study.masks import open_masks
from phenolens.study.records import CELLS, NUCLEI, ImageRecord
from phenolens.study.study import RUN, Study
from phenolens.tasks.runner import Runner

_WIDTH, _HEIGHT = 880, 660  # Of the region that is shown, in pixels.
_MARGIN = 128  # Cells that the region's edge cuts may belong to its surroundings.


@dataclass(frozen=True)
class Outlines(Described):
    """The cells in a region of one image."""

    record: ImageRecord
    region: Box
    labels: dict[str, NDArray[Any]]
    """The region's masks, by compartment."""
    background: Rgb
    colours: str
    """Which channel has which colour in `background`."""
    dropped: tuple[int, int] = (0, 0)
    """How many objects in and just around the region were too small, and too large."""

    @cached_property
    def _areas(self) -> NDArray[np.intp]:
        mask = self.labels.get(NUCLEI, self.labels.get(CELLS, np.zeros(0)))
        return np.unique(mask[mask > 0], return_counts=True)[1]

    @property
    def cells(self) -> int:
        return len(self._areas)

    @property
    def diameter(self) -> float | None:
        """Of a circle with the median area of the nuclei, or of the cells if only they have a mask; in pixels."""
        return float(2 * np.sqrt(np.median(self._areas) / np.pi)) if self.cells else None

    def picture(self, factor: int = 2, *, outlines: bool = True) -> Rgb:
        """As (y, x, RGB), enlarged `factor` times so that the outlines hide less."""
        labels = self.labels if outlines else {}
        return with_outlines(self.background, labels, self.record.pixel_size, factor=factor)

    def facts(self) -> dict[str, str]:
        facts = {"Image": self.record.name, "Cells": f"{self.cells:,}"}
        if self.diameter:
            size = self.record.pixel_size
            facts["Typical diameter"] = f"{self.diameter * size:.1f} µm" if size else f"{self.diameter:.1f} px"
        dropped = zip(self.dropped, ("small", "large"), strict=True)
        if words := ", ".join(f"{count:,} too {size}" for count, size in dropped if count):
            facts["Dropped"] = words
        return facts

    def _html(self, facts: dict[str, str]) -> str:
        return f'{super()._html(facts)}<img src="{picture_uri(self.picture())}" alt="Outlines" style="max-width: 100%">'


@dataclass(frozen=True)
class DryRun(Described):
    """What `run` would make of some inputs."""

    study: Study | None
    """None if it would be a new one."""
    inputs: Inputs
    addition: Addition

    @cached_property
    def remembered(self) -> Settings:
        """Those of the study's last run."""
        return Settings(**(self.study and self.study.setting(RUN)) or {})

    def facts(self) -> dict[str, str]:
        return self.addition.facts()

    def image(self, name: str | None = None) -> ImageRecord:
        """By default the first."""
        records = {record.name: record for record in self.addition.pictured}
        if not records:
            raise InputError("There are only cell tables, so there is no image to show. Add the images too.")
        return records[find_name(name or next(iter(records)), list(records), kind="image", where="the inputs")]

    def segment(
        self,
        settings: Settings | None = None,
        *,
        image: str | None = None,
        around: tuple[int, int] | None = None,
        defaults: bool = False,
        runner: Runner | None = None,
    ) -> Outlines:
        """The outlines that `run` would give, or the user's own masks, in a region `around` a point (x, y).

        As in a run, a field is corrected and its nuclei are sized with the rest of its plate.
        """
        record, runner = self.image(image), runner or Runner()
        settings = with_references(settings or Settings()).over(Settings() if defaults else self.remembered)
        job = self._job(record, settings, runner)
        recipe = job.recipe if job else None
        with record.open() as raw:
            region = _region(record.bounds, around or _among_cells(raw, recipe))
            shown = stained(raw, record, recipe, region)
            if job is None or recipe is None:
                with open_masks(record) as masks:
                    return Outlines(record, region, {role: masks[role].read(region)[0] for role in masks}, *shown)
            lit = CorrectedImage(raw, job.illumination.of(raw)) if job.illumination else raw
            found, _ = segment_image(lit, recipe, runner, region=region.padded(_MARGIN).clipped(record.bounds))
        labels = {CELLS: found.cells.paint(region), NUCLEI: found.nuclei.paint(region)}
        return Outlines(record, region, labels, *shown, (found.too_small, found.too_large))

    def _job(self, record: ImageRecord, settings: Settings, runner: Runner) -> Job | None:
        """None for an image that came with its cells."""
        addition, scratch = self.addition, _scratch_study()
        everything = addition.known | addition.records
        together = record.plate or settings.illumination or settings.dark
        plate = [each for each in everything.values() if each.plate == record.plate] if together else [record]
        plate.sort(key=lambda each: each.order)
        jobs, _ = plan(scratch.folder, plate, settings, imported=addition.with_cells)
        if any(job.recipe for job in jobs if job.record is record):
            compile_once(runner.progress)
            lighting = check_lighting(settings, jobs)
            jobs, _ = illuminated(scratch, sized_by_plate(scratch, jobs, runner), lighting, runner)
        return next((job for job in jobs if job.record is record), None)


def dry_run(study: PathLike | None, inputs: Inputs | PathLike | None = None, *, runner: Runner | None = None) -> DryRun:
    """Read inputs as `run` would, and write nothing; the result's `segment` tries settings on one image.

    The study need not exist, and may be None.
    """
    opened = Study(study) if study is not None and is_study(Path(study)) else None
    inputs = Inputs.of(inputs)
    addition = prepare(opened, inputs, runner or Runner())
    addition = replace(addition, records=dict(sorted(addition.records.items(), key=lambda item: item[1].order)))
    return DryRun(opened, inputs, addition)


@cache
def _scratch_study() -> Study:
    """Keeps each plate's light and size of nuclei from one try to the next, until the program ends."""
    folder = Path(tempfile.mkdtemp(prefix="phenolens-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    Catalogue.create(folder)
    return Study(folder)


def _among_cells(image: Image, recipe: Recipe | None) -> tuple[int, int]:
    """The middle of a field, or a place on a slide that holds tissue."""
    stain = recipe.stains[:1] if recipe else (0,)
    places = survey(lambda box: read_stains(image, stain, box), image.bounds)
    box = places[len(places) // 2]
    return (box.left + box.right) // 2, (box.top + box.bottom) // 2


def _region(bounds: Box, around: tuple[int, int]) -> Box:
    width, height = min(_WIDTH, bounds.width), min(_HEIGHT, bounds.height)
    left = min(max(around[0] - width // 2, 0), bounds.width - width)
    top = min(max(around[1] - height // 2, 0), bounds.height - height)
    return Box(left, top, left + width, top + height)
