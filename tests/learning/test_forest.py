from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import skops.io
from sklearn.ensemble import RandomForestClassifier

from phenolens import InputError
from phenolens.learning import load_classifier, save_classifier, train_classifier
from phenolens.learning.forest import Forest
from phenolens.learning.skops_files import built_in_estimator

RANDOM = np.random.default_rng(0)
ROWS, CLASSES = RANDOM.normal(size=(200, 5)).astype(np.float32), RANDOM.integers(3, size=200)
TRAINED = RandomForestClassifier(7, min_samples_leaf=3, random_state=0).fit(ROWS[:100], CLASSES[:100])


def test_the_arrays_vote_as_scikit_learn_does_also_from_its_file(tmp_path):
    skops.io.dump(TRAINED, tmp_path / "forest.skops")
    for forest in (Forest.of(TRAINED), built_in_estimator(tmp_path / "forest.skops")):
        np.testing.assert_array_equal(forest.predict_proba(ROWS), TRAINED.predict_proba(ROWS))


@pytest.mark.parametrize(
    ("name", "value"), [("children", 10**6), ("children", -1), ("children", 0), ("features", 5), ("roots", -1)]
)
def test_a_branch_that_leads_out_of_the_arrays_or_in_a_circle_is_refused(name, value):
    forest = Forest.of(TRAINED)
    changed = getattr(forest, name).copy()
    changed[1] = value
    with pytest.raises(ValueError, match=r"a (tree|forest)"):
        replace(forest, **{name: changed}).predict_proba(ROWS)


def test_a_stored_forest_is_checked_as_it_is_loaded(tmp_path):
    save_classifier(train_classifier(ROWS, CLASSES, kind="forest"), tmp_path)
    arrays = safetensors.numpy.load_file(file := tmp_path / "classifier.safetensors")
    arrays["1"][1] = 10**6
    safetensors.numpy.save_file(arrays, file)
    with pytest.raises(InputError, match="damaged"):
        load_classifier(tmp_path)
