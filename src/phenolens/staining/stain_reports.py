"""The reports of training, scoring and rendering a virtual stain."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from phenolens.errors import Problem, counted, listing
from phenolens.report import Gallery, KeyFigures, Picture, Plot, Report, Section, Table, new_figure
from phenolens.report.figures import BLUE, FAINT, MUTED
from phenolens.staining.evaluation import BASELINE, MODEL, Evaluation, evenly
from phenolens.staining.fitting import Fit
from phenolens.staining.model import StainModel
from phenolens.staining.patches import Tally
from phenolens.staining.pictures import legend, triplet
from phenolens.staining.scores import SCORES, Scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLES = ("Tile Pearson", "Tile Spearman", "Cell precision", "Cell recall", "Cell F1", "SSIM", "PSNR (dB)")
_ORANGE = "#e69f00"
_MOST_DOTS = 3000
_PREDICTION = "A virtual stain is a prediction from H&E, and not a measurement of the marker."


def write_training_report(
    model: StainModel,
    evaluation: Evaluation,
    tally: Tally,
    fit: Fit,
    notices: Sequence[str],
    settings: Mapping[str, object],
) -> Path:
    about = model.about
    course = Section(
        "Training",
        f"It took {counted(about.steps, 'step')}. The weights of step {fit.best.steps:,} stained the held-out tiles "
        "best, and were kept. That choice flatters the scores a little: scoring other slides does not.",
        [Plot(_loss_plot(fit)), Plot(_checks_plot(fit))],
    )
    summary = {"steps": about.steps, "best_step": fit.best.steps, "resolution": about.calibration.resolution}
    return Report(
        title=f"Virtual stain: {listing(model.markers)}",
        lead=f"On what was held out of training ({about.held_out}), {_verdict(evaluation)}",
        sections=[*_score_sections(evaluation), course, _tiles_section(tally)],
        summary={**_summary(evaluation, tally, notices, settings), **summary, "held_out": about.held_out},
        notices=_with_origin(notices, model),
    ).write(model.path)


def write_score_report(
    folder: Path,
    model: StainModel,
    evaluation: Evaluation,
    tally: Tally,
    notices: Sequence[str],
    settings: Mapping[str, object],
) -> Path:
    extent = f"{counted(len(evaluation.tiles), 'tile')} of {counted(len(evaluation.groups), 'group')}"
    if tally.rejected:
        extent += f" ({tally.rejected:,} more rejected)"
    return Report(
        title=f"Scores of the virtual stain {model.name}",
        lead=f"In {extent}, {_verdict(evaluation)}",
        sections=[*_score_sections(evaluation), _tiles_section(tally)],
        summary=_summary(evaluation, tally, notices, settings)
        | {"trained_on": sorted(set(evaluation.groups) & set(model.about.groups))},
        notices=_with_origin(notices, model),
    ).write(folder)


def write_rendering_report(
    folder: Path,
    model: StainModel,
    files: Mapping[Path, Path],
    pictures: Sequence[Picture],
    problems: Sequence[Problem],
    settings: Mapping[str, object],
) -> Path:
    about, warned = model.about, len({problem.subject for problem in problems})
    caption = f"Outside the green outline is glass, which was left blank. {legend(about.calibration)}"
    sections = [
        Section("Slides", blocks=[Gallery(pictures, caption, columns=2)]),
        Section(
            "How far to trust it",
            f"The model's scores on what was held out of its training ({about.held_out}).",
            [_score_table(about.scores, about.baseline_scores)],
        ),
    ]
    if problems:
        sections.insert(0, Section("Warnings", blocks=[_problem_table(problems)]))
    return Report(
        title=f"Virtual stains by {model.name}",
        lead=f"The model predicted {listing(model.markers)} for {counted(len(files), 'image')}, "
        + (f"{warned:,} of them with a warning." if warned else "with no warning."),
        sections=sections,
        summary={"markers": model.markers, "files": files, "warnings": problems, "settings": settings},
        notices=_with_origin([_PREDICTION], model),
    ).write(folder)


def _with_origin(notices: Sequence[str], model: StainModel) -> list[str]:
    return [*notices, *["The model was trained on simulated slides."] * model.about.simulated]


def _verdict(evaluation: Evaluation) -> str:
    parts = [
        f"{marker} {own['pearson'].alone} (by colour alone, {evaluation.baseline[marker]['pearson'].alone})"
        for marker, own in evaluation.scores.items()
    ]
    return f"the Pearson correlation of real and virtual tile intensities is: {listing(parts, most=5)}."


def _summary(
    evaluation: Evaluation, tally: Tally, notices: Sequence[str], settings: Mapping[str, object]
) -> dict[str, object]:
    return {
        "markers": evaluation.summary(),
        "groups": evaluation.groups,
        "tiles": tally.tiles,
        "registered": tally.registered,
        "problems": tally.problems,
        "notices": notices,
        "detector": evaluation.calibration.detector,
        "settings": settings,
    }


def _score_table(scores: Scores, baseline: Scores) -> Table:
    rows = [
        (marker, title, str(scores[marker][name]), str(baseline[marker][name]))
        for marker in scores
        for name, title in zip(SCORES, _TITLES, strict=True)
    ]
    caption = "The baseline is a linear function of each pixel's own colour."
    if any(score.low is not None for own in scores.values() for score in own.values()):
        caption = f"With 95% intervals over groups. {caption}"
    return Table(["Marker", "Score", "Model", "Linear baseline"], rows, caption, shown=3 * len(SCORES))


def _score_sections(evaluation: Evaluation) -> list[Section]:
    fixed = evaluation.calibration
    diameter = fixed.detector.diameter
    size = f"{diameter * fixed.resolution:.3g} µm" if fixed.resolution else f"{diameter:.3g} pixels"
    levels = zip(fixed.stain.markers, fixed.detector.thresholds, strict=True)
    cells = (
        f"One detector finds positive cells of {size} in both stains, above thresholds that were fixed on the real "
        f"training tiles ({listing(f'{marker} {level:.3g}' for marker, level in levels)}, in {fixed.stain.unit}). "
        "Cells match one to one, within their radius."
    )
    plots = [Plot(_agreement_plot(evaluation, place)) for place in range(len(fixed.stain.markers))]
    sections = [Section("Scores", cells, [_score_table(evaluation.scores, evaluation.baseline), *plots])]
    if pictures := [picture for example in evaluation.examples for picture in triplet(example, fixed)]:
        text = f"These tiles are evenly spaced through the list, and not picked. {legend(fixed)}"
        sections.append(Section("Real and predicted", text, [Gallery(pictures, columns=6)]))
    return sections


def _problem_table(problems: Sequence[Problem]) -> Table:
    return Table(["Image", "Why"], [(problem.subject, problem.reason) for problem in problems])


def _tiles_section(tally: Tally) -> Section:
    counts = [(f"Tiles {fate}", count) for fate, count in tally.tiles.items()]
    figures = KeyFigures([*counts, ("Pairs registered", tally.registered), ("Pairs left out", len(tally.problems))])
    text = "A misaligned tile's two stains do not match. A damaged one has lost tissue, or is not all in the scan."
    return Section("Tiles", text, [figures, _problem_table(tally.problems)] if tally.problems else [figures])


def _agreement_plot(evaluation: Evaluation, marker: int) -> "Figure":
    stain = evaluation.calibration.stain
    means = np.array([tile.comparisons[:, marker, :2] for tile in evenly(evaluation.tiles, _MOST_DOTS)])
    figure, axes = new_figure(
        title=f"{stain.markers[marker]}: mean of each tile",
        x_label=f"Real ({stain.unit})",
        y_label=f"Predicted ({stain.unit})",
    )
    axes.plot(*[(means.min(), means.max())] * 2, color=MUTED, linewidth=0.8, label="Equal")
    for method, colour, name in ((BASELINE, FAINT, "Linear baseline"), (MODEL, BLUE, "Model")):
        axes.plot(*means[:, method].T, ".", color=colour, markersize=6, markeredgewidth=0, label=name)
    axes.legend(fontsize=9)
    return figure


def _loss_plot(fit: Fit) -> "Figure":
    figure, axes = new_figure(title="Losses", x_label="Step", y_label="Mean loss on training batches")
    parts = np.array_split(np.arange(len(fit.losses)), min(len(fit.losses), 100))
    means = np.array([fit.losses[part].mean(axis=0) for part in parts])
    for line, colour, name in zip(means.T, (BLUE, _ORANGE), ("Generator", "Discriminator"), strict=True):
        if np.isfinite(line).any():
            axes.plot([part[-1] + 1 for part in parts], line, ".-", color=colour, markersize=2, label=name)
    axes.legend(frameon=False, fontsize=9)
    return figure


def _checks_plot(fit: Fit) -> "Figure":
    figure, axes = new_figure(title="Held-out tiles", x_label="Step", y_label="Mean over markers")
    steps, _, pearson, f1, _ = zip(*fit.checks, strict=True)
    axes.plot(steps, pearson, "o-", color=BLUE, markersize=4, label="Tile Pearson")
    axes.plot(steps, f1, "o-", color=_ORANGE, markersize=4, label="Cell F1")
    axes.axvline(fit.best.steps, color=MUTED, linewidth=0.8, linestyle="--", label="Kept")
    axes.legend(frameon=False, fontsize=9)
    return figure
