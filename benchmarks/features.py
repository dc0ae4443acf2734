"""The `full` features beside cp-measure, on two workers against one, and the first compilation.

    python benchmarks/features.py DATA [--repeats 5] [--only peer|workers|compile]

cp-measure compiles for a minute or more on its first run, which is not counted.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

ONE_THREAD = ("NUMBA_NUM_THREADS", "POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
CHANNELS = ["DNA", "ER", "RNA", "AGP", "Mito"]
COMPILE = """
import time
from phenolens import features
from phenolens.pipeline.compiling import compile_once
from phenolens.tasks.runner import Runner
start = time.process_time()
features.compile_kernels()
middle = time.process_time()
compile_once(Runner().progress)
total, own = time.process_time() - start, middle - start
print(f"\\nCompiling all kernels takes {total:.0f} CPU-seconds, once, of which the features take {own:.0f}.")
"""


def fields(data: Path):
    """Each field's name, pixels, nuclei and cells."""
    import numpy as np
    import tifffile
    from PIL import Image

    from phenolens.imaging.segmentation import segment
    from phenolens.simulate import Plate

    folder = data / "screens/phenix-field/images/orig"
    pixels = np.stack([tifffile.imread(folder / f"r03c03f03p01-ch{n}sk1fk1fl1.tiff") for n in (5, 2, 6, 3, 4)])
    folder = data / "screens/cellprofiler-reference/phenix"
    yield "Opera Phenix", pixels, tifffile.imread(folder / "nuclei.tif"), tifffile.imread(folder / "cells.tif")
    folder = data / "screens/lincs-fields/images/SQ00015198"
    pixels = np.stack([Image.open(folder / f"r16c13f01p01-ch{n}sk1fk1fl1.png") for n in range(1, 6)])
    found = segment(pixels[0], pixels[1])
    yield "LINCS", pixels, found.nuclei, found.cells
    yield (
        "LINCS, as after illumination correction",
        pixels / np.linspace(255, 300, 1080, dtype=np.float32),
        found.nuclei,
        found.cells,
    )
    for size, diameter in ((1080, 12), (2160, 24)):
        plate = Plate(size=size, cells=1000, nucleus_diameter=diameter, edge_effect=0)
        yield "Simulated", plate.render("A1"), *plate.masks("A1")


def cpu_seconds(works, repeats: int) -> list[float]:
    """The median of each, taken by turns after a first run that is not counted."""
    from statistics import median

    times = [[] for _ in works]
    for _ in range(repeats + 1):
        for work, own in zip(works, times, strict=True):
            start = time.process_time()
            work()
            own.append(time.process_time() - start)
    return [median(own[1:]) for own in times]


def beside_peer(data: Path, repeats: int) -> None:
    """The peer is given its cytoplasm, has no neighbours, context or speckles to measure, and stops at an array."""
    import numpy as np
    from cp_measure.featurizer import featurize, make_featurizer_config

    from phenolens.features import measure
    from phenolens.features.families import compartments
    from phenolens.imaging.runs import trace
    from phenolens.imaging.tiling import Box

    config = make_featurizer_config(CHANNELS, objects=["Nuclei", "Cells", "Cytoplasm"], correlation_costes=False)
    print("| Field | Pixels | Cells | Phenolens, CPU-s | cp-measure, CPU-s | Ratio |\n|---|---|---|---|---|---|")
    for name, pixels, nuclei, cells in fields(data):
        bounds = Box(0, 0, *cells.shape[::-1])
        found = compartments(trace(cells), trace(nuclei), bounds)
        masks = np.stack([runs.paint(bounds) for runs in found.values()]).astype(np.int32)
        ours, peers = cpu_seconds(
            [
                partial(measure, pixels, cells, nuclei, channels=CHANNELS, features="full"),
                partial(featurize, pixels[None], masks[None], config),
            ],
            repeats,
        )
        size = f"{bounds.width} x {bounds.height} {pixels.dtype}"
        print(
            f"| {name} | {size} | {len(found['Cells']):,} | {ours:.3f} | {peers:.3f} | {peers / ours:.1f}x |",
            flush=True,
        )


def two_workers(environment: dict[str, str], sites: int) -> None:
    """The whole command on a Cell Painting plate: start-up, illumination, quality, segmentation, `full` and report."""
    from phenolens.simulate import Plate
    from phenolens.tasks.runner import Runner

    def seconds(study: Path, images: Path, workers: int) -> float:
        options = ["--channels", ",".join(CHANNELS), "--segmenter", "watershed", "--workers", str(workers)]
        command, start = [sys.executable, "-m", "phenolens", "run", study, images, *options], time.perf_counter()
        subprocess.run(command, env=environment, check=True, capture_output=True)
        return time.perf_counter() - start

    plate = Plate(wells=96, size=1080, cells=150, nucleus_diameter=28)
    with tempfile.TemporaryDirectory() as scratch:
        folder, wells = Path(scratch), plate.truth["well"].to_list()
        seconds(folder / "warm", plate.write(folder / "one", wells=wells[:1]).images, 1)  # Compiles, if need be.
        files, _ = Runner().map(lambda half: plate.write(folder, wells=half), [wells[:48], wells[48:]], "Simulating")
        for first in list(files.images.glob("*f01*")):  # Further sites repeat the first, to spare simulating them.
            for site in range(2, sites + 1):
                first.with_name(first.name.replace("f01", f"f{site:02d}")).hardlink_to(first)
        one, two = (seconds(folder / f"study-{workers}", files.images, workers) for workers in (1, 2))
    print(f"\nThe whole of `run` on {96 * sites} simulated fields of 1,080 pixels, with the watershed, takes", end=" ")
    print(f"{one:.0f} s on one worker and {two:.0f} s on two: {one / two:.2f} times as fast.", flush=True)


def first_compilation(environment: dict[str, str]) -> None:
    with tempfile.TemporaryDirectory() as empty:
        cold = environment | {"NUMBA_CACHE_DIR": empty}
        subprocess.run([sys.executable, "-c", COMPILE], env=cold, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--sites", type=int, default=4, help="in each of the 96 wells, for the workers")
    parser.add_argument("--only", choices=["peer", "workers", "compile"])
    options, environment = parser.parse_args(), dict(os.environ)
    os.environ.update(dict.fromkeys(ONE_THREAD, "1"))  # Before the libraries are imported.
    if options.only in (None, "peer"):
        beside_peer(options.data, options.repeats)
    if options.only in (None, "workers"):
        two_workers(environment, options.sites)
    if options.only in (None, "compile"):
        first_compilation(environment)


if __name__ == "__main__":
    main()
