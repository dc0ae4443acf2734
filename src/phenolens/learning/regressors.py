"""Models of a number, by name. Each function makes an untrained one from a seed."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _ridge(seed: int) -> Any:
    from sklearn.linear_model import RidgeCV

    return RidgeCV(np.logspace(0, 5, 11))


def _forest(seed: int) -> Any:
    from sklearn.ensemble import RandomForestRegressor

    return RandomForestRegressor(max_features="sqrt", random_state=seed)


def _perceptron(seed: int) -> Any:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.neural_network import MLPRegressor
    from sklearn.preprocessing import StandardScaler

    net = MLPRegressor(hidden_layer_sizes=(64,), alpha=1, learning_rate_init=0.01, max_iter=2000, random_state=seed)
    return TransformedTargetRegressor(net, transformer=StandardScaler())


REGRESSORS: dict[str, Callable[[int], Any]] = {"ridge": _ridge, "forest": _forest, "mlp": _perceptron}
