"""The main job: add, correct, check, segment, measure, report."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from phenolens.errors import InputError, Problem, counted
from phenolens.files import PathLike
from phenolens.pipeline import intake
from phenolens.pipeline.add import prepare
from phenolens.pipeline.addition import Addition
from phenolens.pipeline.compiling import compile_once
from phenolens.pipeline.illumination import Description, Lighting, check_lighting, illuminated, with_references
from phenolens.pipeline.plan import Job, keeping_outlines, plan
from phenolens.pipeline.processing import Outcome, process_images
from phenolens.pipeline.quality_control.judging import judge
from phenolens.pipeline.run_report import run_report, write_run_report
from phenolens.pipeline.scheduling import runner_for
from phenolens.pipeline.segmenters import located
from phenolens.pipeline.segmenting import is_blank, sized_by_plate
from phenolens.pipeline.settings import Inputs, Settings
from phenolens.report import Report, Reported
from phenolens.study.opening import open_for_work
from phenolens.study.overview import Overview, info
from phenolens.study.steps import IMPORT, MEASURE, QUALITY, SEGMENT, Step
from phenolens.study.study import ILLUMINATION, PROBLEM, RUN, UNFINISHED, Change, Study
from phenolens.tasks.progress import Progress
from phenolens.tasks.runner import Runner

if TYPE_CHECKING:
    from phenolens.formats.qupath import Annotation


@dataclass(frozen=True)
class RunResult(Reported):
    """What a run did. Its report and its figures show the study as it is when they are asked for."""

    study: Study
    overview: Overview
    report: Path
    computed: int
    """Images that this run worked on."""
    reused: int
    """Images that an earlier run had finished."""
    namings: list[str]
    regions: list["Annotation"]
    """Those among the inputs, as in `Addition`."""

    def facts(self) -> dict[str, str]:
        work = f"{counted(self.computed, 'image')} processed, {self.reused:,} already done"
        read_as = {"Read as": ", ".join(self.namings)} if self.namings else {}
        return read_as | self.overview.facts() | {"Work": work, "Report": str(self.report)}

    def as_report(self) -> Report:
        return run_report(self.study, info(self.study))


def run(
    study: PathLike,
    inputs: Inputs | PathLike | None = None,
    settings: Settings | None = None,
    *,
    defaults: bool = False,
    runner: Runner | None = None,
) -> RunResult:
    """`phenolens.run` but for the tree. The tables change only when all images are done, so never mix two runs."""
    folder, runner = Path(study).absolute(), runner or Runner()
    inputs = Inputs.of(inputs)
    settings = with_references(located(settings or Settings()))
    with open_for_work(Path(study)) as opening:
        if opening.study and not defaults:
            settings = settings.over(Settings(**opening.study.setting(RUN) or {}))
        addition = prepare(opening.study, inputs, runner, nuclei=settings.nuclei)
        jobs, problems = _plan(folder, addition, settings)
        lighting = check_lighting(settings, jobs)
        opened = opening.create()
        addition.save(opened, runner)
        runner.require_shared(opened.folder)
        opened.apply(Change(settings={RUN: settings.given, UNFINISHED: True}))
        for note in dict.fromkeys(job.features.note for job in jobs if job.features.note):
            runner.progress.note(note)
        compile_once(runner.progress)
        with runner_for([job.record for job in jobs], runner) as pooled:  # A process starts with its first task.
            jobs, light = _fitted(opened, jobs, lighting, pooled)
            jobs, untouched = keeping_outlines(jobs, _outlines_of_tables(opened))
            outcomes, computed = process_images(opened, jobs, pooled)
        conclusion = _conclusion(outcomes, problems + untouched)
        opened.apply(replace(conclusion, settings={ILLUMINATION: light, UNFINISHED: False}))
        judge(opened, runner)
        overview = info(opened)
        if overview.measured_images:
            opened.table().gather_leading(runner)
        work = {"computed": computed, "reused": len(jobs) - computed}
        report = write_run_report(opened, overview, work)
    return RunResult(opened, overview, report, **work, namings=addition.namings, regions=addition.regions)


def _plan(folder: Path, addition: Addition, settings: Settings) -> tuple[list[Job], list[Problem]]:
    records, lost = [], []
    for name, record in (addition.known | addition.records).items():
        try:
            records.append(intake.refreshed(record))
        except InputError as error:
            lost.append(Problem(name, str(error)))
    if not records:
        raise InputError(lost[0].reason)
    addition.update(records)
    records.sort(key=lambda record: record.order)
    jobs, skipped = plan(folder, records, settings, imported=addition.with_cells)
    if jobs and all(map(_is_blank, jobs)):
        first = jobs[0].record
        raise InputError(
            f"{first.source.paths[0]} is blank: every pixel of its nuclear channel has the same value"
            + (f", as in all {len(jobs):,} images" if len(jobs) > 1 else "")
            + ". Choose another channel with --nuclei, or check how the images were exported."
        )
    return jobs, lost + skipped


def _is_blank(job: Job) -> bool:
    try:
        return is_blank(job)
    except InputError:  # It is reported when its turn comes.
        return False


def _fitted(study: Study, jobs: list[Job], lighting: Lighting, runner: Runner) -> tuple[list[Job], list[Description]]:
    """The jobs with their plate's light and size of nuclei. Each is fitted in one task, so they run side by side."""
    if runner.workers == 1:
        return illuminated(study, sized_by_plate(study, jobs, runner), lighting, runner)
    beside = replace(runner, progress=Progress(), cancel=threading.Event())
    with ThreadPoolExecutor(1) as pool:
        try:
            sizing = pool.submit(sized_by_plate, study, jobs, beside)
            lit, light = illuminated(study, jobs, lighting, runner)
            return [replace(job, recipe=sized.recipe) for job, sized in zip(lit, sizing.result(), strict=True)], light
        finally:
            beside.cancel.set()


def _outlines_of_tables(study: Study) -> dict[str, Step]:
    """The study's own segmentation of each image that also has an imported table."""
    return {name: done[SEGMENT].step for name, done in study.current().items() if {IMPORT, SEGMENT} <= done.keys()}


def _conclusion(outcomes: dict[str, Outcome | InputError], problems: list[Problem]) -> Change:
    failures = [outcome for outcome in outcomes.values() if isinstance(outcome, InputError)]
    if failures and len(failures) == len(outcomes):
        raise failures[0]
    change = Change(problems={PROBLEM + RUN: problems})
    for name, outcome in outcomes.items():
        if isinstance(outcome, InputError):
            problems.append(Problem(name, str(outcome)))
            outcome = {}
        elif not outcome[MEASURE].result["cells"]:
            cause = (
                "the field is blank, or no nuclei stand out from its noise"
                if SEGMENT in outcome
                else "its mask is empty"
            )
            problems.append(Problem(name, f"no cells: {cause}."))
        change.current |= {(name, kind): outcome.get(kind) for kind in (QUALITY, SEGMENT, MEASURE)}
    return change
