"""What can be said about spatial read-outs."""

from dataclasses import dataclass

from phenolens.errors import InputError
from phenolens.pipeline.settings import option

NEAREST = 6
"""How many neighbours a cell has, where no radius is given."""
WINDOW = 10
"""How many cells make the window whose classes decide a cell's neighbourhood."""


@dataclass(frozen=True)
class SpatialSettings:
    within: str | int | None = option(str, "NODE", "Only the cells of this node of the tree.")
    radius: float | str | None = option(
        str, "LENGTH", f"Cells this close are neighbours, as 20um or 30px. Default: each cell's {NEAREST} nearest."
    )
    permutations: int | None = option(int, "N", "Shuffles for the enrichment test. Default: 999.")
    neighbourhoods: int | None = option(int, "K", "How many cellular neighbourhoods to find. Default: 6.")
    group: str | None = option(str, "COL", "Compare the groups in this column. Needs --patient.")
    patient: str | None = option(str, "COL", "The unit of comparison: a patient's images are pooled.")

    def __post_init__(self) -> None:
        if self.permutations is not None and not 19 <= self.permutations <= 100_000:
            raise InputError(f"--permutations is {self.permutations}. Give 19 to 100,000.")
        if self.neighbourhoods is not None and not 1 <= self.neighbourhoods <= 100:
            raise InputError(f"--neighbourhoods is {self.neighbourhoods}. Give 1 to 100.")
        if self.group and not self.patient:
            raise InputError(
                "--group needs --patient, since images of one patient are not independent. "
                "If each image is of another patient, give --patient Image."
            )
