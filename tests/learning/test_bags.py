import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

from phenolens.learning.bags import BagModel, Bags, Reduction, statistics
from phenolens.learning.bags.calibration import Covariates, Logistic
from phenolens.learning.bags.cell_heads import EveryCell, Subset
from phenolens.learning.bags.model import BAG_MODELS
from phenolens.learning.bags.pooled import Voting
from phenolens.learning.estimators import random_forest

SEEN, HELD = np.arange(20), np.arange(20, 40)


def planted(share, *, stain=0, cells=100):
    """40 bags. In every second one, a share of the cells is raised in one feature, and all have `stain` in another."""
    rng, classes = np.random.default_rng(0), np.arange(40) % 2
    abnormal = (np.arange(cells) < share * cells) & (classes[:, None] == 1)
    values = rng.normal(size=(40, cells, 12)) + rng.normal(0, 0.3, (40, 1, 12))
    values[..., 0] += 5 * abnormal
    values[..., 1] += stain * classes[:, None]
    bags = Bags(values.reshape(-1, 12).astype(np.float32), np.full(40, cells))
    codes = Reduction.fit(bags.take(SEEN)).codes(bags, abnormal.ravel())
    return codes.take(SEEN), codes.take(HELD), classes[SEEN]


def cell_auc(model, held, classes):
    diseased = held.cells.to_cells(classes) == 1
    return roc_auc_score(held.chosen[diseased], model.cell_probabilities(held)[diseased, 1])


@pytest.mark.parametrize("share", [0.05, 0.3, 0.7])
def test_a_subset_is_found_under_a_stain_that_gives_the_class_away(share):
    seen, held, classes = planted(share, stain=8)
    assert cell_auc(Subset.fit(seen, classes, 0), held, classes) > 0.97


def test_giving_every_cell_its_label_learns_the_stain():
    seen, held, classes = planted(0.05, stain=8)
    assert cell_auc(EveryCell.fit(seen, classes, 0), held, classes) < 0.85


def test_five_cells_in_a_hundred_decide_and_their_share_is_estimated():
    seen, held, classes = planted(0.05)
    model = BagModel.fit("auto", seen, classes)
    assert roc_auc_score(classes, model.probabilities(held)[:, 1]) > 0.97
    shares = held.cells.holding(model.cell_probabilities(held)[:, 1]).means()
    assert shares == pytest.approx(0.05 * classes, abs=0.03)


@pytest.mark.parametrize("kind", [kind for kind in BAG_MODELS if kind != "auto"])
def test_each_head_learns_bags_and_cells(kind):
    seen, held, classes = planted(0.3, cells=30)
    (head,) = (each.fit(seen, classes, 0) for each in BAG_MODELS[kind].values())
    assert roc_auc_score(classes, head.scores(held)[:, 1]) > 0.9
    assert cell_auc(head, held, classes) > 0.85


def test_the_forest_as_arrays_votes_as_scikit_learn_does():
    seen, held, classes = planted(0.02)
    expected = random_forest(3).fit(seen.cells.means(), classes).predict_proba(held.cells.means())
    assert Voting.fit(seen, classes, 3).scores(held) == pytest.approx(expected)


def test_bags_of_one_cell_are_plain_classification():
    seen, held, classes = planted(1, cells=1)
    assert roc_auc_score(classes, BagModel.fit("auto", seen, classes).probabilities(held)[:, 1]) > 0.9


@given(st.lists(st.integers(1, 6), min_size=1, max_size=6), st.randoms())
def test_bags_keep_their_own_cells(sizes, random):
    bags = Bags(np.repeat(np.arange(len(sizes)), sizes), np.array(sizes))
    order = np.array(random.sample(range(len(sizes)), len(sizes)))
    assert bags.take(order).thinned(3, np.random.default_rng(0)).means().tolist() == order.tolist()


def test_logistic_regression_is_scikit_learns_with_balanced_classes():
    rng = np.random.default_rng(0)
    classes = rng.choice(3, 80, p=[0.6, 0.3, 0.1])
    features = rng.normal(size=(80, 4)) + np.eye(3, 4)[classes] * 3
    padded = np.column_stack([features, np.ones(80)])
    peer = LogisticRegression(fit_intercept=False, class_weight="balanced", tol=1e-10).fit(padded, classes)
    assert Logistic.fit(features, classes).probabilities(features) == pytest.approx(
        peer.predict_proba(padded), abs=1e-4
    )


@pytest.mark.parametrize("bags", [4, 8, 100])
def test_scores_that_ran_against_the_classes_are_never_turned_round(bags):
    classes = np.arange(bags) % 2
    backwards = 1 - 2 * np.eye(2)[classes]
    fitted = Logistic.of_scores(backwards, np.empty((bags, 0)), classes)
    assert 0.5 < fitted.probabilities(np.array([[-1, 1]]))[0, 1] < 0.7


def test_a_skewed_covariate_enters_by_its_logarithm_and_gaps_are_neutral():
    sex = np.array(["f", "m", "f", None, "m"], object)
    fitted = Covariates.fit({"count": np.array([1, 10, 100, 1000, 10_000.0]), "sex": sex})
    matrix = fitted.matrix({"count": np.array([10, 1000, np.nan]), "sex": np.array(["m", "x", None], object)}, 3)
    assert matrix[0, 0] == pytest.approx(-matrix[1, 0])
    assert (matrix != 0).tolist() == [[True, False, True], [True, False, False], [False] * 3]


def test_scores_are_scikit_learns():
    rng = np.random.default_rng(0)
    truth, probabilities = np.arange(60) % 3, rng.multinomial(6, [1 / 3] * 3, 60) / 6
    assert statistics.auc(truth, probabilities[None]).value == pytest.approx(
        roc_auc_score(truth, probabilities, multi_class="ovr")
    )
    brier = brier_score_loss(truth == 1, probabilities[:, 1])
    assert statistics.Calibration.of(truth, probabilities[None], [1]).brier == pytest.approx(brier)


def test_intervals_hold_the_true_auc_and_do_not_shrink_with_repeats():
    rng, truth = np.random.default_rng(0), (np.arange(60) < 40).astype(int)
    scores = [np.column_stack([-each, each])[None] for each in rng.normal(size=(400, 60)) + 1.19 * truth]
    intervals = [statistics.auc(truth, each) for each in scores]
    assert 0.93 <= np.mean([low <= 0.8 <= high for _, low, high in intervals]) <= 0.99
    assert statistics.auc(truth, scores[0].repeat(5, axis=0)) == pytest.approx(intervals[0])


def test_the_auc_within_strata_ignores_what_the_strata_give_away():
    truth, strata = np.array([0, 0, 1, 0, 1, 1]), np.array([0, 0, 0, 1, 1, 1])
    assert statistics.auc_within(truth, np.column_stack([-strata, strata]), strata) == 0.5


@pytest.mark.parametrize("cells", [40, 150, 300])
def test_the_components_are_the_singular_vectors_with_few_cells_or_many(cells):
    values = np.random.default_rng(0).normal(size=(cells, 200)).astype(np.float32)
    bags = Bags(values, np.full(10, cells // 10))
    reduction = Reduction.fit(bags)
    left, lengths, _ = np.linalg.svd(reduction._scaled(values).astype(float), full_matrices=False)
    expected = np.pad(left * lengths, ((0, 0), (0, 128)))[:, :128]
    np.testing.assert_allclose(np.abs(reduction.codes(bags).cells.values), np.abs(expected), atol=0.01)
    np.testing.assert_allclose(reduction.variances[:-1], expected.var(axis=0).clip(min=0.02), rtol=1e-4)
    rest = np.square(lengths[128:]).sum() / cells / 72
    assert reduction.variances[-1] == pytest.approx(max(rest, 0.02), rel=1e-3)
