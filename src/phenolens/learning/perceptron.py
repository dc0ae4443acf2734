"""A multilayer perceptron that trains in a known number of steps.

scikit-learn's has neither dropout nor a falling rate for Adam, and PyTorch takes longer to import than this to train.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from phenolens.learning.fitting import softmax
from phenolens.learning.matrix import Matrix

_BATCH = 128
_RATE = 0.01
_EPOCHS = 30
_FEWEST_STEPS = 200


@dataclass
class Perceptron:
    """Rectified layers under a softmax, fitted by AdamW (Loshchilov and Hutter 2019) with a cosine schedule."""

    seed: int = 0
    hidden: tuple[int, ...] = (128, 128)
    most_steps: int = 6000
    weights: list[Matrix] = field(default_factory=list, repr=False)
    biases: list[Matrix] = field(default_factory=list, repr=False)

    def fit(self, features: Matrix, classes: NDArray[np.intp], sample_weight: NDArray[np.floating]) -> Self:
        """Rows are drawn in proportion to their weights."""
        from phenolens.learning.perceptron_steps import adamw_step

        random = np.random.default_rng(self.seed)
        sizes = list(pairwise([features.shape[1], *self.hidden, int(classes.max()) + 1]))
        self.weights = [random.standard_normal(size, np.float32) / math.sqrt(size[0]) for size in sizes]
        self.biases = [np.zeros(outputs, np.float32) for _, outputs in sizes]
        parameters = [each.ravel() for each in (*self.weights, *self.biases)]
        means, squares = ([np.zeros_like(each) for each in parameters] for _ in range(2))
        steps = min(max(_EPOCHS * len(features) // _BATCH, _FEWEST_STEPS), self.most_steps)
        shape = steps, min(_BATCH, len(features))
        # Adam moves every weight alike, so with many inputs their sum would move too far.
        peak = _RATE * min(1, math.sqrt(100 / features.shape[1]))
        for step, batch in enumerate(random.choice(len(features), shape, p=sample_weight / sample_weight.sum()), 1):
            rate = peak * min(1, 20 * step / steps) * (1 + math.cos(math.pi * step / steps)) / 2
            gradients = self._gradients(features[batch], classes[batch], random)
            for parameter, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
                adamw_step(parameter, gradient.ravel(), mean, square, rate, step)
        return self

    def predict_proba(self, features: Matrix) -> Matrix:
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            features = np.maximum(features @ weight + bias, 0)
        return softmax(features @ self.weights[-1] + self.biases[-1])

    def _gradients(self, features: Matrix, classes: NDArray[np.intp], random: np.random.Generator) -> list[Matrix]:
        """Of the mean cross-entropy, for the weights and then the biases."""
        from phenolens.learning.perceptron_steps import activate, pass_back

        layers = [features]
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            layers.append(layers[-1] @ weight)
            activate(layers[-1], bias, random.random(layers[-1].shape, np.float32))
        error = softmax(layers[-1] @ self.weights[-1] + self.biases[-1])
        error[np.arange(len(classes)), classes] -= 1
        errors: list[Any] = [error / len(classes)]
        for weight, layer in zip(self.weights[:0:-1], layers[:0:-1], strict=True):
            errors.insert(0, errors[0] @ weight.T)
            pass_back(errors[0], layer)
        of_weights = [np.asarray(layer.T @ error, np.float32) for layer, error in zip(layers, errors, strict=True)]
        return [*of_weights, *(error.sum(axis=0) for error in errors)]
