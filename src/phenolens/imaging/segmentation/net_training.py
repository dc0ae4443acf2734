"""Teaching the U-Net to find nuclei: its targets, augmented crops and the loss.

For each pixel the network says whether it lies in a nucleus, and how deep: 0 at the rim and 1 at the nucleus's
deepest point. Touching nuclei are then two hills with a valley between them. It also says how large the
nuclei around the pixel are, which it can tell even at a zoom at which it would outline them badly.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from phenolens.imaging.runs import trace
from phenolens.imaging.segmentation.blobs import weighted_median
from phenolens.imaging.segmentation.filters import Plane
from phenolens.imaging.segmentation.net_input import USUAL, compress, fit_brightness, zoom_for
from phenolens.imaging.segmentation.segmenter import equivalent_diameters
from phenolens.nets import Layout, Objective, Schedule, Training, UNet, train

LAYOUT = Layout(inputs=1, outputs=3)
CROP, BATCH = 128, 8
DEPTH_WEIGHT, SIZE_WEIGHT = 3.0, 0.15
_FULL = 255  # Targets are stored as bytes.


@dataclass(frozen=True)
class Example:
    """A normalised image, and as (y, x, 3) bytes: what is nuclear, how deep, and how much each pixel counts."""

    image: Plane
    targets: NDArray[np.uint8]
    diameter: float

    @classmethod
    def of(cls, image: NDArray[Any], labels: NDArray[Any]) -> "Example":
        """From a raw (y, x) image and a mask in which all of its nuclei are labelled."""
        objects = trace(labels)
        sizes = equivalent_diameters(objects)
        diameter = weighted_median(sizes, sizes) if len(sizes) else USUAL
        numbers = np.searchsorted(objects.labels, labels, side="right")
        targets = np.dstack([numbers > 0, depths(numbers), _weights(numbers, sizes, diameter)])
        return cls(fit_brightness([image]).apply(image), np.rint(_FULL * targets).astype(np.uint8), diameter)


def depths(labels: NDArray[np.intp]) -> Plane:
    """Each pixel's distance from its object's outline, as a share of the greatest in that object.

    >>> depths(np.array([[0, 1, 1, 2, 2, 2, 2, 2, 0]])).astype(float).round(1).tolist()
    [[0.0, 1.0, 1.0, 0.2, 0.6, 1.0, 0.6, 0.2, 0.0]]
    """
    padded = np.pad(labels, 1, "edge")
    neighbours = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    inner = np.logical_and.reduce([labels > 0, *(labels == neighbour for neighbour in neighbours)])
    depth = (cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) + 0.5) * (labels > 0)
    deepest = np.full(labels.max() + 1, 0.5, np.float32)
    np.maximum.at(deepest, labels.ravel(), depth.ravel())
    return np.asarray(depth / deepest[labels], np.float32)


def _weights(labels: NDArray[np.intp], sizes: NDArray[np.float64], diameter: float) -> Plane:
    """From 1/4 to 1. Scores count objects, so the pixels of small nuclei and of contacts count for more."""
    weights = np.concatenate([[1], np.clip(diameter / sizes, 1, 3)]).astype(np.float32)[labels]
    near = np.ones((2 * math.ceil(diameter / 10) + 1,) * 2, np.uint8)
    highest = cv2.dilate(labels.astype(np.float32), near)
    lowest = cv2.erode(np.where(labels > 0, labels, np.inf).astype(np.float32), near)
    return np.asarray(np.where(lowest < highest, np.maximum(weights, 2.5), weights) / 4, np.float32)


def train_nucleus_net(
    net: UNet,
    examples: Sequence[Example],
    schedule: Schedule,
    *,
    shares: Sequence[float] | None = None,
    progress: Callable[[int, float], None] = lambda steps, share: None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Training:
    """Train `net` in place. Crops come from the examples in proportion to `shares`, by default their areas."""
    chances = np.array([example.image.size for example in examples] if shares is None else shares, np.float64)
    chances /= chances.sum()

    def draw(rng: np.random.Generator) -> tuple[Plane, Plane, Plane]:
        chosen = rng.choice(len(examples), BATCH, p=chances)
        images, targets, sizes = zip(*(_crop(examples[index], rng) for index in chosen), strict=True)
        wanted = np.stack(targets).transpose(0, 3, 1, 2) / np.float32(_FULL)
        return compress(np.stack(images)[:, None]), wanted, np.array(sizes, np.float32)

    return train([Objective(net, partial(_loss, net))], draw, schedule, progress=progress, cancelled=cancelled)


def _loss(net: UNet, images: Tensor, targets: Tensor, sizes: Tensor) -> Tensor:
    outputs, (nuclear, _, weights) = net(images).float(), targets.unbind(1)
    errors = binary_cross_entropy_with_logits(outputs[:, :2], targets[:, :2], reduction="none")
    misjudged = smooth_l1_loss(outputs[:, 2], sizes[:, None, None].expand_as(nuclear), reduction="none", beta=0.5)
    return (4 * weights * (errors[:, 0] + DEPTH_WEIGHT * errors[:, 1]) + SIZE_WEIGHT * nuclear * misjudged).mean()


def _crop(example: Example, rng: np.random.Generator) -> tuple[Plane, NDArray[Any], float]:
    """An image, its targets and the size of its nuclei."""
    placement = _placement(example, rng)
    size = math.log2(example.diameter / math.sqrt(abs(np.linalg.det(placement[:, :2]))) / USUAL)
    warp = partial(
        cv2.warpAffine,
        M=placement,
        dsize=(CROP, CROP),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )
    return _relit(np.asarray(warp(example.image), np.float32), rng), warp(example.targets), size


def _placement(example: Example, rng: np.random.Generator) -> NDArray[np.float64]:
    """The affine map from a crop's pixels to the example's."""
    # Now and then the size is misjudged, or not yet known.
    zoom = zoom_for(example.diameter * rng.lognormal(0, 0.25)) if rng.random() < 0.82 else rng.choice([1, 1, 1, 0.5])
    angle, stretch = int(rng.integers(4)) * math.pi / 2, np.array([1.0, rng.choice([-1, 1])])
    if rng.random() < 0.6:  # The other crops keep to the pixel grid, and so keep their noise unsmoothed.
        angle, stretch = rng.uniform(0, 2 * math.pi), stretch * rng.lognormal(rng.normal(0, 0.2), 0.1, 2)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]) * stretch / zoom
    size = np.array(example.image.shape[::-1])
    # Crops that would overhang are moved to the edge, where nuclei are cut as they are in use.
    half = np.minimum(CROP / zoom, size) / 2
    centre = np.rint(np.clip(rng.uniform(0, size), half, size - half)) - 0.5
    return np.column_stack([turn, centre - turn.sum(axis=1) * (CROP - 1) / 2])


def _relit(image: Plane, rng: np.random.Generator) -> Plane:
    """The crop under another focus, gamma, gain, background and noise."""
    if rng.random() < 0.15:
        image = np.asarray(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.8)), np.float32)
    if rng.random() < 0.3:
        image = np.copysign(np.abs(image) ** rng.uniform(0.65, 1.5), image)
    if rng.random() < 0.1:
        image = np.minimum(image, rng.uniform(0.4, 1))
    if rng.random() < 0.2:
        image = image + rng.uniform(0, 0.06) * rng.standard_normal(image.shape, np.float32)
    gain = rng.lognormal(0, 0.35 if rng.random() < 0.8 else 1)
    background = rng.exponential(0.15) if rng.random() < 0.25 else rng.normal(0, 0.01)
    return np.asarray(gain * (image + background), np.float32)
