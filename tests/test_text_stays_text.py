"""An image named `../x`, a marker named `=cmd()` and a class that is HTML, through every export and report."""

import csv
import gzip
import shutil
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest
import tifffile

import phenolens
from phenolens import Inputs, ScreenSettings, Settings, Training, Workspace, add, export
from phenolens.phenotyping.exporting.export import EXPORTS
from phenolens.phenotyping.recipes import Range, Region

MARKER, MARKUP = "=cmd()", "<b id=x>'\"$\\frac{$"
ENDINGS = {
    "table": [".csv", ".xlsx"],
    "anndata": [".h5ad"],
    "pycytominer": [".csv"],
    "json": [".json"],
    "text": [".txt"],
}


def assert_harmless(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    for path in files:
        if path.name.endswith((".csv", ".csv.gz")):
            with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as file:
                assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")], path
        elif path.suffix == ".xlsx":
            with ZipFile(path) as book:
                assert not [name for name in book.namelist() if b"<f>" in book.read(name)], path
        elif path.suffix == ".html":
            assert "<b id=x>" not in path.read_text("utf-8"), path


@pytest.fixture
def work(tmp_path):
    random, images = np.random.default_rng(0), ["../x", "../X", MARKER, MARKUP, "/root", "CON"]
    strength = np.repeat([0, 0, 1, 1, 0, 1], 40)
    cells = {"image": np.repeat(images, 40), "well": np.repeat([f"A{n}" for n in range(1, 7)], 40), "plate": "../x"}
    cells |= {name: np.exp(random.normal(3 + strength, 0.2)) for name in (MARKER, MARKUP)}
    cells |= {name: random.uniform(0, 99, 240) for name in ("X_centroid", "Y_centroid")}
    samples = pl.DataFrame({"well": [f"A{n}" for n in range(1, 7)], "drug": ["n", "n", "p", "p", MARKER, MARKUP]})
    add(tmp_path / "s", Inputs(cells=pl.DataFrame(cells), samples=samples))
    work = Workspace(tmp_path / "s")
    work.label(Range(feature=MARKER), MARKER + "s", MARKER)
    work.label(Range(feature=MARKER, low=33), MARKER + "s", MARKUP)
    for image in images:
        work.add_node(image, Region(image=image, points=[(0, 0), (50, 0), (0, 50)]))
    return work


def test_exports(work, tmp_path):
    out = tmp_path / "around" / "out"
    for what, forms in EXPORTS.items():
        for form in forms if what != "masks" else ():
            for ending in ENDINGS.get(form, [""]):
                target = out / f"{what}-{form}{ending}"
                files = export(work, what, target, form=form)
                assert all(target in (file, file.parent) for file in files)
                assert len({file.name.lower() for file in files}) == (1 if ending else 6)
    assert list(out.parent.iterdir()) == [out]
    assert_harmless(out)


def test_reports(work, tmp_path):
    out, labels = tmp_path / "out", MARKER + "s"
    phenolens.spatial(work, labels, output=out / "spatial")
    settings = ScreenSettings(
        positive="drug=p", negative="drug=n", readout=f"{MARKER} / {MARKUP}", treatment="drug", brief=True
    )
    phenolens.screen(work.study, settings, output=out / "screen")
    phenolens.train(work, Training(labels=labels, model="logistic", brief=True), output=out / "model")
    assert_harmless(out)


def test_profiles(tmp_path):
    random, drug = np.random.default_rng(0), np.tile([0] * 6 + [1, 1, 2, 2], 2)
    wells = {name: random.normal(drug * 3) for name in (MARKER, MARKUP, "../x")}
    wells |= {"plate": ["../../x"] * 10 + [MARKER] * 10, "well": [f"A{n}" for n in range(1, 11)] * 2}
    table = pl.DataFrame(wells | {"drug": np.take(["n", MARKER, MARKUP], drug)})
    out = tmp_path / "around" / "out"
    phenolens.profile(table, phenolens.ProfileSettings(controls="drug=n", treatment="drug"), output=out)
    assert all(out in path.parents for path in tmp_path.rglob("*") if path.is_file())
    assert_harmless(out)


def test_diagnoses(tmp_path):
    random, patient = np.random.default_rng(0), np.arange(12).repeat(30)
    cells = {name: random.normal(patient % 2 * 3) for name in (MARKER, MARKUP)}
    cells |= {"image": [f"../x{n}" for n in patient], "who": [f"{MARKER}{MARKUP}{n}" for n in patient]}
    add(tmp_path / "s", Inputs(cells=pl.DataFrame(cells | {"state": np.where(patient % 2, MARKER, MARKUP)})))
    settings = phenolens.DiagnosisSettings(label="state", patient="who", repeats=1, permutations=1)
    phenolens.train_diagnosis(tmp_path / "s", settings, tmp_path / "out")
    phenolens.diagnose(tmp_path / "s", tmp_path / "out", "who", tmp_path / "out" / "calls.csv")
    assert_harmless(tmp_path / "out")


def test_stains(tmp_path):
    random, rows, out = np.random.default_rng(0), [], tmp_path / "out"
    for number in range(4):
        source, target = (tmp_path / f"{MARKER}{number}{kind}.tif" for kind in "st")
        spots = np.kron(random.random((12, 12)) < 0.2, np.ones((8, 8), np.uint8))
        tifffile.imwrite(source, np.array([[220, 160, 200], [70, 40, 130]], np.uint8)[spots])
        tifffile.imwrite(target, spots * 200)
        targets = {f"target_{name}": str(target) for name in (MARKER, MARKUP, "../x")}
        rows.append({"source": str(source), "group": f"{MARKER}{MARKUP}{number}", **targets})
    settings, runner = phenolens.StainSettings(preset="tiny", steps=2), phenolens.Runner(1)
    phenolens.train_stain(pl.DataFrame(rows), out / "model", settings, runner=runner)
    phenolens.score_stain(out / "model", pl.DataFrame(rows), output=out / "score", runner=runner)
    phenolens.apply_stain(out / "model", [source], out / "virtual", runner=runner)
    assert {path.name for path in out.iterdir()} == {"model", "score", "virtual"}
    assert_harmless(out)


def test_a_run_s_report_and_masks(slide, tmp_path):
    image = shutil.copyfile(slide.image, tmp_path / "..x.ome.tif")
    inputs = Inputs(image, mask=slide.cell_mask, channels=["DNA", MARKER, MARKUP, "../x"])
    phenolens.run(tmp_path / "s", inputs, Settings())
    assert [file.parent for file in export(tmp_path / "s", "masks", tmp_path / "out")] == [tmp_path / "out"]
    assert_harmless(tmp_path / "s")
