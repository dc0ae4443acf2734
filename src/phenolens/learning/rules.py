"""Phenotypes from a hierarchy of rules on gated markers, in the words of scimap's rule tables.

A marker's level runs from 0 at an image's dimmest cell through 0.5 at its gate to 1 at its brightest.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

Floats = NDArray[np.float64]
Word = Literal["pos", "neg", "allpos", "allneg", "anypos", "anyneg"]

WORDS: tuple[Word, ...] = get_args(Word)
ALL, UNKNOWN, LIKELY = "all", "Unknown", "likely-"
GATE_LEVEL = 0.5
UNDECIDED = -1


class Rule(BaseModel):
    """Which cells of `parent` are of this `phenotype`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    parent: str
    phenotype: str = Field(min_length=1, max_length=180)
    markers: dict[str, Word] = Field(min_length=1)

    @property
    def groups(self) -> dict[Word, list[str]]:
        words = dict.fromkeys(self.markers.values())
        return {word: [marker for marker, own in self.markers.items() if own == word] for word in words}

    @property
    def lenient(self) -> bool:
        """Whether a cell can be only likely to be of this phenotype."""
        return any(len(self.groups.get(word, ())) > 1 for word in ("pos", "neg"))


class Verdict(NamedTuple):
    score: Floats
    """How clearly a cell meets the rule: the mean over its words of the markers' levels, turned over for `neg`."""
    met: NDArray[np.bool_]
    wholly: NDArray[np.bool_]
    """False where several `pos` or `neg` markers are met only on average."""


def levels(values: Floats, low: float, gate: float, high: float) -> Floats:
    """A value at the gate is negative.

    >>> levels(np.array([0.0, 1, 2, 6]), 0, 2, 10).tolist()
    [0.0, 0.25, 0.5, 0.75]
    """
    reach = np.where(values > gate, high - gate, gate - low)
    return np.asarray(GATE_LEVEL + GATE_LEVEL * ((values - gate) / np.maximum(reach, 1e-12)).clip(-1, 1))


def judge(rule: Rule, marker_levels: Mapping[str, Floats]) -> Verdict:
    scores, met, wholly = [], [], []
    for word, markers in rule.groups.items():
        positive, group = word.endswith("pos"), np.array([marker_levels[marker] for marker in markers])
        sides, strengths = (group > GATE_LEVEL, group) if positive else (group <= GATE_LEVEL, 1 - group)
        either = word.startswith("any")
        scores.append(strengths.max(axis=0) if either else strengths.mean(axis=0))
        wholly.append(sides.any(axis=0) if either else sides.all(axis=0))
        met.append(wholly[-1] | ((scores[-1] > GATE_LEVEL) & (word in ("pos", "neg"))))
    return Verdict(np.mean(scores, axis=0), np.all(met, axis=0), np.all(wholly, axis=0))


def phenotypes(rules: Sequence[Rule]) -> dict[str, str]:
    """Every class that the rules can give, with its parent."""
    classes: dict[str, str] = {}
    for rule in rules:
        for name in (rule.phenotype, LIKELY + rule.phenotype)[: 1 + rule.lenient]:
            classes.setdefault(name, rule.parent)
    return classes | {UNKNOWN: ALL}


class Decision(NamedTuple):
    """One level of the hierarchy, for the cells that reached it."""

    rules: list[Rule]
    rows: NDArray[np.intp]
    verdicts: list[Verdict]
    winners: NDArray[np.intp]
    """For each row the position of the met rule with the highest score, the first of ties; else -1."""
    lacking: NDArray[np.bool_]
    """A value that these rules need is missing, so none of them wins."""


def decisions(rules: Sequence[Rule], marker_levels: Mapping[str, Floats]) -> Iterator[Decision]:
    """From the top down. A cell that is only likely to be of a phenotype goes no further."""

    def below(path: list[str], rows: NDArray[np.intp]) -> Iterator[Decision]:
        rivals = [rule for rule in rules if rule.parent == path[-1] and rule.phenotype not in path]
        if not (rivals and len(rows)):
            return
        own = {marker: marker_levels[marker][rows] for rule in rivals for marker in rule.markers}
        lacking = np.asarray(np.isnan(list(own.values())).any(axis=0))
        verdicts = [judge(rule, own) for rule in rivals]
        scores = np.array([np.where(verdict.met & ~lacking, verdict.score, -1) for verdict in verdicts])
        winners = np.where(scores.max(axis=0) < 0, -1, scores.argmax(axis=0))
        yield Decision(rivals, rows, verdicts, winners, lacking)
        for place, (rule, verdict) in enumerate(zip(rivals, verdicts, strict=True)):
            yield from below([*path, rule.phenotype], rows[(winners == place) & verdict.wholly])

    return below([ALL], np.arange(len(next(iter(marker_levels.values())))))


def apply_rules(rules: Sequence[Rule], marker_levels: Mapping[str, Floats]) -> tuple[NDArray[np.int32], int]:
    """Each cell's position among `phenotypes(rules)`, and how many cells a missing value stopped.

    Such a cell keeps the class that it had reached or, at the top, is `UNDECIDED`.

    >>> rules = [Rule(parent="all", phenotype="T cell", markers={"CD3": "pos"})]
    >>> apply_rules(rules, {"CD3": np.array([0.9, 0.1, np.nan])})
    (array([ 0,  1, -1], dtype=int32), 1)
    """
    places = {name: place for place, name in enumerate(phenotypes(rules))}
    codes, stopped = np.full(len(next(iter(marker_levels.values()))), places[UNKNOWN], np.int32), 0
    for decision in decisions(rules, marker_levels):
        stopped += int(decision.lacking.sum())
        if decision.rules[0].parent == ALL:
            codes[decision.rows[decision.lacking]] = UNDECIDED
        for place, (rule, verdict) in enumerate(zip(decision.rules, decision.verdicts, strict=True)):
            won, name = decision.winners == place, rule.phenotype
            codes[decision.rows[won]] = np.where(verdict.wholly[won], places[name], places.get(LIKELY + name, 0))
    return codes, stopped
