"""Carrying nodes and labellings over, each after those that it is built on."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from phenolens.columns import bare
from phenolens.errors import InputError, Problem
from phenolens.phenotyping.changes import ClassEdit, NewNode, NodeDeletion
from phenolens.phenotyping.clustering import split_warnings
from phenolens.phenotyping.recipes import BaseRecipe, Combined, InClass, InImage, InNode, Picked, Ranked, Region
from phenolens.phenotyping.replaying.methods import REPLAYS
from phenolens.phenotyping.replaying.tree_file import SavedLabelling, SavedNode, TreeFile
from phenolens.phenotyping.tree import MOST_DEPTH, ROOT
from phenolens.phenotyping.workspace import Workspace
from phenolens.tasks.runner import Runner

_NOT_COMPUTED = {None: "people's labels or a column", "file": "a file", "nodes": "nodes' cells"}


class LeftOut(Exception):
    """A step cannot be carried over, for this reason."""


class Steps:
    """A place on a slide means nothing on another. A node that is only a place is passed over, and what was done
    below it is done to all the cells of its parent. Any other step that cannot be carried over takes with it
    those that are built on it.
    """

    def __init__(self, work: Workspace, tree: TreeFile, runner: Runner) -> None:
        self._work, self._runner = work, runner
        self._saved_nodes = {node.id: node for node in tree.nodes}
        self._saved_labellings = {saved.name: saved for saved in tree.labellings}
        self._nodes = {ROOT: ROOT}
        self._labellings: dict[str, list[ClassEdit]] = {}
        """For each that is done, the edits that this study has made to it beyond the tree's."""
        self._passed_over, self._widened, self._begun = set[int](), set[int](), set[int | str]()
        self.added: list[int] = []
        self.computed: list[str] = []
        self.left_out: list[Problem] = []
        self.warnings: list[Problem] = []

    def run(self) -> None:
        steps: list[int | str] = [*self._saved_nodes, *self._saved_labellings]
        for done, step in enumerate(steps):
            self._runner.progress.update("Replaying", done, len(steps))
            self._runner.stop_if_cancelled()
            with suppress(LeftOut):
                self._node(step) if isinstance(step, int) else self._labelling(step)
        self._runner.progress.update("Replaying", len(steps), len(steps))

    @property
    def found_any(self) -> bool:
        """Whether any step has its counterpart in this study, new or not."""
        return bool(self._labellings or self._nodes.keys() - self._passed_over - {ROOT})

    def emptied(self) -> list[str]:
        """The nodes that had cells, and have none here."""
        now = self._work.now()
        done = ((self._saved_nodes[old], new) for old, new in self._nodes.items() if old != ROOT)
        return [saved.name for saved, new in done if saved.count and not now.select(InNode(node=new)).any()]

    @contextmanager
    def _once(self, key: int | str, subject: str) -> Iterator[None]:
        """A step that was begun and is not done has failed, or is built on itself."""
        needed = LeftOut(f"left out, as it needs {subject[0].lower()}{subject[1:]}")
        if key in self._begun:
            raise needed
        self._begun.add(key)
        try:
            yield
        except (LeftOut, InputError) as error:
            reason = str(error) if isinstance(error, LeftOut) else f"left out. {error}"
            self.left_out.append(Problem(subject, reason))
            raise needed from None

    def _node(self, number: int) -> int:
        if number not in self._nodes:
            saved = self._saved_nodes[number]
            with self._once(number, f"The node “{saved.name}”"):
                self._nodes[number] = self._place(saved, self._node(saved.parent or ROOT))
        return self._nodes[number]

    def _place(self, saved: SavedNode, parent: int) -> int:
        tree = self._work.now().tree
        taken = {
            new for old, new in self._nodes.items() if old != ROOT and self._saved_nodes[old].parent == saved.parent
        }
        candidates = tree if saved.count is not None else tree.definitions()
        siblings = [n for n in candidates if (n.parent, n.exclusion) == (parent, saved.exclusion) and n.id not in taken]
        namesakes = [node.id for node in siblings if node.name == saved.name]
        if namesakes and any(isinstance(part, Region | InImage | Picked) for part in saved.recipe.walk()):
            return namesakes[0]  # It was drawn or picked again here.
        if saved.parent in self._widened:
            if saved.exclusion:
                raise LeftOut("left out, as it would exclude cells beyond the place that it was made for")
            self._widened.add(saved.id)
        if _is_a_place(saved.recipe) and not saved.exclusion:
            self._passed_over.add(saved.id)
            self._widened.add(saved.id)
            instead = f"What was done in it is done in “{tree.definition(parent).name}”"
            self.left_out.append(Problem(f"The node “{saved.name}”", f"is a place on another slide. {instead}"))
            return parent
        recipe = self._carried(saved.recipe, f"The node “{saved.name}”", widen=not saved.exclusion)
        now = self._work.now()
        now.evaluate(recipe)
        # Computing a labelling may have renamed classes, and their nodes with them.
        if same := [node.id for node in siblings if now.tree.definition(node.id).recipe == recipe]:
            return next((number for number in same if number in namesakes), same[0])
        if len(now.tree.ancestry(parent)) >= MOST_DEPTH:
            raise LeftOut(f"left out, as the tree is at most {MOST_DEPTH} nodes deep")
        if namesakes:
            self.warnings.append(Problem(f"The node “{saved.name}”", "was added beside another of that name"))
        described = saved.model_dump(include={"name", "colour", "note", "exclusion"})
        number = self._work.save(NewNode, parent=parent, recipe=recipe, **described).id
        if saved.count is None:
            self._work.save(NodeDeletion, nodes=[number])
        else:
            self.added.append(number)
        return number

    def _carried(self, recipe: BaseRecipe, subject: str, *, widen: bool) -> BaseRecipe:
        """The recipe in this study's terms. Where it may `widen`, a place gives way to all cells."""
        if _is_a_place(recipe):
            if not widen:
                raise LeftOut("left out, as it depends on a place on another slide")
            self.warnings.append(Problem(subject, "was limited to a place on another slide, and is not here"))
            return InNode()
        if isinstance(recipe, Picked | Ranked):
            raise LeftOut("left out, as its cells were picked one by one")
        if isinstance(recipe, InNode):
            number = self._node(recipe.node)
            if recipe.node in self._passed_over and not widen:
                raise LeftOut("left out, as it depends on a place on another slide")
            return InNode(node=number)
        if isinstance(recipe, InClass) and recipe.labelling in self._saved_labellings:
            for edit in self._labelling(recipe.labelling):
                recipe = edit.follow(recipe)
        if isinstance(recipe, Combined):
            narrowing = {"intersection": len(recipe.parts), "difference": 1, "union": 0}[recipe.operation]
            parts = [
                self._carried(part, subject, widen=widen and at < narrowing) for at, part in enumerate(recipe.parts)
            ]
            return recipe.model_copy(update={"parts": parts})
        return recipe

    def _labelling(self, name: str) -> list[ClassEdit]:
        if name not in self._labellings:
            saved, subject = self._saved_labellings[name], f"The labelling {bare(name)}"
            with self._once(name, subject):
                self._compute(saved, subject)
                self._labellings[name] = self._edit(saved, subject)
        return self._labellings[name]

    def _compute(self, saved: SavedLabelling, subject: str) -> None:
        if saved.method is None or saved.method not in REPLAYS:
            if saved.name not in self._work.now().labellings:
                origin = _NOT_COMPUTED.get(saved.method, f"the method '{saved.method}'")
                raise LeftOut(f"left out, as it came from {origin}, which only the first study has")
            self.warnings.append(Problem(subject, "cannot be computed, so this study's own is used"))
            return
        within = self._carried(saved.within, subject, widen=True)
        earlier = self._work.now().computed.get(saved.name)
        notes = REPLAYS[saved.method](self._work, saved, within, self._runner)
        made = self._work.now().computed[self._work.free_labelling(saved.name)]
        if earlier and not made.means_the_same_as(earlier):
            notes.append("it replaced another of that name, which undo brings back")
        if saved.labelled:
            notes.append(f"people's labels of {saved.labelled:,} of the first study's cells stay behind")
        self.warnings += [Problem(subject, note) for note in notes]
        self.computed.append(made.name)

    def _edit(self, saved: SavedLabelling, subject: str) -> list[ClassEdit]:
        """Make the renamings and splits that an earlier replay has not, and return this study's further ones."""
        name = self._work.now().labelling(saved.name).name
        present = self._work.now().class_edits(name)
        wanted = [edit.model_copy(update={"labelling": name}) for edit in saved.edits]
        if any(ours.model_dump() != theirs.model_dump() for ours, theirs in zip(present, wanted, strict=False)):
            self.warnings.append(Problem(subject, "keeps this study's renamings and splits, not the tree's"))
            return []
        for edit in wanted[len(present) :]:
            self._work.save_parts([edit])
        self.warnings += [Problem(subject, note) for note in split_warnings(self._work.now(), name)]
        return present[len(wanted) :]


def _is_a_place(recipe: BaseRecipe) -> bool:
    return all(isinstance(part, Region | InImage | Combined) for part in recipe.walk())
