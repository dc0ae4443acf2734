import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.spatial import distance
from sklearn.covariance import LedoitWolf

from phenolens import InputError
from phenolens.profiling import STEPS, Recipe
from phenolens.profiling.compare.doses import informative_doses, maximum_correlation, titration_invariant
from phenolens.profiling.compare.learned import classifier_distance
from phenolens.profiling.compare.similarity import mahalanobis_from_controls, nearest_neighbours, similarity_matrix

ORACLES = {
    "cosine": lambda a, b: 1 - distance.cosine(a, b),
    "pearson": lambda a, b: stats.pearsonr(a, b)[0],
    "spearman": lambda a, b: stats.spearmanr(a, b)[0],
    "kendall": lambda a, b: stats.kendalltau(a, b)[0],
    "euclidean": distance.euclidean,
    "manhattan": distance.cityblock,
}


def table(values, **metadata):
    described = {f"Metadata_{name}": list(map(str, column)) for name, column in metadata.items()}
    return pl.DataFrame(described | {f"f{number}": column for number, column in enumerate(np.transpose(values))})


@pytest.mark.parametrize("metric", ORACLES)
def test_metrics_are_scipys_and_a_gap_gives_no_number(metric):
    values = np.random.default_rng(0).normal(3, 1, size=(6, 30)).round(1)
    expected = [[ORACLES[metric](a, b) for b in values[1:]] for a in values[1:]]
    values[0, 4] = np.nan
    found = similarity_matrix(table(values, name="abcdef"), "name", metric=metric)
    np.testing.assert_allclose(found[1:, 2:].to_numpy(), expected, atol=1e-9)
    assert found["a"].null_count() == 6


def test_mahalanobis_distance_is_that_of_the_shrunk_covariance():
    random = np.random.default_rng(0)
    values = random.normal(size=(30, 40)) @ random.normal(size=(40, 40))
    scaled = values / values[:20].std(axis=0)
    found = mahalanobis_from_controls(table(values, role=["dmso"] * 20 + ["drug"] * 10), "role=DMSO")
    np.testing.assert_allclose(found["distance"] ** 2, LedoitWolf().fit(scaled[:20]).mahalanobis(scaled))


def test_neighbours_keep_to_the_rules():
    wells = table([[0], [1], [3], [4], [9]], drug="aabbc", line="xxxyz")
    assert nearest_neighbours(wells, metric="euclidean")["neighbour"].to_list() == [1, 0, 3, 2, 3]
    found = nearest_neighbours(wells, diffby="drug", sameby="line", metric="euclidean")
    assert found["neighbour"].to_list() == [2, 2, 1, None, None]


def test_a_classifier_tells_only_different_groups_apart_when_wells_are_held_out():
    random = np.random.default_rng(0)
    wells = np.repeat(np.arange(60), 10)
    values = random.normal(size=(600, 60)) + random.normal(size=(60, 60))[wells] + 2 * (wells >= 40)[:, None]
    cells = table(values, drug=np.array(list("abc"))[wells // 20], source=wells)
    _, _, alike, different = classifier_distance(cells, "drug", hold_out="source").row(0)
    assert alike < 0.7 < 0.95 < different
    assert classifier_distance(cells, "drug")["b"][0] > 0.8


def test_learned_weights_help_with_groups_that_they_never_saw():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 4)
    values = np.c_[
        random.normal(size=(40, 6))[groups] + 0.2 * random.normal(size=(160, 6)), random.normal(0, 3, (160, 40))
    ]
    known, new = table(values, group=groups)[:80], table(values, group=groups)[80:]

    def accuracy(wells):
        return np.mean(groups[nearest_neighbours(wells)["neighbour"]] == groups[:80])

    fitted = Recipe([STEPS["weigh"](labels="group")]).fit(known).fitted
    assert accuracy(new) < 0.3 < 0.85 < accuracy(fitted.apply(new))


def test_a_more_potent_twin_matches_at_a_shift():
    random = np.random.default_rng(0)
    series, other = random.normal(size=(2, 7, 20))
    values, doses = np.r_[series[:5], series[2:], other[:5], other[5:]], [0.5, 2, 10, 30, 100] * 3 + [1, 2]
    wells = table(values, drug="aaaaabbbbbcccccdd", dose=doses).sample(fraction=1, shuffle=True, seed=0)
    _, _, twin, stranger, short = titration_invariant(wells, "drug", "dose").row(0)
    assert (twin, short) == (pytest.approx(1), None)
    assert stranger < 0.5
    assert maximum_correlation(wells, "drug")["c"][0] == pytest.approx(np.corrcoef(values)[:5, 10:15].max())
    with pytest.raises(InputError, match="several rows at one dose"):
        titration_invariant(pl.concat([wells, wells]), "drug", "dose")


def test_inactive_and_toxic_doses_are_left_out_with_their_reasons():
    treatments = pl.DataFrame({"active": [False, True, True, None], "viability": [1.0, 0.9, 0.1, None]})
    kept, left = informative_doses(table(np.eye(4), dose=range(4)), treatments)
    assert (kept["Metadata_dose"].to_list(), left["reason"].to_list()) == (["1", "3"], ["inactive", "toxic"])


def test_a_compound_whose_doses_disagree_is_left_out():
    doses = table(np.array([[1.0, 2, 3], [2, 4, 7], [1, 2, 3], [3, 1, 2]]), drug=list("aabb"))
    treatments = pl.DataFrame({"viability": [1.0] * 4, "active": [True] * 4})
    kept, left = informative_doses(doses, treatments, least_agreement=0.5, compound="drug")
    assert (kept["Metadata_drug"].to_list(), left["reason"].to_list()) == (["a", "a"], ["inconsistent"] * 2)
