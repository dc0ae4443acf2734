"""Why a cell has its class."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pydantic import BaseModel, FiniteFloat

from phenolens.columns import IMAGE, bare
from phenolens.display import Described
from phenolens.errors import InputError
from phenolens.files import PathLike
from phenolens.learning.rules import ALL, GATE_LEVEL, LIKELY, Decision, Floats, Rule, Word, decisions, levels
from phenolens.phenotyping.changes import NewLabelling
from phenolens.phenotyping.labellings import NONE
from phenolens.phenotyping.scales import SCALES

if TYPE_CHECKING:
    from phenolens.phenotyping.snapshot import Snapshot
    from phenolens.phenotyping.workspace import Workspace

GATE = "gate"
_SOURCES = {"cluster": "a clustering", "classifier": "a classifier", "file": "a table", "nodes": "nodes of the tree"}


class Span(NamedTuple):
    """A marker's dimmest cell, gate and brightest cell in an image, in its own units."""

    low: FiniteFloat
    gate: FiniteFloat
    high: FiniteFloat

    def levels(self, values: Floats) -> Floats:
        """On the logarithmic scale on which scimap compares markers."""
        log = SCALES["log"].forward
        return levels(log(values), *log(np.array(self)))


class GatingSettings(BaseModel):
    rules: list[Rule]
    spans: dict[str, dict[str, Span]] = {}
    """By image and marker, as they were when the rules were applied."""


class Evidence(BaseModel):
    marker: str
    word: Word
    value: float | None
    gate: float
    holds: bool


class Trial(BaseModel):
    """One rule that the cell was tried against."""

    phenotype: str
    parent: str
    met: bool
    won: bool
    score: float | None
    evidence: list[Evidence]


class Reason(Described, BaseModel):
    labelling: str
    name: str | None
    colour: str | None
    probability: float | None
    words: list[str]
    trials: list[Trial]

    def facts(self) -> dict[str, str]:
        sure = "" if self.probability is None else f", with a probability of {self.probability:.2f}"
        return {"Class": (self.name or "None") + sure, "Why": " ".join(self.words)}


def explain(study: "PathLike | Workspace | Snapshot", image: str, label: int, labelling: str) -> Reason:
    """Say why a cell has its class: where it came from and, for gating, each rule that was tried on it."""
    from phenolens.phenotyping.workspace import snapshot_of  # A snapshot imports this module.

    now = snapshot_of(study)
    (row,), own = now.cells.find(image, [label]).tolist(), now.labelling(labelling)
    if row < 0:
        raise InputError(f"{image} has no cell {label}.")
    made, code, words, trials = now.computed.get(own.name), own.codes[row], [], list[Trial]()
    computed = None if own.original[row] == NONE else own.classes[own.original[row]]
    if own.from_tree:
        words.append("The deepest node that holds it.")
    elif own.by_person[row]:
        words.append("A person gave it this class" + (f", in place of {computed}." if computed else "."))
    elif made and made.method != GATE and computed:
        words.append(f"From {_SOURCES.get(made.method, made.method)}.")
    if made and made.method == GATE and computed:
        for sentence, tried in _trials(now, made, row):
            words.append(sentence)
            trials += tried
    sure = np.nan if own.probabilities is None or own.by_person[row] else float(own.probabilities[row])
    return Reason(
        labelling=own.name,
        name=None if code == NONE else own.classes[code],
        colour=None if code == NONE else own.colours[code],
        probability=None if np.isnan(sure) else sure,
        words=words or [f"It has no class in {bare(own.name)}." if code == NONE else "As the cell table has it."],
        trials=trials,
    )


def moved_gates(now: "Snapshot", made: NewLabelling) -> list[str]:
    """The markers whose gates are no longer those that a gating was computed with."""
    spans = GatingSettings.model_validate(made.settings).spans
    moved = (
        marker
        for image, own in spans.items()
        for marker, span in own.items()
        if marker in now.cells.schema and (gate := now.gate(marker, image)) and gate.threshold != span.gate
    )
    return list(dict.fromkeys(moved))


def _trials(now: "Snapshot", made: NewLabelling, row: int) -> list[tuple[str, list[Trial]]]:
    settings = GatingSettings.model_validate(made.settings)
    spans = settings.spans[now.cells.column(IMAGE)[row]]
    values = {marker: now.values(marker)[[row]] for marker in spans}
    marker_levels = {marker: spans[marker].levels(value) for marker, value in values.items()}

    def evidence(marker: str, word: Word) -> Evidence:
        value, above = float(values[marker][0]), bool(marker_levels[marker][0] > GATE_LEVEL)
        known = not np.isnan(value)
        holds = known and above == word.endswith("pos")
        return Evidence(marker=marker, word=word, value=value if known else None, gate=spans[marker].gate, holds=holds)

    explained = []
    for decision in decisions(settings.rules, marker_levels):
        trials = [
            Trial(
                phenotype=rule.phenotype,
                parent=rule.parent,
                met=bool(verdict.met[0]),
                won=place == decision.winners[0],
                score=None if decision.lacking[0] else float(verdict.score[0]),
                evidence=[evidence(*each) for each in rule.markers.items()],
            )
            for place, (rule, verdict) in enumerate(zip(decision.rules, decision.verdicts, strict=True))
        ]
        explained.append((_sentence(decision, trials), trials))
    return explained


def _sentence(decision: Decision, trials: list[Trial]) -> str:
    parent, winner = trials[0].parent, decision.winners[0]
    among = "" if parent == ALL else f" for subclasses of {parent}"
    if decision.lacking[0]:
        return f"A value is missing that the rules{among} need."
    if winner < 0:
        return f"It meets none of the rules{among}."
    won = trials[winner]
    facts = "; ".join(
        f"{each.marker} {each.value:,.4g} {'>' if each.holds == each.word.endswith('pos') else '≤'} {each.gate:,.4g}"
        for each in won.evidence
    )
    rivals = " and ".join(trial.phenotype for trial in trials if trial.met and not trial.won)
    name = won.phenotype if decision.verdicts[winner].wholly[0] else LIKELY + won.phenotype
    return f"{name}: {facts}." + (f" It also meets {rivals}, less clearly." if rivals else "")
