"""The job: a profile for each well, how good the profiles are, and which treatments act and are alike."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from phenolens.columns import PLATE
from phenolens.errors import InputError
from phenolens.files import PathLike, refuse_overwriting
from phenolens.formats.tables import check_table_path
from phenolens.model_folders import refuse_model_folder
from phenolens.profiling import notices
from phenolens.profiling.assess.structure import cluster_quality, cumulative_variance
from phenolens.profiling.built_in import choose_recipes
from phenolens.profiling.design import NAME, among
from phenolens.profiling.experiment import Experiment
from phenolens.profiling.export import FILES, OPTIONAL_FILES, export_plates, write_tables
from phenolens.profiling.findings import interpret
from phenolens.profiling.fitted import PROFILES
from phenolens.profiling.inputs import Inputs, Sources
from phenolens.profiling.kept import keep_profiles
from phenolens.profiling.result import ProfileResult
from phenolens.profiling.scoring import SCORES, Assessment
from phenolens.profiling.settings import ProfileSettings
from phenolens.tasks.runner import Runner


def profile(
    source: Sources,
    settings: ProfileSettings,
    *,
    output: PathLike | None = None,
    seed: int = 0,
    runner: Runner | None = None,
) -> ProfileResult:
    """Make a profile of each well, and find which treatments act and which are alike.

    `source` is a study, or one or more files or data frames of cells or of wells.
    `output` is a folder for the tables, the fitted recipe and the report.
    """
    progress, folder = (runner or Runner()).progress, None if output is None else Path(output)
    if folder is not None:
        _check_output(folder, source, settings)
    elif settings.export:
        raise InputError("An export needs a folder to write to. Give `output`.")
    recipe, *others = choose_recipes(settings)
    with _shared_scratch(folder, runner) as shared:
        inputs = Inputs.of(source, settings, runner, shared)
        if settings.tree and not inputs.are_cells:
            raise InputError("--tree is made of cells, and these tables hold wells. Give a study or tables of cells.")
        revision = inputs.study and _revision(inputs.study)
        assessments = []
        for done, each in enumerate([recipe, *others]):
            progress.update("Fitting recipes", done, 1 + len(others))
            try:
                assessment = Assessment.of(Experiment(inputs, each, settings, seed))
            except InputError as error:
                raise (InputError(f"With the recipe {each.name}: {error}") if others else error) from None
            assessments.append(assessment)
        result = _result(assessments)
        progress.update("Fitting recipes", len(assessments), len(assessments))
        if folder is not None or settings.interprets:
            cells = inputs.rows if settings.tree else None
            result.findings = interpret(result, cells=cells, tell=progress.note, runner=runner)
    if folder is None:
        return result
    write_tables(result, folder)
    if settings.export:
        result.problems.extend(export_plates(result, folder))
    result.report = result.as_report().write(folder)
    if revision:
        keep_profiles(result, revision)
    return result


def _revision(study: Path) -> tuple[int, int]:
    from phenolens.study.study import Study

    return Study(study).revision()


@contextmanager
def _shared_scratch(folder: Path | None, runner: Runner | None) -> Iterator[Path | None]:
    """On a cluster, a hidden folder in the output. Its name is fixed, so a killed command's goes the next time."""
    if folder is None or runner is None or runner.executor is None:
        yield None
        return
    (scratch := folder.absolute() / ".tables").mkdir(parents=True, exist_ok=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _check_output(folder: Path, source: Sources, settings: ProfileSettings) -> None:
    refuse_model_folder(folder)
    check_table_path(folder / PROFILES)
    given = [*(source if isinstance(source, list | tuple) else [source]), settings.samples, settings.annotations]
    paths = [Path(each) for each in given if isinstance(each, str | os.PathLike)]
    refuse_overwriting((folder / name for name in (*FILES, *OPTIONAL_FILES)), paths)
    if settings.export:
        refuse_overwriting((folder / "profiles").rglob("*.csv.gz"), paths)
    if settings.fitted is not None and Path(settings.fitted).resolve() == folder.resolve():
        raise InputError(f"The output would overwrite the fitted recipe in {folder}. Choose another place with -o.")


def _comparison(assessment: Assessment) -> pl.DataFrame:
    scores = {name: score.value for name, score in assessment.scores().items()}
    row = {"recipe": assessment.experiment.recipe.name, "features": len(assessment.wells.features), **scores}
    return pl.DataFrame([row], {"recipe": pl.String, "features": pl.Int64} | dict.fromkeys(SCORES, pl.Float64))


def _result(assessments: list[Assessment]) -> ProfileResult:
    """Of the first recipe. The others are only compared with it."""
    assessment = assessments[0]
    experiment, wells, treatments = assessment.experiment, assessment.wells, assessment.treatments
    design, settings, (profiles, fitted) = experiment.design, experiment.settings, experiment.fit
    pooled = assessment.pooled
    consensus, variance = experiment.consensus(wells), cumulative_variance(wells)
    confounding, matched = assessment.confounding, (pooled or assessment).position_matched()
    grouped = consensus if design.truth else wells
    statistics = {
        # Of groups that a step has learned from, these would only flatter.
        **({} if experiment.supervised else cluster_quality(grouped, design.truth or NAME, metric=settings.similarity)),
        "components_99": int((variance["cumulative"] < 0.99).sum()) + 1 if variance.height else None,
        "smallest_p": (pooled or assessment).treatments["smallest_p"].min(),
        "percent_replicating_position_matched": matched,
    }
    problems = [
        *experiment.problems,
        *notices.lost_wells(experiment.ledger),
        *(problem for each in assessments for problem in notices.unsteady(each.experiment.fit)),
        *notices.dominating(wells),
        *(assessment.problems or notices.untested(treatments, settings.rate, pooled=pooled is not None)),
        *(pooled or assessment).undecided(),
        *notices.unscored(treatments, design, profiles.metadata[PLATE].n_unique()),
        *notices.confounded((pooled or assessment).wells.metadata, confounding, matched),
    ]
    return ProfileResult(
        settings=settings,
        design=design,
        raw=experiment.raw.take(among(experiment.raw.metadata, profiles.metadata)).to_frame(),
        profiles=profiles.to_frame(),
        consensus=consensus.frame(),
        treatments=treatments,
        scores=assessment.scores(),
        statistics={name: value for name, value in statistics.items() if isinstance(value, int | float)},
        null=(pooled or assessment).null,
        confounding=confounding,
        variance=variance,
        comparison=pl.concat(map(_comparison, assessments)),
        ledger=experiment.ledger.to_frame(),
        recipe=fitted,
        problems=problems,
        compounds=pooled.treatments if pooled else None,
        seed=experiment.seed,
        study=experiment.inputs.study,
    )
