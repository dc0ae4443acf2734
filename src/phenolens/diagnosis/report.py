"""The report of `diagnose train`."""

from typing import TYPE_CHECKING

import polars.selectors as cs

from phenolens.columns import bare
from phenolens.diagnosis import figures
from phenolens.diagnosis.findings import SCORES
from phenolens.diagnosis.patients import as_typed
from phenolens.diagnosis.settings import RESEARCH_USE
from phenolens.errors import counted, listing
from phenolens.learning.assessment import Estimate
from phenolens.learning.bags.model import EVERY_CELL, SUBSET
from phenolens.report import KeyFigures, Plot, Report, Section, Table

if TYPE_CHECKING:
    from phenolens.diagnosis.result import TrainedDiagnosis

_TELLING_AUC = 0.8
_HOW_CELLS_DIFFER = {
    SUBSET: "a subset of each patient's cells stands out",
    EVERY_CELL: "cells are scored by how like those of such patients they are as a whole, which a stain can sway too",
}


def diagnosis_report(trained: "TrainedDiagnosis") -> Report:
    found, cohort, about = trained.findings, trained.cohort, trained.model.about
    notices = [
        *trained.notices,
        *["These images are simulated. Nothing here comes from a patient."] * trained.simulated,
    ]
    sections = [
        _performance(trained),
        _shortcuts(trained),
        Section("The deciding cells", _about_cells(trained), [*_shares(trained), *trained.explanations]),
        _cell_counts(trained),
        _patients(trained),
        _method(trained),
    ]
    encoder = trained.model.fitted.encoder
    summary = found.summary() | {
        "patients": len(cohort.patients),
        "cells": len(trained.rows.values),
        "classes": cohort.classes,
        "healthy": cohort.healthy,
        "held_out": "patients",
        "folds": len(trained.repeats[0]),
        "repeats": len(trained.repeats),
        "method": {"model": about.kind, "source": about.source, "steps": encoder and encoder.steps},
        "no_call": {"fewest_cells": about.fewest_cells, "most_novelty": about.most_novelty},
        "left_out": [*cohort.left_out, *trained.unused],
        "warnings": notices,
        "use": RESEARCH_USE,
        "settings": trained.settings,
    }
    return Report(
        title=f"Diagnosis: {listing(about.titles, 4)}",
        lead=_lead(trained),
        sections=sections,
        summary=summary,
        notices=[*(each for each in notices if each != found.verdict), RESEARCH_USE],
    )


def _lead(trained: "TrainedDiagnosis") -> str:
    found, cohort = trained.findings, trained.cohort
    patients = counted(len(cohort.patients), "held-out patient")
    if not found.beats_chance:
        return (
            f"The cells of {patients} did not tell their classes apart clearly better than chance: "
            f"the AUC is {_short(found.from_cells.auc)}. {found.verdict}"
        )
    evidence = " and ".join(["their cells", *map(as_typed, cohort.covariates)])
    return (
        f"From {evidence}, {patients} were told apart at an AUC of {_short(found.scores.auc)} and a balanced "
        f"accuracy of {_short(found.scores.balanced_accuracy)}. {found.verdict}"
    )


def _performance(trained: "TrainedDiagnosis") -> Section:
    found, cohort = trained.findings, trained.cohort
    headline = [
        (f"{name} ({each.low:.2f}–{each.high:.2f})", f"{each.value:.2f}")
        for name, each in zip(SCORES, found.scores, strict=True)
        if each
    ]
    classes = [
        (cohort.title(code), each.patients, _short(each.sensitivity), _short(each.specificity))
        for code, each in enumerate(found.per_class)
    ]
    calibration = found.calibration
    return Section(
        "On patients that the model had not seen",
        f"By {trained.tested_by}. All intervals are 95%, and over patients. A probability is that in a cohort whose "
        "classes are equally common, and the likeliest class is the call.",
        [
            KeyFigures(headline),
            Plot(
                figures.roc_figure(trained), "Each disease against all other patients. The top left corner is perfect."
            ),
            Plot(
                figures.calibration_figure(calibration),
                f"The Brier score is {calibration.brier:.3f}, and the mean gap {calibration.error:.3f}.",
            ),
            Table(["Class", "Patients", "Sensitivity", "Specificity"], classes),
        ],
    )


def _shortcuts(trained: "TrainedDiagnosis") -> Section:
    found, test = trained.findings, trained.findings.permutation
    rows = [
        (f"{each.name.capitalize()} alone", each.inputs, *map(_short, (each.auc, each.balanced_accuracy, each.gain)))
        for each in found.baselines
    ]
    if has_covariates := bool(trained.cohort.covariates):
        rows.append(("Cells alone", "the model without covariates", *map(_short, (*found.from_cells[:2], None))))
    return Section(
        "Chance and shortcuts",
        f"A shortcut is what can be told without looking at any cell's form. {found.verdict} It counts as better "
        "where the interval of its gain in AUC lies above 0."
        + " Against colour, bag size and batch, only its cells count, and not its covariates."
        * has_covariates,
        [
            Plot(
                figures.shortcuts_figure(found, has_covariates=has_covariates),
                "Orange marks a shortcut that the model does not beat. The dashed line is chance.",
            ),
            Plot(
                figures.permutation_figure(test),
                f"p = {test.p_value:.2g}. The least that {counted(len(test.shuffled), 'shuffle')} can give is "
                f"{1 / (len(test.shuffled) + 1):.2g}.",
            ),
            Table(["Shortcut", "From", "AUC", "Balanced accuracy", "The model's gain in AUC"], rows),
        ],
    )


def _about_cells(trained: "TrainedDiagnosis") -> str:
    cohort, explainers = trained.cohort, trained.model.fitted.model.explainers
    ways = [
        f"For {cohort.title(code)}, {way}. "
        for code in cohort.diseases
        if (way := _HOW_CELLS_DIFFER.get(explainers[code]))
    ]
    return (
        "A cell's score, from 0 to 1, says how much it speaks for a disease, to models that had not seen its patient. "
        f"{''.join(ways)}The workbench shows all cells' scores as the labelling {bare(trained.labelling)}."
    )


def _shares(trained: "TrainedDiagnosis") -> list[Plot]:
    plots, probabilities = [], trained.validated.probabilities.mean(axis=0)
    for code, shares in zip(trained.cohort.diseases, trained.shares.T, strict=True):
        title = trained.cohort.title(code)
        cells = figures.by_class_figure(
            trained, 100 * shares, title=f"Cells associated with {title}", label="% of cells"
        )
        calls = figures.by_class_figure(trained, probabilities[:, code], title=f"Calls of {title}", label="Probability")
        plots += [
            Plot(cells, "A dot is a patient, and a bar the median. The share is the mean of the cells' scores."),
            Plot(calls, "The same patients, by the probability that they were given."),
        ]
    return plots


def _cell_counts(trained: "TrainedDiagnosis") -> Section:
    fewest, single = trained.model.about.fewest_cells, trained.findings.by_cells[0].auc
    throughout = (
        f" One random cell already gives AUC {single:.2f}, so calls rest on something in most of a patient's cells. "
        "That may be the disease, or how the sample was prepared."
    )
    return Section(
        "How many cells a call needs",
        f"A new patient gets no call with {f'fewer than {fewest:,} cells, or with ' * (fewest > 1)}cells unlike these."
        + throughout * (single > _TELLING_AUC),
        [
            Plot(figures.cell_count_figure(trained.findings, fewest), "From random subsets, without covariates."),
            Plot(figures.patient_paths_figure(trained), "A thin line is a patient, as the mean of five subsets."),
        ],
    )


def _patients(trained: "TrainedDiagnosis") -> Section:
    table = trained.patients()
    own = trained.validated.probabilities.mean(axis=0)[range(len(table)), trained.cohort.truth]
    wrong = (table["call"] != table["label"]).sum()
    averaged = ", by the mean of the repeats" * (len(trained.repeats) > 1)
    text = f"{wrong:,} of {len(table):,} were called wrongly{averaged}. patients.csv has this table."
    cohort = trained.cohort
    headings = [
        *("Patient", "Label", "Call"),
        *(f"Probability of {cohort.title(code)}" for code in range(len(cohort.classes))),
        *(f"Share of cells associated with {cohort.title(code)}" for code in cohort.diseases),
        "Cells",
    ]
    rows = table[own.argsort()].with_columns(cs.float().round(3)).rows()
    return Section("Patients", text, [Table(headings, rows, "The worst calls come first.")])


def _method(trained: "TrainedDiagnosis") -> Section:
    model, blocks = trained.model.fitted.model, []
    if len(model.heads) > 1:
        heads = zip(model.heads, model.blend.aucs.mean(axis=1), model.blend.weights.mean(axis=1), strict=True)
        caption = "The final model blends these ways to score a bag, by their AUC among the training patients."
        blocks.append(Table(["Head", "AUC", "Weight"], list(heads), caption))
    if left_out := [*trained.cohort.left_out, *trained.unused]:
        blocks.append(Table(["Left out", "Why"], [(each.subject, each.reason) for each in left_out]))
    return Section(
        "Method",
        f"{trained.model.about.method}, from {counted(len(trained.rows.values), 'cell')}. Everything that learns from "
        "patients was fitted inside each fold. The saved model was then trained on all of them.",
        blocks,
    )


def _short(score: Estimate | None) -> str:
    return f"{score.value:.2f} ({score.low:.2f} to {score.high:.2f})" if score else "–"
