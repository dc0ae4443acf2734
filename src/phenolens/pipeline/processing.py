"""The work on each image: its quality, its segmentation and its measurements."""

import time
from collections.abc import Sequence

from phenolens.errors import InputError
from phenolens.features.crops import without_places
from phenolens.features.pixels import full_scale
from phenolens.features.selection import MARKERS
from phenolens.formats.images.held import held
from phenolens.pipeline.corrected import CorrectedImage
from phenolens.pipeline.masks import Masks
from phenolens.pipeline.measuring import measure_image
from phenolens.pipeline.plan import Job
from phenolens.pipeline.quality_control.measures import measure_quality
from phenolens.pipeline.scheduling import map_images
from phenolens.pipeline.segmenting import segment_image
from phenolens.study.cell_table import save_cells
from phenolens.study.masks import open_masks, save_masks
from phenolens.study.records import CELLS, NUCLEI
from phenolens.study.steps import MEASURE, QUALITY, SEGMENT, Finished
from phenolens.study.study import Study
from phenolens.tasks.runner import Runner

_RECORD_EVERY = 2.0  # Seconds between transactions.

Outcome = dict[str, Finished]
"""An image's finished steps, by kind."""


def process_images(study: Study, jobs: Sequence[Job], runner: Runner) -> tuple[dict[str, Outcome | InputError], int]:
    """Each image's outcome, and how many images needed work."""
    wanted = [[step for step in (job.quality, job.segmentation, job.measurement) if step] for job in jobs]
    done = study.finished(step for steps in wanted for step in steps)
    outcomes: dict[str, Outcome | InputError] = {}
    unfinished = []
    for job, steps in zip(jobs, wanted, strict=True):
        outcome = {step.kind: done[step.fingerprint] for step in steps if step.fingerprint in done}
        outcomes[job.record.name] = outcome
        if len(outcome) < len(steps):
            unfinished.append((job, outcome))
    if unfinished and len(unfinished) < len(jobs):
        runner.progress.note(f"{len(jobs) - len(unfinished):,} of {len(jobs):,} images were already done.")
    fresh: list[Finished] = []
    recorded = time.monotonic()
    title = "Segmenting and measuring"
    for (job, _), result in map_images(runner, _process, unfinished, title, record_of=lambda work: work[0].record):
        outcomes[job.record.name] = result
        fresh += [] if isinstance(result, InputError) else result.values()
        if time.monotonic() - recorded > _RECORD_EVERY:
            study.record(fresh)
            fresh, recorded = [], time.monotonic()
    return outcomes, len(unfinished)


def _process(work: tuple[Job, Outcome], runner: Runner) -> Outcome:
    job, outcome = work[0], dict(work[1])
    record, segmentation, step = job.record, job.segmentation, job.measurement
    with record.open() as opened:
        raw = held(opened)
        if (checked := job.quality) and QUALITY not in outcome:
            outcome[QUALITY] = checked.finish(measure_quality(record, raw, runner))
        image = scaled = raw
        if job.illumination:
            corrections = job.illumination.of(raw)
            image = CorrectedImage(raw, corrections)
            scaled = CorrectedImage(raw, corrections, 1 if job.features.name == MARKERS else full_scale(raw.dtype))
        masks = None
        if job.recipe and segmentation and SEGMENT not in outcome:
            found, diameter = segment_image(image, job.recipe, runner, segmentation.checkpoints)
            save_masks(segmentation, record, {NUCLEI: found.nuclei, CELLS: found.cells})
            facts = {"diameter": diameter, "too_small": found.too_small, "too_large": found.too_large}
            outcome[SEGMENT], masks = segmentation.finish(facts), Masks(found.cells, found.nuclei)
        if MEASURE not in outcome:
            with open_masks(record, None if masks else outcome.get(SEGMENT)) as stored:
                cells = measure_image(
                    scaled,
                    masks or Masks.of(stored),
                    channels=record.channels,
                    features=job.features,
                    runner=runner,
                    checkpoints=step.checkpoints,
                )
            outcome[MEASURE] = save_cells(step, without_places(cells) if record.sheet else cells)
    return outcome
