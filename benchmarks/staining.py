"""Virtual staining: scores on real and simulated slides, and the time and memory of rendering.

python benchmarks/staining.py hemit DATA [--minutes 40 | --steps N] [--keep FOLDER]
python benchmarks/staining.py simulated [--steps 800]
python benchmarks/staining.py render [--size 40000] [--tissue 0.25]
"""

import argparse
import json
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
from costs import cost_of

from phenolens import Runner, StainSettings, apply_stain, score_stain, train_stain
from phenolens.formats.images import write_ome_tiff
from phenolens.imaging.tiling import Box
from phenolens.simulate.restained import PIXEL_SIZE, Restained
from phenolens.staining.scores import SCORES
from phenolens.tasks.progress import TerminalProgress

HEMIT = {"target_DAPI": "dapi", "target_CD3": "cd3", "target_panCK": "panck", "source": "he"}


def trained_and_scored(
    training: pl.DataFrame, test: pl.DataFrame, settings: StainSettings, folder: Path, runner: Runner
) -> None:
    start = time.perf_counter()
    trained = train_stain(training, folder / "model", settings, runner=runner)
    print(f"{trained.model.about.steps:,} steps; {time.perf_counter() - start:.0f} s in all. Tiles: {trained.tally}.")
    scored = score_stain(trained.model, test, folder / "scores", runner=runner)
    found = scored.evaluation
    print(f"Test tiles: {scored.tally}, in {len(found.groups)} groups.", *scored.notices)
    print("| Marker | Score | Model | Linear baseline |\n|---|---|---|---|")
    for marker in found.scores:
        for name in SCORES:
            print(f"| {marker} | {name} | {found.scores[marker][name]} | {found.baseline[marker][name]} |")


def hemit(data: Path, settings: StainSettings, folder: Path, runner: Runner) -> None:
    """The authors' split. The model is chosen on training regions, and the test regions are scored once."""
    source = next(path for path in (data, data / "pathology" / "hemit-he-mif") if (path / "tiles.zip").exists())
    with zipfile.ZipFile(source / "tiles.zip") as archive:
        if not (folder / "tiles").exists():
            archive.extractall(folder / "tiles")
    paths = {name: f"{folder / 'tiles'}/" + pl.col("tile") + f"_{ending}.jpg" for name, ending in HEMIT.items()}
    tiles = pl.read_csv(source / "tiles.csv", infer_schema=False).select("split", group="region", **paths)
    trained_and_scored(tiles.filter(split="train"), tiles.filter(split="test"), settings, folder, runner)


def simulated_pairs(seeds: range, size: int, folder: Path) -> pl.DataFrame:
    files = [Restained(size, seed=seed).write(folder, f"slide{seed}") for seed in seeds]
    return pl.DataFrame([{"source": str(one.he), "target": str(one.dab), "group": one.he.name} for one in files])


def simulated(settings: StainSettings, folder: Path, runner: Runner) -> None:
    """Each DAB slide is turned at random, shifted and bent."""
    training, test = (simulated_pairs(seeds, 1024, folder / "slides") for seeds in (range(5), range(100, 106)))
    trained_and_scored(training, test, settings, folder, runner)


def render(size: int, share: float, folder: Path) -> None:
    """The small preset's network, barely trained, on a square of repeated tissue in the middle of glass."""
    train_stain(simulated_pairs(range(2), 512, folder / "slides"), folder / "model", StainSettings(steps=2))
    tissue = Restained(1024).he(Box(256, 256, 768, 768))
    slide, side = Box(0, 0, size, size), round(size * share**0.5)
    square = slide.padded((side - size) // 2)

    def read(box: Box, channel: int) -> np.ndarray:
        plane, part = np.full((box.height, box.width), 244, np.uint8), square.clipped(box)
        if not part.is_empty:
            plane[part.slices(box)] = tissue[channel, *part.slices(box)]
        return plane

    path = folder / "large.ome.tif"
    write_ome_tiff(path, read, width=size, height=size, channels=(), dtype=np.uint8, pixel_size=PIXEL_SIZE, rgb=True)
    cost = cost_of([sys.executable, __file__, "timed", "--keep", str(folder)])
    timed = json.loads(cost.printed)
    print(f"{size:,} × {size:,} pixels, {share:.0%} tissue, {timed['workers']} workers: {cost.megabytes:,.0f} MB.")
    print(
        f"Wall: {timed['wall']:.1f} s. CPU: {timed['cpu']:.1f} s, of which {timed['forward']:.1f} s in the network.\n"
    )
    margins = timed["pixels"] / side**2
    print("| Against the network's forward time | CPU time | Wall time on all workers |\n|---|---|---|")
    for on, forward in (
        (f"With the margins that prevent seams ({margins:.2f}× the tissue's pixels)", timed["forward"]),
        ("For the tissue's pixels alone", timed["forward"] / margins),
    ):
        print(f"| {on} | {timed['cpu'] / forward:.2f}× | {timed['wall'] * timed['workers'] / forward:.2f}× |")


def timed(folder: Path) -> None:
    """`apply_stain` with a clock on the network, after the imports."""
    from phenolens.nets import UNet

    forward, calls = UNet.forward, []

    def clocked(net: UNet, images):
        start = time.thread_time()
        result = forward(net, images)
        calls.append((time.thread_time() - start, images[0, 0].numel()))
        return result

    UNet.forward, runner = clocked, Runner(min(Runner().workers, 2))
    wall, cpu = time.perf_counter(), time.process_time()
    apply_stain(folder / "model", folder / "large.ome.tif", folder / "virtual", runner=runner)
    spent = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu, "workers": runner.workers}
    print(json.dumps(spent | dict(zip(("forward", "pixels"), np.sum(calls, axis=0).tolist(), strict=True))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["hemit", "simulated", "render", "timed"])
    parser.add_argument("data", type=Path, nargs="?", help="The folder of real data, for hemit.")
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--preset")
    parser.add_argument("--size", type=int, default=40_000)
    parser.add_argument("--tissue", type=float, default=0.25, help="The share of the slide that is not glass.")
    parser.add_argument("--keep", type=Path, help="A folder for the model and the reports. Training resumes in it.")
    parser.add_argument("--workers", type=int, default=Runner().workers, help="For training and scoring.")
    given = parser.parse_args()
    if given.what == "hemit" and not given.data:
        parser.error("hemit needs DATA")
    steps = given.steps or (800 if given.what == "simulated" and not given.minutes else None)
    settings = StainSettings(steps=steps, minutes=given.minutes, preset=given.preset)
    runner = Runner(given.workers, TerminalProgress())
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.keep or Path(scratch)).absolute()
        match given.what:
            case "hemit":
                hemit(given.data, settings, folder, runner)
            case "simulated":
                simulated(settings, folder, runner)
            case "render":
                render(given.size, given.tissue, folder)
            case "timed":
                timed(folder)


if __name__ == "__main__":
    main()
