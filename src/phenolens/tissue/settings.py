"""The settings of spatial read-outs."""

from dataclasses import dataclass

from phenolens.errors import InputError
from phenolens.pipeline.settings import option

NEAREST = 6
"""How many neighbours a cell has, where no radius is given."""
WINDOW = 10
"""How many cells make the window whose classes decide a cell's neighbourhood."""


@dataclass(frozen=True)
class SpatialSettings:
    """Which cells `spatial` reads out, who counts as a neighbour, and which patients are compared."""

    within: str | int | None = option(str, "NODE", "Only the cells of this node of the tree. Default: all cells.")
    radius: float | str | None = option(
        str, "LENGTH", f"Cells this close are neighbours, as 20um or 30px. Default: each cell's {NEAREST} nearest."
    )
    permutations: int | None = option(int, "N", "Shuffles for the enrichment test. Default: 999.")
    neighbourhoods: int | None = option(int, "K", "How many cellular neighbourhoods to find. Default: 6.")
    patient: str | None = option(str, "COL", "Also pool the images of each patient in this column.")
    compare: str | None = option(str, "COL", "Test whether the patients differ by this column. Needs --patient.")

    def __post_init__(self) -> None:
        if self.permutations is not None and not 19 <= self.permutations <= 100_000:
            raise InputError(f"--permutations is {self.permutations}. Give 19 to 100,000.")
        if self.neighbourhoods is not None and not 1 <= self.neighbourhoods <= 100:
            raise InputError(f"--neighbourhoods is {self.neighbourhoods}. Give 1 to 100.")
        if self.compare and not self.patient:
            raise InputError(
                "--compare needs --patient, since images of one patient are not independent. "
                "If each image is of another patient, give --patient Image."
            )
