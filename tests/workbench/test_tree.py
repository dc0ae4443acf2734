import polars as pl
import pytest
from playwright.sync_api import expect

from phenolens import Inputs
from phenolens.phenotyping.recipes import InNode, Range

CD3, CD20 = "CD3_Er170", "CD20_Dy161"
MARKUP = "<img src=x onerror=console.error(1)>"


@pytest.fixture
def table(data):
    return pl.concat(pl.read_csv(data / f"tissue/imc-spleen/{name}_mcquant.csv") for name in ("ROI002", "ROI004"))


def at_least(feature, low):
    return {"kind": "range", "feature": feature, "low": low}


def node(bench, name):
    return bench.panel("Tree").get_by_role("button", name=name, exact=True)


def expect_count(bench, name, count):
    expect(node(bench, name).get_by_test_id("count")).to_have_text(f"{count:,}")


def act(bench, name, action):
    node(bench, name).click(button="right")
    bench.page.get_by_role("menuitem", name=action).click()


def type_name(bench, name):
    field = bench.panel("Tree").get_by_role("textbox", name="Name")
    expect(field).to_be_focused()
    field.fill(name)
    field.press("Enter")


def test_selections_become_nodes_that_nest_combine_and_export(open_bench, spleen, table):
    t, b = table[CD3] >= 1, table[CD20] >= 20
    bench = open_bench(spleen, view={"selection": at_least(CD3, 1)})
    page = bench.page
    page.keyboard.press("n")
    type_name(bench, "T")
    expect_count(bench, "T", t.sum())

    bench.workspace.add_node("B", Range(feature=CD20, low=20))
    expect_count(bench, "B", b.sum())
    page.get_by_role("button", name="Combine two nodes").click()
    page.get_by_text("Difference").click()
    page.get_by_role("button", name=f"Save {(t & ~b).sum():,} cells").click()
    type_name(bench, "T only")
    expect(node(bench, "T only")).to_contain_text("in “T” but not in “B”")

    act(bench, "B", "Select its cells")
    node(bench, "T").click()
    expect(node(bench, "T")).to_contain_text(f"{(t & b).sum():,} selected")
    fill = bench.pixels(node(bench, "T").locator(".node-fill"))[2]
    assert (fill == (0x56, 0xB4, 0xE9)).all(axis=1).mean() == pytest.approx(t.mean(), abs=0.015)
    page.get_by_role("button", name=f"Save {(t & b).sum():,} cells").click()
    type_name(bench, "both")
    expect_count(bench, "both", (t & b).sum())
    tree = bench.workspace.now().tree
    assert tree["both"].parent == tree["T"].id

    with page.expect_download() as download:
        act(bench, "both", "Parquet")
    assert download.value.suggested_filename == "both.parquet"
    assert pl.read_parquet(download.value.path())[CD3].to_list() == table.filter(t & b)[CD3].to_list()
    act(bench, "both", "For another tool")
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="MCMICRO’s table").click()
    assert pl.read_csv(download.value.path())["CellID"].to_list() == table.filter(t & b)["CellID"].to_list()


def test_two_browsers_see_each_others_edits_and_undo_their_own(open_bench, spleen, table):
    one = open_bench(spleen, view={"panels": ["tree"], "selection": at_least(CD3, 1)})
    other = open_bench(one, view={"panels": ["tree", "table", "profile"]})
    other.page.get_by_role("button", name="Editing as").click()
    other.page.get_by_label("Your name").fill("Zoë")
    other.page.keyboard.press("Enter")

    one.page.keyboard.press("n")
    type_name(one, "T")
    node(other, "T").click()
    assert other.count("subset") == (table[CD3] >= 1).sum()
    other.panel("Profile").get_by_label("Note").fill("looks right")
    other.page.keyboard.press("Enter")
    expect(node(one, "T")).to_contain_text("looks right")

    act(one, "T", "Delete")
    expect(node(other, "T")).to_have_count(0)
    expect(other.panel("Table")).to_contain_text(f"{table.height:,} rows")
    expect(other.page.get_by_role("button", name="Undo the note on “T”")).to_be_enabled()
    one.page.get_by_role("button", name="Undo deleting “T”").click()
    expect(node(other, "T")).to_contain_text("looks right")
    assert [edit.kind for edit in one.workspace.study.edits.entries() if edit.author == "Zoë"] == ["node update"]


def test_markup_in_a_name_stays_text_wherever_it_is_shown(open_bench, core):
    bench = open_bench(core, size=(1920, 1080))
    page, work = bench.page, bench.workspace
    named = work.add_node(MARKUP, InNode(), note=MARKUP)
    work.add_node("built on it", InNode(node=named.id))
    work.label(InNode(), MARKUP, MARKUP)
    work.update_node(named.id, colour="#ffffff")
    page.reload()
    bench.show(panels=["tree", "table", "profile"], node=named.id)
    for place in (node(bench, MARKUP), node(bench, "built on it"), *map(bench.panel, ("Table", "Profile"))):
        expect(place).to_contain_text(MARKUP)
    for bar in (".top-bar", ".status-bar"):
        expect(page.locator(bar)).to_contain_text(MARKUP)
    page.get_by_role("button", name=f"Actions for {MARKUP}").hover()
    expect(page.get_by_role("tooltip")).to_contain_text(MARKUP)
    page.keyboard.press("Control+z")
    expect(page.get_by_role("alert")).to_contain_text(f"Undid recolouring “{MARKUP}”")
    page.get_by_role("button", name="Combine two nodes").click()
    page.get_by_role("combobox", name="First node").click()
    expect(page.get_by_role("option", name=MARKUP)).to_be_visible()
    assert page.locator("img[src=x]").count() == 0


def test_a_flag_becomes_an_exclusion_and_a_failed_export_gives_its_reason(open_bench, make_study, table):
    cells = table.head(500).with_columns(Metadata_Border=pl.col("Area") < 20, comment=pl.lit("x" * 33_000))
    cells = cells.with_columns(Blurred=pl.when(pl.col("Area") > 70).then(pl.lit("TRUE")).otherwise(pl.lit("FALSE")))
    bench = open_bench(make_study("flagged", Inputs(cells=cells)), view={"panels": ["tree"]})
    bench.page.get_by_role("button", name="Exclude", exact=True).click()
    bench.page.get_by_role("menuitem", name="Border").click()
    expect_count(bench, "Border", cells["Metadata_Border"].sum())
    expect_count(bench, "All cells", (~cells["Metadata_Border"]).sum())
    bench.page.get_by_role("button", name="Exclude", exact=True).click()
    bench.page.get_by_role("menuitem", name="Blurred").click()
    expect_count(bench, "All cells", cells["Area"].is_between(20, 70).sum())

    act(bench, "All cells", "Excel")
    expect(bench.page.get_by_role("alert")).to_contain_text("Export failed")
    expect(bench.page.get_by_role("alert")).to_contain_text("a worksheet holds at most 32,767 letters in a cell")
