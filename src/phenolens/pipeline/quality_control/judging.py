"""Applying a study's rules: the automatic ones, which only flag, and the user's."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

from phenolens.errors import InputError, Problem
from phenolens.pipeline.quality_control import cycles, fields, outliers
from phenolens.pipeline.quality_control.evidence import Evidence, Judged
from phenolens.study.cell_table import write_cells
from phenolens.study.study import Change, Study
from phenolens.study.verdicts import EXCLUDE, RULES, VERDICTS, Finding, Rule, Verdict, Verdicts
from phenolens.tasks.runner import Runner

Method = Callable[[Evidence, dict[str, Any]], Judged]

FIELD_METHODS: dict[str, Method] = {
    "outlying fields": fields.outlying_fields,
    "thresholds": fields.fields_beyond_thresholds,
    "field classifier": fields.fields_like_bad_ones,
}
CELL_METHODS: dict[str, Method] = {
    "cycles": cycles.cells_lost_in_cycles,
    "outliers": outliers.outlying_cells,
    "cell classifier": outliers.cells_like_bad_ones,
}
FLAGGED_FIELD = Rule("FlaggedField", "outlying fields")
LOST_IN_CYCLES = Rule("LostInCycles", "cycles")


def gather(study: Study, runner: Runner) -> Evidence:
    return Evidence(study.folder, study.images(), study.current(), runner)


def judge(study: Study, runner: Runner, rules: Sequence[Rule] | None = None, *, new: Sequence[Rule] = ()) -> None:
    """Make these the user's rules, or keep theirs, and bring every verdict up to date. The study must be locked.

    If one of the `new` rules cannot be applied, nothing changes. An older one that no longer can is a problem.
    """
    rules, evidence = study.rules() if rules is None else rules, gather(study, runner)
    automatic = [FLAGGED_FIELD] * bool(fields.comparable_fields(evidence))
    automatic += [LOST_IN_CYCLES] * bool(cycles.cycle_columns(evidence))
    wanted = {rule.name: rule for rule in (*automatic, *rules)}.values()
    standing: list[Verdict] = []
    unapplied = []
    for methods in (FIELD_METHODS, CELL_METHODS):
        evidence = replace(evidence, excluded=Verdicts(standing).fields(EXCLUDE).keys())
        for rule in (rule for rule in wanted if rule.method in methods):
            try:
                standing.append(_verdict(study, rule, methods[rule.method], evidence))
            except InputError as error:
                if rule in new:
                    raise
                unapplied.append(Problem(rule.name, f"cannot be applied. {error} `phenolens restore` drops the rule."))
    documents = {RULES: [asdict(rule) for rule in rules], VERDICTS: Verdicts(standing, unapplied).document}
    study.apply(Change(settings=documents))


def _verdict(study: Study, rule: Rule, method: Method, evidence: Evidence) -> Verdict:
    step = rule.step(study.folder, evidence.fingerprint)
    done = study.finished([step]).get(step.fingerprint)
    if done is None:
        judged = method(evidence, rule.options)
        write_cells(step, judged.cells)
        counts = {image: len(labels) for image, labels in judged.labels.items() if len(labels)}
        done = step.finish(asdict(replace(judged.finding, cells=counts)))
    study.record([done])
    return Verdict(rule, Finding(**done.result), step)
