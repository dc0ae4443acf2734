import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from phenolens import InputError
from phenolens.learning import (
    CLASSIFIERS,
    cross_validate,
    load_classifier,
    make_folds,
    save_classifier,
    train_classifier,
)
from phenolens.learning.fitting import Weighted
from phenolens.learning.logistic import Logistic
from phenolens.learning.skops_files import built_in_estimator
from phenolens.learning.support_vectors import SupportVectors
from phenolens.learning.tree_growing import grow_tree


@pytest.fixture
def cells():
    """Two classes that differ in a tiny-valued feature, beside a huge noisy one, a constant and an empty one."""
    random = np.random.default_rng(0)
    labels = np.repeat(["live", "dead"], 60)
    signal = (random.normal(size=120) + 8 * (labels == "live")) * 1e-6
    signal[3] = np.inf
    noise = random.normal(size=120) * 1e6
    empty = pl.Series([None] * 120, dtype=pl.Float64)
    return pl.DataFrame({"signal": signal, "noise": noise, "constant": 7, "empty": empty}), labels


class Nearest:
    def fit(self, features, classes):
        self.centres = np.array([features[classes == code].mean(axis=0) for code in np.unique(classes)])

    def predict_proba(self, features):
        distances = np.linalg.norm(features[:, None] - self.centres, axis=2)
        return np.eye(len(self.centres))[distances.argmin(axis=1)]


@pytest.mark.parametrize("kind", [*CLASSIFIERS, lambda seed: GaussianNB()])
def test_a_saved_model_finds_its_features_by_name(cells, kind, tmp_path):
    table, labels = cells
    model = train_classifier(table, labels, kind=kind)
    save_classifier(model, tmp_path)
    loaded = load_classifier(tmp_path)
    shuffled = pd.DataFrame(table.select("empty", "noise", "signal", constant=99, other=1).to_dict(as_series=False))
    assert loaded.classes == ("dead", "live")
    assert (loaded.predict(shuffled) == labels).mean() > 0.98
    np.testing.assert_array_equal(loaded.probabilities(shuffled), model.probabilities(table))
    assert loaded.probabilities(table.head(0)).shape == (0, 2)
    with pytest.raises(InputError, match="lacks these features: noise"):
        loaded.predict(table.drop("noise"))


@pytest.mark.parametrize("kind", ["auto", "svm"])
def test_a_model_is_applied_without_the_libraries_that_are_slow_to_import(cells, kind, tmp_path):
    save_classifier(train_classifier(*cells, kind=kind), tmp_path)
    code = "import sys, phenolens.learning as it; it.load_classifier(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True, check=True).stdout
    assert not {"sklearn", "skops", "numba", "scipy"} & {*loaded.split()}


def test_the_default_model_is_trained_without_scikit_learn():
    code = "import sys, phenolens.learning as it; it.train_classifier([[1], [2]], [1, 2]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "sklearn" not in loaded.split()


@pytest.fixture(params=[2, 4])
def overlapping(request):
    """Features, classes and weights."""
    random = np.random.default_rng(0)
    classes = random.integers(request.param, size=300)
    features = np.eye(6)[classes] + random.normal(size=(300, 6)) * random.uniform(0.5, 2, 6)
    return features.astype(np.float32), classes, random.uniform(0.5, 2, 300)


def test_logistic_regression_is_scikit_learns(overlapping):
    ours, theirs = Logistic(0.05).fit(*overlapping), LogisticRegression(C=0.05, tol=1e-3).fit(*overlapping)
    assert ours.predict_proba(overlapping[0]) == pytest.approx(theirs.predict_proba(overlapping[0]), abs=1e-4)


def test_the_margins_of_support_vectors_are_scikit_learns(overlapping):
    features, classes, weights = overlapping
    ours = SupportVectors().fit(*overlapping)
    theirs = SVC(C=3, decision_function_shape="ovo").fit(features, classes, weights / weights.mean())
    assert ours._margins(features).ravel() == pytest.approx(theirs.decision_function(features).ravel(), abs=1e-6)


def test_scikit_learns_objects_in_earlier_models_are_read_as_arrays(overlapping, tmp_path):
    def read_back(model):
        skops.io.dump(Weighted(model), tmp_path / "model.skops")
        return built_in_estimator(tmp_path / "model.skops").model.predict_proba(features)

    features, classes, _ = overlapping
    for model in (GaussianNB().fit(*overlapping), LogisticRegression().fit(*overlapping)):
        assert read_back(model) == pytest.approx(model.predict_proba(features), abs=1e-5)
    earlier = SupportVectors()
    earlier.machine = SVC(decision_function_shape="ovo").fit(*overlapping)
    margins = earlier.machine.decision_function(features).reshape(len(features), -1)
    for calibration in (LogisticRegression(), Logistic()):
        earlier.calibration = calibration.fit(margins, classes, np.ones(len(classes)))
        assert read_back(earlier) == pytest.approx(calibration.predict_proba(margins), abs=1e-6)


def test_a_tree_is_scikit_learns():
    random = np.random.default_rng(0)
    binned = random.integers(20, size=(500, 3), dtype=np.uint8)
    target = np.sin(binned[:, 0] / 3) + (binned[:, 1] > 12) + random.normal(0, 0.1, 500)
    target -= target.mean()
    options = {"max_iter": 1, "learning_rate": 1, "l2_regularization": 1, "max_leaf_nodes": 8, "min_samples_leaf": 5}
    splits, steps = grow_tree(binned, -target, np.ones(500), np.ones((7, 2, 3), bool), 5)
    leaf_of = np.zeros(500, int)
    for new, (leaf, feature, cut) in enumerate(splits, start=1):
        leaf_of[(leaf_of == leaf) & (binned[:, feature] > cut)] = new
    expected = HistGradientBoostingRegressor(**options).fit(binned, target).predict(binned)
    assert steps[leaf_of] == pytest.approx(expected, abs=1e-6)


def test_a_blend_of_many_rows_keeps_every_row_of_a_rare_class(monkeypatch):
    monkeypatch.setattr("phenolens.learning.blend._PLENTY", 300)
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [200, 200, 3])
    features = 6 * np.eye(3)[labels] + random.normal(size=(403, 3))
    assert train_classifier(features, labels).predict(6 * np.eye(3)).tolist() == ["0", "1", "2"]


def test_a_users_own_type_is_loaded_only_if_trusted(cells, tmp_path):
    save_classifier(train_classifier(*cells, kind=lambda seed: Nearest()), tmp_path)
    with pytest.raises(InputError, match="Nearest"):
        load_classifier(tmp_path)
    assert load_classifier(tmp_path, trusted=[f"{__name__}.Nearest"]).kind == "Nearest"


def test_folders_that_cannot_be_read_say_why(cells, tmp_path):
    with pytest.raises(InputError, match="not a classifier's folder"):
        load_classifier(tmp_path)
    save_classifier(train_classifier(*cells, kind="logistic"), tmp_path)
    (tmp_path / "classifier.safetensors").write_bytes(b"half a file")
    with pytest.raises(InputError, match="damaged"):
        load_classifier(tmp_path)
    (tmp_path / "classifier.json").write_text(json.dumps({"format": 99, "phenolens": "9.0"}))
    with pytest.raises(InputError, match="Upgrade"):
        load_classifier(tmp_path)


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        ([[1], [2]], ["a", "a"], "only 'a'"),
        ([[1], [2]], ["a", None], "missing in 1 row"),
        ([[1], [2]], ["a"], "2 rows but 1 label"),
        ([[1], [1]], ["a", "b"], "No feature varies"),
        (pl.DataFrame({"well": ["A01", "A02"]}), ["a", "b"], "'well' holds something other"),
    ],
)
def test_bad_training_sets_say_why(features, labels, message):
    with pytest.raises(InputError, match=message):
        train_classifier(features, labels)


def test_groups_keep_a_patients_signature_from_passing_for_skill():
    random = np.random.default_rng(1)
    patients = np.repeat(np.arange(60), 8)
    features = random.normal(size=(60, 6))[patients] + random.normal(size=(480, 6)) * 0.01
    labels = patients % 2
    leaky = cross_validate(features, labels, folds=2)
    grouped = cross_validate(features, labels, groups=patients, folds=2)
    assert (leaky.folds.scheme, grouped.folds.scheme) == ("ungrouped", "groups")
    assert leaky.accuracy > 0.95
    assert grouped.accuracy < 0.7


def test_scores_are_scikit_learns_even_with_a_class_of_one():
    random = np.random.default_rng(2)
    labels = np.append(random.integers(3, size=200), 3)
    result = cross_validate(labels[:, None] + random.normal(size=(201, 2)), labels, kind="logistic")
    called = result.probabilities.argmax(axis=1)
    assert result.accuracy == pytest.approx(metrics.accuracy_score(labels, called))
    assert result.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(labels, called))
    assert result.macro_f1 == pytest.approx(metrics.f1_score(labels, called, average="macro"))


def test_folds_spread_a_rare_class_and_fall_back_on_blocks():
    wells = np.repeat(np.arange(30), 4)
    folds = make_folds(wells < 5, groups=wells)
    assert sorted(folds.of_row[:20:4]) == [0, 1, 2, 3, 4]
    assert (folds.of_row.reshape(30, 4) == folds.of_row[::4, None]).all()

    y, x = np.divmod(np.arange(2500), 50)
    blocks = make_folds(x % 2, groups=["slide"] * 2500, positions=np.column_stack([x, y]))
    grid = blocks.of_row.reshape(5, 10, 5, 10)
    assert (blocks.scheme, len(blocks)) == ("spatial blocks", 5)
    assert (grid == grid[:, :1, :, :1]).all()
