"""The kinds of classifier, by name. Each is a function from a seed to an untrained estimator."""

from collections.abc import Callable

from phenolens.columns import find_name
from phenolens.learning.bayes import NaiveBayes
from phenolens.learning.blend import Blend
from phenolens.learning.boosting import BoostedTrees
from phenolens.learning.fitting import Estimator, Selected, Weighted
from phenolens.learning.logistic import Logistic
from phenolens.learning.perceptron import Perceptron
from phenolens.learning.support_vectors import SupportVectors

Kind = str | Callable[[int], Estimator]


def naive_bayes(seed: int) -> Estimator:
    return Weighted(NaiveBayes())


def logistic_regression(seed: int, freedom: float = 0.5) -> Estimator:
    return Weighted(Logistic(freedom))


def support_vector_machine(seed: int) -> Estimator:
    return Weighted(SupportVectors(seed))


def random_forest(seed: int) -> Estimator:
    from sklearn.ensemble import RandomForestClassifier

    forest: Estimator = RandomForestClassifier(n_estimators=100, class_weight="balanced", random_state=seed)
    return forest


def gradient_boosting(seed: int) -> Estimator:
    return Selected(BoostedTrees(seed), 100)


def multilayer_perceptron(seed: int) -> Estimator:
    return Weighted(Perceptron(seed))


def blend(seed: int) -> Estimator:
    """A linear model of all features, one of the best few, a smooth model and one of thresholds."""
    members = {
        "logistic": logistic_regression(seed),
        "logistic on 10 features": Selected(logistic_regression(seed), 10),
        "mlp": Selected(multilayer_perceptron(seed), 500),
        "boosting": gradient_boosting(seed),
    }
    return Blend(members, seed)


def quick_network(seed: int) -> Estimator:
    """Trains in a tenth of a second, for predictions that follow a person's labelling."""
    return Weighted(Perceptron(seed, hidden=(96,), most_steps=300))


QUICK = "quick"
CLASSIFIERS: dict[str, Callable[[int], Estimator]] = {
    "auto": blend,
    "bayes": naive_bayes,
    "logistic": logistic_regression,
    "svm": support_vector_machine,
    "forest": random_forest,
    "boosting": gradient_boosting,
    "mlp": multilayer_perceptron,
    QUICK: quick_network,
}
TITLES = {
    "auto": "Automatic blend",
    "bayes": "Naive Bayes",
    "logistic": "Logistic regression",
    "svm": "Support vector machine",
    "forest": "Random forest",
    "boosting": "Gradient boosting",
    "mlp": "Multilayer perceptron",
    QUICK: "Quick network",
}
DEFAULT_KIND = "auto"


def new_estimator(kind: Kind, seed: int) -> tuple[str, Estimator]:
    """An untrained estimator, with the name of its kind."""
    if isinstance(kind, str):
        name = find_name(kind, list(CLASSIFIERS), kind="classifier", where="Phenolens")
        return name, CLASSIFIERS[name](seed)
    estimator = kind(seed)
    return type(estimator).__name__, estimator
