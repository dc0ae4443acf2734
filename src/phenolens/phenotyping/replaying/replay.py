"""`replay`: a tree's gates, clusterings, classifiers and nodes on another study."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from phenolens.columns import bare
from phenolens.display import Described
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.files import PathLike
from phenolens.limits import check_nesting
from phenolens.phenotyping.choosing import chosen_cells
from phenolens.phenotyping.replaying.gates import carried_gates
from phenolens.phenotyping.replaying.methods import SETTINGS
from phenolens.phenotyping.replaying.steps import Steps
from phenolens.phenotyping.replaying.tree_file import TreeFile
from phenolens.phenotyping.workspace import Workspace
from phenolens.tasks.runner import Runner


@dataclass(frozen=True)
class Replayed(Described):
    gates: list[str]
    """The features whose gates were set."""
    labellings: list[str]
    nodes: list[str]
    """Those that were added. The study may have had others already."""
    left_out: list[Problem]
    warnings: list[Problem]

    def facts(self) -> dict[str, str]:
        problems = {"Not carried over": self.left_out, "Warnings": self.warnings}
        return self.summary() | {heading: ". ".join(map(str, own)) for heading, own in problems.items() if own}

    def summary(self) -> dict[str, str]:
        done = {"Gates set": self.gates, "Labellings": list(map(bare, self.labellings)), "Nodes added": self.nodes}
        return {heading: f"{len(names)} ({listing(names, 20)})" if names else "0" for heading, names in done.items()}


def replay(
    study: PathLike | Workspace, tree: PathLike | TreeFile, *, replace_gates: bool = False, runner: Runner | None = None
) -> Replayed:
    """Run an exported tree's gates, clusterings and classifiers on all this study's images, as one step to undo.

    Nodes that the study has already are not added again, and its own gates stay unless `replace_gates`.
    """
    work = Workspace.of(study)
    tree = tree if isinstance(tree, TreeFile) else read_tree(Path(tree).read_bytes(), str(tree))
    chosen_cells(work.now(), None)
    with work.step("replaying a tree") as draft:
        gates, warnings, left_out = carried_gates(draft.now(), tree.gates, replace=replace_gates)
        draft.save_parts(gates)
        steps = Steps(draft, tree, runner or Runner())
        steps.run()
        left_out += steps.left_out
        if left_out and not (steps.found_any or gates):
            reasons = "".join(f"\n  {problem}" for problem in left_out[:12])
            raise InputError(f"Nothing in this tree can be run on {work.study.folder}:{reasons}")
        if empty := steps.emptied():
            steps.warnings.append(Problem(f"No cells here are in {counted(len(empty), 'node')}", listing(empty)))
        names = [draft.now().tree.definition(number).name for number in steps.added]
    features = list(dict.fromkeys(gate.feature for gate in gates))
    return Replayed(features, steps.computed, names, left_out, warnings + steps.warnings)


def read_tree(content: bytes, where: str) -> TreeFile:
    check_nesting(content, where)
    try:
        tree = TreeFile.model_validate_json(content.removeprefix(b"\xef\xbb\xbf"))
        for saved in tree.labellings:
            if saved.method in SETTINGS:
                SETTINGS[saved.method].model_validate(saved.settings)
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["loc"] == ("version",):
            raise InputError(f"{where} was written by a newer Phenolens. Upgrade to replay it.") from None
        place = "".join(f"{part}: " for part in fault["loc"][:3])
        raise InputError(
            f"{where} is not a tree, or is damaged ({place}{fault['msg']}). "
            "Write it with `phenolens export STUDY tree -o tree.json`."
        ) from None
    return tree
