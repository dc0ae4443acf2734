"""Each feature as users call it, on simulated inputs whose size is a `scale` of the usual one.

A setting's works run in order, in one folder, and each may use what the earlier ones left. `../in` has the inputs.
"""

import base64
import math
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from costs import phenolens

RULES = ",,CD45,CD3,panCK\nall,Immune,pos,,\nall,Tumour,neg,,pos\nImmune,T cell,,pos,\n"


class Work(NamedTuple):
    name: str
    command: str
    call: str
    """Python, after `import phenolens`."""
    request: Callable[[Path, object], tuple[str, dict]] | None = None
    """The workbench's path and body, given the folder and the result of the request before."""
    peer: str = ""
    """A call of a function of `peers.py`."""
    around: Callable[[], AbstractContextManager] = nullcontext
    """What is changed for the time of this work."""


class Setting(NamedTuple):
    usual: str
    write: Callable[[Path, float, int], None]
    works: list[Work]


def upload(path):
    return {"name": path.name, "content": base64.b64encode(path.read_bytes()).decode()}


def slide(folder, scale, seed):
    from repeated import TILE, write_slide

    from phenolens.simulate import Tissue

    block = Tissue(TILE, TILE, markers=10, seed=seed)
    write_slide(folder / "slide.ome.tif", folder / "mask.tif", block, max(1, int(4.2 * math.sqrt(scale))))


def cells(folder, scale, seed):
    from phenolens.simulate import Tissue

    count = round(20_000 * scale)
    side = round(23 * math.sqrt(count))
    table = Tissue(side, side, cells=count, markers=20, seed=seed).truth
    table.write_csv(folder / "cells.csv")
    table.select(CellID="Metadata_Label", phenotype="Metadata_Type").write_csv(folder / "classes.csv")
    (folder / "rules.csv").write_text(RULES)


def plate(folder, scale, seed):
    from repeated import write_plate

    write_plate(folder, wells=48 if scale >= 1 else 24, sites=math.ceil(scale), size=256, seed=seed)


def field(folder, scale, seed):
    import tifffile

    from phenolens.simulate import Plate

    plate = Plate(size=round(768 * math.sqrt(scale)), cells=round(100 * scale), nucleus_diameter=24, seed=seed)
    nuclei, cells = plate.masks("B02")
    tifffile.imwrite(folder / "field.ome.tif", plate.render("B02"), metadata={"axes": "CYX"})
    tifffile.imwrite(folder / "nuclei.tif", nuclei)
    tifffile.imwrite(folder / "cells.tif", cells)
    for number in range(max(2, round(4 * scale))):
        outlined = Plate(size=256, channels=("DNA",), seed=seed + number)
        for kind, pixels in {"images": outlined.render("B02")[0], "masks": outlined.masks("B02")[0]}.items():
            (folder / kind).mkdir(exist_ok=True)
            tifffile.imwrite(folder / kind / f"outlined{number}.tif", pixels)


def profiled_cells(folder, scale, seed):
    import numpy as np
    import polars as pl

    rng, wells, features = np.random.default_rng(seed), round(960 * scale), 500
    well = np.repeat(np.arange(wells), 40)
    compound = np.where(well % 4, rng.permutation(wells)[well] % (wells // 6), -1)
    values = rng.standard_normal((features, len(well)), np.float32)
    values += 0.1 * rng.standard_normal((features, wells // 6 + 1), np.float32)[:, compound]
    about = {
        "Metadata_Plate": [f"P{each // 384}" for each in well],
        "Metadata_Well": [f"{'ABCDEFGHIJKLMNOP'[each % 384 // 24]}{each % 24 + 1:02}" for each in well],
        "Metadata_compound": ["DMSO" if each < 0 else f"C{each}" for each in compound],
    }
    measured = {f"Cells_Texture_Feature_{number}": column for number, column in enumerate(values)}
    pl.DataFrame(about | measured).write_parquet(folder / "cells.parquet")


@contextmanager
def plate_moved():
    shutil.copytree("study", "copy")
    moved = Path("../in/plate").rename("../in/moved")
    yield
    moved.rename("../in/plate")


@contextmanager
def slide_added():
    phenolens("add", "study", "../in/slide_he.ome.tif")
    yield


def blood(folder, scale, seed):
    from phenolens.simulate import Blood

    Blood(patients=12, cells=max(10, round(30 * scale)), abnormal=0.2, seed=seed).write(folder)


def stains(folder, scale, seed):
    from phenolens.simulate import Restained

    Restained(max(384, round(768 * math.sqrt(scale))), seed=seed).write(folder, "slide")
    Restained(384, seed=seed + 1).write(folder, "small")
    rows = (f"{name}_he.ome.tif,{name}_dab.ome.tif,{name}\n" for name in ("slide", "small"))
    (folder / "pairs.csv").write_text("".join(["source,target,group\n", *rows]))


SCREEN = {"positive": "control_type=positive", "negative": "control_type=negative"}
DIAGNOSE = {"label": "diagnosis", "patient": "Sample", "encoder": "measured"}
PLATE = {"channels": "DNA,ER,RNA,AGP,Mito", "samples": "../in/platemap.csv"}
PROFILE = {"controls": "control_type=negative", "treatment": "compound"}


def options(settings):
    return " ".join(f"--{name} {value}" for name, value in settings.items())


SETTINGS = {
    "slide": Setting(
        "A slide of 2,048 x 2,048 x 10, with 8,000 cells",
        slide,
        [
            Work(
                "quantify",
                "quantify ../in/slide.ome.tif --mask ../in/mask.tif -o cells.parquet",
                "phenolens.quantify('../in/slide.ome.tif', '../in/mask.tif')",
                peer="mcquant('../in/slide.ome.tif', '../in/mask.tif')",
            ),
            Work("run", "run study ../in/slide.ome.tif", "phenolens.run('study', '../in/slide.ome.tif')"),
            Work("export masks", "export study masks -o masks", "phenolens.export('study', 'masks', 'masks')"),
            Work(
                "export for QuPath",
                "export study cells --as qupath -o qupath",
                "phenolens.export('study', 'cells', 'qupath', form='qupath')",
                lambda *_: ("/exports", {"what": "cells", "form": "qupath"}),
            ),
        ],
    ),
    "field": Setting(
        "A field of 768 x 768 x 5 with 100 cells, and 4 outlined images of 256 x 256",
        field,
        [
            Work(
                "quantify, `full` features",
                "quantify ../in/field.ome.tif --mask ../in/cells.tif --nuclei-mask ../in/nuclei.tif --features full"
                " -o cells.parquet",
                "phenolens.quantify('../in/field.ome.tif', '../in/cells.tif', nuclei_mask='../in/nuclei.tif',"
                " features='full')",
                peer="cp_measure('../in/field.ome.tif', '../in/cells.tif', '../in/nuclei.tif')",
            ),
            Work(
                "train-segmenter, 10 steps",
                "train-segmenter ../in/images --mask ../in/masks --steps 10 -o segmenter",
                "phenolens.train_segmenter('../in/images', 'segmenter', mask='../in/masks', steps=10)",
            ),
        ],
    ),
    "cells": Setting(
        "A table of 20,000 cells x 20",
        cells,
        [
            Work("add", "add study ../in/cells.csv", "phenolens.add('study', '../in/cells.csv')"),
            Work(
                "label",
                "label study ../in/classes.csv --name Given",
                "phenolens.import_labelling('study', '../in/classes.csv', name='Given')",
                lambda folder, _: (
                    "/labellings/from-file",
                    {"name": "Given 2", "table": upload(folder / "../in/classes.csv")},
                ),
            ),
            Work(
                "gate",
                "gate study --rules ../in/rules.csv --name Gated --accept-proposed",
                "phenolens.gate('study', '../in/rules.csv', name='Gated', accept_proposed=True)",
                lambda folder, _: (
                    "/labellings/from-rules",
                    {"name": "Gated 2", "rules": upload(folder / "../in/rules.csv"), "accept_proposed": True},
                ),
            ),
            Work(
                "cluster",
                "cluster study --k 8 --name Cluster --using CD45,CD3,CD8,CD20,panCK,SMA",
                "phenolens.cluster('study', 8, name='Cluster', using='CD45,CD3,CD8,CD20,panCK,SMA'.split(','))",
                lambda *_: (
                    "/clusters",
                    {"name": "Cluster 2", "k": 8, "within": 0, "using": ["CD45", "CD3", "CD8", "CD20", "panCK", "SMA"]},
                ),
                peer="gaussian_mixture('../in/cells.csv', 'CD45,CD3,CD8,CD20,panCK,SMA'.split(','), 8)",
            ),
            Work(
                "train, `--brief` and one repeat",
                "train study --labels Type --brief --repeats 1 -o model",
                "phenolens.train('study', phenolens.Training(labels='Type', brief=True, repeats=1), 'model')",
                lambda *_: ("/models", {"labels": "Type", "brief": True, "repeats": 1}),
            ),
            Work(
                "classify",
                "classify study model --name Called",
                "phenolens.classify('study', 'model', 'Called')",
                lambda _, model: (f"/models/{model}/apply", {"name": "Called 2", "node": 0}),
            ),
            Work("export tree", "export study tree -o tree.json", "phenolens.export('study', 'tree', 'tree.json')"),
            Work(
                "replay",
                "replay study tree.json",
                "phenolens.replay('study', 'tree.json')",
                lambda folder, _: ("/replay", upload(folder / "tree.json")),
            ),
            Work(
                "spatial",
                "spatial study --classes Type -o spatial",
                "phenolens.spatial('study', 'Type', output='spatial')",
                lambda *_: ("/spatial", {"classes": "Type", "settings": {}}),
            ),
            Work("outliers", "outliers study --using CD*", "phenolens.find_outliers('study', using='CD*')"),
            Work(
                "lost-cells",
                "lost-cells study --dna DNA,CD45",
                "phenolens.find_lost_cells('study', dna='DNA,CD45')",
            ),
            Work(
                "export cells",
                "export study cells -o cells.csv",
                "phenolens.export('study', 'cells', 'cells.csv')",
                lambda *_: ("/exports", {"what": "cells", "ending": ".csv"}),
            ),
        ],
    ),
    "plate": Setting(
        "A plate of 48 fields of 256 x 256 x 5",
        plate,
        [
            Work(
                "run",
                f"run study ../in/plate {options(PLATE)}",
                f"phenolens.run('study', phenolens.Inputs('../in/plate', **{PLATE}))",
            ),
            Work("info", "info study", "phenolens.info('study')"),
            Work(
                "screen",
                f"screen study {options(SCREEN)} -o screen",
                f"phenolens.screen('study', phenolens.ScreenSettings(**{SCREEN}), output='screen')",
                lambda *_: ("/screen", SCREEN),
            ),
            Work(
                "profile",
                f"profile study {options(PROFILE)} -o profiles",
                f"phenolens.profile('study', phenolens.ProfileSettings(**{PROFILE}), output='profiles')",
                lambda *_: ("/profiles", PROFILE),
            ),
            Work("exclude-fields", "exclude-fields study --flagged", "phenolens.exclude_fields('study', flagged=True)"),
            Work("restore", "restore study", "phenolens.restore('study')"),
            Work("relink", "relink copy ../in/moved", "phenolens.relink('copy', '../in/moved')", around=plate_moved),
            Work("remove", "remove copy plate_A01_s1", "phenolens.remove('copy', 'plate_A01_s1')"),
        ],
    ),
    "wells": Setting(
        "A table of 960 wells x 40 cells x 500 features",
        profiled_cells,
        [
            Work(
                "profile; the call writes no report",
                "profile ../in/cells.parquet --controls compound=DMSO --treatment compound -o profiles",
                "phenolens.profile('../in/cells.parquet',"
                " phenolens.ProfileSettings(controls='compound=DMSO', treatment='compound'))",
                peer="cytomining('../in/cells.parquet')",
            ),
        ],
    ),
    "blood": Setting(
        "12 patients of 30 crops",
        blood,
        [
            Work(
                "add --crops",
                "add study ../in/cells --crops --samples ../in/patients.csv",
                "phenolens.add('study', phenolens.Inputs('../in/cells', crops=True, samples='../in/patients.csv'))",
            ),
            Work(
                "diagnose train, on measurements",
                f"diagnose train study {options(DIAGNOSE)} -o model",
                f"phenolens.train_diagnosis('study', phenolens.DiagnosisSettings(**{DIAGNOSE}), 'model')",
            ),
            Work(
                "diagnose predict",
                "diagnose predict study model --patient Sample -o calls.csv",
                "phenolens.diagnose('study', 'model', 'Sample', 'calls.csv')",
            ),
        ],
    ),
    "stains": Setting(
        "H&E and DAB slides of 768 x 768",
        stains,
        [
            Work(
                "register",
                "register ../in/slide_he.ome.tif ../in/slide_dab.ome.tif -o aligned",
                "phenolens.register('../in/slide_he.ome.tif', '../in/slide_dab.ome.tif', output='aligned')",
            ),
            Work(
                "stain train, 20 steps",
                "stain train ../in/pairs.csv --steps 20 -o model",
                "phenolens.train_stain('../in/pairs.csv', 'model', phenolens.StainSettings(steps=20))",
            ),
            Work(
                "stain score",
                "stain score model ../in/pairs.csv -o scores",
                "phenolens.score_stain('model', '../in/pairs.csv', 'scores')",
            ),
            Work(
                "stain apply",
                "stain apply model ../in/slide_he.ome.tif -o virtual",
                "phenolens.apply_stain('model', '../in/slide_he.ome.tif', 'virtual')",
            ),
            Work(
                "stain attach",
                "stain attach study virtual/slide_he.ome.tif --model model",
                "phenolens.attach_stain('study', 'virtual/slide_he.ome.tif', 'model')",
                around=slide_added,
            ),
            Work("stain detach", "stain detach study", "phenolens.detach_stains('study')"),
        ],
    ),
}
