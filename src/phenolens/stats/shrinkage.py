"""A covariance that can be inverted though there are few rows for its columns."""

import numpy as np
from numpy.typing import NDArray


def shrunk_covariance(centred: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of rows about 0, drawn towards equal and independent columns as far as its error asks (Ledoit and Wolf 2004).

    >>> shrunk_covariance(np.array([[1.0, 0], [0, 1]])).tolist()
    [[0.5, 0.0], [0.0, 0.5]]
    """
    rows, columns = centred.shape
    sample = centred.T @ centred / rows
    target = np.trace(sample) / columns * np.eye(columns)
    error = ((np.einsum("ij,ij->i", centred, centred) ** 2).mean() - (sample**2).sum()) / rows
    distance = ((sample - target) ** 2).sum()
    return np.asarray(sample + min(error / distance, 1) * (target - sample) if distance else sample)
