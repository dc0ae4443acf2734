"""The phenotype tree, as the log of edits leaves it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from phenolens.errors import InputError, listing
from phenolens.limits import TREE_DEPTH
from phenolens.phenotyping.changes import Change, ClassEdit, ClassUpdate, NewNode, NodeDeletion, NodeUpdate
from phenolens.phenotyping.classes.names import node_name, qualified
from phenolens.phenotyping.palette import GREY
from phenolens.phenotyping.recipes import BaseRecipe, InClass, InNode

ROOT = 0
MOST_DEPTH = TREE_DEPTH.most


@dataclass(frozen=True)
class Node:
    """The cells of its parent that its recipe chooses. An exclusion takes its cells out of every other node."""

    id: int
    parent: int | None
    name: str
    colour: str
    note: str
    recipe: BaseRecipe
    exclusion: bool

    def class_in(self, labelling: str) -> str | None:
        """The class, if the node stands for one class of this labelling."""
        recipe = self.recipe
        if isinstance(recipe, InClass) and recipe.labelling == labelling and len(recipe.classes) == 1:
            return recipe.classes[0]
        return None

    def following(self, edit: ClassEdit) -> "Node":
        """With the same cells after a change to a labelling. The node of one class takes its new name and colour."""
        node, old = replace(self, recipe=edit.follow(self.recipe)), self.class_in(edit.labelling)
        if old is None or not isinstance(edit, ClassUpdate):
            return node
        (new,) = edit.successors(old)
        name = (
            node_name(new)
            if new != old and self.name in (node_name(old), qualified(edit.labelling, old))
            else self.name
        )
        return replace(node, name=name, colour=edit.colours.get(new, self.colour))


class Tree:
    """A node that was deleted or undone keeps its definition, so that those built on it keep their cells."""

    def __init__(self, changes: Mapping[int, Change], standing: set[int]) -> None:
        self._defined = {ROOT: Node(ROOT, None, "All cells", GREY, "", InNode(), False)}
        deleted = set()
        for number, change in changes.items():
            if isinstance(change, NewNode):
                self._defined[number] = Node(id=number, **dict(change))
            elif isinstance(change, NodeUpdate) and number in standing:
                updates = change.model_dump(exclude={"node"}, exclude_none=True)
                self._defined[change.node] = replace(self._defined[change.node], **updates)
            elif isinstance(change, NodeDeletion) and number in standing:
                deleted.update(change.nodes)
            elif isinstance(change, ClassEdit) and number in standing:
                self._defined = {key: node.following(change) for key, node in self._defined.items()}
        self._shown = {ROOT, *(self._defined.keys() & standing - deleted)}
        self._children: dict[int, list[int]] = {number: [] for number in self._shown}
        for number in sorted(self._shown - {ROOT}):
            self._children[self.parent(number)].append(number)

    def __iter__(self) -> Iterator[Node]:
        return self.branch(ROOT)

    def __getitem__(self, key: int | str) -> Node:
        """A node by its id or its name."""
        matches = [node for node in self if key == node.name] or [node for node in self if str(key) == str(node.id)]
        if len(matches) > 1:
            raise InputError(
                f"Several nodes are named '{key}'. Rename one, or give an id: {listing(n.id for n in matches)}."
            )
        if not matches:
            raise InputError(f"The tree has no node '{key}'. It has: {listing((node.name for node in self), 30)}.")
        return matches[0]

    def branch(self, number: int) -> Iterator[Node]:
        """A node and all below it, each before its children."""
        yield self._defined[number]
        for child in self._children[number]:
            yield from self.branch(child)

    def definition(self, number: int) -> Node:
        return self._defined.get(number) or self[number]

    def definitions(self) -> list[Node]:
        """All nodes, shown or not."""
        return list(self._defined.values())

    def ancestry(self, number: int) -> list[Node]:
        """The node, its parent and so on up to the root, with any that are no longer shown."""
        node = self.definition(number)
        return [node] if node.parent is None else [node, *self.ancestry(node.parent)]

    def parent(self, number: int) -> int:
        """The nearest ancestor that is shown; the root for the root."""
        return next((node.id for node in self.ancestry(number)[1:] if node.id in self._shown), ROOT)

    def is_excluded(self, number: int) -> bool:
        """Whether the node is an exclusion or lies below one."""
        return any(node.exclusion and node.id in self._shown for node in self.ancestry(number))
