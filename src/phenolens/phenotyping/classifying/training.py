"""`train`: from labelled cells to a validated model that stands alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from phenolens.columns import bare
from phenolens.errors import counted, listing
from phenolens.files import PathLike, copy_together, scratch_folder
from phenolens.learning.assessment import Assessment, Estimate
from phenolens.learning.estimators import DEFAULT_KIND
from phenolens.learning.scores import SCORES, balanced_accuracy_by_luck
from phenolens.learning.validation import validate
from phenolens.model_folders import claim_folder
from phenolens.phenotyping.classifying.examples import Examples, find_examples
from phenolens.phenotyping.classifying.findings import ClassScore, Findings, Insights
from phenolens.phenotyping.classifying.folder import ModelFolder, write_model
from phenolens.phenotyping.classifying.grouping import Grouping, choose_grouping
from phenolens.phenotyping.classifying.models import KIND_TITLES, CellModel, Learner, family, family_for, settled
from phenolens.phenotyping.classifying.report import training_report
from phenolens.phenotyping.classifying.settings import Training
from phenolens.phenotyping.workspace import Workspace
from phenolens.report import Report, Reported
from phenolens.report.page import PAGE
from phenolens.study.models import keep_model, kept_model
from phenolens.tasks.runner import Runner


@dataclass(frozen=True)
class Trained(Reported):
    """Where a model lies, and what its validation found."""

    folder: Path
    findings: Findings
    report: Report = field(repr=False)

    def as_report(self) -> Report:
        return self.report

    @property
    def model(self) -> ModelFolder:
        """For `classify`."""
        return ModelFolder.open(self.folder)

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """`classes` has each class's scores and, for a model on features, `features` has their gains in bits."""
        found = self.findings
        classes = pl.DataFrame([{**vars(each), "roc": None} for each in found.per_class]).drop("colour", "roc")
        features = {"features": pl.DataFrame(found.features)} if found.features else {}
        return {"classes": classes, **features}

    def facts(self) -> dict[str, str]:
        found = self.findings
        inputs = f", {counted(len(found.features), 'feature')}" if found.features else ""
        facts = {
            "Model": f"{found.model}: {counted(found.cells, 'cell')}, {len(found.per_class)} classes{inputs}",
            "Tested by": found.validation,
            "Accuracy": str(found.scores["accuracy"]),
            "Macro-F1": str(found.scores["macro_f1"]),
        }
        if found.main_classes:
            facts["Main classes"] = f"accuracy {found.main_classes['accuracy']}"
        if found.left_out:
            facts["Left out"] = f"{listing(each.subject for each in found.left_out)}; the report says why"
        return facts | {"Report": str(self.folder / PAGE)}


def train(
    study: PathLike | Workspace, settings: Training, output: PathLike | None = None, *, runner: Runner | None = None
) -> Trained:
    """Cross-validate a model, train it on all the labelled cells, and write it to `output` or else into the study."""
    workspace, runner = Workspace.of(study), runner or Runner()
    runner.require_shared(workspace.study.folder)
    settings = settled(now := workspace.now(), settings)
    examples, family_name = find_examples(now, settings), family_for(settings)
    learner = family(family_name).prepare(now, examples, settings, runner)
    examples = learner.examples
    grouping = choose_grouping(now, examples, settings)
    if output is not None:
        claim_folder(Path(output), "train")
    import_module("scipy.linalg")  # It has a BLAS of its own, and only those that are loaded can be limited.
    with threadpool_limits(1, "blas"):  # The folds are the parallelism, and a pool under each would only spin.
        model, assessment = _fit_and_validate(learner, grouping, runner.local)
        insights = learner.insights(model, grouping.repeats[0], runner.local)
    kind = settings.model or DEFAULT_KIND
    findings = _findings(examples, KIND_TITLES.get(kind, kind), grouping, assessment, insights)
    report = training_report(findings, insights.plots, settings)
    with scratch_folder() as scratch:
        report.write(scratch)
        made = write_model(
            scratch, model, now.cells, examples, family=family_name, kind=kind, validation=assessment.first
        )
        if output is None:
            output = kept_model(workspace.study.folder, keep_model(workspace.study.folder, made.files))
        else:
            copy_together(made.files, Path(output))
    return Trained(Path(output), findings, report)


def _fit_and_validate(learner: Learner, grouping: Grouping, runner: Runner) -> tuple[CellModel, Assessment]:
    """The model of all the examples trains beside those of the folds, on threads, as they share their inputs."""
    models: list[CellModel] = []

    def run(hold_out: Callable[[Any], None], folds: Sequence[Any]) -> Iterator[None]:
        fits: list[Callable[[], None]] = [
            lambda: models.append(learner.fit()),
            *(partial(hold_out, fold) for fold in folds),
        ]
        return runner.map(lambda fit: fit(), fits, "Training and cross-validating")

    examples = learner.examples
    tested = validate(learner.hold_out, examples.classes, examples.codes, grouping.repeats, run)
    return models[0], Assessment(tested)


def _findings(examples: Examples, model: str, grouping: Grouping, tested: Assessment, insights: Insights) -> Findings:
    folds, repeats, scores = tested.first.folds, len(tested.repeats), _scores(tested)
    main = [lineage[0] for lineage in examples.lineages]
    notices = [*examples.notices, *grouping.notices]
    balanced = scores["balanced_accuracy"]
    # Luck reaches further with few groups than their many cells suggest, and only the interval knows of groups.
    if balanced.value <= balanced_accuracy_by_luck(examples.counts) or balanced.low <= 1 / len(examples.classes):
        notices.append("The model is not clearly better than chance. Label more cells, or try other features.")
    return Findings(
        labels=bare(examples.name),
        model=model,
        cells=len(examples.rows),
        held_out=folds.scheme,
        group=grouping.column,
        validation=f"{len(folds)}-fold cross-validation{f', {repeats} times,' * (repeats > 1)} with {grouping.words}",
        folds=len(folds),
        repeats=repeats,
        scores=scores,
        main_classes=_scores(tested.merged(main)) if 1 < len(set(main)) < len(main) else None,
        commonest_share=float(examples.counts.max() / len(examples.rows)),
        per_class=ClassScore.of_all(examples, tested),
        confusion=tested.first.confusion.tolist(),
        features=insights.features,
        left_out=insights.left_out,
        blend=insights.blend,
        comparison=insights.comparison,
        notices=notices,
        method=insights.method,
    )


def _scores(assessment: Assessment) -> dict[str, Estimate]:
    return {name: assessment.score(name) for name in SCORES}
