"""Segmenting a field or a slide, and judging the size of a plate's nuclei."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.formats.images import Image
from phenolens.imaging.segmentation import Net, SegmentedRuns, fit, segment_tile, stitch, survey
from phenolens.imaging.tiling import FIELD_PIXELS, Box, tiles
from phenolens.pipeline.nuclear_stain import read_stains
from phenolens.pipeline.plan import Job, Recipe
from phenolens.stats.sampling import spread_order
from phenolens.study.records import IMAGE
from phenolens.study.steps import SIZE, Finished, Step
from phenolens.study.study import Study
from phenolens.tasks.checkpoints import resumable_map
from phenolens.tasks.runner import Runner

TILE_SIZE = 2048
_SIZED_FIELDS = 8


def segment_image(
    image: Image, recipe: Recipe, runner: Runner, checkpoints: Path | None = None, *, region: Box | None = None
) -> tuple[SegmentedRuns, float | None]:
    """The cells, and the typical diameter of nuclei that was used. What is fitted holds for the whole image.

    With a `region`, only the cells whose nuclei are centred in it are found.
    """
    bounds, method = image.bounds, recipe.segmenter.method
    if bounds.width * bounds.height <= FIELD_PIXELS:
        samples = [read_stains(image, recipe.stains)]
        read, side = partial(_crop, samples[0]), max(bounds)
        runner = runner.local  # Its pixels are here already.
        method = replace(method, drawn={}) if isinstance(method, Net) else method
    else:
        read, side = partial(read_stains, image, recipe.stains), TILE_SIZE
        samples = [read(box) for box in survey(partial(read_stains, image, recipe.stains[:1]), bounds)]
    nuclear = [sample[0] for sample in samples]
    cell = [sample[1] for sample in samples] if len(recipe.channels) > 1 else None
    diameter = recipe.settings.diameter or method.estimate_diameter(nuclear)
    segmenter = fit(nuclear, cell, recipe.settings, diameter, method)
    task, grid = partial(segment_tile, segmenter, read, bounds), [region] if region else tiles(bounds, side)
    return stitch(resumable_map(runner, task, grid, "Segmenting", checkpoints)), diameter


def sized_by_plate(study: Study, jobs: Sequence[Job], runner: Runner) -> list[Job]:
    """Give a plate's fields one diameter, so that a treatment that shrinks nuclei does not move the rules."""
    plates: dict[tuple[object, ...], list[Job]] = defaultdict(list)
    for job in jobs:
        if job.record.plate and job.recipe and job.recipe.settings.diameter is None:
            plates[job.record.plate, job.record.pixel_size].append(job)
    samples = [_spread(fields) for fields in plates.values()]
    wanted = [_size_step(sample) for sample in samples]
    done = study.finished(wanted)
    unsized = [sample for sample, step in zip(samples, wanted, strict=True) if step.fingerprint not in done]
    done |= {each.step.fingerprint: each for each in runner.map(_estimate_size, unsized, "Sizing nuclei")}
    study.record(list(done.values()))
    sized = {
        job.record.name: job.with_diameter(diameter)
        for fields, step in zip(plates.values(), wanted, strict=True)
        if (diameter := done[step.fingerprint].result["diameter"])
        for job in fields
    }
    return [sized.get(job.record.name, job) for job in jobs]


def is_blank(job: Job) -> bool:
    """Whether the nuclear channel has one value throughout."""
    if job.recipe is None:
        return False
    with job.record.open() as image:
        read = partial(image.read, channels=job.recipe.channels[:1])
        first = read(Box(0, 0, 1, 1))
        return all((read(tile) == first).all() for tile in tiles(image.bounds, TILE_SIZE))


def _crop(pixels: NDArray[Any], box: Box) -> NDArray[Any]:
    return pixels[:, *box.slices()]


def _spread(jobs: Sequence[Job]) -> list[Job]:
    return [jobs[index] for index in sorted(spread_order(len(jobs), start=0.5)[:_SIZED_FIELDS])]


def _size_step(sample: Sequence[Job]) -> Step:
    recipes = [job.recipe for job in sample if job.recipe]
    return Step(
        sample[0].study,
        SIZE,
        {"channels": [recipe.stains[0] for recipe in recipes], "segmenter": asdict(recipes[0].segmenter)},
        tuple(job.record.links[IMAGE].content for job in sample),
    )


def _estimate_size(sample: Sequence[Job]) -> Finished:
    step, patches = _size_step(sample), []
    for job, channel in zip(sample, step.settings["channels"], strict=True):
        with suppress(InputError), job.record.open() as image:  # A bad field is reported when its turn comes.
            read = partial(read_stains, image, [channel])
            patches += [read(box)[0] for box in survey(read, image.bounds)]
    assert sample[0].recipe
    diameter = sample[0].recipe.segmenter.method.estimate_diameter(patches)
    # Rounded, so that plates of one experiment nearly always get the same rules.
    return step.finish({"diameter": diameter and float(round(diameter))})
