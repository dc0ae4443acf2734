"""The work on each element in a perceptron's training step, in one pass."""

import numpy as np
from numpy.typing import NDArray

from phenolens.kernels import kernel
from phenolens.learning.matrix import Matrix

_DECAY = 0.1
_DROPOUT, _KEPT = np.float32(0.2), np.float32(0.8)


def compile_kernels() -> None:
    layer = np.ones((1, 1), np.float32)
    activate(layer, layer[0], layer)
    output_errors(layer, np.zeros(1, np.intp), layer[0])
    pass_back(layer, layer, layer[0])
    adamw_step(layer[0], layer[0], layer[0], layer[0], 0.0, 1)


@kernel
def activate(layer: Matrix, biases: Matrix, draws: Matrix) -> None:
    """Add the biases to (rows, units), rectify them, and drop out those whose uniform `draws` are low."""
    for row in range(layer.shape[0]):
        for unit in range(layer.shape[1]):
            active = max(layer[row, unit] + biases[unit], np.float32(0)) / _KEPT
            layer[row, unit] = active if draws[row, unit] >= _DROPOUT else np.float32(0)


@kernel
def output_errors(chances: Matrix, classes: NDArray[np.intp], sums: Matrix) -> None:
    """Turn (rows, classes) probabilities into the mean cross-entropy's gradients, and write each class's sum."""
    sums.fill(0)
    for row in range(chances.shape[0]):
        chances[row, classes[row]] -= np.float32(1)
        for code in range(chances.shape[1]):
            chances[row, code] /= np.float32(len(classes))
            sums[code] += chances[row, code]


@kernel
def pass_back(errors: Matrix, layer: Matrix, sums: Matrix) -> None:
    """Take `errors` back through `activate`, which gave `layer`, and write each unit's sum."""
    sums.fill(0)
    for row in range(layer.shape[0]):
        for unit in range(layer.shape[1]):
            errors[row, unit] = errors[row, unit] / _KEPT if layer[row, unit] > 0 else np.float32(0)
            sums[unit] += errors[row, unit]


@kernel
def adamw_step(parameters: Matrix, gradients: Matrix, means: Matrix, squares: Matrix, rate: float, step: int) -> None:
    """On flat arrays. `means` and `squares` are the gradients' running averages, and steps count from 1."""
    shrunk = np.float32(1 - rate * _DECAY)
    size = np.float32(rate * np.sqrt(1 - 0.99 ** float(step)) / (1 - 0.9 ** float(step)))
    for at in range(len(parameters)):
        # The addition keeps dead units' averages from turning subnormal, which is slow.
        gradient = gradients[at] + np.float32(1e-12)
        mean = means[at] + np.float32(0.1) * (gradient - means[at])
        square = squares[at] + np.float32(0.01) * (gradient * gradient - squares[at])
        parameters[at] = parameters[at] * shrunk - size * mean / (np.sqrt(square) + np.float32(1e-8))
        means[at], squares[at] = mean, square
