"""What can be said about a screen."""

from dataclasses import dataclass

from phenolens.errors import InputError, listing
from phenolens.pipeline.settings import option

FDR = 0.05
FEWEST_CELLS = 20
LOG_MEAN, MEAN, MEDIAN = SUMMARIES = ("log-mean", "mean", "median")
B_SCORE, CONTROLS = NORMALISATIONS = ("b-score", "controls")


@dataclass(frozen=True)
class ScreenSettings:
    """The controls, the read-out and the design of a screen.

    With neither `readout` nor `classes`, the read-out is learned from the control wells.
    """

    positive: str | None = option(str, "COL=VAL", "The positive controls. Default: those marked in the workbench.")
    negative: str | None = option(str, "COL=VAL", "The negative controls. Default: those marked in the workbench.")
    readout: str | None = option(
        str, "'A / B'", "Score wells by a feature, or a ratio of two. Default: a score learned from the controls."
    )
    summary: str | None = option(
        str, "HOW", "How --readout sums up a well: log-mean, mean or median. Default: log-mean for a ratio, else mean."
    )
    classes: str | None = option(str, "NAME", "Score wells by their share of --hits in this labelling.")
    hits: str | None = option(str, "A,B", "The classes that count as hits, with their subclasses.")
    ignore: str | None = option(str, "A,B", "Classes that count as neither hits nor non-hits, such as debris.")
    assay: str | None = option(
        str, "COL", "Split each plate into parts with their own controls. Default: whole plates."
    )
    treatment: str | None = option(str, "COL", "Wells with the same value are replicates. Default: each well alone.")
    dose: str | None = option(str, "COL", "The column of doses, to fit a curve to each treatment.")
    gene: str | None = option(str, "COL", "The column of genes, to sum up each gene's siRNAs or guides.")
    normalise: str | None = option(
        str, "HOW", "How wells are tested: b-score or controls. Default: b-score where the layout is random."
    )
    fdr: float | None = option(float, "RATE", f"The false-discovery rate of the hit list. Default: {FDR}.")
    min_cells: int | None = option(int, "N", f"Wells with fewer cells are flagged. Default: {FEWEST_CELLS}.")
    brief: bool | None = option(bool, "", "Skip the comparison of read-outs and classifiers.")

    def __post_init__(self) -> None:
        if self.readout is not None and self.classes is not None:
            raise InputError("--readout and --classes are two ways to score a well. Give one of them.")
        if (self.classes is None) != (self.hits is None) or (self.ignore and not self.classes):
            raise InputError("A hit rate needs both --classes NAME and --hits A,B, the classes that count as hits.")
        if self.dose and not (self.treatment or self.assay):
            raise InputError("--dose needs --treatment COL, which says whose dose it is.")
        if self.summary and not self.readout:
            raise InputError("--summary says how a well sums up the feature or ratio of --readout. Give that too.")
        for name, known in (("summary", SUMMARIES), ("normalise", NORMALISATIONS)):
            if (typed := getattr(self, name)) is not None:
                if typed.strip().lower() not in known:
                    raise InputError(f"--{name} is '{typed}'. Choose from: {listing(known)}.")
                object.__setattr__(self, name, typed.strip().lower())
        if self.fdr is not None and not 0 < self.fdr < 1:
            raise InputError(f"--fdr is {self.fdr:g}. Give a rate between 0 and 1, such as {FDR}.")
        if self.min_cells is not None and self.min_cells < 0:
            raise InputError(f"--min-cells is {self.min_cells}. Give 0 or more.")

    @property
    def rate(self) -> float:
        return self.fdr or FDR
