import numpy as np
import polars as pl
import pytest
import tifffile

from phenolens import InputError, Inputs, Settings, Workspace, add, run
from phenolens.phenotyping.anchors import CellSet
from phenolens.phenotyping.recipes import Gated, InClass, InNode, Picked, Range, Ranked, Region, Shape

CD3, CD20 = "CD3_Er170", "CD20_Dy161"


@pytest.fixture
def table(data):
    folder = data / "tissue" / "imc-spleen"
    parts = [
        pl.read_csv(folder / f"{name}_mcquant.csv").with_columns(image=pl.lit(name)) for name in ("ROI002", "ROI004")
    ]
    return pl.concat(parts).with_columns(
        size=pl.when(pl.col("Area") > 40).then(pl.lit("large")).otherwise(pl.lit("small"))
    )


@pytest.fixture
def work(table, tmp_path):
    add(tmp_path / "study", Inputs(cells=table))
    return Workspace(tmp_path / "study")


def test_recipes_choose_what_a_filter_of_the_table_does(work, table):
    x, y, cd3, cd20 = map(pl.col, ("X_centroid", "Y_centroid", CD3, CD20))
    square = [(100.01, 50.01), (300.01, 50.01), (300.01, 200.01), (100.01, 200.01)]
    wedge = Shape(x=CD3, y=CD20, x_scale="log", y_scale="log", points=[(-1, -1.0001), (20, 19.9999), (20, -1.0001)])
    work.set_gate(CD3, 2, image="ROI004")
    cases = [
        (Range(feature=CD3, low=1, high=3), cd3.is_between(1, 3)),
        (
            Region(image="ROI002", points=square),
            (pl.col("image") == "ROI002") & x.is_between(100.01, 300.01) & y.is_between(50.01, 200.01),
        ),
        (wedge, cd20.log1p() < cd3.log1p() - 0.0001),
        (Gated(feature=CD3), (pl.col("image") == "ROI004") & (cd3 > 2)),
        (Gated(feature=CD3, positive=False), (pl.col("image") == "ROI004") & (cd3 <= 2)),
        (InClass(labelling="size", classes=["large"]) - Range(feature=CD3, high=1), (pl.col("Area") > 40) & (cd3 > 1)),
        (Range(feature=CD3, low=5) | Range(feature=CD20, low=20), (cd3 >= 5) | (cd20 >= 20)),
    ]
    for recipe, condition in cases:
        expected = table.select(condition).to_series().to_numpy()
        assert expected.any()
        assert np.array_equal(work.now().select(recipe), expected), recipe


def test_excluding_the_largest_cells_twice_takes_the_next_largest_and_can_be_undone(work, table):
    areas = table["Area"].sort(descending=True)
    bright = work.add_node("bright", Range(feature=CD3, low=0))
    for name in ("merged", "more"):
        work.add_node(name, Ranked(column="Area", stop=10), exclusion=True)
    now = work.now()
    assert sorted(now.values("Area")[now.subset("more")], reverse=True) == areas[10:20].to_list()
    assert now.subset(bright.id).sum() == now.subset(0).sum() == table.height - 20
    assert now.tree["more"].recipe.words(now) == "10 cells (the first 10 by Area, largest first)"
    work.undo()
    assert Workspace(work.study).now().subset("bright").sum() == table.height - 10


def test_a_node_built_on_one_that_someone_else_took_back_keeps_its_cells(work, table):
    parent = work.add_node("T", Range(feature=CD3, low=2))
    other = Workspace(work.study, author="other")
    other.add_node("also B", Range(feature=CD20, low=5), parent="T")
    other.add_node("not T", InNode() - InNode(node=parent.id))
    work.undo()
    now = work.now()
    assert [(node.name, now.tree.parent(node.id)) for node in now.tree][1:] == [("also B", 0), ("not T", 0)]
    assert now.subset("also B").sum() == table.filter(pl.col(CD3) >= 2, pl.col(CD20) >= 5).height
    assert now.subset("not T").sum() == (table[CD3] < 2).sum()


def test_renaming_and_deleting_a_branch(work):
    work.add_node("T", Range(feature=CD3, low=2))
    work.add_node("child", InNode(), parent="T")
    work.update_node("T", name="T cells", note="by CD3")
    work.delete_node("T cells")
    assert [node.name for node in work.now().tree] == ["All cells"]
    work.undo()
    assert [(node.name, node.note) for node in work.now().tree][1:] == [("T cells", "by CD3"), ("child", "")]


def test_a_correction_moves_the_cell_and_keeps_the_original(work, table):
    work.add_node("huge", Range(feature="Area", low=1e6))
    work.correct("ROI002", 2, "area", 2e6)
    work.label(InNode(node=work.now().tree["huge"].id), "SIZE", "odd")
    now = work.now()
    assert np.flatnonzero(now.subset("huge")).tolist() == [now.order("Area", descending=True)[0]] == [1]
    assert now.cells.values("Area")[1] == table["Area"][1]
    sizes = now.labelling("size")
    assert (sizes.names()[1], sizes.names(original=True)[1], sizes.by_person.sum()) == ("odd", table["size"][1], 1)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda work: work.add_node(" ", InNode()),
        lambda work: work.add_node("a", Range(feature="CD99")),
        lambda work: work.add_node("a", InNode(node=7)),
        lambda work: work.add_node("a", InNode(), colour="url(x)"),
        lambda work: work.correct("ROI002", 2**32 + 1, "Area", 1),
        lambda work: work.correct("ROI002", 1, "Area", float("nan")),
        lambda work: work.label(InNode(), "Image", "x"),
        lambda work: work.delete_node(0),
    ],
)
def test_a_mistake_is_refused_and_leaves_no_entry(work, mistake):
    with pytest.raises(InputError):
        mistake(work)
    assert work.study.edits.entries() == []


def test_labels_follow_their_cells_through_a_new_segmentation_and_the_lost_are_listed(slide, tmp_path):
    study = run(tmp_path / "study", Inputs(slide.image, mask=slide.nuclei_mask)).study
    work = Workspace(study)
    work.label(Picked(cells=[CellSet(image="slide", labels=[5, 6, 7])]), "type", "T")
    work.correct("slide", 5, "CD3", 1.0)
    old = tifffile.imread(slide.nuclei_mask)
    tifffile.imwrite(tmp_path / "new.tif", np.where((old == 0) | (old == 7), 0, 1000 - old))
    run(study, Inputs(mask=tmp_path / "new.tif"))
    now = work.now()
    assert now.cells.labels[now.select(InClass(labelling="type", classes=["T"]))].tolist() == [994, 995]
    assert now.corrections == {}
    assert [str(problem) for problem in now.problems] == [
        "The label T: lost 1 cell to a new segmentation: slide 7",
        "The corrected CD3 of slide 5: was for an earlier segmentation",
    ]


def test_a_node_whose_feature_is_gone_is_empty_and_says_why(slide, tmp_path):
    work = Workspace(run(tmp_path / "study", Inputs(slide.image, mask=slide.cell_mask)).study)
    work.add_node("T", Range(feature="CD3", low=0))
    run(work.study, settings=Settings(features="basic"))
    assert (work.now().subset("T").sum(), "no feature 'CD3'" in work.now().problems[0].reason) == (0, True)
