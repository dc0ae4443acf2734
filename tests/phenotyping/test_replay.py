import json

import numpy as np
import pytest

import phenolens
from phenolens.learning.rules import Rule
from phenolens.phenotyping.anchors import CellSet
from phenolens.phenotyping.classifying.settings import Training
from phenolens.phenotyping.recipes import Gated, InNode, Picked, Range, Region

SQUARE = [(0, 0), (70, 0), (70, 70), (0, 70)]


@pytest.fixture
def first(typed_study):
    work, _ = typed_study("a")
    work.add_node("Region", Region(image="a0", points=SQUARE))
    phenolens.cluster(work, 3, name="broad", using=["CK", "SMA", "CD3"], within="Region")
    phenolens.make_nodes(work, "broad")
    phenolens.rename_class(work, "broad", "3", "T")
    phenolens.split_class(work, "broad", "T", using=["CD8"])
    phenolens.rename_class(work, "broad", "T / 2", "T / killer")
    phenolens.make_nodes(work, "broad")
    work.set_gate("CK", 700, image="a0")
    phenolens.gate(work, [Rule(parent="all", phenotype="tumour", markers={"CK": "pos"})], name="ruled")
    work.add_node("Picked", Picked(cells=[CellSet(image="a0", labels=[1, 2])]))
    work.add_node("Below picked", Gated(feature="CK"), parent="Picked")
    work.add_node("Fold", Region(image="a0", points=[(90, 90), (99, 90), (99, 99)]), exclusion=True)
    scaffold = work.add_node("Scaffold", Gated(feature="CK"))
    work.add_node("Neither", InNode() - InNode(node=scaffold.id) - Range(feature="SMA", low=700))
    work.delete_node(scaffold.id)
    return work


@pytest.fixture
def tree(first, tmp_path):
    return phenolens.export(first.study, "tree", tmp_path / "tree.json")[0]


def names(work):
    return [node.name for node in work.now().tree][1:]


def test_clusters_mean_the_same_in_a_cohort_with_other_shares_and_the_rest_is_named(tree, typed_study):
    work, types = typed_study("b", seed=1, shares=(0.1, 0.1, 0.2, 0.6), images=2)
    replayed = phenolens.replay(work, tree)
    meant = {"tumour": "1", "stroma": "2", "helper": "T / 1", "killer": "T / killer"}
    assert work.now().labelling("broad").names().to_list() == [meant[each] for each in types]
    assert np.array_equal(work.now().subset("killer"), types == "killer")
    assert np.array_equal(work.now().subset("Neither"), np.isin(types, ["helper", "killer"]))
    assert np.array_equal(work.now().labelling("ruled").names() == "tumour", types == "tumour")
    assert [each.subject.split("“")[1][:-1] for each in replayed.left_out] == [
        "Region",
        "Picked",
        "Below picked",
        "Fold",
    ]
    assert [each.subject for each in replayed.warnings] == ["The gates on CK"]
    work.undo()
    assert (names(work), work.now().computed, work.now().gate("CK", "b0")) == ([], {}, None)


def test_replaying_again_adds_nothing_even_after_renaming_or_on_the_first_study(first, tree, typed_study, tmp_path):
    work, types = typed_study("b", seed=1)
    phenolens.replay(work, tree)
    phenolens.rename_class(work, "broad", "T", "Lymphocyte")
    work.update_node("Neither", name="Immune")
    for each in (work, first):
        before = names(each), each.now().labelling("broad").names().to_list()
        assert not phenolens.replay(each, tree).nodes
        assert (names(each), each.now().labelling("broad").names().to_list()) == before
    third, _ = typed_study("c", seed=1)
    phenolens.replay(third, phenolens.export(work.study, "tree", tmp_path / "again.json")[0])
    assert np.array_equal(third.now().subset("killer"), types == "killer")


def test_a_region_of_the_same_name_and_the_studys_own_gates_are_used(tree, typed_study):
    work, types = typed_study("b", seed=1)
    work.add_node("Region", Region(image="b0", points=SQUARE))
    work.set_gate("CK", 1e6)
    phenolens.replay(work, tree)
    assert np.array_equal(work.now().subset("killer"), (types == "killer") & work.now().subset("Region"))
    assert work.now().gate("CK", "b0").threshold == 1e6
    phenolens.replay(work, tree, replace_gates=True)
    assert work.now().gate("CK", "b0").threshold == 700


def test_slightly_brighter_cells_get_a_warning_and_far_brighter_ones_no_clusters(cli, tree, typed_study):
    assert "resemble no cluster" in cli("replay", typed_study("b", gain=1.2)[0].study.folder, tree).out
    work, _ = typed_study("c", gain=5)
    assert "are unlike the fitted ones" in cli("replay", work.study.folder, tree).out
    assert "Metadata_broad" not in work.now().computed


def test_a_missing_marker_stops_only_what_needs_it(cli, tree, typed_study):
    work, _ = typed_study("c", without=["CD3"])
    called = cli("replay", work.study.folder, tree)
    assert "The labelling broad: left out. The cells lack CD3." in called.out
    assert "The node “T”: left out, as it needs the labelling broad" in called.out
    assert (names(work), list(work.now().computed)) == (["Neither"], ["Metadata_ruled"])


def test_a_classifier_travels_inside_the_file(first, typed_study, tmp_path):
    phenolens.train(first.study, Training(labels="broad", model="logistic", brief=True, repeats=1), tmp_path / "model")
    phenolens.classify(first, tmp_path / "model", "learned")
    work, types = typed_study("b", seed=1)
    phenolens.replay(work, phenolens.export(first.study, "tree", tmp_path / "tree.json")[0])
    assert np.array_equal(work.now().labelling("learned").names() == "T / killer", types == "killer")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda tree: tree.clear(), "is not a tree"),
        (lambda tree: tree.update(version=2), "newer Phenolens"),
        (lambda tree: tree["nodes"].pop(1), "does not come before it"),
        (lambda tree: tree["labellings"][0]["settings"]["clusters"]["means"].pop(), "damaged"),
        (lambda tree: tree["labellings"][0].update(model={"../x": ""}), "damaged"),
    ],
)
def test_a_bad_file_changes_nothing(cli, tree, typed_study, damage, message):
    document, (work, _) = json.loads(tree.read_bytes()), typed_study("b")
    damage(document)
    tree.write_text(json.dumps(document))
    called = cli("replay", work.study.folder, tree)
    assert (called.status, message in called.err, work.study.edits.entries()) == (2, True, [])
