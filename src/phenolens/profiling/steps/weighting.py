"""Feature weights that are learned from groups which are known to belong together."""

from typing import ClassVar

import numpy as np

from phenolens.errors import InputError
from phenolens.profiling.steps.step import Context, State, Step
from phenolens.profiling.table import Profiles, group_rows


class Weigh(Step):
    """Scale the features so that replicates, or the rows of each class in the column `labels`, are alike by any metric.

    A feature's weight is the share of its variance that lies between the groups (the intraclass correlation, at least
    0), over its spread within them. Rows with a gap or with no group, or alone in theirs, teach nothing.
    """

    name: ClassVar[str] = "weigh"
    labels: str | None = None

    @property
    def supervised(self) -> bool:
        return True

    def fit(self, data: Profiles, context: Context) -> State:
        codes = Context(context.controls, [self.labels] if self.labels else context.treatment).treatments(data)
        codes[np.isnan(data.values).any(axis=1)] = -1
        parts = [data.values[rows] for rows in group_rows(codes + 1)[1:] if len(rows) > 1]
        if len(parts) < 2:
            raise InputError(f"{self.name} needs two groups with two complete profiles each. Impute, or leave it out.")
        sizes, means = np.array([len(part) for part in parts]), np.array([part.mean(axis=0) for part in parts])
        inside = sum(part.var(axis=0) * len(part) for part in parts) / (sizes - 1).sum()
        between = sizes @ (means - sizes @ means / sizes.sum()) ** 2 / (len(parts) - 1)
        usual_size = (sizes.sum() - (sizes**2).sum() / sizes.sum()) / (len(parts) - 1)
        signal = np.maximum(between - inside, 0) / usual_size
        total = np.where(signal > 0, signal + inside, 1)
        # A feature that is constant within groups would otherwise be the only one to count.
        return {"weights": signal / total / np.sqrt(np.maximum(inside, 0.01 * total))}

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        return data.with_values(data.values * state["weights"])
