"""What `diagnose train` hands back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from phenolens.columns import IMAGE, LABEL, bare
from phenolens.diagnosis.cell_scores import by_class
from phenolens.diagnosis.cohort import Cohort
from phenolens.diagnosis.findings import SCORES, Findings
from phenolens.diagnosis.folder import DiagnosisModel
from phenolens.diagnosis.report import diagnosis_report
from phenolens.diagnosis.settings import DiagnosisSettings
from phenolens.diagnosis.validation import Validated
from phenolens.errors import Problem, counted, listing
from phenolens.learning.bags.bags import Bags, Floats
from phenolens.learning.folds import Folds
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.report import Block, Report, Reported
from phenolens.report.page import PAGE


@dataclass(frozen=True)
class TrainedDiagnosis(Reported):
    """The model, and what its validation on held-out patients found."""

    folder: Path
    settings: DiagnosisSettings
    model: DiagnosisModel
    cohort: Cohort
    rows: Bags
    """The rows of the cell table that were used."""
    validated: Validated
    findings: Findings
    repeats: Sequence[Folds]
    labelling: str
    unused: list[Problem]
    """Columns of the cell table."""
    notices: list[str]
    explanations: list[Block]
    """The deciding cells, and the features that go with their scores."""
    simulated: bool

    @property
    def tested_by(self) -> str:
        times = f", {len(self.repeats)} times," if len(self.repeats) > 1 else ""
        return f"{len(self.repeats[0])}-fold cross-validation{times} with whole patients held out"

    @property
    def shares(self) -> Floats:
        """Of (patients, diseases): the mean of the cells' out-of-fold scores."""
        return self.rows.holding(self.validated.cells[:, self.cohort.diseases]).means()

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {"patients": self.patients()}

    def patients(self) -> pl.DataFrame:
        """Each patient's out-of-fold call, from the mean of the repeats' probabilities."""
        cohort, probabilities = self.cohort, self.validated.probabilities.mean(axis=0)
        return pl.DataFrame(
            [
                pl.Series("patient", cohort.patients.names),
                pl.Series("label", np.take(cohort.classes, cohort.truth)),
                pl.Series("call", np.take(cohort.classes, probabilities.argmax(axis=1))),
                *by_class("p", cohort.classes, probabilities),
                *by_class("share", self._diseases, self.shares),
                pl.Series("cells", self.rows.sizes),
            ]
        )

    def cells(self, now: Snapshot) -> pl.DataFrame:
        """Each cell's out-of-fold score."""
        patients = pl.Series("patient", self.rows.to_cells(np.array(self.cohort.patients.names)))
        scores = by_class("score", self._diseases, self.validated.cells[:, self.cohort.diseases])
        return pl.DataFrame([*now.cells.take(self.rows.values, [IMAGE, LABEL]).values(), patients, *scores])

    def facts(self) -> dict[str, str]:
        found, cohort = self.findings, self.cohort
        classes = listing(f"{cohort.title(code)}: {each.patients}" for code, each in enumerate(found.per_class))
        scores = zip(SCORES, found.scores, strict=True)
        facts = {
            "Model": self.model.about.method,
            "Patients": f"{classes}; {counted(len(self.rows.values), 'cell')}",
            "Healthy class": "none is named, so each class's cells are looked for" * (cohort.healthy is None),
            "Tested by": self.tested_by,
            **{name: str(score) for name, score in scores if score},
            "Cells alone": f"AUC {found.from_cells.auc}" * bool(cohort.covariates),
            "Shuffled labels": f"p = {found.permutation.p_value:.2g}, of {len(found.permutation.shuffled)} shuffles",
            **{
                f"{each.name.capitalize()} alone": f"AUC {each.auc}" if each.auc else f"not tried: {each.inputs}"
                for each in found.baselines
            },
            "Verdict": found.verdict,
            "Left out": listing([*cohort.left_out, *self.unused], 5),
            "Cells' scores": f"the labelling {bare(self.labelling)}",
            "Report": str(self.folder / PAGE),
        }
        return {heading: text for heading, text in facts.items() if text}

    def as_report(self) -> Report:
        return diagnosis_report(self)

    @property
    def _diseases(self) -> list[str]:
        return [self.cohort.classes[code] for code in self.cohort.diseases]
