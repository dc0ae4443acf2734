"""Simulated training images for the nucleus network: what DSB2018's clean cultures do not show.

Shapes and crowding come from `phenolens.simulate`. Staining, haze, debris and the instrument vary far more
widely here than in its defaults, so that the network cannot rely on any one of them.
"""

import math
from dataclasses import replace

import cv2
import numpy as np

from phenolens.imaging.segmentation.net_training import depths
from phenolens.imaging.tiling import Box
from phenolens.simulate import ION_COUNTS, Microscope, Tissue
from phenolens.simulate.scene import vignette

IDEAL = Microscope(blur=0.3, glow=0, photons=4, gain=0.25, read_noise=0, offset=0)
NUCLEUS = 4000  # The light of a typical nucleus.


def log_uniform(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def blurred(image, sigma):
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)


def clouds(shape, grain, rng):
    """Smooth noise with a standard deviation of about 1 and features `grain` pixels wide."""
    coarse = rng.standard_normal([max(2, round(length / max(grain, 1))) for length in shape], np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def tissue(rng):
    """An image and its nuclei: from a few scattered ones to a packed sheet, 6 to 80 pixels across."""
    diameter = log_uniform(rng, 6, 26) if rng.random() < 0.8 else log_uniform(rng, 26, 80)
    side = round(np.clip(14 * diameter, 128, 512))
    room = log_uniform(rng, 0.75, 2.7) if rng.random() < 0.75 else log_uniform(rng, 2.7, 100)
    cells = max(1, round((side / diameter) ** 2 / room))
    seed = int(rng.integers(1_000, 2**31))  # Lower seeds are left for tests and benchmarks.
    scene = Tissue(side, side, cells=cells, markers=1, seed=seed, nucleus_diameter=diameter, microscope=IDEAL)
    nuclei, bodies = scene.masks()
    if rng.random() < 0.2:
        light = scene.render()[0].astype(np.float32)
        light /= light[nuclei > 0].mean()
    else:
        nuclei, bodies = _distorted([nuclei, bodies], diameter, rng)
        light = _stained(nuclei, bodies, diameter, rng)
    return _imaged(light + _clutter(light.shape, diameter, rng), diameter, rng), nuclei


def empty_field(rng):
    """Noise, shading and debris with no nuclei."""
    shape, diameter = (192, 192), log_uniform(rng, 8, 30)
    light = rng.uniform(0, 0.2) + _clutter(shape, diameter, rng, specks=False) * (rng.random() < 0.5)
    image = _imaged(light, diameter, rng)
    if rng.random() < 0.35:  # As after resampling or compression.
        image = blurred(image, rng.uniform(0.5, 1.5))
    return image, np.zeros(shape, np.uint32)


def degraded(image, nuclei, diameter, rng):
    """A real image as a coarser, noisier instrument would show it."""
    target = min(diameter, log_uniform(rng, 6, 20))
    size = [round(length * target / diameter) for length in image.shape[::-1]]
    light = cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    nuclei = cv2.resize(nuclei, size, interpolation=cv2.INTER_NEAREST_EXACT)
    light = np.maximum(light - np.quantile(light, 0.05), 0)
    light /= light[nuclei > 0].mean()
    return _imaged(light + _clutter(light.shape, target, rng), target, rng, blur=0.5), nuclei


def _distorted(masks, diameter, rng):
    """Real nuclei are less regular than the simulator's ellipses."""
    shape = masks[0].shape
    y, x = np.indices(shape, np.float32)
    for grain, most in (0.7, 0.07), (2.5, 0.35):
        strength = rng.uniform(0, most) * diameter
        x, y = (axis + strength * clouds(shape, grain * diameter, rng) for axis in (x, y))
    rows, columns = (np.rint(axis).astype(np.intp).clip(0, shape[0] - 1) for axis in (y, x))
    return [mask[rows, columns] for mask in masks]


def _stained(nuclei, bodies, diameter, rng):
    """Nuclei that are domed, flat or hollow, with chromatin, nucleoli and some stain in the cytoplasm."""
    count, shape = int(bodies.max()) + 1, nuclei.shape
    depth = depths(nuclei.astype(np.intp))
    amount = rng.lognormal(0, rng.uniform(0.1, 0.5), count)[nuclei]
    dome = 1 - rng.uniform(0.1, 0.8) * (1 - depth) ** rng.uniform(1.5, 4)
    hollowness = (rng.random(count) < rng.choice([0, 0.3, 0.9])) * rng.uniform(0.2, 0.7, count)
    hollow = 1 - hollowness[nuclei] * np.clip(2.2 * depth - 0.6, 0, 1)
    chromatin = np.exp(sum(rng.uniform(0, 0.2) * clouds(shape, grain * diameter, rng) for grain in (0.08, 0.16, 0.35)))
    nucleoli = 1 + rng.uniform(-0.7, 0.9) * np.clip(2 * clouds(shape, 0.2 * diameter, rng) - 2.4, 0, 1)
    cytoplasm = rng.uniform(0, 0.25) * rng.random() * rng.lognormal(0, 0.3, count)[bodies] * (bodies > 0)
    light = np.where(nuclei > 0, amount * dome * hollow * nucleoli, cytoplasm) * chromatin
    if rng.random() < 0.15:  # As hematoxylin is: all of the tissue is stained, and it has clefts.
        ground = rng.uniform(0.2, 0.9) * np.exp(0.2 * clouds(shape, 4 * diameter, rng)) * chromatin**0.7
        intact = np.clip(3 * clouds(shape, log_uniform(rng, 0.3, 3) * diameter, rng) + rng.uniform(2, 7), 0, 1)
        light += ground * np.maximum(intact, nuclei > 0)
    # A thick section: nuclei above and below the focal plane.
    haze = blurred(np.rot90(light, rng.integers(1, 4)), rng.uniform(0.3, 0.8) * diameter)
    return light + rng.choice([0, 0.15, 0.4]) * haze


def _clutter(shape, diameter, rng, specks=True):
    """Uneven background, fibres and specks far smaller than a nucleus."""
    light = rng.exponential(0.04) * np.exp(0.5 * clouds(shape, rng.uniform(3, 10) * diameter, rng))
    debris = np.zeros(shape, np.float32)
    for _ in range(rng.integers(1, 4) * (rng.random() < 0.15)):
        path = rng.uniform(0, shape[::-1]) + np.cumsum(rng.normal(rng.normal(0, 8, 2), 3, (20, 2)), axis=0)
        cv2.polylines(debris, [path.astype(np.int32)], False, rng.uniform(0.1, 0.8), max(1, round(diameter / 10)))
    for _ in range(rng.integers(1, 20) * (specks and rng.random() < 0.25)):
        centre = rng.integers(0, shape[::-1]).tolist()
        cv2.circle(debris, centre, int(rng.uniform(0, 0.09) * diameter), rng.uniform(0.2, 1.5), -1)
    return light + debris


def _imaged(light, diameter, rng, blur=1.0):
    """Shaded, blurred and counted by a camera or a mass spectrometer."""
    if rng.random() < (0.5 if diameter < 12 else 0.2):
        counts = log_uniform(rng, 1.5, 60) * min(1, 10 / diameter)
        microscope = replace(ION_COUNTS, blur=blur * rng.uniform(0.4, 0.9), photons=counts / NUCLEUS)
    else:
        microscope = Microscope(
            blur=blur * max(0.4, log_uniform(rng, 0.025, 0.11) * diameter),
            glow=rng.uniform(0, 0.45),
            photons=log_uniform(rng, 30, 3000) / NUCLEUS,
            read_noise=log_uniform(rng, 1, 10),
        )
    box = Box(0, 0, *light.shape[::-1])
    light = NUCLEUS * light * vignette(box, box, rng.uniform(0, 0.6) * (rng.random() < 0.4))
    light = np.pad(light.clip(0, 65535).astype(np.uint16), microscope.margin, "symmetric")
    image = microscope.record(light, box, int(rng.integers(2**63)))
    if rng.random() < 0.15:  # Hot pixels.
        image[rng.random(image.shape) < 3e-4] = min(65535, int(image.max()) * int(rng.integers(1, 6)))
    return image
