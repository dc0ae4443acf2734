import numpy as np
from sklearn.naive_bayes import GaussianNB

from phenolens.learning.bayes import NaiveBayes


def test_naive_bayes_gives_scikit_learn_s_probabilities():
    random = np.random.default_rng(0)
    classes, weights = random.choice(3, 200, p=[0.6, 0.3, 0.1]), random.uniform(0.5, 2, 200)
    features = random.normal(classes[:, None], [1, 2, 3, 1], (200, 4)).astype(np.float32)
    features[classes == 0, 3] = 0
    theirs = GaussianNB(var_smoothing=0.02).fit(features.astype(np.float64), classes, sample_weight=weights)
    ours = NaiveBayes().fit(features, classes, weights)
    np.testing.assert_allclose(ours.predict_proba(features), theirs.predict_proba(features), rtol=1e-3)
