"""Editing a labelling's classes, and going between labellings and the tree. Each call is one step to undo."""

from collections.abc import Sequence

import numpy as np

from phenolens.columns import bare, find_name
from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike
from phenolens.phenotyping.changes import ClassUpdate, LabellingDeletion, NewNode, NodeDeletion
from phenolens.phenotyping.classes.names import SUBCLASS, node_name, qualified
from phenolens.phenotyping.computed import Assignment
from phenolens.phenotyping.labellings import NONE, Labelling
from phenolens.phenotyping.outcome import Outcome
from phenolens.phenotyping.recipes import Combined, InClass, InNode
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.tree import MOST_DEPTH, ROOT, Node
from phenolens.phenotyping.workspace import Workspace

MOST_NODES = 500


def editable(now: Snapshot, labelling: str) -> Labelling:
    own = now.labelling(labelling)
    if own.from_tree or own.name not in now.labellings:
        source = "the tree; edit its nodes" if own.from_tree else "the images and samples, and cannot be edited"
        raise InputError(f"{bare(own.name)} comes from {source}.")
    return own


def find_class(labelling: Labelling, typed: str) -> str:
    return find_name(str(typed), list(labelling.outline()), kind="class", where=bare(labelling.name))


def rename_class(study: PathLike | Workspace, labelling: str, name: str, new: str) -> None:
    """Rename a class, with its subclasses, nodes and people's labels. If another has the new name, the two merge."""
    merge_classes(study, labelling, [name], new)


def merge_classes(study: PathLike | Workspace, labelling: str, names: Sequence[str], into: str | None = None) -> None:
    """Merge several classes into one, which is called `into` or else keeps the first one's name."""
    work = Workspace.of(study)
    own = editable(work.now(), labelling)
    names = [find_class(own, name) for name in names]
    if not names:
        raise InputError("Name the classes to merge.")
    into, renamed = names[0] if into is None else into.strip(), dict[str, str]()
    if not into:
        raise InputError("A class needs a name.")
    for name in sorted(names, key=len):
        below = (each for each in own.outline() if each.startswith(name + SUBCLASS))
        renamed |= {each: into + each.removeprefix(name) for each in (name, *below)}
    renamed = {old: new for old, new in renamed.items() if old != new}
    merges = len(names) > 1 or into in own.classes
    if renamed:
        with work.step(f"{'merging' if merges else 'renaming'} “{listing(names, 3)}”") as draft:
            colours = {into: own.colour(into if into in own.classes else names[0])}
            draft.save(ClassUpdate, labelling=own.name, names=renamed, colours=colours if merges else {})
            if twins := _twins(draft.now(), own.name, set(renamed.values())):
                draft.save(NodeDeletion, nodes=twins)


def recolour_class(study: PathLike | Workspace, labelling: str, name: str, colour: str) -> None:
    """Give a class, and its node, a colour written as `#rrggbb`."""
    work = Workspace.of(study)
    own = editable(work.now(), labelling)
    work.save(ClassUpdate, labelling=own.name, colours={find_class(own, name): colour})


def delete_labelling(study: PathLike | Workspace, labelling: str) -> None:
    """Delete a labelling, with people's labels in it. Nodes made from it stay, and are listed as problems."""
    work = Workspace.of(study)
    now = work.now()
    name = editable(now, labelling).name
    if name not in now.made_labellings:
        raise InputError(f"{bare(name)} is a column of the cell table that was added, and cannot be deleted.")
    work.save(LabellingDeletion, labelling=name)


def make_nodes(study: PathLike | Workspace, labelling: str, *, parent: int | str | None = None) -> list[Node]:
    """Add a node for each class that has cells and no node yet, with subclasses below their classes.

    The nodes follow later corrections. By default they hang from the node that the labelling was computed within.
    """
    work = Workspace.of(study)
    now = work.now()
    own = now.labelling(labelling)
    if own.from_tree:
        raise InputError(f"{bare(own.name)} is the tree itself. Choose another labelling.")
    top = _home(now, own.name) if parent is None else now.tree[parent].id
    counts = own.counts(np.flatnonzero(now.subset(top)))
    filled = {above for name, count in zip(own.classes, counts, strict=True) if count for above in own.lineage(name)}
    lineages = {name: lineage for name, lineage in own.outline().items() if name in filled}
    if not lineages:
        raise InputError(f"No cell of “{now.tree[top].name}” has a class in {bare(own.name)}. Choose another parent.")
    if len(lineages) > MOST_NODES or len(now.tree.ancestry(top)) + max(map(len, lineages.values())) > MOST_DEPTH:
        raise InputError(
            f"{bare(own.name)} would make more than {MOST_NODES} nodes, or too deep a tree. Merge classes."
        )
    existing = {(now.tree.parent(node.id), node.class_in(own.name)): node.id for node in now.tree}
    taken, numbers = {node.name for node in now.tree}, dict[str, int]()
    with work.step(f"making nodes of “{bare(own.name)}”") as draft:
        for name, lineage in lineages.items():
            above = numbers.get(lineage[-2], top) if len(lineage) > 1 else top
            numbers[name] = existing.get((above, name)) or (
                draft.save(
                    NewNode,
                    parent=above,
                    name=qualified(own.name, name) if node_name(name) in taken else node_name(name),
                    colour=own.colour(name),
                    note="",
                    recipe=InClass(labelling=own.name, classes=[name], subclasses=True),
                    exclusion=False,
                ).id
            )
    tree = work.now().tree
    return [tree.definition(number) for number in numbers.values()]


def labels_from_nodes(study: PathLike | Workspace, nodes: Sequence[int | str], *, name: str) -> Outcome:
    """Make a labelling to train on from the cells that some nodes hold now.

    A node below another of these is its subclass. A cell in two nodes, neither below the other, gets no class.
    """
    work = Workspace.of(study)
    now, name = work.now(), work.free_labelling(name)
    chosen = {now.tree[node].id for node in nodes}
    if not chosen or ROOT in chosen:
        raise InputError("Choose nodes below the root to make labels from.")
    ordered = [node.id for node in now.tree if node.id in chosen]
    paths = [[above for above in now.tree.ancestry(number)[::-1] if above.id in chosen] for number in ordered]
    spelled = [SUBCLASS.join(node.name for node in path) for path in paths]
    if twins := [each for each in spelled if spelled.count(each) > 1]:
        raise InputError(f"Several of these nodes are named “{twins[0]}”. Rename them, so that each names its class.")
    codes, disputed = np.full(len(now.cells), NONE, np.int32), now.mask_of([])
    for code, (number, path) in enumerate(zip(ordered, paths, strict=True)):
        members = now.subset(number)
        disputed |= members & ~np.isin(codes, [NONE, *(ordered.index(node.id) for node in path)])
        codes[members] = code
    rows = np.flatnonzero((codes != NONE) & ~disputed)
    if not len(rows):
        raise InputError("No cell is in just one of these nodes. Choose nodes that have cells and do not overlap.")
    within = Combined.of("union", *(InNode(node=number) for number in ordered))
    with work.step(f"making the labels “{bare(name)}”") as draft:
        draft.add_labelling(
            now, name, Assignment(rows, spelled, codes[rows]), method="nodes", settings={}, within=within
        )
        draft.save(
            ClassUpdate,
            labelling=name,
            colours={each: path[-1].colour for each, path in zip(spelled, paths, strict=True)},
        )
    left_out = int(disputed.sum())
    return Outcome(
        work.now().labelling(name), [f"No class for {counted(left_out, 'cell')} in several nodes."] * bool(left_out)
    )


def _home(now: Snapshot, labelling: str) -> int:
    within = now.computed[labelling].within if labelling in now.computed else None
    return within.node if isinstance(within, InNode) and any(node.id == within.node for node in now.tree) else ROOT


def _twins(now: Snapshot, labelling: str, merged: set[str]) -> list[int]:
    """The nodes that a merge made copies of a sibling. One with children or a note is kept."""
    parents = {now.tree.parent(node.id) for node in now.tree}
    seen, twins = set(), []
    for node in sorted(now.tree, key=lambda node: not (node.id in parents or node.note)):
        key = now.tree.parent(node.id), node.class_in(labelling), node.exclusion
        if key[1] in merged and key in seen and not (node.id in parents or node.note):
            twins.append(node.id)
        seen.add(key)
    return twins
