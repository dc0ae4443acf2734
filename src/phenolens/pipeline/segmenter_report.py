"""The report of a trained segmenter: its score on what it did not see, and its outlines."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import Problem, counted
from phenolens.imaging.segmentation import Method, segment
from phenolens.imaging.tiling import Box
from phenolens.pipeline.annotations import Annotated
from phenolens.pipeline.segmenters import FORMAT, NET, WATERSHED
from phenolens.report import (
    Gallery,
    KeyFigures,
    Picture,
    Plot,
    Report,
    Section,
    Table,
    composite,
    draw_outlines,
    new_figure,
)

if TYPE_CHECKING:
    from phenolens.learning import Validation

TRAINED = "trained"
_HEADINGS = {TRAINED: "This model", NET: "Built-in net", WATERSHED: "Watershed"}
_GIVEN = (0, 200, 255)
_PICTURES, _WINDOW = 6, 256
_ENOUGH_NUCLEI = 100
_SCHEMES = {"groups": "whole images", "spatial blocks": "blocks of the image", "ungrouped": "single pixels"}


class Findings(NamedTuple):
    verdict: str
    validation: dict[str, Any]
    notices: list[str]
    sections: list[Section]


def mask_findings(
    method: Method,
    training: Sequence[Annotated],
    scoring: Sequence[Annotated],
    scheme: str,
    scores: Sequence[Mapping[str, float]],
    losses: NDArray[np.float32],
) -> Findings:
    """`scores` has each segmenter's TP / (TP + FP + FN) on each image of `scoring`."""
    means = {name: float(np.nanmean([row[name] for row in scores])) for name in _HEADINGS}
    counts = [int(np.count_nonzero(np.unique(each.labels))) for each in scoring]
    verdict = (
        f"The model scores {means[TRAINED]:.3f} on {sum(counts):,} held-out nuclei ({scheme}), where the built-in "
        f"net scores {means[NET]:.3f} and the watershed {means[WATERSHED]:.3f}."
    )
    notices = []
    rival = max(NET, WATERSHED, key=lambda name: means[name])
    if means[TRAINED] <= means[rival]:
        notices.append(f"It does no better than --segmenter {rival}. Check that the masks outline every nucleus.")
    if sum(counts) < _ENOUGH_NUCLEI:
        notices.append("With so few nuclei held out, the scores are rough.")
    rows = [(each.name, count, *row.values()) for each, count, row in zip(scoring, counts, scores, strict=True)]
    sections = [
        Section(
            "Score",
            "TP / (TP + FP + FN), where a found nucleus matches a given one if their intersection over union "
            "exceeds 0.5. The model never saw these pixels.",
            [
                KeyFigures([(heading, means[name]) for name, heading in _HEADINGS.items()]),
                Table(["Image", "Nuclei", *_HEADINGS.values()], rows),
            ],
        ),
        Section("Outlines", "Held out: the mask in blue and the model in yellow.", [_gallery(method, scoring, True)]),
        Section("Training", f"{counted(len(losses), 'step')} on {counted(len(training), 'image')}.", [_curve(losses)]),
    ]
    validation = {
        "held_out": scheme,
        "accuracy": means[TRAINED],
        "baselines": {name: means[name] for name in (NET, WATERSHED)},
        "steps": len(losses),
        "trained_on": [each.name for each in training],
        "scored_on": {each.name: row for each, row in zip(scoring, scores, strict=True)},
    }
    return Findings(verdict, validation, notices, sections)


def scribble_findings(method: Method, drawn: Sequence[Annotated], validation: "Validation") -> Findings:
    verdict = (
        f"The classifier has a balanced accuracy of {validation.balanced_accuracy:.3f} on scribbled pixels, "
        f"with {_SCHEMES[validation.folds.scheme]} held out in turn."
    )
    notice = "Strokes lie where the answer is plain, so this says little of the outlines. Look at those in the report."
    rows = [(name, *counts) for name, counts in zip(validation.classes, validation.confusion.tolist(), strict=True)]
    sections = [
        Section(
            "Outlines",
            "On the scribbled images. Where they are wrong, draw there and train again.",
            [_gallery(method, drawn, False)],
        ),
        Section("Score", "Held-out pixels, by the class that they got.", [Table(["Drawn", *validation.classes], rows)]),
    ]
    return Findings(verdict, validation.summary() | {"trained_on": [each.name for each in drawn]}, [notice], sections)


def write_findings(
    folder: Path, findings: Findings, settings: Mapping[str, object], problems: Sequence[Problem]
) -> Path:
    table = Table(["What", "Why"], [(problem.subject, problem.reason) for problem in problems])
    return Report(
        title=f"Segmenter {folder.resolve().name}",
        lead=findings.verdict,
        notices=findings.notices,
        sections=findings.sections + [Section("Left out", blocks=[table])] * bool(problems),
        summary={"format": FORMAT, "settings": settings, "validation": findings.validation, "problems": problems},
    ).write(folder)


def _gallery(method: Method, annotated: Sequence[Annotated], with_masks: bool) -> Gallery:
    pictures = []
    for each in annotated[:_PICTURES]:
        window = _window(each.labels).slices()
        picture = composite(each.image[window][None])
        if with_masks:
            picture = draw_outlines(picture, each.labels[window], _GIVEN, factor=2)
        found = segment(each.image, method=method).nuclei
        pictures.append(Picture(draw_outlines(picture, found[window], factor=2), each.name))
    return Gallery(pictures)


def _window(labels: NDArray[np.uint32]) -> Box:
    """A square around the middlemost labelled pixel."""
    height, width = labels.shape
    labelled = np.flatnonzero(labels)
    y, x = divmod(int(labelled[len(labelled) // 2]) if len(labelled) else 0, width)
    left, top = (max(0, min(centre - _WINDOW // 2, side - _WINDOW)) for centre, side in ((x, width), (y, height)))
    return Box(left, top, left + _WINDOW, top + _WINDOW)


def _curve(losses: NDArray[np.float32]) -> Plot:
    span = math.ceil(len(losses) / 40)
    means = losses[: len(losses) // span * span].reshape(-1, span).mean(axis=1)
    figure, axes = new_figure(x_label="Step", y_label="Loss")
    axes.plot(span * np.arange(1, len(means) + 1), means)
    return Plot(figure, f"Means of {counted(span, 'step')}.")
