"""What a profiling experiment found."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from phenolens.columns import PLATE
from phenolens.errors import Problem, counted
from phenolens.profiling.design import IS_CONTROL, Design
from phenolens.profiling.settings import ProfileSettings
from phenolens.profiling.table import feature_names
from phenolens.report import Report, Reported

if TYPE_CHECKING:
    from phenolens.profiling.findings import Findings
    from phenolens.profiling.recipe import FittedRecipe

OF_MECHANISMS = ("nsc", "nscb")
"""The scores that need no replicates."""
_MOST_GAPS = 0.2


@dataclass(frozen=True)
class Score:
    """A share from 0 to 1, with its 95% interval and the number of treatments that it is of."""

    value: float
    low: float
    high: float
    count: int

    def __format__(self, spec: str) -> str:
        """With its interval.

        >>> f"{Score(0.9, 0.82, 0.95, 103):.0%}"
        '90% (82% to 95%)'
        """
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


@dataclass(eq=False)
class ProfileResult(Reported):
    """The profiles of an experiment's wells and treatments, and what they show."""

    settings: ProfileSettings
    design: Design
    raw: pl.DataFrame
    """The rows of `profiles`, before the recipe."""
    profiles: pl.DataFrame
    """A row per well and time: the `Metadata_` columns, among them `NAME` and `IS_CONTROL`, then the features."""
    consensus: pl.DataFrame
    """A row per treatment, without the controls: `NAME`, the design's columns, then features."""
    treatments: pl.DataFrame
    """The rows of `consensus`: `NAME`, the design's columns, `wells`, `cells`, `viability`, `effect_size`, `map`, `p`,
    `smallest_p`, `q`, `active`, `replicate_similarity`, `null_threshold`, `replicating_p`, `replicating`, `retrieval`,
    `neighbour` and `neighbour_similarity` (the nearest of another compound); with a truth, also `nsc_call` and
    whether it is right, `nsc`, and with a batch `nscb_call` and `nscb`. What cannot be computed is missing."""
    scores: dict[str, Score]
    """Those that the design allows, of `mean_map`, `active`, `replicating`, `retrieval`, `nsc` and `nscb`.
    If there are `compounds`, the first four are of those."""
    statistics: dict[str, float]
    """Likewise: `cluster_quality`'s (of the truth, or else of replicates), `components_99` and `smallest_p`."""
    null: pl.DataFrame
    """The null of percent replicating: `wells` in a random group, and their median `similarity`."""
    confounding: pl.DataFrame
    """A row per `factor` (batch, plate, row, column, position, cell count): the share of variance that it explains
    `before` and `after` the recipe, the share by `chance`, `p`, a `warning` flag, and the number of `wells`."""
    variance: pl.DataFrame
    """A row per principal `component`: its `share` of the variance, and the `cumulative` share."""
    comparison: pl.DataFrame
    """A row per `recipe`, the one in use first: its number of `features`, and the values of `scores`."""
    ledger: pl.DataFrame
    """All that was dropped, and why."""
    recipe: "FittedRecipe"
    problems: list[Problem] = field(default_factory=list)
    compounds: pl.DataFrame | None = None
    """Where most treatments have one well: `treatments` again, with a compound's doses as its replicates."""
    seed: int = 0
    study: Path | None = None
    report: Path | None = None

    @property
    def features(self) -> list[str]:
        return feature_names(self.profiles)

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The main tables, by the names of their files. `findings.tables()` has those of the interpretation."""
        tables = {"profiles": self.profiles, "consensus": self.consensus, "treatments": self.treatments}
        tables |= {"confounding": self.confounding, "recipes": self.comparison, "ledger": self.ledger}
        return tables | ({} if self.compounds is None else {"doses_pooled": self.compounds})

    @cached_property
    def findings(self) -> "Findings":
        """The dendrogram, the maps and the rest of the interpretation. They are made when they are first needed."""
        from phenolens.profiling.findings import interpret

        return interpret(self)

    @property
    def all_problems(self) -> list[Problem]:
        """Those of the profiles, and those of their interpretation."""
        return [*self.problems, *self.findings.problems]

    @cached_property
    def raw_kept(self) -> pl.DataFrame:
        """`raw` with the features that the recipe kept or, if it made new ones, with those that few wells lack."""
        features = feature_names(self.raw)
        dropped = set(features) - set(self.features)
        if len(dropped) == len(features):
            gaps = np.array([self.raw[name].null_count() for name in features])
            dropped = set(compress(features, gaps > gaps.min() + _MOST_GAPS * self.raw.height))
        return self.raw.select(pl.selectors.by_name([name for name in self.raw.columns if name not in dropped]))

    def as_report(self) -> Report:
        from phenolens.profiling.report.page import profile_report

        return profile_report(self)

    def summary(self) -> dict[str, object]:
        """The keys of `summary.json`. `percent_replicating` is from 0 to 100, and the other scores from 0 to 1."""
        values = {name: score.value for name, score in self.scores.items()}
        return {
            **{name: values.get(name) for name in ("mean_map", "nsc", "nscb")},
            "percent_replicating": 100 * values["replicating"] if "replicating" in values else None,
            "scores": self.scores,
            "doses_pooled": self.compounds is not None,
            **self.statistics,
            "wells": self.profiles.height,
            "controls": self.profiles[IS_CONTROL].sum(),
            "treatments": self.treatments.height,
            "features": len(self.features),
            "recipes": self.comparison.to_dicts(),
            "confounding": self.confounding.to_dicts(),
            "problems": [str(problem) for problem in self.problems],
            "seed": self.seed,
            "settings": self.settings.described(),
        }

    def lead(self) -> str:
        """What was found, in a sentence or two."""
        tested, noun = (self.treatments, "treatment") if self.compounds is None else (self.compounds, "compound")
        active, replicating = tested["active"], tested["replicating"]
        if active.count():
            text = f"{active.sum():,} of {counted(active.count(), noun)} differ from the controls"
        else:
            text = f"In this design, no {noun} can be tested against the controls"
        if replicating.count():
            among = "" if replicating.count() == active.count() else f" of {replicating.count():,}"
            text += f", and the replicates of {replicating.sum():,}{among} are more alike than unrelated wells"
        if self.compounds is not None:
            text = f"Most doses have one well, so a compound's doses serve as its replicates: {text}"
        elif 0 < active.count() < tested.height:
            text += f"; {tested.height - active.count():,} more could not be tested"
        text += "."
        if nsc := self.scores.get("nsc"):
            text += (
                f" The nearest other compound has the right mechanism for {nsc.value:.0%} of {nsc.count:,} treatments."
            )
        return text

    def facts(self) -> dict[str, str]:
        wells, plates = counted(self.profiles.height, "well"), counted(self.profiles[PLATE].n_unique(), "plate")
        facts = {
            "Profiles": f"{wells} of {plates}, with {counted(len(self.features), 'feature')}",
            "Treatments": f"{self.treatments.height:,}, and {counted(int(self.profiles[IS_CONTROL].sum()), 'control')}",
        }
        for name, (title, form) in _TITLES.items():
            if score := self.scores.get(name):
                pooled = self.compounds is not None and name not in OF_MECHANISMS
                unit = (
                    f"{counted(score.count, 'compound')}, doses pooled" if pooled else counted(score.count, "treatment")
                )
                facts[title] = f"{score:{form}} of {unit}"
        for row in self.comparison.to_dicts() if self.comparison.height > 1 else ():
            known = (f"{title} {row[name]:{form}}" for name, (title, form) in _TITLES.items() if row[name] is not None)
            facts[f"Recipe {row['recipe']}"] = ", ".join(known)
        if self.settings.predict and (predicted := self.findings.prediction):
            facts |= predicted.facts()
        return facts | ({"Report": str(self.report)} if self.report else {})


def ranked(treatments: pl.DataFrame) -> pl.DataFrame:
    """The active treatments first, and each kind by the size of its effect."""
    return treatments.sort(
        pl.col("active").fill_null(False), "effect_size", descending=True, nulls_last=True, maintain_order=True
    )


_TITLES = {
    "mean_map": ("Mean mAP", ".2f"),
    "active": ("Active", ".0%"),
    "replicating": ("Replicating", ".0%"),
    "retrieval": ("Retrieval", ".2f"),
    "nsc": ("NSC", ".1%"),
    "nscb": ("NSCB", ".1%"),
}
