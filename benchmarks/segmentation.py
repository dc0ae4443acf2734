"""Accuracy and speed of the model-based segmenter, with default settings.

python benchmarks/segmentation.py DATA [--ids 01]

DSB2018's ids 2-7 are for development. Ids 0-1 are the test set: do not choose anything by them.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

from phenolens.imaging.segmentation import (
    SegmentationSettings,
    compile_kernels,
    estimate_diameter,
    fit,
    matching_score,
    segment,
)


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def accuracy(folder, ids):
    paths = sorted((folder / "images").glob(f"[{ids}]*.png"))
    matches = [matching_score(read(folder / "masks" / p.name), segment(read(p)).nuclei) for p in paths]
    scores = np.array([match.accuracy for match in matches])
    resampled = np.random.default_rng(0).choice(scores, (10_000, len(scores))).mean(axis=1)
    low, high = np.quantile(resampled, [0.025, 0.975])
    print(
        f"DSB2018 ids {ids}, {len(paths)} images: mean TP/(TP+FP+FN) at IoU 0.5 is {scores.mean():.3f} "
        f"(95% bootstrap interval {low:.3f} to {high:.3f}); TP, FP, FN: {np.sum(matches, axis=0).tolist()}"
    )


def speed(name, fields):
    """Time `fit` and `segment` on (nuclear, cell or None) pairs, with one size estimate as on a plate."""
    diameter = estimate_diameter([nuclear for nuclear, _ in fields[::16]])
    start, cells = time.process_time(), 0
    for nuclear, cell in fields:
        segmenter = fit([nuclear], None if cell is None else [cell], SegmentationSettings(), diameter)
        cells += int(segmenter.segment(nuclear, cell).nuclei.max())
    each = (time.process_time() - start) / len(fields)
    print(f"{name}: {each * 1000:.0f} ms of CPU a field; {cells:,} cells in {len(fields)} fields")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds screens/ and tissue/")
    parser.add_argument("--ids", default="234567", help="first characters of the DSB2018 images to score")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    compile_kernels()

    accuracy(options.data / "tissue/nuclei-dsb2018", options.ids)
    plate = sorted(options.data.glob("screens/bbbc013-translocation/images/Channel2-*"))
    speed("BBBC013, 640 x 640, rings", [(read(path), None) for path in plate])
    painted = sorted(options.data.glob("screens/lincs-fields/images/*/*-ch1*"))
    pairs = [(read(path), read(path.with_name(path.name.replace("-ch1", "-ch3")))) for path in painted]
    speed("LINCS, 1080 x 1080, growth", pairs)


if __name__ == "__main__":
    main()
