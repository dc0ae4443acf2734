import io

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.cluster import hierarchy
from sklearn.decomposition import PCA
from sklearn.metrics import precision_recall_fscore_support, silhouette_score

from phenolens.errors import InputError
from phenolens.profiling.interpret import (
    cell_tree,
    contrast,
    dendrogram,
    feature_dendrogram,
    predict,
    project,
    relation,
)


def table(values, **metadata):
    features = pl.DataFrame(np.asarray(values, float), [f"f{n}" for n in range(len(values[0]))], orient="row")
    return features.with_columns(pl.Series(f"Metadata_{name}", column) for name, column in metadata.items())


def drawn(figure):
    figure.savefig(io.BytesIO(), format="raw", dpi=20)
    return figure


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def wells(random):
    """Twelve compounds of three mechanisms, in three wells each. Their names would be bad maths."""
    drugs = np.repeat(np.arange(12), 3)
    values = random.normal(size=(3, 60))[drugs % 3] + random.normal(0, 0.7, (36, 60))
    return table(values, drug=[f"$d_{{{n:02}$" for n in drugs], moa=[f"$m_{{{n % 3}$" for n in drugs])


def test_the_dendrogram_is_scipys_and_only_planted_branches_have_support(wells):
    tree = dendrogram(wells.sample(fraction=1, shuffle=True, seed=0), "drug", labels="moa")
    means = wells[:, :60].to_numpy().reshape(12, 3, 60).mean(axis=1)
    assert tree.linkage == pytest.approx(hierarchy.linkage(means, "average", "cosine"))
    firm = tree.table.filter(pl.col("support") >= 0.9, pl.col("size") < 8)["members"].list.sort()
    assert sorted(firm.to_list()) == [tree.names[start::3] for start in range(3)]
    shown = [label.get_text() for label in drawn(tree.plot()).axes[0].texts]
    assert shown == [tree.names[leaf] for leaf in hierarchy.leaves_list(tree.linkage)]


def test_features_are_clustered_by_rank_correlation(wells):
    tree = feature_dendrogram(wells)
    assert tree.similarity == pytest.approx(stats.spearmanr(wells[:, :60].to_numpy())[0])


def test_pca_is_scikit_learns(wells):
    found, peer = project(wells), PCA(2).fit(wells[:, :60].to_numpy())
    assert found.explained == pytest.approx(peer.explained_variance_ratio_, rel=1e-3)
    assert np.abs(found.points) == pytest.approx(np.abs(peer.transform(wells[:, :60].to_numpy())), abs=1e-2)
    drawn(found.plot("moa"))
    drawn(found.plot("f3"))


@pytest.mark.parametrize("method", ["isomap", "t-SNE"])
def test_maps_keep_mechanisms_apart_despite_gaps(wells, method):
    wells[0, "f1"] = None
    assert silhouette_score(project(wells, method).points, wells["Metadata_moa"]) > 0.6


def test_isomap_unrolls_a_spiral():
    turn = np.linspace(3, 12, 200)
    along = project(table(np.c_[turn * np.cos(turn), turn * np.sin(turn)]), "isomap").points[:, 0]
    assert abs(stats.spearmanr(along, turn)[0]) > 0.999


def test_mechanisms_are_predicted_for_new_compounds(wells):
    hidden, lonely = wells["Metadata_drug"][0], wells["Metadata_drug"][3]
    wells = wells.with_columns(pl.selectors.float() * pl.when(Metadata_drug=lonely).then(-1).otherwise(1))
    labels = pl.col("Metadata_drug").replace_strict({hidden: None, lonely: "own"}, default=pl.col("Metadata_moa"))
    found = predict(wells.with_columns(Metadata_label=labels), "label", "drug", folds=4)
    assert found.table["predicted"][:3].to_list() == wells["Metadata_moa"][:3].to_list()
    assert found.table["scored"].to_list() == [False] * 6 + [True] * 30
    assert found.scores["accuracy"].value > 0.9
    drawn(found.plot())


def test_replicates_do_not_leak_into_a_prediction(random):
    drugs = np.repeat(np.arange(40), 4)
    values = random.normal(size=(40, 30))[drugs] + random.normal(0, 0.05, (160, 30))
    noise = table(values, drug=drugs, kind=drugs % 2, level=random.normal(size=40)[drugs])
    assert predict(noise, "kind", "drug", folds=4).scores["accuracy"].low < 0.5
    assert predict(noise, "level", "drug", folds=4).scores["r_squared"].low < 0


def test_a_number_is_predicted_and_is_not_its_own_feature(random):
    values = random.normal(size=(60, 5))
    assay = table(values, drug=np.arange(60)).with_columns(potency=values[:, 0] + random.normal(0, 0.5, 60))
    found = predict(assay, "potency", "drug")
    assert 0.6 < found.scores["r_squared"].value < 0.9
    assert found.scores["spearman"].value == pytest.approx(
        stats.spearmanr(assay["potency"], found.table["predicted"])[0]
    )
    drawn(found.plot())
    with pytest.raises(InputError, match="also '>10'"):
        predict(assay.with_columns(pl.col("potency").cast(pl.String).shift(fill_value=">10")), "potency", "drug")


def test_a_contrast_finds_planted_features_through_plate_effects_twins_and_a_wild_well(random):
    values = random.normal(size=(48, 30))
    drugs, plates = np.tile(["DMSO"] * 20 + ["a"] * 4, 2), np.repeat(["1", "2"], 24)
    values[drugs == "a", :2] += [9, -5]
    values[:, 2], values[:, 3], values[-1, 4] = 100 * values[:, 0] + random.normal(0, 9, 48), 1, 500
    values[plates == "2"] += 50
    found = contrast(table(values, drug=drugs, Plate=plates), "drug", "drug=DMSO")
    first, second = found.features("a", 2).to_dicts()
    assert (first["feature"] in ("f0", "f2"), second["feature"]) == (True, "f1")
    assert (first["shift"], second["shift"]) == pytest.approx((9, -5), rel=0.25)
    assert "f3" not in found.features("a")["feature"]
    drawn(found.plot("a"))


def test_contrasts_and_relations_of_nothing_have_honest_p_values(random):
    drugs = ["DMSO"] * 12 + ["a"] * 3
    p = contrast(table(random.normal(size=(15, 4000)), drug=drugs), "drug", "drug=DMSO").features("a")["p"]
    assert 0.02 < (p < 0.05).mean() < 0.06
    draws = (table(random.normal(size=(15, 2)), drug=drugs) for _ in range(60))
    p = [relation(each, "f0", "f1", "drug", "drug=DMSO").table["p"][0] for each in draws]
    assert stats.kstest(p, "uniform").pvalue > 0.05


def test_a_relation_tells_growth_from_a_broken_proportion(random):
    drugs = np.array(["DMSO"] * 40 + ["grows"] * 4 + ["breaks"] * 4)
    size = random.normal(10, 1, 48) + 4 * (drugs == "grows")
    mass = 2 * size + random.normal(0, 0.5, 48) + 3 * (drugs == "breaks")
    found = relation(table(np.c_[size, mass], drug=drugs), "f0", "f1", "drug", "drug=DMSO")
    line = stats.linregress(size[:40], mass[:40])
    residuals = mass - line.intercept - line.slope * size
    assert found.slope == pytest.approx(line.rvalue)
    assert found.table["departure"][0] == pytest.approx(residuals[44:].mean() / residuals[:40].std(ddof=2))
    assert found.table.select("treatment", pl.col("q") < 0.01).rows() == [("breaks", True), ("grows", False)]
    drawn(found.plot())


def test_the_tree_follows_a_progression_and_shows_who_moves_along_it(random):
    drugs = np.repeat(["DMSO", "inert", "late"], 700)
    stage = np.where(drugs == "late", random.beta(4, 1.5, 2100), random.beta(1.5, 4, 2100))
    cells = table(1 + stage[:, None] * [1, 2, 3, 4] + random.normal(0, 0.02, (2100, 4)), drug=drugs)
    tree = cell_tree(cells, "drug", "drug=DMSO", nodes=8)
    stages = np.bincount(tree.nodes, stage) / np.bincount(tree.nodes)
    assert np.abs(np.diff(stats.rankdata(stages)[tree.edges])).ravel().tolist() == [1] * 7
    inert, late = tree.shifts[:, np.argsort(stages)]
    assert late[0] < -2 < 2 < late[-1]
    assert np.abs(inert[:5]).max() < 0.5
    assert tree.table.group_by("treatment").agg(pl.sum("cells"))["cells"].to_list() == [700, 700]
    drawn(tree.plot())
    drawn(tree.plot_feature("f0"))


def test_three_components_and_the_spanning_tree_are_the_peers(wells):
    values, space = wells[:, :60].to_numpy(), project(wells, "pca3d")
    assert space.explained == pytest.approx(PCA(3).fit(values).explained_variance_ratio_, rel=1e-3)
    tree = project(wells, "mst")
    lengths = np.linalg.norm(np.subtract(*values[tree.edges.T]), axis=1)
    assert np.sort(lengths) == pytest.approx(hierarchy.linkage(values, "single")[:, 2], rel=1e-4)
    assert tree.table["joined_to"].str.split(" ").list.len().sum() == 70
    drawn(space.plot("moa"))
    drawn(tree.plot("moa"))


def test_holding_out_batches_takes_away_a_score_that_only_the_batch_gave(random):
    batches = np.repeat(np.arange(12), 4)
    values = 3 * random.normal(size=(12, 30))[batches] + random.normal(size=(48, 30))
    wells = table(values, drug=np.arange(48), batch=batches, kind=batches % 2)
    assert predict(wells, "kind", "drug", folds=4).scores["accuracy"].value > 0.9
    found = predict(wells, "kind", "drug", group="batch", folds=4)
    assert found.scores["accuracy"].low < 0.5
    peer = precision_recall_fscore_support(found.table["known"], found.table["predicted"], average=None)
    assert pytest.approx(np.array(peer[:2])) == found.classes["precision", "recall"].to_numpy().T
    with pytest.raises(InputError, match="share their compounds"):
        predict(wells.with_columns(Metadata_drug=np.arange(48) % 4), "kind", "drug", group="batch")


def test_a_network_learns_a_number(random):
    values = random.normal(size=(60, 3))
    assay = table(values, drug=np.arange(60), potency=1000 + 50 * values[:, 0])
    assert predict(assay, "potency", "drug", model="mlp", folds=3).scores["r_squared"].value > 0.8
