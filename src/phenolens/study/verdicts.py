"""Rules of quality control, and what they found: the one way in which fields and cells are flagged or excluded.

A verdict lies beside the measurements and never changes them. It is dropped in the same transaction as anything
that it may have rested on, so a stale one is never read.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, reduce
from operator import or_
from pathlib import Path
from typing import Any

import polars as pl

from phenolens.columns import IMAGE, LABEL, PREFIX
from phenolens.errors import Problem, counted
from phenolens.study.steps import JUDGE, Step

RULES, VERDICTS = "rules", "verdicts"
"""The study's settings that hold the user's rules, and the verdicts of those and of the automatic ones."""
FLAG, EXCLUDE, WINSORISE = ACTIONS = ("flag", "exclude", "winsorise")
QC = f"{PREFIX}QC_"
EXCLUDED = f"{QC}Excluded"
_HEADINGS = {
    "FlaggedField": "Faulty fields",
    "BeyondThreshold": "Thresholds",
    "BadField": "Bad fields",
    "LostInCycles": "Lost cells",
    "Outlier": "Outliers",
}


@dataclass(frozen=True)
class Rule:
    """What to look for, and what to do with it. `options` are the method's, in JSON's types."""

    name: str
    method: str
    action: str = FLAG
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def column(self) -> str:
        return QC + self.name

    @property
    def heading(self) -> str:
        return _HEADINGS.get(self.name, f"Outliers ({self.name})")

    def step(self, study: Path, basis: str) -> Step:
        """The action is no part of it, so flags are accepted without finding them again."""
        return Step(study, JUDGE, {"method": self.method, **self.options}, (basis,))


@dataclass(frozen=True)
class Finding:
    """What a rule found, besides the table of the single cells that it flagged."""

    about: str
    """How it judged, in words."""
    fields: dict[str, str] | None = None
    """Each flagged image's reason; None if the rule judges cells."""
    cells: dict[str, int] = field(default_factory=dict)
    """How many were flagged in each image that has any."""
    fences: dict[str, list[float]] = field(default_factory=dict)
    """The least and greatest ordinary value of each feature, where the method has such."""
    notes: list[str] = field(default_factory=list)
    validation: dict[str, Any] | None = None


@dataclass(frozen=True)
class Verdict:
    rule: Rule
    finding: Finding
    step: Step

    @cached_property
    def labels(self) -> dict[str, pl.Series]:
        """Of the cells that were flagged singly, by image."""
        flagged = pl.read_parquet(self.step.existing_output(), glob=False)
        return {image: part[LABEL] for (image,), part in flagged.partition_by(IMAGE, as_dict=True).items()}

    def flagged(self, image: str) -> bool | pl.Series:
        """Whether all the image's cells are flagged or none, or else the labels of those that are."""
        if self.finding.fields is not None:
            return image in self.finding.fields
        return self.labels[image] if image in self.finding.cells else False

    def __str__(self) -> str:
        done = {FLAG: "flagged", EXCLUDE: "excluded", WINSORISE: "Winsorised"}[self.rule.action]
        if self.finding.fields is not None:
            return f"{counted(len(self.finding.fields), 'field')} {done} (the test: {self.finding.about})"
        return f"{counted(sum(self.finding.cells.values()), 'cell')} {done} (the test: {self.finding.about})"


@dataclass(frozen=True, slots=True)
class ImageVerdicts:
    """What all the verdicts mean for one image's cells."""

    flagged: dict[str, bool | pl.Series]
    """`Verdict.flagged`, by the rule's column."""
    excluding: list[str]
    """The columns of the rules that exclude."""
    fences: list[dict[str, list[float]]]
    """Of the rules that Winsorise."""

    @property
    def columns(self) -> list[str]:
        return [*self.flagged] + [EXCLUDED] * bool(self.excluding)

    def flags(self, column: str, labels: pl.Series) -> pl.Series:
        """One of `columns`, for the cells with these labels."""
        if column not in self.flagged:
            return self.excluded(labels)
        flagged = self.flagged[column]
        if isinstance(flagged, bool):
            return pl.repeat(flagged, len(labels), eager=True)
        return labels.is_in(flagged.implode())

    def excluded(self, labels: pl.Series) -> pl.Series:
        return reduce(or_, (self.flags(column, labels) for column in self.excluding))

    def winsorised(self, cells: pl.DataFrame) -> pl.DataFrame:
        for fences in self.fences:
            cells = cells.with_columns(
                pl.nth(index).cast(pl.Float64).clip(*fences[name])
                for index, name in enumerate(cells.columns)
                if name in fences
            )
        return cells


@dataclass(frozen=True)
class Verdicts:
    """All of a study's. `unapplied` are the user's rules that have none, with the reason."""

    standing: Sequence[Verdict] = ()
    unapplied: Sequence[Problem] = ()

    @classmethod
    def load(cls, study: Path, rules: Iterable[Rule], document: dict[str, Any] | None) -> "Verdicts":
        if document is None:
            reason = "not applied since the study changed. `phenolens run` or `phenolens export` applies it again."
            return cls(unapplied=[Problem(rule.name, reason) for rule in rules])
        standing = [
            Verdict(Rule(**rule), Finding(**finding), Step(study, JUDGE, settings, tuple(inputs), version))
            for rule, finding, settings, inputs, version in document["standing"]
        ]
        return cls(standing, [Problem(*problem) for problem in document["unapplied"]])

    @property
    def document(self) -> dict[str, Any]:
        standing = [
            (asdict(each.rule), asdict(each.finding), each.step.settings, each.step.inputs, each.step.version)
            for each in self.standing
        ]
        return {"standing": standing, "unapplied": [(each.subject, each.reason) for each in self.unapplied]}

    def acting(self, action: str) -> list[Verdict]:
        return [verdict for verdict in self.standing if verdict.rule.action == action]

    @property
    def columns(self) -> list[str]:
        """A Boolean column for each rule, and one more for all that exclude."""
        return [verdict.rule.column for verdict in self.standing] + [EXCLUDED] * bool(self.acting(EXCLUDE))

    @property
    def images(self) -> set[str]:
        """Those in which any rule flagged the field or a cell."""
        return {image for each in self.standing for image in (*(each.finding.fields or ()), *each.finding.cells)}

    def of_image(self, image: str) -> ImageVerdicts:
        return ImageVerdicts(
            {verdict.rule.column: verdict.flagged(image) for verdict in self.standing},
            [verdict.rule.column for verdict in self.acting(EXCLUDE)],
            [verdict.finding.fences for verdict in self.acting(WINSORISE)],
        )

    def fields(self, action: str) -> dict[str, str]:
        """The images that rules with this action found, each with all their reasons."""
        reasons: dict[str, list[str]] = {}
        for verdict in self.acting(action):
            for image, reason in (verdict.finding.fields or {}).items():
                reasons.setdefault(image, []).append(reason)
        return {image: "; ".join(found) for image, found in reasons.items()}

    def excluded_cells(self, counts: dict[str, int]) -> dict[str, int]:
        """How many cells each image loses, given how many it has. One that two rules exclude counts once."""
        whole, excluding = self.fields(EXCLUDE), self.acting(EXCLUDE)

        def singly(image: str) -> int:
            labels = [verdict.labels[image] for verdict in excluding if image in verdict.finding.cells]
            return pl.concat(labels).n_unique() if labels else 0

        return {image: count if image in whole else singly(image) for image, count in counts.items()}
