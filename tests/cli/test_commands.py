import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import tifffile
from features.references import one_way_up


def test_help_imports_nothing_heavy():
    probe = "import sys, phenolens.cli.app; print({'numpy', 'polars', 'numba', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"


def test_add_prints_what_it_understood(cli, plate, tmp_path):
    (plate.images / "notes.docx").write_text("")
    status, out, _ = cli("add", tmp_path / "s", plate.images, "--channels", "DNA, GFP")
    lines = {" ".join(line.split()) for line in out.splitlines()}
    assert status == 0
    assert {"Plates 1 (P1)", "Wells 6, with 1 site each", "Channels 2 (DNA, GFP)"} <= lines
    assert "Opera Phenix" in out
    assert "notes.docx: not an image" in out


def test_run_info_and_export_agree_with_the_given_mask(cli, slide, tmp_path):
    study = tmp_path / "s"
    assert cli("run", study, slide.image, "--mask", slide.cell_mask, "--markers", slide.markers).status == 0
    summary = json.loads(cli("info", study, "--json").out)
    fixed = [summary[key] for key in ("images", "cells", "wells", "channels", "problems")]
    assert fixed == [1, 300, 0, ["DNA", "panCK", "CD45", "CD3"], []]
    cli("export", study, "cells", "-o", tmp_path / "cells.csv")
    cli("export", study, "masks", "-o", tmp_path / "masks")
    cells, truth = pl.read_csv(tmp_path / "cells.csv"), pl.read_csv(slide.truth)
    assert cells.columns[:4] == ["Metadata_Image", "Metadata_Label", "Metadata_X", "Metadata_Y"]
    assert cells["Metadata_Label"].to_list() == truth["Metadata_Label"].to_list()
    assert np.array_equal(tifffile.imread(tmp_path / "masks" / "slide_cells.tif"), tifffile.imread(slide.cell_mask))


def test_quantify_writes_mcquants_table(cli, data, tmp_path):
    folder, table = data / "tissue" / "mif-5plex-dense", tmp_path / "cells.csv"
    options = "--mask", folder / "image_mask.tif", "--markers", folder / "markers.csv", "-o", table
    assert cli("quantify", folder / "image.ome.tif", *options).status == 0
    ours, theirs = pl.read_csv(table), pl.read_csv(folder / "image_mcquant.csv")
    assert ours.columns == theirs.columns
    assert np.allclose(one_way_up(ours), one_way_up(theirs), rtol=1e-6)


@pytest.mark.parametrize("kind", ["tissue", "screen"])
def test_the_demo_finds_about_as_many_cells_as_it_planted(cli, tmp_path, kind):
    assert cli("demo", kind, "-o", tmp_path / "demo", "--no-view").status == 0
    summary = json.loads((tmp_path / "demo" / "summary.json").read_text())
    truth = pl.read_csv(tmp_path / "demo" / "simulated" / "truth.csv")
    planted = truth["cells"].sum() if kind == "screen" else truth.height
    assert summary["cells"] == pytest.approx(planted, rel=0.15)
    assert "simulated" in (tmp_path / "demo" / "report.html").read_text()
