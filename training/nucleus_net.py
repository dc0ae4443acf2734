"""Train the weights of `--segmenter net` from nothing.

python training/nucleus_net.py DATA/tissue/nuclei-dsb2018 -o nuclei.safetensors --steps N

Of DSB2018 it reads the ids that start with 2 to 6. Id 7 is for validation, and 0 and 1 are the test set.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import simulated_nuclei

from phenolens.imaging.segmentation.net_training import LAYOUT, Example, train_nucleus_net
from phenolens.nets import Schedule, UNet, save_unet

CHECKPOINT_STEPS = 1000


def training_set(folder, rng):
    """The examples, and the share of the crops that each gives."""
    paths = sorted((folder / "images").glob("[2-6]*.png"))
    pairs = [
        [cv2.imread(file, cv2.IMREAD_UNCHANGED) for file in (path, folder / "masks" / path.name)] for path in paths
    ]
    real = [Example.of(*pair) for pair in pairs]
    coarse = [
        Example.of(*simulated_nuclei.degraded(*pair, example.diameter, rng))
        for pair, example in zip(pairs * 4, real * 4, strict=True)
    ]
    tissue = [Example.of(*simulated_nuclei.tissue(rng)) for _ in range(2000)]
    empty = [Example.of(*simulated_nuclei.empty_field(rng)) for _ in range(300)]
    groups = (real, 0.5), (coarse, 0.09), (tissue, 0.37), (empty, 0.04)
    examples = [example for group, _ in groups for example in group]
    return examples, [share / len(group) for group, share in groups for _ in group]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds images/ and masks/")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--minutes", type=float)
    options = parser.parse_args()
    schedule = Schedule(options.steps, options.minutes)
    cv2.setNumThreads(1)
    examples, shares = training_set(options.folder, np.random.default_rng(0))
    net = UNet(LAYOUT)

    def checkpoint(steps, share):
        if steps % CHECKPOINT_STEPS == 0 or share == 1:
            save_unet(net, options.output)
            print(f"{steps:,} steps, {time.process_time() / 60:.1f} CPU-minutes", flush=True)

    train_nucleus_net(net, examples, schedule, shares=shares, progress=checkpoint)


if __name__ == "__main__":
    main()
