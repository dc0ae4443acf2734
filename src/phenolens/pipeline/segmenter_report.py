"""The report of a trained segmenter: its score on what it did not see, and its outlines."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import counted
from phenolens.imaging.segmentation import Method, segment
from phenolens.imaging.tiling import Box
from phenolens.pipeline.annotations import Annotated
from phenolens.pipeline.segmenters import NET, WATERSHED
from phenolens.report import (
    Gallery,
    KeyFigures,
    Picture,
    Plot,
    Section,
    Table,
    composite,
    draw_outlines,
    new_figure,
)
from phenolens.report.class_plots import matrix_map, strip_plot
from phenolens.report.figures import BLUE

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
    score: float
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
    rival = max(NET, WATERSHED, key=lambda name: means[name])
    better = round(means[TRAINED], 3) > round(means[rival], 3)
    verdict = (
        f"The model outlines your nuclei {'better' if better else 'no better'} than the built-in segmenters. "
        f"It scores {means[TRAINED]:.3f} out of 1 on {sum(counts):,} held-out nuclei ({scheme}), where the built-in "
        f"net scores {means[NET]:.3f} and the watershed {means[WATERSHED]:.3f}."
    )
    notices = []
    if not better:
        notices.append(f"Use --segmenter {rival}, or check that the masks outline every nucleus and train for longer.")
    if sum(counts) < _ENOUGH_NUCLEI:
        notices.append("With so few nuclei held out, the scores are rough.")
    by_segmenter = {heading: [row[name] for row in scores] for name, heading in _HEADINGS.items()}
    dots = strip_plot(by_segmenter, label="Score (0 to 1)", title="Held-out scores")
    rows = [(each.name, count, *row.values()) for each, count, row in zip(scoring, counts, scores, strict=True)]
    sections = [
        Section(
            "Score",
            "The score is the matched nuclei over the matched, missed and false ones together. A found nucleus matches "
            "a given one if their intersection over union exceeds 0.5. The model never saw these pixels.",
            [
                KeyFigures([(heading, means[name]) for name, heading in _HEADINGS.items()]),
                Plot(dots, "Each dot is an image, and the bar is the median."),
                _curve(losses, len(training)),
                Table(["Image", "Nuclei", *_HEADINGS.values()], rows),
            ],
        ),
        Section(
            "Outlines",
            "These images were held out. Your mask is outlined in blue, and the model's nuclei in yellow.",
            [_gallery(method, scoring, with_masks=True)],
        ),
    ]
    validation = {
        "held_out": scheme,
        "accuracy": means[TRAINED],
        "baselines": {name: means[name] for name in (NET, WATERSHED)},
        "steps": len(losses),
        "trained_on": [each.name for each in training],
        "scored_on": {each.name: row for each, row in zip(scoring, scores, strict=True)},
    }
    return Findings(verdict, means[TRAINED], validation, notices, sections)


def scribble_findings(method: Method, drawn: Sequence[Annotated], validation: "Validation") -> Findings:
    verdict = (
        f"The classifier tells the scribbled classes apart with a balanced accuracy of "
        f"{validation.balanced_accuracy:.3f}, with {_SCHEMES[validation.folds.scheme]} held out in turn."
    )
    notice = "Strokes lie where the answer is plain, so judge the model by its outlines in the report."
    counts, classes = validation.confusion, validation.classes
    confusion = matrix_map(
        100 * counts / counts.sum(axis=1, keepdims=True),
        classes,
        classes,
        label="Share of the row (%)",
        title="Held-out pixels",
        x_label="Classified as",
        y_label="Drawn as",
        counts=counts.tolist(),
    )
    sections = [
        Section(
            "Outlines",
            "The model's nuclei are outlined in yellow. Where they are wrong, draw there and train again.",
            [_gallery(method, drawn, with_masks=False)],
        ),
        Section("Score", blocks=[Plot(confusion, "The numbers count pixels.")]),
    ]
    summary = validation.summary() | {"trained_on": [each.name for each in drawn]}
    return Findings(verdict, validation.balanced_accuracy, summary, [notice], sections)


def _gallery(method: Method, annotated: Sequence[Annotated], *, with_masks: bool) -> Gallery:
    pictures = []
    for each in annotated[:_PICTURES]:
        window = _window(each.labels).slices()
        picture = composite(each.image[window][None])
        if with_masks:
            picture = draw_outlines(picture, each.labels[window], _GIVEN, factor=2)
        found = segment(each.image, method=method).nuclei
        pictures.append(Picture(draw_outlines(picture, found[window], factor=2), each.name))
    return Gallery(pictures, columns=2 if len(pictures) < 3 else 3)


def _window(labels: NDArray[np.uint32]) -> Box:
    """A square around the middlemost labelled pixel."""
    height, width = labels.shape
    labelled = np.flatnonzero(labels)
    y, x = divmod(int(labelled[len(labelled) // 2]) if len(labelled) else 0, width)
    left, top = (max(0, min(centre - _WINDOW // 2, side - _WINDOW)) for centre, side in ((x, width), (y, height)))
    return Box(left, top, left + _WINDOW, top + _WINDOW)


def _curve(losses: NDArray[np.float32], images: int) -> Plot:
    span = math.ceil(len(losses) / 40)
    means = losses[: len(losses) // span * span].reshape(-1, span).mean(axis=1)
    figure, axes = new_figure(title="Training", x_label="Step", y_label="Loss (lower is better)")
    axes.plot(span * np.arange(1, len(means) + 1), means, color=BLUE)
    return Plot(figure, f"{counted(len(losses), 'step')} on {counted(images, 'image')}.")
