"""Store simulated studies and models with the answers that this release gives: python tests/stored/write.py NAME

Run it when a format is new or gets a new version, and commit NAME.zip. An archive is never written again.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from phenolens import Workspace
from phenolens.cli.app import app
from phenolens.phenotyping.recipes import Gated, InNode, Range, Ranked, Region
from phenolens.simulate import TRANSLOCATION, Plate, Tissue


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
        (stored / "commands.json").write_text(json.dumps(commands, indent=2))
        shutil.make_archive(str(archive), "zip", stored)


CONTENTS = {"studies": studies}

if __name__ == "__main__":
    write(sys.argv[1])
