"""Store simulated studies and models with the answers that this release gives: python tests/stored/write.py NAME

Run it when a format is new or gets a new version, and commit NAME.zip. An archive is never written again.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import tifffile

from phenolens import Workspace
from phenolens.cli.app import app
from phenolens.learning import CLASSIFIERS
from phenolens.phenotyping.recipes import Gated, InNode, Range, Ranked, Region
from phenolens.simulate import TRANSLOCATION, Blood, Plate, Restained, Tissue


def phenolens(command):
    app(command.split(), standalone_mode=False)


def studies():
    """A slide with each kind of edit and three kinds of classifier, and a plate that has been screened."""
    files = Tissue(176, 144, markers=4, cells=90).write(Path("slide"), name="slide")
    phenolens(f"run tissue {files.image}")
    phenolens("cluster tissue --k 2 --name Cluster")
    work = Workspace("tissue", author="tester")
    work.add_node("Largest", Ranked(column="Area", stop=3), exclusion=True)
    work.set_gate("CD45", 400)
    immune = work.add_node("Immune", Gated(feature="CD45"), note="A note on a node")
    work.add_node("T", Range(feature="CD3", low=300), parent="Immune")
    work.add_node("Corner", Region(image="slide", points=[(0, 0), (90, 0), (0, 90)]))
    work.label(InNode(node=immune.id), "Lineage", "Immune")
    work.correct("slide", 20, "CD3", 1.5)
    work.annotate("slide", 21, "A note on a cell")
    work.set_gate("CD45", 9000)
    work.undo()
    kinds = {"auto": "", "forest": "", "cnn": "--steps 4"}
    for kind, options in kinds.items():
        phenolens(f"train tissue --labels Cluster --model {kind} --brief --folds 2 --repeats 1 {options} -o {kind}")
    plate = Plate("P1", wells=24, size=72, channels=TRANSLOCATION, nucleus_diameter=12, cells=8).write(Path("plate"))
    phenolens(f"run screened {plate.images} --channels DNA,GFP --samples {plate.plate_map} --features markers")
    phenolens("screen screened --positive control_type=positive --negative control_type=negative -o results")
    shutil.rmtree("results")
    return [
        "export tissue tree -o OUT/tree.json",
        "export tissue cells --all -o OUT/tissue.csv",
        "export tissue masks -o OUT/masks",
        "export screened cells -o OUT/plate.csv",
        *(f"classify tissue {kind} --name {kind}" for kind in kinds),
        "export tissue cells -o OUT/classified.csv",
    ]


def models():
    """Each kind of model that `studies` lacks, with a little input for it."""
    blood = Blood(patients=12, cells=10, abnormal=0.4).write(Path("blood"))
    phenolens(f"add patients {blood.crops} --crops --samples {blood.patients}")
    for kind in ("auto", "attention"):
        phenolens(
            f"diagnose train patients --label diagnosis --patient patient --covariates age --encoder measured "
            f"--model {kind} --folds 2 --repeats 1 --permutations 1 -o diagnosis-{kind}"
        )
    for number in (1, 2):
        Restained(384, seed=number).write(Path("slides"), f"slide{number}")
    rows = (f"slide{number}_he.ome.tif,slide{number}_dab.ome.tif,{number}\n" for number in (1, 2))
    Path("slides/pairs.csv").write_text("".join(["source,target,group\n", *rows]))
    phenolens("stain train slides/pairs.csv --preset tiny --steps 30 -o stain")
    shutil.rmtree("stain/samples")
    shutil.rmtree("slides")
    he = Restained(128, seed=3).write(Path("slides"), "new").he
    plate = Plate("P1", wells=24, size=72, channels=TRANSLOCATION, nucleus_diameter=12, cells=8)
    Path("nuclei").mkdir(), Path("strokes").mkdir()
    for well in ("A01", "A02"):
        tifffile.imwrite(f"nuclei/{well}.tif", plate.render(well)[0])
        strokes = np.where(plate.masks(well)[0], 2, 1).astype(np.uint8)
        tifffile.imwrite(f"strokes/{well}.tif", strokes * (np.arange(72) % 4 == 0).astype(np.uint8))
    phenolens("train-segmenter nuclei --scribbles strokes -o segmenter")
    rng = np.random.default_rng(0)
    for name in ("first", "later"):
        wells = plate.plate_map.select(Metadata_Plate=pl.lit(name), Metadata_Well="well")
        compounds = pl.Series("Metadata_compound", ["DMSO", "DMSO", "DMSO", "a", "b", "c"] * 4)
        features = pl.DataFrame(rng.normal(size=(24, 6)), [f"Cells_Feature_{number}" for number in range(6)])
        wells.with_columns(compounds).hstack(features).write_csv(f"{name}.csv")
    profile = "--controls compound=DMSO --treatment compound"
    phenolens(f"profile first.csv {profile} -o recipe")
    return [
        "diagnose predict patients diagnosis-auto --patient patient -o OUT/auto.csv",
        "diagnose predict patients diagnosis-attention --patient patient -o OUT/attention.csv",
        f"stain apply stain {he} -o OUT/virtual",
        "run segmented nuclei --segmenter segmenter --features markers",
        "export segmented masks -o OUT/masks",
        f"profile later.csv {profile} --fitted recipe -o OUT/profiles",
    ]


def classifiers():
    """Each kind of classifier on features, of two classes and of three. The number is that of their own format."""
    rng = np.random.default_rng(0)
    kinds = np.arange(60) % 3
    markers = pl.DataFrame(rng.normal(10 + np.eye(3)[kinds] * 2), ["CD3", "CD20", "CD68"])
    markers.with_columns(Three=np.array([*"TBM"])[kinds], Two=np.where(kinds, "Other", "T")).write_csv("cells.csv")
    phenolens("add cells --cells cells.csv")
    names = {f"{kind}-{labels}": (kind, labels) for kind in CLASSIFIERS for labels in ("Two", "Three")}
    for name, (kind, labels) in names.items():
        phenolens(f"train cells --labels {labels} --model {kind} --brief --folds 2 --repeats 1 -o {name}")
    return [*(f"classify cells {name} --name {name}" for name in names), "export cells cells -o OUT/classified.csv"]


def write(name):
    archive = Path(__file__).resolve().with_name(name)
    if archive.with_suffix(".zip").exists():
        sys.exit(f"{archive}.zip stands for a release. Choose a new name.")
    with tempfile.TemporaryDirectory() as scratch:
        stored, trial = Path(scratch, "stored"), Path(scratch, "trial")
        stored.mkdir()
        os.chdir(stored)
        commands = CONTENTS[name.rpartition("-")[0]]()
        for report in stored.rglob("report.html"):
            report.write_text("")  # Their pictures would be most of the archive.
        os.chdir(shutil.copytree(stored, trial))
        for command in commands:
            phenolens(command.replace("OUT", str(stored / "expected")))
        for pattern in ("report.html", "summary.json", "profiles/*.csv", "profiles/recipe.*"):  # No model's answers.
            for path in list((stored / "expected").rglob(pattern)):
                path.unlink()
        (stored / "commands.json").write_text(json.dumps(commands, indent=2))
        shutil.make_archive(str(archive), "zip", stored)


CONTENTS = {"studies": studies, "models": models, "classifiers": classifiers}

if __name__ == "__main__":
    write(sys.argv[1])
