"""The rigid start: every rotation and mirror image is tried on thumbnails, and at every shift by FFT."""

import math

import numpy as np

from phenolens.imaging.registration.sections import Section
from phenolens.imaging.registration.signals import Planes, detail, evened, mixed, plain_weights
from phenolens.imaging.registration.transform import Floats, Transform
from phenolens.imaging.tiling import Box

_TISSUE_SIDE = 80
"""The smaller tissue covers a square of about this many thumbnail pixels."""
_LONGEST_SIDE = 320
_POSES = 4


def likely_poses(fixed: Section, moving: Section, zoom: float) -> list[Transform]:
    """The few best rigid poses, no two alike, if `zoom` pixels of the moving image are one of the fixed."""
    import cv2

    sections = (fixed, 1.0), (moving, zoom)
    side = min(math.sqrt(one.tissue.area) / factor for one, factor in sections)
    longest = max(max(one.extent.width, one.extent.height) / factor for one, factor in sections)
    scale = max(side / _TISSUE_SIDE, longest / _LONGEST_SIDE)
    (target, from_target), (source, from_source) = (_thumbnail(one, scale * factor) for one, factor in sections)

    # The turned thumbnail lies in a square that holds it at any angle, and no shift wraps around.
    reach = math.ceil(math.hypot(*source.shape))
    height, width = (cv2.getOptimalDFTSize(size + reach) for size in target.shape)
    spectrum = cv2.dft(
        np.pad(target, ((reach, height - reach - len(target)), (reach, width - reach - target.shape[1])))
    )
    middle = (np.array(source.shape[::-1]) - 1) / 2
    # From one angle to the next, the smaller tissue's rim moves by about four pixels.
    turns = int(np.clip(0.8 * min(max(target.shape), max(source.shape)), 60, 180))
    tried = []
    for mirror in (1, -1):
        for angle in np.arange(turns) * 2 * math.pi / turns:
            turn = np.eye(3)
            turn[:2, :2] = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
            turn[:2, 0] *= mirror
            turn[:2, 2] = (reach - 1) / 2 - turn[:2, :2] @ middle
            turned = cv2.dft(cv2.warpAffine(source, turn[:2], (width, height)), nonzeroRows=reach)
            scores = cv2.idft(cv2.mulSpectrums(spectrum, turned, 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT)
            _, score, _, place = cv2.minMaxLoc(scores)
            turn[:2, 2] += np.array(place) - reach
            tried.append((score, Transform((from_source @ np.linalg.inv(from_target @ turn))[:2])))

    poses: list[Transform] = []
    for _, pose in sorted(tried, key=lambda scored: -scored[0]):
        if len(poses) < _POSES and not any(_alike(pose, other) for other in poses):
            poses.append(pose)
    return poses


def _alike(one: Transform, other: Transform) -> bool:
    return one.mirrored == other.mirrored and abs((one.degrees - other.degrees + 180) % 360 - 180) < 10


def _thumbnail(section: Section, scale: float) -> tuple[Planes, Floats]:
    """The tissue's detail, and the 3 × 3 matrix from its pixels to the image's."""
    box = Box(*(round(edge / scale) for edge in section.extent)).padded(3)
    stain, covered = section.stain(Transform(), box, scale)
    details = np.stack([detail(plane) for plane in stain])
    corner = (np.array([box.left, box.top]) + 0.5) * scale - 0.5
    to_image = np.array([[scale, 0, corner[0]], [0, scale, corner[1]], [0, 0, 1]])
    return evened(mixed(details, plain_weights(details))) * covered, to_image
