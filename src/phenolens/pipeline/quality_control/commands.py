"""What a user can ask of quality control. Each call sets rules, applies them and writes the report again."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from phenolens.columns import find_name, names_in
from phenolens.errors import InputError, listing
from phenolens.files import PathLike
from phenolens.formats.tables import TableLike
from phenolens.imaging.cycles import LOST_BELOW
from phenolens.pipeline.quality_control.evidence import Evidence
from phenolens.pipeline.quality_control.examples import read_cell_examples, read_field_examples
from phenolens.pipeline.quality_control.judging import FLAGGED_FIELD, LOST_IN_CYCLES, gather, judge
from phenolens.pipeline.quality_control.outliers import CLASSIFIER, METHODS
from phenolens.pipeline.run_report import write_run_report
from phenolens.pipeline.settings import EXAMPLES_MODEL
from phenolens.study.opening import open_for_work
from phenolens.study.overview import Overview, info
from phenolens.study.study import Study
from phenolens.study.verdicts import ACTIONS, EXCLUDE, FLAG, WINSORISE, Rule
from phenolens.tasks.runner import Runner

_BEYOND_THRESHOLD, _BAD_FIELD = "BeyondThreshold", "BadField"
_RESERVED = (FLAGGED_FIELD.name, LOST_IN_CYCLES.name, _BEYOND_THRESHOLD, _BAD_FIELD, "Excluded", "Reason", "Cells")
_OTHER_WORDS = {"remove": EXCLUDE, "winsorize": WINSORISE}


def exclude_fields(
    study: PathLike,
    *,
    flagged: bool = False,
    where: str | Sequence[str] = (),
    examples: "TableLike | None" = None,
    model: str = EXAMPLES_MODEL,
    seed: int = 0,
    runner: Runner | None = None,
) -> Overview:
    """Exclude bad fields from a study, by their flags, by thresholds or by a classifier.

    `flagged` excludes those that `run` flagged. `where` takes thresholds such as `PercentMaximal_DNA > 0.5`.
    `examples` is a table of wells or images whose column `quality` says good or bad, for the classifier `model`.
    Each of the three ways replaces its own earlier use.
    """
    if not (flagged or where or examples is not None):
        raise InputError("Say which fields to exclude, with --flagged, --where or --examples.")

    def rules(evidence: Evidence) -> Iterator[Rule]:
        if flagged:
            yield replace(FLAGGED_FIELD, action=EXCLUDE)
        if where:
            yield Rule(
                _BEYOND_THRESHOLD, "thresholds", EXCLUDE, {"where": [where] if isinstance(where, str) else list(where)}
            )
        if examples is not None:
            options = {"labels": read_field_examples(examples, evidence), "model": model, "seed": seed}
            yield Rule(_BAD_FIELD, "field classifier", EXCLUDE, options)

    return _set_rules(study, rules, runner)


def find_lost_cells(
    study: PathLike,
    *,
    dna: str | Sequence[str] | None = None,
    below: float = LOST_BELOW,
    action: str = FLAG,
    runner: Runner | None = None,
) -> Overview:
    """Flag or exclude the cells that cyclic imaging lost.

    A cell is lost if its DNA in a later cycle is `below` this share of the usual.
    `dna` names the channel or column of each cycle, in order. By default they are found by their names.
    """
    names = names_in(dna) or None
    if not 0 < below < 1:
        raise InputError(f"--below is {below:g}. Give a share between 0 and 1, such as {LOST_BELOW}.")
    if names and len({name.casefold() for name in names}) < max(len(names), 2):
        raise InputError(f"--dna names {listing(names)}. Give the DNA channel of each cycle once, for at least two.")
    rule = replace(LOST_IN_CYCLES, action=_action(action, (FLAG, EXCLUDE)), options={"dna": names, "below": below})
    return _set_rules(study, lambda _: [rule], runner)


def find_outliers(
    study: PathLike,
    method: str | None = None,
    *,
    using: str | Sequence[str] | None = None,
    limit: float | None = None,
    examples: "TableLike | None" = None,
    model: str = EXAMPLES_MODEL,
    action: str = FLAG,
    name: str = "Outlier",
    seed: int = 0,
    runner: Runner | None = None,
) -> Overview:
    """Flag, exclude or Winsorise outlying cells.

    The rule is called `name`, and replaces an earlier one of that name.
    `method` is z (the default), boxplot, mahalanobis, regression, or classifier (the default with `examples`).
    `using` names features, where `*` stands for anything; a regression explains the first by the rest. Among
    CellProfiler's features, the default is the areas and mean intensities, or all of them to Winsorise or classify.
    `limit` is a robust z (5), or the length of the box plot's whiskers (1.5).
    """
    method = method or ("z" if examples is None else CLASSIFIER)
    method = find_name(method, [*METHODS, CLASSIFIER], kind="method", where="Phenolens")
    action = _action(action, ACTIONS)
    if action == WINSORISE and method not in ("z", "boxplot"):
        raise InputError(
            f"Only z and boxplot give each feature limits to Winsorise to. With {method}, flag or exclude."
        )
    if (method == CLASSIFIER) != (examples is not None) or (method == CLASSIFIER and limit is not None):
        raise InputError("The classifier needs --examples and takes no --limit; the other methods take no --examples.")
    if method == "regression" and not using:
        raise InputError("A regression needs --using, with the feature to explain and then those that explain it.")
    if limit is not None and not 0 < limit < math.inf:
        raise InputError(f"--limit is {limit:g}. Give a number above 0.")
    if not re.fullmatch(r"\w+", name) or name.casefold() in map(str.casefold, _RESERVED):
        raise InputError(
            f"A rule cannot be called '{name}'. Use letters and digits, and none of: {listing(_RESERVED)}."
        )

    def rules(evidence: Evidence) -> Iterator[Rule]:
        options = {"using": names_in(using) or None, "seed": seed}
        if examples is None:
            width = float(limit or (1.5 if method == "boxplot" else 5))
            detector = {"detector": method, "limit": width, "every_feature": action == WINSORISE}
            yield Rule(name, "outliers", action, {**options, **detector})
        else:
            taught = {"labels": read_cell_examples(examples, evidence), "model": model}
            yield Rule(name, "cell classifier", action, {**options, **taught})

    return _set_rules(study, rules, runner)


def restore(study: PathLike, rules: str | Sequence[str] | None = None, *, runner: Runner | None = None) -> Overview:
    """Take back the rules of quality control with these names, or all of them."""
    with _locked(study) as opened:
        held = {rule.name: rule for rule in opened.rules()}
        if not held:
            raise InputError(f"{opened.folder} has no rules to drop: nothing is excluded.")
        dropped = {find_name(name, list(held), kind="rule", where="the study") for name in names_in(rules) or held}
        judge(opened, runner or Runner(), [rule for name, rule in held.items() if name not in dropped])
        return _reported(opened)


def _set_rules(study: PathLike, make: Callable[[Evidence], Iterable[Rule]], runner: Runner | None) -> Overview:
    runner = runner or Runner()
    with _locked(study) as opened:
        new = list(make(gather(opened, runner)))
        judge(opened, runner, list({rule.name.casefold(): rule for rule in (*opened.rules(), *new)}.values()), new=new)
        return _reported(opened)


@contextmanager
def _locked(study: PathLike) -> Iterator[Study]:
    opened = Study(study)
    with open_for_work(opened.folder):
        yield opened


def _reported(study: Study) -> Overview:
    overview = info(study)
    write_run_report(study, overview)
    return overview


def _action(typed: str, allowed: Sequence[str]) -> str:
    return find_name(_OTHER_WORDS.get(typed.casefold(), typed), allowed, kind="action", where="this command")
