import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from phenolens import Inputs

CD3 = "CD3_Er170"


@pytest.fixture
def table(data):
    parts = (
        pl.read_csv(data / f"tissue/imc-spleen/{name}_mcquant.csv").with_columns(image=pl.lit(name))
        for name in ("ROI002", "ROI004")
    )
    return pl.concat(parts)


def row(bench, rank):
    return bench.panel("Table").locator(f"[aria-rowindex='{rank + 2}']")


def click_row(bench, rank, *modifiers):
    row(bench, rank).get_by_role("rowheader").click(modifiers=modifiers)
    bench.settle()


def value(bench, rank, column):
    return row(bench, rank).locator(f"[data-column='{column}']")


def sort_by(bench, column):
    bench.page.get_by_role("combobox", name="Sort by").fill(column)
    bench.page.get_by_role("option", name=column, exact=True).click()
    bench.settle()


def test_proofreading_finds_the_largest_cells_shows_them_and_excludes_them(open_bench, spleen, table):
    largest = table.sort("Area", descending=True, maintain_order=True)
    view = {"panels": ["tree", "table"], "channels": [], "cells": "fill", "cellOpacity": 1, "rest": "hidden"}
    bench = open_bench(spleen, view=view | {"scopes": {"image": "selection"}})
    page = bench.page
    sort_by(bench, "Area")
    expect(value(bench, 0, "Area")).to_have_text(f"{largest['Area'][0]:.0f}")
    click_row(bench, 0)
    click_row(bench, 4, "Shift")
    click_row(bench, 2, "Control")
    assert bench.count("selected") == page.locator("[role=row][aria-selected=true]").count() == 4

    def selected_at_the_centre():
        pixels = bench.pixels()
        red, green, blue = pixels[len(pixels) // 2, pixels.shape[1] // 2]
        return red > 180 and 100 < green < 200 and blue < 80

    for rank in (0, 1, 3, 4):
        click_row(bench, rank)
        expect(page.get_by_role("banner").get_by_role("combobox")).to_have_value(largest["image"][rank])
        assert selected_at_the_centre()

    page.get_by_role("button", name="Exclude", exact=True).click()
    page.get_by_role("menuitem", name="Merged nuclei").click()
    expect(row(bench, 1).get_by_test_id("label")).to_have_text(str(largest["CellID"][5]))
    assert (bench.count("excluded"), selected_at_the_centre()) == (4, False)
    now = bench.workspace.now()
    assert sorted(now.cells.labels[now.subset("Merged nuclei")]) == sorted(largest["CellID"][[0, 1, 3, 4]])

    page.keyboard.press("Control+z")
    expect(row(bench, 0).get_by_test_id("label")).to_have_text(str(largest["CellID"][0]))
    assert bench.count("excluded") == 0


def test_corrections_labels_and_notes_survive_a_reload_and_can_be_restored(open_bench, spleen, table):
    brightest = table.sort(CD3, descending=True).row(0, named=True)
    bench = open_bench(spleen, view={"panels": ["table", "profile"]}, size=(1920, 1080))
    page, profile = bench.page, bench.panel("Profile")
    assert float(profile.locator(f"[data-feature={CD3}]").get_by_test_id("median").inner_text()) == pytest.approx(
        table[CD3].median(), rel=5e-3
    )
    sort_by(bench, CD3)
    value(bench, 0, CD3).dblclick()
    page.get_by_role("dialog").get_by_role("textbox").fill("1,5")
    expect(page.get_by_role("button", name="Correct", exact=True)).to_be_disabled()
    page.get_by_role("dialog").get_by_role("textbox").fill("500")
    page.keyboard.press("Enter")
    expect(profile.get_by_role("heading", level=3)).to_have_text(f"Cell {brightest['CellID']}")
    profile.get_by_label("Note").fill("a speck")
    page.keyboard.press("Enter")
    click_row(bench, 2, "Shift")
    bench.panel("Table").get_by_role("button", name="Label", exact=True).click()
    page.get_by_role("textbox", name="Class").fill("T cell")
    page.keyboard.press("Enter")
    expect(profile.get_by_test_id("class")).to_contain_text("T cell")
    bench.settle()

    page.reload()
    expect(value(bench, 0, CD3)).to_have_text(f"{brightest[CD3]:.3g}500")
    expect(profile).to_contain_text("a speck")
    value(bench, 1, "Metadata_Class").dblclick()
    page.get_by_role("textbox", name="Class").fill("doublet")
    page.keyboard.press("Enter")
    expect(page.locator("[data-column=Metadata_Class][data-corrected=true]")).to_have_text(
        ["T cell", "doublet", "T cell"]
    )
    value(bench, 0, CD3).dblclick()
    page.get_by_role("button", name="Restore").click()
    expect(value(bench, 0, CD3)).to_have_text(f"{brightest[CD3]:.3g}")
    assert bench.workspace.now().corrections == {}


def test_a_table_taller_than_an_element_scrolls_to_its_last_row(open_bench, make_study):
    """1,400,000 rows are 36 million pixels, and their labels are beyond a float32's whole numbers."""
    labels = 2**24 + 1 + np.arange(1_400_000)
    study = make_study("tall", Inputs(cells=pl.DataFrame({"CellID": labels, "CD3": labels % 7 / 2})))
    bench = open_bench(study, view={"panels": ["table"]})
    bench.page.get_by_role("grid").evaluate("grid => grid.scrollTo(0, 1e9)")
    last = row(bench, len(labels) - 1)
    expect(last.get_by_test_id("label")).to_have_text(str(labels[-1]))
    expect(last).to_be_in_viewport(ratio=0.9)


def test_only_the_columns_in_view_are_drawn_and_a_chosen_few_go_into_the_url(open_bench, make_study):
    cells = {"CellID": [1, 2], "image": "007"} | {f"F{number}": [float(number), 0.5] for number in range(3000)}
    bench = open_bench(make_study("wide", Inputs(cells=pl.DataFrame(cells))), view={"panels": ["table"]})
    page = bench.page
    sort_by(bench, "F2999")
    expect(value(bench, 0, "F2999")).to_have_text("2,999")
    assert page.get_by_role("columnheader").count() < 25
    page.get_by_role("button", name="Choose columns").click()
    page.get_by_label("Find columns").fill("f123")
    page.get_by_role("button", name="Only those found").click()
    bench.settle()
    page.reload()
    expect(page.get_by_role("columnheader").nth(2)).to_have_text("F1230")
    expect(row(bench, 0).get_by_role("rowheader")).to_have_attribute("title", "007")
