import numpy as np
import pytest

from phenolens import InputError
from phenolens.learning import train_classifier
from phenolens.learning.storage import load_classifier, save_classifier

TABLE, LABELS = np.random.default_rng(0).normal(size=(40, 3)), ["a", "b"] * 20


def small_forest(seed):
    from sklearn.ensemble import ExtraTreesClassifier

    return ExtraTreesClassifier(2, random_state=seed)


@pytest.mark.parametrize(("array", "value"), [("children_left", 10**9), ("children_right", 0), ("feature", 3)])
def test_a_damaged_tree_is_refused_before_it_is_followed(tmp_path, array, value):
    model = train_classifier(TABLE, LABELS, kind=small_forest)
    getattr(model.estimator.estimators_[1].tree_, array)[0] = value
    save_classifier(model, tmp_path)
    with pytest.raises(InputError, match="damaged") as refusal:
        load_classifier(tmp_path)
    assert "a tree" in str(refusal.value.__cause__)
