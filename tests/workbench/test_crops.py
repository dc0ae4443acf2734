import zipfile

from playwright.sync_api import expect

import phenolens
from phenolens import Inputs


def test_a_study_of_crops_shows_its_sheet_table_and_models(open_bench, data, tmp_path):
    with zipfile.ZipFile(data / "pathology" / "malaria-bags" / "cells.zip") as archive:
        archive.extractall(tmp_path / "crops", [name for name in archive.namelist() if name[:5] in ("C100/", "C101/")])
    phenolens.add(tmp_path / "study", Inputs(tmp_path / "crops", crops=True))
    bench = open_bench(tmp_path / "study")
    assert bench.count("total") == 72
    red, green, _ = bench.pixels().transpose(2, 0, 1)
    assert (red > green + 20).mean() > 0.05  # Stained red cells.
    assert "00.jpg" in bench.open_panel("Table").inner_text()
    panel = bench.open_panel("Model")
    expect(panel.get_by_label("Learn").first).to_have_value("Sample")
    panel.get_by_label("With").first.click()
    expect(bench.page.get_by_role("option", name="Pixels: convolutional network")).to_be_visible()
