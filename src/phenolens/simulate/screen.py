"""The true scores of a one-dose screen's wells, with no images: enough to test the statistics of hit calling."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from phenolens.wells import PLATE_SHAPES, Well

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True)
class Screen:
    """Negative controls score 0 and positive ones 1, before each plate's gain, offset, gradients and noise.

    >>> Screen(plates=2, hits=3).wells()["hit"].sum()
    6
    """

    plates: int = 20
    size: int = 96
    hits: int = 3
    """On each plate. They have 60% to all of the positive controls' effect."""
    controls: int = 8
    """Of each kind on each plate, down its first and last columns."""
    replicates: int = 1
    """How many plates in a row hold the same compounds in the same wells."""
    gradient: float = 0.3
    """The typical change across a plate's rows, across its columns, and from its middle to its rim."""
    noise: float = 0.05
    tails: str = "normal"
    """Of the noise: `normal`, `heavy` (Student's t with 3 degrees of freedom) or `skewed` (log-normal)."""
    seed: int = 0

    def wells(self) -> "pl.DataFrame":
        """`plate`, `well`, `row`, `column`, `compound`, `control_type`, `hit` and `score`."""
        import polars as pl

        random, (height, width) = np.random.default_rng(self.seed), PLATE_SHAPES[self.size]
        row, column = np.indices((height, width)).reshape(2, -1) + 1
        outer = np.isin(column, (1, width))
        used = ~outer | (row <= self.controls)
        row, column, outer = row[used], column[used], outer[used]
        positive = outer & ((row + (column == width)) % 2 == 0)
        rim = 0.5 ** np.minimum.reduce([row - 1, height - row, column - 1, width - column])
        wells = [str(Well(*place)) for place in zip(row, column, strict=True)]
        places = {"well": wells, "row": row, "column": column}
        kinds = np.where(outer, np.where(positive, "positive", "negative"), "sample")
        plates = []
        for plate in range(self.plates):
            if plate % self.replicates == 0:
                effect = positive.astype(np.float64)
                effect[random.choice(np.flatnonzero(~outer), self.hits, replace=False)] = random.uniform(
                    0.6, 1, self.hits
                )
            drift = self.gradient * random.uniform(-1, 1, 3) @ [row / height, column / width, rim]
            score = random.normal(0, 0.2) + random.lognormal(0, 0.2) * (effect + drift + self._noise(random, len(row)))
            names = [f"SIM-{plate // self.replicates + 1}-{well}" for well in wells]
            described = {"compound": np.where(outer, kinds, names), "control_type": kinds, "hit": ~outer & (effect > 0)}
            plates.append(pl.DataFrame({"plate": f"P{plate + 1:03d}", **places, **described, "score": score}))
        return pl.concat(plates)

    def _noise(self, random: np.random.Generator, count: int) -> NDArray[np.float64]:
        """Each kind has a standard deviation of `noise`."""
        if self.tails == "heavy":
            return np.asarray(self.noise * random.standard_t(3, count) / np.sqrt(3))
        if self.tails == "skewed":
            return np.asarray(self.noise * (random.lognormal(0, 0.4, count) - 1) / 0.451)
        return self.noise * random.standard_normal(count)
