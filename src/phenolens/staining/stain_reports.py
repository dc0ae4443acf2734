"""The reports of training, scoring and rendering a virtual stain."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from phenolens.errors import Problem, counted, listing
from phenolens.report import Gallery, KeyFigures, Picture, Plot, Report, Section, Table
from phenolens.staining.cutting import Tally
from phenolens.staining.evaluation import Evaluation
from phenolens.staining.fitting import Fit
from phenolens.staining.model import StainModel
from phenolens.staining.pictures import legend, triplet
from phenolens.staining.score_plots import agreement_plot, checks_plot, loss_plot, slide_maps
from phenolens.staining.scores import SCORES, Scores

_TITLES = ("Tile Pearson", "Tile Spearman", "Cell precision", "Cell recall", "Cell F1", "SSIM", "PSNR (dB)")
_FEWEST_TILES_MAPPED = 9
_PREDICTION = "A virtual stain is a prediction from H&E, and not a measurement of the marker."


def training_report(
    model: StainModel,
    evaluation: Evaluation,
    tally: Tally,
    fit: Fit,
    notices: Sequence[str],
    settings: Mapping[str, object],
) -> Report:
    about = model.about
    course = Section(
        "Training",
        f"It took {counted(about.steps, 'step')}. The weights of step {fit.best.steps:,} stained the held-out tiles "
        "best, and were kept. Those tiles also come from the same set of slides as the training tiles, "
        "so the scores above are the best to expect. Score the model on other slides before you rely on it.",
        [Plot(loss_plot(fit)), Plot(checks_plot(fit))],
    )
    summary = {"steps": about.steps, "best_step": fit.best.steps, "resolution": about.calibration.resolution}
    return Report(
        title=f"Virtual stain: {listing(model.markers)}",
        lead=f"On what was held out of training ({about.held_out}), {_verdict(evaluation)}",
        sections=[*_score_sections(evaluation), course, _tiles_section(tally)],
        summary={**_summary(evaluation, tally, notices, settings), **summary, "held_out": about.held_out},
        notices=_with_origin(notices, model),
    )


def score_report(
    model: StainModel,
    evaluation: Evaluation,
    tally: Tally,
    notices: Sequence[str],
    settings: Mapping[str, object],
) -> Report:
    extent = f"{counted(len(evaluation.tiles), 'tile')} of {counted(len(evaluation.groups), 'group')}"
    if tally.rejected:
        extent += f" ({tally.rejected:,} more rejected)"
    return Report(
        title=f"Scores of a virtual stain: {model.name}",
        lead=f"In {extent}, {_verdict(evaluation)}",
        sections=[*_score_sections(evaluation), *_slide_section(evaluation), _tiles_section(tally)],
        summary=_summary(evaluation, tally, notices, settings)
        | {"trained_on": sorted(set(evaluation.groups) & set(model.about.groups))},
        notices=_with_origin(notices, model),
    )


def rendering_report(
    model: StainModel,
    files: Mapping[Path, Path],
    pictures: Sequence[Picture],
    problems: Sequence[Problem],
    settings: Mapping[str, object],
) -> Report:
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
        sections.insert(0, Section("Warnings", blocks=[Table.from_problems(problems)]))
    return Report(
        title=f"Images from a virtual stain: {model.name}",
        lead=f"The model predicted {listing(model.markers)} for {counted(len(files), 'image')}, "
        + (f"{warned:,} of them with a warning." if warned else "with no warning."),
        sections=sections,
        summary={"markers": model.markers, "files": files, "warnings": problems, "settings": settings},
        notices=_with_origin([_PREDICTION], model),
    )


def _with_origin(notices: Sequence[str], model: StainModel) -> list[str]:
    return [*notices, *["The model was trained on simulated slides."] * model.about.simulated]


def _verdict(evaluation: Evaluation) -> str:
    """Whether the network was worth training: it has to follow the real stain better than the H&E's colour does.

    A negative correlation follows nothing, however much worse the colour's is.
    """
    better: dict[bool, list[str]] = {True: [], False: []}
    for marker, scores in evaluation.scores.items():
        own, linear = scores["pearson"], evaluation.baseline[marker]["pearson"]
        if own.value is not None:
            figures = f"{marker} (Pearson {own.alone} against {linear.alone})"
            better[own.value > max(linear.value or 0, 0)].append(figures)
    wins, losses = (listing(better[side], most=5) for side in (True, False))
    if not (wins or losses):
        return "the tiles are too few or too alike to say how well the model follows the real stain."
    if not wins:
        return f"the model follows the real stain no better than the H&E's colour alone does, for {losses}."
    return f"the model follows the real stain better than the H&E's colour alone does for {wins}" + (
        f", but not for {losses}." if losses else "."
    )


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
    plots = [Plot(agreement_plot(evaluation, place)) for place in range(len(fixed.stain.markers))]
    sections = [
        Section(
            "Scores", cells, [_score_table(evaluation.scores, evaluation.baseline), _cell_table(evaluation), *plots]
        )
    ]
    if pictures := [picture for example in evaluation.examples for picture in triplet(example, fixed)]:
        text = f"These tiles were taken at even intervals, not chosen for how they look. {legend(fixed)}"
        sections.append(Section("Real and predicted", text, [Gallery(pictures, columns=6)]))
    return sections


def _cell_table(evaluation: Evaluation) -> Table:
    cells = evaluation.table().group_by("marker", maintain_order=True).agg(pl.col("^.*_cells$").sum())
    rows = [
        (marker, matched, virtual - matched, real - matched)
        for marker, real, virtual, matched in cells["marker", "real_cells", "virtual_cells", "matched_cells"].rows()
    ]
    columns = ["Marker", "Found (true positives)", "Invented (false positives)", "Missed (false negatives)"]
    return Table(columns, rows, "The model's positive cells against the real stain's.")


def _slide_section(evaluation: Evaluation) -> list[Section]:
    """Of the pair with the most tiles, if it is more than a tile or two."""
    [(pair, count)] = Counter(tile.pair for tile in evaluation.tiles).most_common(1)
    if count < _FEWEST_TILES_MAPPED:
        return []
    tiles = [tile for tile in evaluation.tiles if tile.pair == pair]
    plots = [Plot(figure) for figure in slide_maps(tiles, evaluation.calibration)]
    text = f"The mean of each tile of {pair.source.name}. A good model lights up the same regions as the real stain."
    return [Section("Across a slide", text, plots)]


def _tiles_section(tally: Tally) -> Section:
    counts = [(f"Tiles {fate}", count) for fate, count in tally.tiles.items()]
    figures = KeyFigures([*counts, ("Pairs registered", tally.registered), ("Pairs left out", len(tally.problems))])
    text = "A misaligned tile's two stains do not match. A damaged one has lost tissue, or is not all in the scan."
    return Section("Tiles", text, [figures, Table.from_problems(tally.problems)] if tally.problems else [figures])
