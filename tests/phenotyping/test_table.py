import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenolens import Inputs, Workspace, add
from phenolens.phenotyping import card
from phenolens.phenotyping.anchors import CellSet
from phenolens.phenotyping.card import profile_card
from phenolens.phenotyping.recipes import InNode, Picked, Range, Ranked
from phenolens.phenotyping.scope import Scope
from phenolens.phenotyping.table import column_kinds, table_page
from phenolens.stats.ordering import stable_order

CD3 = "CD3_Er170"


@pytest.fixture
def table(data):
    """Real cells dealt into 40 images, as a plate's are, with labels that no float32 holds."""
    cells = pl.read_csv(data / "tissue" / "imc-spleen" / "ROI002_mcquant.csv")
    image = pl.format("{}", pl.int_range(pl.len()) * 40 // pl.len()).str.zfill(3)
    size = pl.when(pl.col("Area") > 40).then(pl.lit("large")).otherwise(pl.lit("small"))
    return cells.with_columns(pl.col("CellID") + 2**31, image=image, size=size)


@pytest.fixture
def work(table, tmp_path):
    add(tmp_path / "study", Inputs(cells=table))
    return Workspace(tmp_path / "study")


@given(st.lists(st.sampled_from([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5]) | st.floats()), st.booleans())
def test_the_order_is_that_of_a_stable_sort(values, descending):
    values = np.array(values, np.float64)
    expected = np.argsort(-values if descending else values, kind="stable")
    assert stable_order(values, descending=descending).tolist() == expected.tolist()


@pytest.mark.parametrize("count", [4, 500], ids=["read from its images", "read whole"])
def test_a_sorted_page_is_that_of_the_sorted_table_and_of_a_ranked_selection(work, table, count):
    node = work.add_node("T", Range(feature=CD3, low=1)).id
    selection = Ranked(column="Area", start=8, stop=10, within=InNode(node=node))
    names = ["Metadata_Image", "Metadata_Label", "Area", "Solidity"]
    scope = Scope(node=node, selection=selection)
    page = table_page(work.now(), scope, names, sort="Area", descending=True, start=7, count=count)
    subset = table.filter(pl.col(CD3) >= 1).sort("Area", descending=True, maintain_order=True)
    expected = subset.slice(7, count).select("image", pl.col("CellID").cast(pl.String), "Area", "Solidity")
    assert [page.columns[name].values for name in names] == [column.to_list() for column in expected]
    assert [cell.label for cell in page.cells] == subset["CellID"][7 : 7 + count].to_list()
    assert (page.total, np.flatnonzero(page.selected).tolist()) == (subset.height, [1, 2])
    assert page.columns["Area"].extent == (table["Area"].min(), table["Area"].max())


def test_a_page_shows_corrections_with_their_originals_and_sorts_a_new_class_by_its_name(work, table):
    label = table["CellID"][1]
    work.correct("000", label, "Area", 0.5)
    work.label(Picked(cells=[CellSet(image="000", labels=[label])]), "size", "a fragment")
    page = table_page(work.now(), Scope(), ["Area", "size"], sort="Metadata_size", count=2)
    area, size = page.columns.values()
    assert (area.values[0], area.originals) == (0.5, {0: table["Area"][1]})
    assert (size.values, size.originals) == (["a fragment", "large"], {0: table["size"][1]})
    assert work.describe(work.undo()) == "labelling 1 cell “a fragment”"


def test_an_empty_selection_gives_an_empty_page_and_card(work):
    assert table_page(work.now(), Scope(show="selection"), ["Area", "size", "Image"]).total == 0
    assert profile_card(work.now(), Range(feature="Area", high=-1)).markers[0].own is None


def test_a_card_has_the_percentiles_classes_and_notes_of_its_cells(work, table, monkeypatch):
    node = work.add_node("T", Range(feature=CD3, low=1))
    own, parent = table.filter(pl.col(CD3) >= 3), table.filter(pl.col(CD3) >= 1)
    work.annotate(own["image"][0], own["CellID"][0], "bright")
    dim = table.filter(pl.col(CD3) < 1)
    work.annotate(dim["image"][0], dim["CellID"][0], "dim")
    made = profile_card(work.now(), Range(feature=CD3, low=3), parent=node.id)
    boxes = next(each for each in made.markers if each.feature == CD3)
    assert boxes.own == pytest.approx(np.percentile(own[CD3], [5, 25, 50, 75, 95]))
    assert boxes.parent == pytest.approx(np.percentile(parent[CD3], [5, 25, 50, 75, 95]))
    assert {(each.name, each.count, each.parent_count) for each in made.compositions[0].classes} == {
        (name, (own["size"] == name).sum(), (parent["size"] == name).sum()) for name in ("large", "small")
    }
    assert ([each.note for each in made.notes], made.sampled) == (["bright"], None)
    assert {cell.label for cell in made.examples} < set(own["CellID"])

    monkeypatch.setattr(card, "MOST_SAMPLED", 500)
    sampled = profile_card(work.now(), InNode())
    median = next(each for each in sampled.markers if each.feature == CD3).own[2]
    assert (sampled.sampled, sampled.count) == (500, table.height)
    assert (table[CD3] < median).mean() == pytest.approx(0.5, abs=0.05)


def test_a_table_without_channels_starts_from_its_markers(table, tmp_path):
    columns = table.select("image", "CellID", "X_centroid", "Y_centroid", "Area", "Solidity", CD3, "CD20_Dy161")
    add(tmp_path / "study", Inputs(cells=columns.with_columns(ClusterID=1)))
    now = Workspace(tmp_path / "study").now()
    assert now.cells.markers == [CD3, "CD20_Dy161"]
    assert [name for name, kind in column_kinds(now).items() if kind == "feature"][:2] == now.cells.markers


def test_columns_that_are_read_in_several_passes_are_the_same(work, table, monkeypatch):
    monkeypatch.setattr("phenolens.phenotyping.cells._VALUES_PER_PASS", 200)
    cells = work.now().cells
    cells.load(cells.markers)
    assert all(np.array_equal(cells.values(name), table[name]) for name in cells.markers)
