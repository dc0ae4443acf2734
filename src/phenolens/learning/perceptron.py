"""A multilayer perceptron that trains in a known number of steps.

scikit-learn's has neither dropout nor a falling rate for Adam, and PyTorch takes longer to import than this to train.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from phenolens.kernels import kernel_array
from phenolens.learning.fitting import softmax
from phenolens.learning.matrix import Matrix
from phenolens.learning.perceptron_steps import activate, adamw_step, output_errors, pass_back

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
        features, classes = kernel_array(features, np.float32), kernel_array(classes, np.intp)
        random = np.random.default_rng(self.seed)
        sizes = list(pairwise([features.shape[1], *self.hidden, int(classes.max()) + 1]))
        weights = [random.standard_normal(size, np.float32) / math.sqrt(size[0]) for size in sizes]
        first = [*weights, *(np.zeros(outputs, np.float32) for _, outputs in sizes)]
        (parameters, parts), (gradient, gradients) = _end_to_end(first), _end_to_end(first)
        self.weights, self.biases = parts[: len(sizes)], parts[len(sizes) :]
        means, squares = np.zeros_like(parameters), np.zeros_like(parameters)
        steps = min(max(_EPOCHS * len(features) // _BATCH, _FEWEST_STEPS), self.most_steps)
        shape = steps, min(_BATCH, len(features))
        # Adam moves every weight alike, so with many inputs their sum would move too far.
        peak = _RATE * min(1, math.sqrt(100 / features.shape[1]))
        for step, batch in enumerate(random.choice(len(features), shape, p=sample_weight / sample_weight.sum()), 1):
            rate = peak * min(1, 20 * step / steps) * (1 + math.cos(math.pi * step / steps)) / 2
            self._differentiate(features.take(batch, axis=0), classes[batch], random, gradients)
            adamw_step(parameters, gradient, means, squares, rate, step)
        return self

    def predict_proba(self, features: Matrix) -> Matrix:
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            features = np.maximum(features @ weight + bias, 0)
        return softmax(features @ self.weights[-1] + self.biases[-1])

    def _differentiate(
        self, features: Matrix, classes: NDArray[np.intp], random: np.random.Generator, gradients: list[Matrix]
    ) -> None:
        """Fill in the gradients of the mean cross-entropy, for the weights and then the biases."""
        layers = [features]
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            layers.append(layers[-1] @ weight)
            activate(layers[-1], bias, random.random(layers[-1].shape, np.float32))
        of_weights, of_biases = gradients[: len(layers)], gradients[len(layers) :]
        errors = softmax(layers[-1] @ self.weights[-1] + self.biases[-1])
        output_errors(errors, classes, of_biases[-1])
        for depth in reversed(range(len(layers))):
            np.matmul(layers[depth].T, errors, out=of_weights[depth])
            if depth:
                errors = errors @ self.weights[depth].T
                pass_back(errors, layers[depth], of_biases[depth - 1])


def _end_to_end(arrays: list[Matrix]) -> tuple[Matrix, list[Matrix]]:
    """One flat copy of all, and a view of it for each. Every call that a step saves is a wait for the GIL less."""
    flat = np.concatenate(arrays, axis=None)
    parts = np.split(flat, np.cumsum([each.size for each in arrays])[:-1])
    return flat, [part.reshape(each.shape) for part, each in zip(parts, arrays, strict=True)]
