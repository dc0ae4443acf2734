"""Finding nuclei with a random forest that learned pixels from scribbles, in the manner of ilastik."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.imaging.runs import trace
from phenolens.imaging.segmentation.blobs import shows_blobs, weighted_median
from phenolens.imaging.segmentation.declumping import basins, depth_inside, fill_holes
from phenolens.imaging.segmentation.filters import Plane, Scaling, blur, blur_reach
from phenolens.imaging.segmentation.growth import Labels
from phenolens.imaging.segmentation.net_input import compress, fit_brightness
from phenolens.imaging.segmentation.pixel_features import NAMES, REACH, pixel_features
from phenolens.imaging.segmentation.segmenter import equivalent_diameters, widest_object
from phenolens.imaging.segmentation.settings import SMALLEST_DIAMETER
from phenolens.imaging.tiling import Box, tiles
from phenolens.learning import Classifier, Estimator, Validation, cross_validate, train_classifier

CLASSES = BACKGROUND, NUCLEUS, BOUNDARY = "background", "nucleus", "boundary"
"""Drawn as 1, 2 and 3. A pixel that is 0 was not drawn on."""
MOST_PIXELS = 12_000  # Of each class. Neighbours in a stroke add time but teach little.
BLOCK = 512  # The features of a block take 30 MB.
SMOOTHING = 0.7  # Pixels. A forest's votes are grainy, but a boundary one pixel wide must keep its majority.
DIP = 0.12  # Two peaks are two nuclei if the relief between them drops by this share of the lower.
HOLE, SEARCH, RELIEF_SIGMA = 0.4, 0.7, 0.06  # In typical diameters.


@dataclass(frozen=True)
class PixelClassifier:
    """The `Method` of a model that was trained on scribbles. It knows nuclei at one size only: `diameter`."""

    classifier: Classifier
    diameter: float

    def estimate_diameter(self, samples: Sequence[NDArray[Any]]) -> float | None:
        return self.diameter if shows_blobs(samples, self.diameter) else None

    def fit_finder(
        self, samples: Sequence[NDArray[Any]], diameter: float, threshold: str | float = "auto", largest: float = 0
    ) -> "PixelFinder | None":
        if not shows_blobs(samples, diameter):
            return None
        return PixelFinder(self.classifier, diameter, widest_object(diameter, largest), fit_brightness(samples))


@dataclass(frozen=True)
class PixelFinder:
    classifier: Classifier
    diameter: float
    extent: int
    scaling: Scaling
    step = 1

    @property
    def reach(self) -> int:
        relief = math.ceil(HOLE * self.diameter) + 2 + self.extent // 2 + blur_reach(_relief_sigma(self.diameter))
        return REACH + blur_reach(SMOOTHING) + relief + 2 * math.ceil(SEARCH * self.diameter)

    def find(self, image: NDArray[Any]) -> Labels:
        return _nuclei(_probabilities(self.classifier, self.scaling.apply(image)), self.diameter, self.extent)


class Scribbled(NamedTuple):
    """A raw (y, x) image and the strokes on it. Images of one `group` are held out together."""

    image: NDArray[Any]
    strokes: NDArray[Any]
    group: str


def train_pixel_classifier(scribbled: Sequence[Scribbled], seed: int = 0) -> tuple[PixelClassifier, Validation]:
    """The classifier, and its cross-validation on the drawn pixels: by group or, with one, by blocks of the image."""
    drawn = np.sum([np.bincount(each.strokes.ravel(), minlength=len(CLASSES) + 1) for each in scribbled], axis=0)
    for number, name in enumerate((BACKGROUND, NUCLEUS), 1):
        if not drawn[number]:
            raise InputError(f"The scribbles have no {name} ({number}). Draw 1 on background and 2 on nuclei.")
    rng, chances = np.random.default_rng(seed), MOST_PIXELS / np.maximum(drawn, 1)
    planes = [fit_brightness([each.image]).apply(each.image) for each in scribbled]
    rows, labels, groups, positions = [], [], [], []
    for plane, (_, strokes, group) in zip(planes, scribbled, strict=True):
        for core in tiles(Box(0, 0, *plane.shape[::-1]), BLOCK):
            numbers = strokes[core.slices()]
            y, x = np.nonzero((numbers > 0) & (rng.random(numbers.shape) < chances[numbers]))
            if len(y):
                rows.append(_features(plane, core)[:, y, x].T)
                labels.append(np.take(CLASSES, numbers[y, x] - 1))
                positions.append(np.column_stack([x + core.left, y + core.top]))
                groups += [group] * len(y)
    features, classes = np.concatenate(rows), np.concatenate(labels)
    validation = cross_validate(
        features, classes, groups=groups, positions=np.concatenate(positions), kind=_forest, seed=seed
    )
    classifier = train_classifier(features, classes, kind=_forest, names=NAMES, seed=seed)
    return PixelClassifier(classifier, _typical_diameter(classifier, planes)), validation


def _forest(seed: int) -> Estimator:
    """Small, as it is asked about every pixel. Unweighted, or a few boundary pixels would cut up the nuclei."""
    from sklearn.ensemble import RandomForestClassifier

    forest: Estimator = RandomForestClassifier(n_estimators=24, max_depth=12, min_samples_leaf=3, random_state=seed)
    return forest


def _typical_diameter(classifier: Classifier, planes: Sequence[Plane]) -> float:
    """Segment a few images and measure, twice."""
    probabilities, diameter = [_probabilities(classifier, plane) for plane in planes[:8]], 30.0
    for _ in range(2):
        found = [trace(_nuclei(each, diameter, widest_object(diameter))) for each in probabilities]
        sizes = np.concatenate([equivalent_diameters(objects) for objects in found])
        if not len(sizes):
            raise InputError("The trained classifier finds no nuclei in the scribbled images. Draw on more of them.")
        diameter = max(weighted_median(sizes, sizes), SMALLEST_DIAMETER)
    return diameter


def _features(plane: Plane, core: Box) -> Plane:
    box = core.padded(REACH).clipped(Box(0, 0, *plane.shape[::-1]))
    return pixel_features(compress(plane[box.slices()]))[:, *core.slices(box)]


def _probabilities(classifier: Classifier, plane: Plane) -> dict[str, Plane]:
    votes = np.empty((len(classifier.classes), *plane.shape), np.float32)
    for core in tiles(Box(0, 0, *plane.shape[::-1]), BLOCK):
        rows = _features(plane, core).reshape(len(NAMES), -1).T
        votes[:, *core.slices()] = classifier.probabilities(rows).T.reshape(-1, core.height, core.width)
    return {name: blur(vote, SMOOTHING) for name, vote in zip(classifier.classes, votes, strict=True)}


def _nuclei(probabilities: dict[str, Plane], diameter: float, extent: int) -> Labels:
    """Cut at necks and along boundaries. A boundary's own pixels go to the nuclei on either side."""
    foreground = fill_holes(probabilities[BACKGROUND] < 0.5, math.ceil(HOLE * diameter))
    bodies = fill_holes(foreground & (probabilities.get(BOUNDARY, 0) < 0.5), math.ceil(HOLE * diameter))
    relief = depth_inside(bodies, extent // 2) + 0.5 * depth_inside(foreground, extent // 2)
    relief = blur(relief, _relief_sigma(diameter)) * foreground
    return basins(relief, DIP, math.ceil(SEARCH * diameter), extent // 2)


def _relief_sigma(diameter: float) -> float:
    return max(0.75, RELIEF_SIGMA * diameter)
