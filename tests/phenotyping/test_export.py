import json

import numpy as np
import polars as pl
import pytest
import shapely
from polars.testing import assert_frame_equal

import phenolens
from phenolens import InputError, Inputs, Workspace, add, export, find_outliers
from phenolens.phenotyping.anchors import CellSet
from phenolens.phenotyping.recipes import Gated, InNode, Picked, Range, Region
from phenolens.phenotyping.replaying.tree_file import TreeFile

CD3, CD20 = "CD3_Er170", "CD20_Dy161"


@pytest.fixture
def table(data):
    folder = data / "tissue" / "imc-spleen"
    parts = [
        pl.read_csv(folder / f"{name}_mcquant.csv").with_columns(image=pl.lit(name)) for name in ("ROI002", "ROI004")
    ]
    return pl.concat(parts).with_columns(kind=pl.lit("unknown"))


@pytest.fixture
def work(table, tmp_path):
    add(tmp_path / "study", Inputs(cells=table))
    return Workspace(tmp_path / "study")


@pytest.fixture
def exported(work, tmp_path):
    return lambda **options: pl.read_parquet(export(work.study, "cells", tmp_path / "cells.parquet", **options)[0])


def test_edits_that_touch_no_cell_leave_the_table_as_it_is(work, exported):
    assert_frame_equal(exported(), work.study.cells(), check_exact=True)
    work.set_gate(CD3, 1)
    assert_frame_equal(exported(), work.study.cells(), check_exact=True)
    assert exported(within=Range(feature=CD3, high=-1)).schema == work.study.cells().schema


def test_corrections_classes_and_the_deepest_node_are_written_beside_the_originals(work, exported, table):
    place = (table["image"] == "ROI004").arg_max() + 5
    label = table["CellID"][place]
    work.correct("ROI004", label, "Area", 7.5)
    work.annotate("ROI004", label, "split")
    work.label(Picked(cells=[CellSet(image="ROI004", labels=[label])]), "kind", "debris")
    work.label(Range(feature=CD20, low=20), "Lineage", "B")
    work.add_node("T", Range(feature=CD3, low=1))
    work.add_node("bright", Range(feature=CD3, low=3), parent="T")
    cells, here = exported(), pl.int_range(pl.len()) == place
    expected = table.select(
        Area=pl.when(here).then(7.5).otherwise("Area"),
        Metadata_Original_Area="Area",
        Metadata_kind=pl.when(here).then(pl.lit("debris")).otherwise("kind"),
        Metadata_Original_kind="kind",
        Metadata_Lineage=pl.when(pl.col(CD20) >= 20).then(pl.lit("B")),
        Metadata_Subset=pl.when(pl.col(CD3) >= 3).then(pl.lit("bright")).when(pl.col(CD3) >= 1).then(pl.lit("T")),
        Metadata_Cell_Note=pl.when(here).then(pl.lit("split")),
    )
    assert_frame_equal(cells[expected.columns], expected, check_dtypes=False)


def test_nodes_and_rules_exclude_together_and_one_flag_brings_all_back(work, table, cli, tmp_path, caplog):
    find_outliers(work.study, "boxplot", using=CD3, action="exclude")
    by_rule, by_node = work.study.cells()["Metadata_QC_Excluded"], table[CD20] >= 60
    work.add_node("fold", Range(feature=CD20, low=60), exclusion=True)
    node, t, path = work.add_node("T", Range(feature=CD3, low=0.5)), table[CD3] >= 0.5, tmp_path / "cells.csv"
    assert (t & by_rule & ~by_node).any()
    assert (t & by_node & ~by_rule).any()

    called = cli("export", work.study.folder, "cells", "--within", "T", "-o", path)
    kept = table.filter(t & ~by_rule & ~by_node)
    assert pl.read_csv(path)["Metadata_Label"].to_list() == kept["CellID"].to_list()
    assert work.now().subset("T").sum() == kept.height
    assert f"Left out {t.sum() - kept.height:,} excluded cells" in called.err
    caplog.clear()
    phenolens.export(work, "cells", path, within="T")
    assert f"Left out {t.sum() - kept.height:,} excluded cells" in caplog.text

    cli("export", work.study.folder, "cells", "--within", node.id, "--all", "-o", path)
    written = pl.read_csv(path, infer_schema_length=None)
    assert (written["Metadata_Exclusion"] == "fold").fill_null(False).to_list() == by_node.filter(t).to_list()


def test_a_correction_outranks_winsorising(work, exported, table):
    find_outliers(work.study, "boxplot", using="Area", action="winsorise")
    work.correct("ROI002", 1, "Area", 5000)
    cells = exported()
    assert cells["Area"][0] == 5000
    assert cells["Area"][1:].max() < cells["Metadata_Original_Area"].max() == table["Area"].max()


def test_a_region_is_valid_geojson_that_covers_the_cells_of_its_node(work, table, tmp_path):
    bow_tie = Region(image="ROI002", points=[(10.3, 10.1), (300.2, 280.7), (300.2, 10.1), (10.3, 280.7)])
    hole = Region(image="ROI002", points=[(30.01, 120.01), (70.01, 120.01), (50.01, 170.02)])
    work.add_node("follicle", bow_tie - hole, colour="#010203")
    work.add_node("T", Range(feature=CD3, low=1))
    (path,) = export(work.study, "regions", tmp_path / "regions.geojson")
    (feature,) = json.loads(path.read_text())["features"]
    outline = shapely.geometry.shape(feature["geometry"])
    covered = shapely.contains_xy(outline, table["X_centroid", "Y_centroid"].to_numpy() + 0.5)
    assert (outline.is_valid, outline.geom_type) == (True, "MultiPolygon")
    assert np.array_equal(covered & (table["image"] == "ROI002").to_numpy(), work.now().subset("follicle"))
    assert feature["properties"]["classification"] == {"name": "follicle", "color": [1, 2, 3]}

    work.add_node("both", hole | hole.model_copy(update={"image": "ROI004"}))
    with pytest.raises(InputError, match="Name a folder"):
        export(work.study, "regions", path)
    files = export(work.study, "regions", tmp_path / "regions")
    assert {file.name: len(json.loads(file.read_text())["features"]) for file in files} == {
        "ROI002.geojson": 2,
        "ROI004.geojson": 1,
    }


def test_the_tree_file_keeps_the_gates_in_force_and_deleted_nodes_that_others_need(work, table, tmp_path):
    for threshold, image in [(9, "ROI002"), (1, None), (2, "ROI004")]:
        work.set_gate(CD3, threshold, image=image)
    gated = work.add_node("T", Gated(feature=CD3))
    work.add_node("not T", InNode() - InNode(node=gated.id))
    work.add_node("mistake", InNode())
    work.delete_node("T")
    work.delete_node("mistake")
    saved = TreeFile.model_validate_json(export(work.study, "tree", tmp_path / "tree.json")[0].read_bytes())
    below = table.filter(pl.col(CD3) <= pl.when(image="ROI004").then(2).otherwise(1)).height
    assert [(node.name, node.count) for node in saved.nodes][1:] == [("T", None), ("not T", below)]
    assert [(gate.image, gate.threshold) for gate in saved.gates] == [(None, 1), ("ROI004", 2)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["cells", "--within", "nope"], "no node 'nope'"),
        (["samples", "--within", "All cells"], "chooses cells"),
        (["regions"], "no regions"),
        (["tree"], "as JSON"),
    ],
)
def test_what_cannot_be_exported_is_refused_with_its_cause(work, cli, tmp_path, arguments, cause):
    called = cli("export", work.study.folder, *arguments, "-o", tmp_path / "out.csv")
    assert (called.status, cause in called.err, (tmp_path / "out.csv").exists()) == (2, True, False)
