"""Bags of any sizes, as one array."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Positions = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Bags:
    """The cells of the first bag, then those of the second, and so on. No bag is empty.

    >>> bags = Bags(np.array([1.0, 3.0, 10.0]), np.array([2, 1]))
    >>> bags.means().tolist(), bags.take(np.array([1, 0])).values.tolist()
    ([2.0, 10.0], [10.0, 1.0, 3.0])
    """

    values: NDArray[Any]
    """A row or a picture for each cell."""
    sizes: Positions

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> Positions:
        return np.asarray(np.cumsum(self.sizes) - self.sizes)

    def holding(self, values: NDArray[Any]) -> "Bags":
        """The same bags, with other values for their cells."""
        return Bags(values, self.sizes)

    def parts(self) -> list[NDArray[Any]]:
        return np.split(self.values, self.starts[1:])

    def means(self) -> Floats:
        if self.values.ndim == 1:
            return np.asarray(np.add.reduceat(self.values, self.starts, dtype=np.float64) / self.sizes)
        return np.stack([part.mean(axis=0) for part in self.parts()])  # Down rows, reduceat is many times slower.

    def to_cells(self, of_bags: NDArray[Any]) -> NDArray[Any]:
        """Each bag's value, for each of its cells."""
        return np.repeat(of_bags, self.sizes, axis=0)

    def cells_of(self, bags: Positions) -> Positions:
        sizes = self.sizes[bags]
        return np.asarray(np.arange(sizes.sum()) + np.repeat(self.starts[bags] - np.cumsum(sizes) + sizes, sizes))

    def take(self, bags: Positions) -> "Bags":
        return Bags(self.values[self.cells_of(bags)], self.sizes[bags])

    def thinned(self, most: int, random: np.random.Generator) -> "Bags":
        """With a random `most` cells of each bag that has more, in their order."""
        kept = [
            start + np.sort(random.permutation(size)[:most])
            for start, size in zip(self.starts, self.sizes, strict=True)
        ]
        return Bags(self.values[np.concatenate(kept)], np.minimum(self.sizes, most))
