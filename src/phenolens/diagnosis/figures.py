"""The plots of a diagnosis report."""

from typing import TYPE_CHECKING

import numpy as np

from phenolens.diagnosis.findings import Findings
from phenolens.diagnosis.validation import PermutationTest
from phenolens.learning.bags.bags import Floats
from phenolens.learning.bags.statistics import Calibration, auc
from phenolens.learning.scores import averaged_roc
from phenolens.phenotyping.palette import colour_at
from phenolens.report.class_plots import strip_plot
from phenolens.report.figures import (
    BLUE,
    FAINT,
    MUTED,
    ORANGE,
    SHARES,
    add_diagonal,
    add_legend,
    count_axis,
    new_figure,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from phenolens.diagnosis.result import TrainedDiagnosis


def roc_figure(trained: "TrainedDiagnosis") -> "Figure":
    figure, axes = new_figure(title="ROC curve", x_label="1 – specificity", y_label="Sensitivity")
    cohort, validated = trained.cohort, trained.validated
    curves = [(cohort.title(code), code, validated.probabilities, "-") for code in cohort.diseases]
    if cohort.covariates:
        curves += [(f"{title}, cells alone", code, validated.from_cells, ":") for title, code, _, _ in curves]
    lines, names = [], []
    for title, code, probabilities, style in curves:
        roc = averaged_roc(cohort.truth == code, probabilities[..., code])
        colour = colour_at(code) if len(cohort.diseases) > 1 else BLUE
        lines += axes.plot(roc.false_positive_rates, roc.true_positive_rates, style, color=colour)
        # Of two classes, the area is the headline's, and another way of summing could round to another last digit.
        area = auc(cohort.truth, probabilities).value if len(cohort.classes) == 2 else roc.auc
        names.append(f"{title} (AUC {area:.2f})")
    add_legend(axes, [*lines, add_diagonal(axes)], [*names, "chance"], "lower right")
    return figure


def calibration_figure(calibration: Calibration) -> "Figure":
    figure, axes = new_figure(title="Calibration", x_label="Probability given", y_label="Share that had the disease")
    (line,) = axes.plot(calibration.predicted, calibration.observed, "o-", color=BLUE, markersize=3)
    axes.scatter(calibration.predicted, calibration.observed, 400 * np.array(calibration.shares), BLUE, alpha=0.4)
    add_legend(axes, [line, add_diagonal(axes)], ["patients; a dot's area is their share", "perfect"], "upper left")
    return figure


def shortcuts_figure(findings: Findings, *, has_covariates: bool) -> "Figure":
    figure, axes = new_figure(title="The model and the shortcuts", x_label="AUC, with its 95% interval")
    rows = [
        ("The model", findings.scores.auc, BLUE),
        *[("Cells alone", findings.from_cells.auc, BLUE)] * has_covariates,
    ]
    rows += [
        (f"{each.name.capitalize()} alone", each.auc, MUTED if each.is_beaten else ORANGE)
        for each in findings.baselines
        if each.auc
    ]
    for place, (_, area, colour) in enumerate(rows):
        axes.hlines(place, area.low, area.high, color=colour)
        axes.plot(area.value, place, "o", color=colour)
    axes.axvline(0.5, color=FAINT, linestyle="--")
    axes.set_yticks(range(len(rows)), [name for name, _, _ in rows])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlim=(min(area.low for _, area, _ in rows) - 0.05, 1.02))
    return figure


def permutation_figure(test: PermutationTest) -> "Figure":
    figure, axes = new_figure(title="Shuffled labels", x_label="AUC of the cells, within folds", y_label="Shuffles")
    bars = axes.stairs(*np.histogram(test.shuffled, np.linspace(0, 1, 41)), fill=True, color=FAINT)
    axes.locator_params(axis="y", integer=True)
    axes.set_xlim(*SHARES)
    add_legend(axes, [bars, axes.axvline(test.observed, color=BLUE)], ["shuffled labels", "true labels"], "upper left")
    return figure


def by_class_figure(trained: "TrainedDiagnosis", values: Floats, *, title: str, label: str) -> "Figure":
    """A dot for each patient."""
    cohort = trained.cohort
    groups = {cohort.title(code): values[cohort.truth == code] for code in range(len(cohort.classes))}
    return strip_plot(groups, label=label, title=title)


def cell_count_figure(findings: Findings, fewest: int) -> "Figure":
    figure, axes = new_figure(title="Calls from fewer cells", x_label="Cells of each patient", y_label="AUC, or share")
    counts = [each.cells for each in findings.by_cells]
    lines = [
        *axes.plot(counts, [each.auc for each in findings.by_cells], "o-", color=BLUE, markersize=4),
        *axes.plot(counts, [each.agreement for each in findings.by_cells], "o-", color=ORANGE, markersize=4),
        axes.axvline(fewest, color=FAINT, linestyle="--"),
    ]
    count_axis(axes, counts)
    add_legend(axes, lines, ["AUC", "same call as from all cells", "fewest cells for a call"], "best")
    return figure


def patient_paths_figure(trained: "TrainedDiagnosis") -> "Figure":
    """Each patient's probability of their own class, as cells are added."""
    figure, axes = new_figure(
        title="Each patient", x_label="Cells of each patient", y_label="Probability of the true class"
    )
    cohort, validated, lines = trained.cohort, trained.validated, []
    own = validated.by_size.mean(axis=1)[:, np.arange(len(cohort.truth)), cohort.truth]
    for code in range(len(cohort.classes)):
        paths = own[:, cohort.truth == code]
        axes.plot(validated.sizes, paths, color=colour_at(code), alpha=0.3, linewidth=0.7)
        lines += axes.plot(
            validated.sizes, np.median(paths, axis=1), "o-", color=colour_at(code), linewidth=2.5, zorder=3
        )
    count_axis(axes, validated.sizes)
    axes.set_ylim(*SHARES)
    add_legend(axes, lines, [f"{cohort.title(code)}, and its median" for code in range(len(lines))], "best")
    return figure
