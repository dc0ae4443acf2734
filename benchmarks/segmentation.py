"""Accuracy and speed of the built-in segmenters, with default settings.

python benchmarks/segmentation.py DATA [--ids 01]

The network was trained on DSB2018's ids 2-6, and id 7 is its validation set. Ids 0-1 are the test set of both
segmenters: do not choose anything by them.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

from phenolens.imaging.segmentation import (
    Net,
    SegmentationSettings,
    Watershed,
    compile_kernels,
    fit,
    matching_score,
    segment,
)
from phenolens.simulate import ION_COUNTS, Microscope, Tissue

METHODS = {"net": Net(), "watershed": Watershed()}
PACKED = 1.4  # The area of tissue for each nucleus, in squared diameters.
TISSUES = {"fluorescence": (Microscope(), (6, 10, 20, 40, 80)), "ion counts": (ION_COUNTS, (6, 10, 20))}


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def row(title, cells):
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def matches(pairs, method):
    return [matching_score(truth, segment(image, method=method).nuclei) for image, truth in pairs]


def with_interval(scores):
    """The mean over images, and its 95% bootstrap interval."""
    resampled = np.random.default_rng(0).choice(scores, (10_000, len(scores))).mean(axis=1)
    return "{:.3f} ({:.3f} to {:.3f})".format(np.mean(scores), *np.quantile(resampled, [0.025, 0.975]))


def real_accuracy(folder, ids):
    paths = sorted((folder / "images").glob(f"[{ids}]*.png"))
    pairs = [(read(path), read(folder / "masks" / path.name)) for path in paths]
    found = [matches(pairs, method) for method in METHODS.values()]
    scores = np.array([[match.accuracy for match in each] for each in found])
    row(f"DSB2018 ids {ids}, {len(pairs)} images", map(with_interval, scores))
    row("The same: TP, FP, FN", [str(np.sum(each, axis=0).tolist()) for each in found])
    row("The same: net less watershed", [with_interval(scores[0] - scores[1]), ""])


def simulated_accuracy():
    for name, (microscope, diameters) in TISSUES.items():
        for diameter in diameters:
            side = max(200, 10 * diameter)
            packed = {"cells": round((side / diameter) ** 2 / PACKED), "nucleus_diameter": diameter}
            tissues = [
                Tissue(side, side, markers=1, seed=seed, microscope=microscope, **packed) for seed in range(1, 6)
            ]
            pairs = [(tissue.render()[0], tissue.masks()[0]) for tissue in tissues]
            scores = [[match.accuracy for match in matches(pairs, method)] for method in METHODS.values()]
            row(f"Packed tissue, {name}, {diameter} px", map(with_interval, scores))


def speed(fields, method):
    """Time `fit` and `segment` on (nuclear, cell or None) pairs, with one size estimate as on a plate."""
    diameter = method.estimate_diameter([nuclear for nuclear, _ in fields[::8]])
    start = time.process_time()
    for nuclear, cell in fields:
        samples = [nuclear], None if cell is None else [cell]
        fit(*samples, SegmentationSettings(), diameter, method).segment(nuclear, cell)
    return f"{(time.process_time() - start) / len(fields) * 1000:.0f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds screens/ and tissue/")
    parser.add_argument("--ids", default="7", help="first characters of the DSB2018 images to score")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    compile_kernels()

    row("Mean TP/(TP+FP+FN) at IoU 0.5", METHODS)
    real_accuracy(options.data / "tissue/nuclei-dsb2018", options.ids)
    simulated_accuracy()
    plate = sorted(options.data.glob("screens/bbbc013-translocation/images/Channel2-*"))[::4]
    painted = sorted(options.data.glob("screens/lincs-fields/images/*/*-ch1*"))
    timed = {
        "BBBC013, 640 x 640, rings": [(read(path), None) for path in plate],
        "LINCS, 1080 x 1080, growth": [(read(p), read(p.with_name(p.name.replace("-ch1", "-ch3")))) for p in painted],
    }
    row("CPU time for a field", METHODS)
    for name, fields in timed.items():
        row(name, [speed(fields, method) for method in METHODS.values()])


if __name__ == "__main__":
    main()
