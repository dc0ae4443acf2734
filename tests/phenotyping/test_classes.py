import json

import numpy as np
import polars as pl
import pytest

import phenolens
from phenolens import InputError, Inputs, Workspace
from phenolens.phenotyping.anchors import CellSet
from phenolens.phenotyping.recipes import Picked, Range


@pytest.fixture
def clustered(typed_study):
    """Clusters 1, 2 and 3 are tumour, stroma and T cells."""
    work, types = typed_study("a")
    phenolens.cluster(work, 3, name="c", using=["ck", "SMA", "CD3"])
    return work, types


def counts(work):
    now = work.now()
    return {
        " > ".join(each.name for each in now.tree.ancestry(node.id)[-2::-1]): now.subset(node.id).sum()
        for node in now.tree
        if node.id
    }


def cell(row):
    return Picked(cells=[CellSet(image="a0", labels=[row + 1])])


def test_nodes_nest_follow_corrections_and_new_names_and_go_with_one_undo(clustered):
    work, types = clustered
    planted = {name: (types == name).sum() for name in set(types)}
    phenolens.split_class(work, "c", "3", using=["CD8"])
    phenolens.make_nodes(work, "c")
    work.undo()
    assert not counts(work)
    work.redo()
    phenolens.make_nodes(work, "c")
    work.label(cell(list(types).index("tumour")), "c", "3 / 2")
    phenolens.rename_class(work, "c", "3", "T")
    assert counts(work) == {
        "1": planted["tumour"] - 1,
        "2": planted["stroma"],
        "T": planted["helper"] + planted["killer"] + 1,
        "T > T / 1": planted["helper"],
        "T > T / 2": planted["killer"] + 1,
    }


def test_merging_leaves_one_class_and_one_node_and_swapped_names_keep_their_cells(clustered):
    work, types = clustered
    phenolens.make_nodes(work, "c")
    for old, new in (("1", "x"), ("2", "1"), ("x", "2")):
        phenolens.rename_class(work, "c", old, new)
    assert np.array_equal(work.now().subset("2"), types == "tumour")
    phenolens.merge_classes(work, "c", ["1", "3"], "rest")
    assert counts(work) == {"2": (types == "tumour").sum(), "rest": (types != "tumour").sum()}
    assert work.now().labelling("c").classes == ["2", "rest"]


def test_another_fit_forgets_the_clusters_names_but_not_peoples_labels(clustered):
    work, _ = clustered
    phenolens.make_nodes(work, "c")
    work.label(cell(0), "c", "3")
    phenolens.rename_class(work, "c", "3", "T")
    assert phenolens.cluster(work, 4, name="c").labelling.classes == ["1", "2", "3", "4", "T"]
    with pytest.raises(InputError, match="chosen by c"):
        phenolens.cluster(work, 2, name="c", within="1")
    work.label(cell(0), "c", None)
    phenolens.delete_labelling(work, "c")
    assert "Metadata_c" not in work.now().labellings
    assert len(work.now().problems) == 3
    work.undo()
    assert not work.now().problems


def test_nodes_become_labels_with_subclasses_and_without_disputed_cells(typed_study):
    work, types = typed_study("a")
    work.add_node("T", Range(feature="CD3", low=700))
    work.add_node("CD8", Range(feature="CD8", low=700), parent="T")
    work.add_node("Left", Range(feature="X_centroid", high=50))
    left = work.now().values("X_centroid") <= 50
    outcome = phenolens.labels_from_nodes(work, ["CD8", "Left", "T"], name="truth")
    expected = {
        ("helper", False): "T",
        ("killer", False): "T / CD8",
        ("tumour", True): "Left",
        ("stroma", True): "Left",
    }
    assert outcome.labelling.names().to_list() == [expected.get(each) for each in zip(types, left, strict=True)]
    assert "in several nodes" in outcome.notes[0]


def test_the_heat_map_has_each_clusters_means(clustered):
    work, types = clustered
    heat = phenolens.heat_map(work.now(), "c")
    assert [row.high for row in heat.rows] == [["CK"], ["SMA"], ["CD3"]]
    assert heat.rows[1].means[0] == pytest.approx(work.now().values("CK")[types == "stroma"].mean())


def test_the_commands_cluster_export_and_bring_back_a_labelling(cli, typed_study, tmp_path):
    work, types = typed_study("a", images=2)
    study, table = work.study.folder, tmp_path / "cells.csv"
    assert "4 " in next(
        line
        for line in cli("cluster", study, "--k", "3-5", "--name", "c", "--make-nodes").out.splitlines()
        if "kept" in line
    )
    cli("export", study, "cells", "-o", table)
    cells = pl.read_csv(table)
    assert cells["Metadata_c"].to_list() == [["tumour", "stroma", "helper", "killer"].index(each) + 1 for each in types]
    strays = cells[:2].with_columns(Metadata_Image=pl.lit("elsewhere"))
    pl.concat([cells[:0:-1], strays]).write_csv(table)
    called = cli("label", study, table, "--column", "c", "--name", "back")
    assert "Left out 2 rows" in called.err
    assert "no class to 1 cell" in called.err
    back = work.now().labelling("back")
    assert back.names().to_list() == [None, *cells["Metadata_c"].cast(str)[1:]]
    assert np.allclose(back.probabilities[1:], cells["Metadata_c_Probability"][1:])
    summary = json.loads(cli("info", study, "--json").out)
    assert (list(summary["labellings"]), summary["nodes"]) == (["c", "back"], 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CellID,type\n1,T\n", "which image"),
        ("image,type\na0,T\n", "no cell ids"),
        ("image,CellID,type\na0,1,T\na0,1,B\n", "listed twice"),
        ("image,CellID,type\nb,1,T\n", "None of the cells"),
        ("image,CellID,one,two\na0,1,T,B\n", "--column"),
        ("image,CellID,type,probability\na0,1,T,95\n", "line 2: '95'"),
    ],
)
def test_a_table_that_cannot_be_joined_is_refused(typed_study, tmp_path, text, message):
    (tmp_path / "classes.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        phenolens.import_labelling(typed_study("a", images=2)[0], tmp_path / "classes.csv", name="given")


def test_a_new_segmentation_outdates_a_labelling(slide, tmp_path):
    study = phenolens.run(tmp_path / "study", Inputs(slide.image, mask=slide.cell_mask)).study
    phenolens.cluster(study, 2, name="c")
    phenolens.run(study, Inputs(mask=slide.nuclei_mask))
    assert "earlier segmentation of slide" in str(phenolens.info(study).problems[-1])


def test_a_step_that_fails_leaves_nothing(typed_study):
    work, _ = typed_study("a")

    def half_done():
        with work.step("two nodes") as draft:
            draft.add_node("first", Range(feature="CK", low=1))
            assert (len(counts(draft)), len(counts(Workspace(work.study)))) == (1, 0)
            draft.add_node("second", Range(feature="nothing"))

    with pytest.raises(InputError):
        half_done()
    assert (counts(work), work.history()) == ({}, ([], []))
