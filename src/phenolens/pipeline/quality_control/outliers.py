"""The rules that find outlying cells. They learn from the whole experiment, never from one well or plate."""

import re
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import LABEL, X, Y, features_like, find_name
from phenolens.errors import InputError, counted, listing
from phenolens.pipeline.quality_control.evidence import Evidence, Judged
from phenolens.pipeline.quality_control.examples import BAD, follow_cells, learn
from phenolens.stats.outliers import DETECTORS, Fences
from phenolens.study.verdicts import Finding

CLASSIFIER = "classifier"
METHODS = {
    "z": "a robust z beyond {limit:g}",
    "boxplot": "beyond the adjusted box plot's whiskers of {limit:g}",
    "mahalanobis": "a Mahalanobis distance with a robust z beyond {limit:g}",
    "regression": "a regression residual with a robust z beyond {limit:g}",
}

_MOST_ROWS, _MOST_VALUES, _FEWEST_ROWS = 200_000, 20_000_000, 20
_SUSPICIOUS = 0.1
# Where a cell lies, which way it points and whom it is linked to say nothing about how well it was measured.
_PLACE = re.compile(
    r"centroid|location|center_?[xyz]|boundingboxm|orientation|angle|parent|object_?number", re.IGNORECASE
)
# Of the thousands of CellProfiler's features, nearly every cell is extreme in one.
_SIZE_OR_BRIGHTNESS = re.compile(r"_AreaShape_Area$|^(Nuclei|Cells)_Intensity_MeanIntensity_")


def outlying_cells(evidence: Evidence, options: dict[str, Any]) -> Judged:
    features, method = _features(evidence, options["using"]), options["detector"]
    if not options["using"] and not options.get("every_feature"):
        features = list(filter(_SIZE_OR_BRIGHTNESS.search, features)) or features
    detector = DETECTORS[method](_sample(evidence, features, options["seed"]), options["limit"])
    labels = _flag(evidence, features, lambda _, cells: detector.outliers(_values(cells)))
    fences, notes = {}, _notes(evidence, labels)
    if isinstance(detector, Fences):
        limits = zip(features, detector.low.tolist(), detector.high.tolist(), strict=True)
        fences = {name: [low, high] for name, low, high in limits if np.isfinite([low, high]).all()}
        if flat := [name for name in features if name not in fences]:
            notes.append(f"Not judged, as most cells have one value: {listing(flat)}.")
    about = f"{METHODS[method].format(**options)} in {listing(features, 3)}"
    return Judged(Finding(about, fences=fences, notes=notes), labels)


def cells_like_bad_ones(evidence: Evidence, options: dict[str, Any]) -> Judged:
    """Validation holds out wells, or else images, or else parts of the one image. A person's label stands."""
    features = _features(evidence, options["using"])
    known = {image: follow_cells(evidence, image, labelled) for image, labelled in options["labels"].items()}
    images = [image for image in known if known[image]]
    if not images:
        raise InputError("None of the labelled cells is in the study any more. Label cells again.")
    places = [X, Y] if X in evidence.table.schema else []
    parts = [
        cells.filter(pl.col(LABEL).is_in(list(known[image])))
        for image, cells in evidence.read(images, [*places, *features], "Reading the labelled cells")
    ]
    wells = {record.name: f"{record.plate} {record.well or record.name}" for record in evidence.records}
    rows = [
        (wells[image], known[image][cell]) for image, part in zip(images, parts, strict=True) for cell in part[LABEL]
    ]
    (groups, truth), examples = zip(*rows, strict=True), pl.concat(parts)
    positions = examples[places].to_numpy() if places and not examples[X].has_nulls() else None
    model, validation, about = learn(examples[features], truth, options, groups=groups, positions=positions)

    def are_bad(image: str, cells: pl.DataFrame) -> NDArray[np.bool_]:
        said = cells[LABEL].replace_strict(known.get(image, {}), default=None, return_dtype=pl.String)
        return (said.fill_null(pl.Series(model.predict(cells))) == BAD).to_numpy()

    labels = _flag(evidence, features, are_bad)
    strays = {image: len(labelled) - len(known[image]) for image, labelled in options["labels"].items()}
    lost = [f"{count:,} in {image}" for image, count in strays.items() if count]
    notes = [f"Some labels no longer lie on one cell, and were not used: {listing(lost)}."] * bool(lost)
    return Judged(Finding(about, notes=notes, validation=validation), labels)


def _features(evidence: Evidence, typed: Sequence[str] | None) -> list[str]:
    """Those named, where `*` stands for anything, or else all that describe the cell itself."""
    features = evidence.table.features
    if not typed:
        return [name for name in features if not _PLACE.search(name)] or features
    return features_like(typed, features, partial(find_name, names=features, kind="feature", where="the cell table"))


def _sample(evidence: Evidence, features: Sequence[str], seed: int) -> NDArray[np.float64]:
    """Every cell of the fields that are not excluded or, if memory forbids, the same share of each field's."""
    counts = {image: count for image, count in evidence.counts.items() if image not in evidence.excluded}
    if (total := sum(counts.values())) < _FEWEST_ROWS:
        raise InputError(f"{counted(total, 'cell')} cannot show what is usual. It takes at least {_FEWEST_ROWS}.")
    share = min(_MOST_ROWS, max(_MOST_VALUES // len(features), 6 * len(features))) / total
    return np.concatenate(
        [
            _values(cells.filter(np.random.default_rng([seed, zlib.crc32(image.encode())]).random(len(cells)) < share))
            for image, cells in evidence.read(list(counts), features, "Learning what is usual")
        ]
    )


def _flag(
    evidence: Evidence, features: Sequence[str], judge: Callable[[str, pl.DataFrame], NDArray[np.bool_]]
) -> dict[str, pl.Series]:
    pieces = evidence.read(list(evidence.counts), features, "Finding outliers")
    return {image: cells[LABEL].filter(judge(image, cells)) for image, cells in pieces}


def _values(cells: pl.DataFrame) -> NDArray[np.float64]:
    return np.asarray(cells.drop(LABEL).to_numpy(), np.float64)


def _notes(evidence: Evidence, labels: dict[str, pl.Series]) -> list[str]:
    share = sum(map(len, labels.values())) / sum(evidence.counts.values())
    warning = f"{share:.0%} of the cells are outliers, which may be a phenotype. Use fewer features, or a wider limit."
    return [warning] * (share > _SUSPICIOUS)
