"""The classifiers on pixels: python benchmarks/pixel_classifiers.py [cnn|speed|crops] [DATA_FOLDER]

`crops` needs the extra `encoders`, and takes a few minutes.
"""

import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import phenolens
from phenolens import Inputs, Training
from phenolens.learning.assessment import Assessment
from phenolens.learning.folds import make_folds
from phenolens.learning.validation import Validation
from phenolens.phenotyping.classifying import on_tiles
from phenolens.phenotyping.classifying.examples import Examples, column_classes
from phenolens.phenotyping.workspace import Workspace
from phenolens.stats.gates import propose_gate
from phenolens.tasks.runner import Runner

DATA = Path(sys.argv[2] if len(sys.argv) > 2 else Path(__file__).resolve().parents[2] / "shared" / "data")
CELLS = 1000
GAP = 20  # Pixels between the cells that train and those that test, in one image.
TISSUES = {
    "mif-5plex-dense": (["image"], ("CD8", "CD4")),
    "imc-spleen": (["ROI002", "ROI004"], ("CD3_Er170", "CD20_Dy161")),
}


def timed(work: Callable[[], Any]) -> tuple[Any, str]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, f"{time.process_time() - cpu:.2f} s ({time.perf_counter() - wall:.2f} s)"


def gated_study(study: Path, folder: Path, images: list[str], markers: tuple[str, str]) -> Workspace:
    """A cell's class is the first of the markers whose proposed gate it passes, on the first image's gates."""
    tables = [pl.read_csv(folder / f"{image}_mcquant.csv") for image in images]
    passed = [pl.when(pl.col(name) > propose_gate(tables[0][name]).threshold).then(pl.lit(name)) for name in markers]
    for image, table in zip(images, tables, strict=True):
        cells = table.with_columns(Gate=pl.coalesce(*passed, pl.lit("neither")))
        mask, names = folder / f"{image}_mask.tif", folder / "markers.csv"
        phenolens.add(study, Inputs(folder / f"{image}.ome.tif", mask=mask, cells=cells, markers=names))
    return Workspace.of(study)


def cnn(scratch: Path) -> None:
    print("| Tissue | Classes | Held out | Balanced accuracy |\n|---|---|---|---|")
    for name, *scores, _, _ in tissue_rows(scratch):
        print(f"| {name} | {' | '.join(scores)} |")


def speed(scratch: Path) -> None:
    print("| Tissue | Training: CPU (wall) | Applying to 1,000: CPU (wall) |\n|---|---|---|")
    for name, *_, training, applying in tissue_rows(scratch):
        print(f"| `{name}` | {training} | {applying} |")


def tissue_rows(scratch: Path):
    """Trained on the first image's 1,000 leftmost cells; tested on the other image, or else on the rest of this one."""
    for name, (images, markers) in TISSUES.items():
        now = gated_study(scratch / name, DATA / "tissue" / name, images, markers).now()
        yield name, *held_out_row(now, now.cells.images[images[0]].stop)


def held_out_row(now, first_image: int) -> list[str]:
    gate = column_classes(now, next(name for name in now.cells.schema if name.endswith("Gate")))
    x, y = now.cells.positions()
    seen = np.sort(np.argsort(x[:first_image])[:CELLS])
    held = np.arange(first_image, len(x)) if first_image < len(x) else np.flatnonzero(x > x[seen].max() + GAP)
    examples, runner = Examples.of(gate, seen), Runner()
    model, training = timed(lambda: on_tiles.prepare(now, examples, Training(labels="Gate"), runner).fit())
    _, applying = timed(lambda: list(model.predict(now, held[:CELLS], runner, [])))
    (probabilities,) = model.predict(now, held, runner, [])
    truth = Examples.of(gate, held).codes
    blocks = make_folds(truth, positions=np.c_[x[held], y[held]])
    score = Assessment([Validation(examples.classes, truth, probabilities, blocks)]).score("balanced_accuracy")
    classes = ", ".join(f"{count} {each}" for each, count in zip(examples.classes, examples.counts, strict=True))
    return [classes, f"{len(held):,}", str(score), training, applying]


def crops(scratch: Path) -> None:
    with zipfile.ZipFile(DATA / "screens" / "mitocheck-labelled-nuclei" / "crops.zip") as archive:
        archive.extractall(scratch / "crops")
    inputs = Inputs(scratch / "crops", crops=True, pattern=r"^(?P<movie>.*___P\d+)")
    print("Added in", timed(lambda: phenolens.add(scratch / "study", inputs))[1])
    print("| Model | Accuracy | Macro-F1 | CPU (wall) |\n|---|---|---|---|")
    for kind in ("crops", "encoder", "measured"):  # The second finds the first's embeddings.
        settings = Training(labels="Sample", group="movie", model=kind)
        trained, took = timed(lambda settings=settings: phenolens.train(scratch / "study", settings))
        scores = trained.findings.scores
        print(f"| {kind} | {scores['accuracy']} | {scores['macro_f1']} | {took} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"cnn": cnn, "speed": speed, "crops": crops}[sys.argv[1] if len(sys.argv) > 1 else "cnn"](Path(folder))
