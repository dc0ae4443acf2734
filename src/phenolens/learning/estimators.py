"""The kinds of classifier, by name. Each is a function from a seed to an untrained estimator.

Classes are weighted equally, because the class that matters is usually the rare one.
"""

from collections.abc import Callable
from typing import Any, Protocol

from numpy.typing import NDArray

from phenolens.columns import find_name


class Estimator(Protocol):
    """What a kind of classifier must offer; scikit-learn's classifiers do.

    It sees finite, standardised float32 features, and classes numbered from 0, each of which occurs.
    """

    def fit(self, features: NDArray[Any], classes: NDArray[Any], /) -> object: ...

    def predict_proba(self, features: NDArray[Any], /) -> NDArray[Any]: ...


Kind = str | Callable[[int], Estimator]


def random_forest(seed: int) -> Estimator:
    from sklearn.ensemble import RandomForestClassifier

    forest: Estimator = RandomForestClassifier(n_estimators=100, class_weight="balanced", random_state=seed)
    return forest


def logistic_regression(seed: int) -> Estimator:
    from sklearn.linear_model import LogisticRegression

    regression: Estimator = LogisticRegression(class_weight="balanced", max_iter=2000, random_state=seed)
    return regression


CLASSIFIERS: dict[str, Callable[[int], Estimator]] = {"forest": random_forest, "logistic": logistic_regression}
DEFAULT_KIND = "forest"


def new_estimator(kind: Kind, seed: int) -> tuple[str, Estimator]:
    """An untrained estimator, with the name of its kind."""
    if isinstance(kind, str):
        name = find_name(kind, list(CLASSIFIERS), kind="classifier", where="Phenolens")
        return name, CLASSIFIERS[name](seed)
    estimator = kind(seed)
    return type(estimator).__name__, estimator
