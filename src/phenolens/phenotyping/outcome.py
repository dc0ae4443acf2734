"""What a job that makes a labelling hands back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from phenolens.columns import bare
from phenolens.display import Described
from phenolens.errors import counted
from phenolens.phenotyping.labellings import Labelling


@dataclass(frozen=True)
class Outcome(Described):
    labelling: Labelling
    notes: list[str]
    """What was assumed or left out."""
    how: dict[str, str] = field(default_factory=dict)

    def counts(self) -> dict[str, int]:
        counts = self.labelling.counts(np.arange(len(self.labelling.codes)))
        return dict(zip(self.labelling.classes, counts.tolist(), strict=True))

    def facts(self) -> dict[str, str]:
        return self.summary() | self.class_lines({}) | ({"Notes": " ".join(self.notes)} if self.notes else {})

    def summary(self) -> dict[str, str]:
        cells = counted(sum(self.counts().values()), "cell")
        return {"Labelling": f"{bare(self.labelling.name)}, for {cells}", **self.how}

    def class_lines(self, remarks: Mapping[str, str]) -> dict[str, str]:
        """Each class's count, share and remark, with subclasses indented below their classes."""
        counts, outline = self.counts(), self.labelling.outline()
        parents = {above: "in none of its subclasses" for lineage in outline.values() for above in lineage[:-1]}
        total, remarks = max(sum(counts.values()), 1), {**parents, **remarks}
        lines = {name: f"{count:>9,} {count / total:>6.1%}  {remarks.get(name, '')}" for name, count in counts.items()}
        return {"  " * len(lineage) + name: lines.get(name, "").rstrip() for name, lineage in outline.items()}
