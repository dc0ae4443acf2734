"""Phenotypes from gates and a table of rules."""

from collections.abc import Sequence

import numpy as np

from phenolens.columns import bare
from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike
from phenolens.formats.tables import TableLike
from phenolens.formats.tables.gates import read_gates, read_rules
from phenolens.learning.rules import ALL, UNKNOWN, Rule, apply_rules, phenotypes
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.changes import Gate
from phenolens.phenotyping.choosing import Within, chosen_cells, find_feature
from phenolens.phenotyping.classes.reasons import GATE, GatingSettings, Span
from phenolens.phenotyping.computed import Assignment
from phenolens.phenotyping.gating.tables import table_gates
from phenolens.phenotyping.outcome import Outcome
from phenolens.phenotyping.palette import GREY
from phenolens.phenotyping.scales import SCALES, ScaleName
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.workspace import Workspace
from phenolens.stats.gates import propose_gate
from phenolens.stats.sampling import thinned

_PROPOSAL_SAMPLE = 100_000


def gate(
    study: PathLike | Workspace,
    rules: "TableLike | list[Rule] | None" = None,
    *,
    name: str,
    gates: "TableLike | None" = None,
    scale: ScaleName | None = None,
    accept_proposed: bool = False,
    within: Within = None,
) -> Outcome:
    """Give each cell the phenotype that scimap's table of `rules` leads to, as the labelling `name`.

    A table of `gates`, in log1p units unless `scale` says otherwise, becomes the study's gates. A marker that has
    a gate in neither gets the valley between its two peaks. With no valley it is refused, unless `accept_proposed`.
    Without `rules`, the labelling's own are applied again.
    """
    work = Workspace.of(study)
    now, name = work.now(), work.free_labelling(name)
    if scale is not None and scale not in SCALES:
        raise InputError(f"There is no scale '{scale}'. Choose from: {listing(SCALES)}.")
    if rules is None:
        if name not in now.computed or now.computed[name].method != GATE:
            raise InputError("Give a table of rules with --rules.")
        rules = GatingSettings.model_validate(now.computed[name].settings).rules
        within = now.computed[name].within if within is None else within
    recipe, rows = chosen_cells(now, within)
    if not isinstance(rules, list):
        rules = read_rules(rules, [*now.cells.channel_features, *now.cells.features])
    rules = [_on_features(now, rule) for rule in rules]
    markers = list(dict.fromkeys(marker for rule in rules for marker in rule.markers))
    now.cells.load(markers)
    given, notes = ([], []) if gates is None else table_gates(now, read_gates(gates), scale)
    with work.step(f"gating “{bare(name)}”") as draft:
        draft.save_parts(given)
        proposed = _proposals(draft.now(), markers, rows, notes, accept_guesses=accept_proposed)
        draft.save_parts(proposed)
        now = draft.now()
        assignment, settings = _assign(now, rules, markers, rows, notes)
        draft.add_labelling(
            now, name, assignment, method=GATE, settings=settings.model_dump(mode="json"), within=recipe
        )
    return Outcome(work.now().labelling(name), notes)


def _on_features(now: Snapshot, rule: Rule) -> Rule:
    try:
        return rule.model_copy(
            update={"markers": {find_feature(now, name): word for name, word in rule.markers.items()}}
        )
    except InputError as error:
        raise InputError(f"The rule for {rule.phenotype} cannot be applied. {error}") from None


def _proposals(
    now: Snapshot, markers: Sequence[str], rows: Rows, notes: list[str], *, accept_guesses: bool
) -> list[Gate]:
    """Each slide gets its own gate. The fields of plates share one, or it would hide the treatments' effects."""
    gates, guessed, images = [], list[str](), now.cells.by_image(rows)
    for marker in markers:
        ungated = {image: own for image, own in images.items() if now.gate(marker, image) is None}
        fields = [image for image in ungated if now.cells.records[image].well]
        groups, own_gates = [[image] for image in ungated if not now.cells.records[image].well], []
        for group in [*groups, fields] if fields else groups:
            cells = thinned(np.concatenate([ungated[image] for image in group]), _PROPOSAL_SAMPLE)
            if proposal := propose_gate(now.values(marker)[cells]):
                own_gates += [Gate(feature=marker, image=image, threshold=proposal.threshold) for image in group]
                if proposal.basis != "valley" and marker not in guessed:
                    guessed.append(marker)
        if own_gates:
            low, high = (f"{pick(each.threshold for each in own_gates):.4g}" for pick in (min, max))
            where = f" in {listing((each.image for each in own_gates), 3)}" if len(images) > 1 else ""
            span = low if low == high else f"{low} to {high}"
            notes.append(f"{marker} had no gate{where}, and got the proposed one ({span}). Check it in the workbench.")
        gates += own_gates
    if guessed and not accept_guesses:
        raise InputError(
            f"There is no gate for {listing(guessed, 40)}, and no valley between two peaks to put one in. "
            "Set the gates in the workbench's Gating panel, or give them with --gates. "
            "For a first look, --accept-proposed takes a guess, which can call several times too many cells positive."
        )
    return gates


def _assign(
    now: Snapshot, rules: list[Rule], markers: Sequence[str], rows: Rows, notes: list[str]
) -> tuple[Assignment, GatingSettings]:
    settings, codes, stopped = GatingSettings(rules=rules), [], 0
    for image, own in now.cells.by_image(rows).items():
        span = now.cells.images[image]
        spans = settings.spans[image] = {marker: _span(now, marker, image, span) for marker in markers}
        found, lacking = apply_rules(
            rules, {marker: spans[marker].levels(now.values(marker)[own]) for marker in markers}
        )
        codes.append(found)
        stopped += lacking
    if stopped:
        notes.append(f"Missing values stopped {counted(stopped, 'cell')} at the class reached so far, or at none.")
    classes = phenotypes(rules)
    parents = {name: parent for name, parent in classes.items() if parent != ALL}
    return Assignment(rows, list(classes), np.concatenate(codes), parents=parents, colours={UNKNOWN: GREY}), settings


def _span(now: Snapshot, marker: str, image: str, rows: slice) -> Span:
    """Over the whole image, so that a cell's class does not depend on the subset that was gated."""
    values, gate = now.values(marker)[rows][now.included[rows]], now.gate(marker, image)
    values, threshold = values[np.isfinite(values)], gate.threshold if gate else 0.0
    return Span(float(values.min(initial=threshold)), threshold, float(values.max(initial=threshold)))
