"""A model's `report.html` and `summary.json`."""

from collections.abc import Sequence

from phenolens.errors import counted
from phenolens.learning.scores import SCORE_TITLES
from phenolens.phenotyping.classifying import figures
from phenolens.phenotyping.classifying.findings import Findings, ModelComparison
from phenolens.phenotyping.classifying.settings import Training
from phenolens.report import Block, KeyFigures, Plot, Report, Section, Table


def training_report(found: Findings, regions: Sequence[Plot], settings: Training) -> Report:
    sections = [_scores(found), _classes(found)]
    if rows := [(name.capitalize(), value) for name, value in found.method.items()]:
        sections.append(Section("Method", "What the model looks at.", [Table(["Setting", "Value"], rows)]))
    if found.features:
        sections.append(_features(found))
    if found.comparison:
        sections.append(_comparison(found.comparison, found.cells))
    if regions:
        sections.append(Section("Decision regions", "The class that would be called at each point.", regions))
    headline = {name: score.value for name, score in found.scores.items()}
    return Report(
        title=f"Classifier of {found.labels}",
        lead=f"{found.scores['accuracy'].value:.1%} of {counted(found.cells, 'labelled cell')} got the right one of "
        f"{len(found.per_class)} classes, in {found.validation}.",
        sections=sections,
        summary={**headline, "classes": [each.name for each in found.per_class], **vars(found), "settings": settings},
        notices=found.notices,
    )


def _scores(found: Findings) -> Section:
    key = [(title, f"{found.scores[name].value:.3f}") for name, title in SCORE_TITLES.items()]
    levels = {"All classes": found.scores}
    if found.main_classes:
        levels = {"Main classes": found.main_classes, "Subclasses": found.scores}
    rows = [(level, *(str(scores[name]) for name in SCORE_TITLES)) for level, scores in levels.items()]
    blend = ", ".join(
        f"{weight:.0%} {name.replace('mlp', 'multilayer perceptron')}" for name, weight in found.blend.items()
    )
    return Section(
        "Scores",
        f"{found.model}{f' ({blend})' if blend else ''}. Each cell was called by a model that had not seen it, "
        f"with all scaling and selection fitted without it. Always calling the largest class would score "
        f"{found.commonest_share:.3f}.",
        [
            KeyFigures([*key, ("Labelled cells", found.cells), ("Classes", len(found.per_class))]),
            Table(["", *SCORE_TITLES.values()], rows, "With 95% intervals, by a jackknife over what was held out."),
        ],
    )


def _classes(found: Findings) -> Section:
    classes = found.per_class
    rows = [(each.name, each.cells, each.precision, each.recall, each.f1, each.auc) for each in classes]
    several = found.repeats > 1
    return Section(
        "Classes",
        "Precision is the share of a class's calls that are right; recall, the share of its cells that are found.",
        [
            Table(["Class", "Cells", "Precision", "Recall", "F1", "AUC"], rows, shown=30),
            Plot(
                figures.confusion_figure(found.confusion, [each.name for each in classes]),
                f"Cells{' of the first repeat' * several}, shaded by their share of the row.",
            ),
            Plot(
                figures.roc_figure(classes),
                f"Each class against the rest, with its AUC{'; threshold-averaged over the repeats' * several}.",
            ),
        ],
    )


def _features(found: Findings) -> Section:
    ranked = [(each.name, each.gain, each.missing) for each in found.features]
    blocks: list[Block] = [
        Plot(figures.gain_figure(found.features)),
        Table(["Feature", "Gain (bits)", "Missing"], ranked, "The median stands in for a missing value.", shown=5),
    ]
    if found.left_out:
        rows = [(each.subject, each.reason) for each in found.left_out]
        blocks.append(Table(["Left out", "Because it"], rows, "--using names the features yourself."))
    return Section("Features", f"The model learns from {counted(len(ranked), 'feature')}.", blocks)


def _comparison(comparison: ModelComparison, cells: int) -> Section:
    sample = f"a sample of {comparison.cells:,} cells in which the largest classes are thinned"
    rows = [(each.model, str(each.accuracy), str(each.macro_f1)) for each in comparison.models]
    return Section(
        "Other models",
        f"All on the same {comparison.folds} folds of {sample if comparison.cells < cells else 'the cells'}, "
        "so compare these scores with each other and not with those above.",
        [
            Plot(figures.models_figure(comparison.models)),
            Plot(figures.feature_count_figure(comparison.by_features), f"Model: {comparison.by_features[0].model}."),
            Table(["Model", "Accuracy", "Macro-F1"], rows),
        ],
    )
