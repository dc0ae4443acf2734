import copy

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from phenolens.learning import CLASSIFIERS, assess, information_gain, train_classifier
from phenolens.learning.comparison import Trial
from phenolens.learning.familiarity import Drift, Ranges
from phenolens.learning.folds import make_folds
from phenolens.learning.leaks import leak_in_name
from phenolens.learning.perceptron import Perceptron
from phenolens.learning.scores import averaged_roc, precision, recall


def test_scores_are_scikit_learns():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=300)
    result = assess((truth[:, None] + random.normal(size=(300, 2))).round(), truth, kind="bayes")
    stacked, called = np.tile(truth, 3), np.concatenate([each.called for each in result.repeats])
    assert not np.array_equal(result.repeats[0].folds.of_row, result.repeats[1].folds.of_row)
    np.testing.assert_allclose(precision(result.confusion), metrics.precision_score(stacked, called, average=None))
    np.testing.assert_allclose(recall(result.confusion), metrics.recall_score(stacked, called, average=None))
    areas = [metrics.roc_auc_score(truth == 1, each.probabilities[:, 1]) for each in result.repeats]
    assert result.roc(1).auc == pytest.approx(np.mean(areas))
    assert np.trapezoid(*result.roc(1)[1::-1]) == pytest.approx(np.mean(areas), abs=0.01)


def test_roc_curves_are_averaged_at_each_threshold():
    roc = averaged_roc(np.array([False, True]), np.array([[0.2, 0.8], [0.6, 0.4]]))
    assert roc.false_positive_rates.tolist() == [0, 0, 0.5, 0.5, 1]
    assert roc.true_positive_rates.tolist() == [0, 0.5, 0.5, 1, 1]
    assert roc.auc == 0.5


def test_the_interval_is_students_on_the_groups_and_wilsons_when_perfect():
    random = np.random.default_rng(0)
    groups, truth = np.repeat(np.arange(6), 200), np.arange(1200) % 2
    noisy = truth[:, None] + random.normal(size=(1200, 1)) * (0.2 + 0.2 * groups[:, None])
    result = assess(noisy, truth, groups=groups, kind="bayes", repeats=1)
    by_group = (result.first.called == truth).reshape(6, 200).mean(axis=1)
    assert result.score("accuracy")[1:] == pytest.approx(stats.ttest_1samp(by_group, 0).confidence_interval())
    perfect = assess(truth[:20, None], truth[:20], kind="bayes").score("accuracy")
    assert perfect[1:] == pytest.approx(stats.binomtest(20, 20).proportion_ci(method="wilson"), abs=1e-4)


def test_shuffled_labels_score_at_chance_even_with_features_to_choose_from():
    """The best 10 of 1,000 noise features, chosen outside the folds, would score about 0.8."""
    random = np.random.default_rng(0)
    noise, truth = random.normal(size=(80, 1000)).astype(np.float32), random.permutation(80) % 2
    for trial in (Trial("logistic", 10), Trial("auto", 1000)):
        result = trial.run(noise, ("a", "b"), truth, make_folds(truth, folds=2), 0)
        assert result.first.accuracy == pytest.approx(0.5, abs=3 * 0.5 / np.sqrt(80))


def test_the_blend_finds_a_few_features_among_thousands_from_50_cells():
    features, truth = np.random.default_rng(0).normal(size=(550, 3000)), np.arange(550) % 2
    features[:, :5] += 2 * truth[:, None]
    model = train_classifier(features[:50], truth[:50])
    assert (model.predict(features[50:]) == truth[50:].astype(str)).mean() > 0.9


@pytest.mark.parametrize("kind", sorted(set(CLASSIFIERS) - {"bayes", "logistic"}))
def test_nonlinear_kinds_learn_a_chequerboard_and_bear_a_class_of_one(kind):
    points = np.random.default_rng(0).uniform(-1, 1, (700, 2))
    truth = np.where(points.prod(axis=1) > 0, "same", "mixed")
    model = train_classifier(points[:400], ["lone", *truth[1:400]], kind=kind)
    assert (model.predict(points[400:]) == truth[400:]).mean() > 0.88
    np.testing.assert_allclose(model.probabilities(points).sum(axis=1), 1, atol=1e-4)


def test_the_perceptrons_gradients_are_pytorchs():
    import torch

    random = np.random.default_rng(0)
    features, truth = random.normal(size=(9, 4)).astype(np.float32), np.arange(9) % 3
    ours = Perceptron(hidden=(5, 6), most_steps=3).fit(features, truth, np.ones(9))
    w1, w2, w3, b1, b2, b3 = theirs = [torch.tensor(each, requires_grad=True) for each in ours.weights + ours.biases]
    twin = copy.deepcopy(random)
    first, second = (torch.tensor(twin.random((9, units), np.float32) >= 0.2) / 0.8 for units in (5, 6))
    scores = (((torch.tensor(features) @ w1 + b1).relu() * first) @ w2 + b2).relu() * second @ w3 + b3
    torch.nn.functional.cross_entropy(scores, torch.tensor(truth)).backward()
    gradients = [np.full(each.shape, np.nan, np.float32) for each in theirs]
    ours._differentiate(features, truth, random, gradients)
    for gradient, parameter in zip(gradients, theirs, strict=True):
        np.testing.assert_allclose(gradient, parameter.grad, atol=1e-6)


def test_information_gain_is_the_mutual_information_of_a_sparse_marker():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=1000)
    marker = (random.random(1000) < 0.1 * truth).astype(float)
    gains = information_gain(np.column_stack([marker, np.where(marker, np.nan, 0)]), truth)
    np.testing.assert_allclose(gains, metrics.mutual_info_score(marker.astype(int), truth) / np.log(2))


def test_drift_is_named_and_chance_is_not():
    random = np.random.default_rng(0)
    names = [f"f{index}" for index in range(500)]
    old, new = (random.lognormal(size=(rows, 500)).astype(np.float32) for rows in (50, 2000))
    old[0] = 0

    def warnings(matrix):
        ranges = Ranges.fit(old)
        return " ".join(
            Drift.together([Drift.of(each, ranges) for each in np.split(matrix, 2)]).warnings(ranges, names)
        )

    assert not warnings(new)
    assert "1 feature: f7." in warnings(np.where(np.arange(500) == 7, new * 100, new))
    assert "no value for f7," in warnings(np.where(np.arange(500) == 7, np.nan, new))
    assert "500 features" in warnings(new / 65535)
    assert "100 of 2,000 cells" in warnings(np.where(np.arange(2000)[:, None] < 100, new * 100, new))


def test_names_of_ids_and_positions_are_told_from_measurements():
    leaks = (
        "X_centroid Nuclei_Location_MaxIntensity_X_DNA Cells_AreaShape_BoundingBoxMinimum_Y Cells_AreaShape_Center_X "
        "Cytoplasm_Parent_Cells Cells_Number_Object_Number Cells_Neighbors_FirstClosestObjectNumber_Adjacent "
        "ImageNumber CellID bbox-0 centroid-1 XMin ClusterID leiden UMAP1 label Cells_AreaShape_SpatialMoment_0_1"
    )
    measured = (
        "CD45 ID2 IDO-1 Ki67 H2A.X gH2AX Area Cells_AreaShape_BoundingBoxArea Cells_AreaShape_EulerNumber "
        "Cells_Neighbors_NumberOfNeighbors_Adjacent Cells_Intensity_MassDisplacement_DNA Na Y705 Clusterin"
    )
    assert [name for name in leaks.split() if not leak_in_name(name)] == []
    assert [name for name in measured.split() if leak_in_name(name)] == []
