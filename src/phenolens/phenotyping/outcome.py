"""What a job that makes a labelling hands back."""

from dataclasses import dataclass, field

import numpy as np

from phenolens.columns import bare
from phenolens.errors import counted
from phenolens.phenotyping.labellings import Labelling


@dataclass(frozen=True)
class Outcome:
    labelling: Labelling
    notes: list[str]
    """What was assumed or left out."""
    how: dict[str, str] = field(default_factory=dict)

    def counts(self) -> dict[str, int]:
        counts = self.labelling.counts(np.arange(len(self.labelling.codes)))
        return dict(zip(self.labelling.classes, counts.tolist(), strict=True))

    def facts(self) -> dict[str, str]:
        cells = counted(sum(self.counts().values()), "cell")
        return {"Labelling": f"{bare(self.labelling.name)}, for {cells}", **self.how}
