"""Which cells a model learns from, and their classes."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import bare, names_in
from phenolens.errors import InputError, counted, listing
from phenolens.learning.fitting import capped_sample
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.choosing import chosen_cells, column_classes, find_column
from phenolens.phenotyping.classifying.settings import METHOD, Training
from phenolens.phenotyping.labellings import NONE, Labelling
from phenolens.phenotyping.problems import why_outdated
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.tree import ROOT

MOST_CLASSES = 200


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows of a snapshot in ascending order, each with the position of its class. Every class has a row."""

    name: str
    rows: Rows
    codes: NDArray[np.intp]
    classes: tuple[str, ...]
    colours: tuple[str, ...]
    lineages: tuple[list[str], ...]
    """For each class, those above it from the top, and then itself."""
    notices: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, labelling: Labelling, rows: Rows) -> "Examples":
        """Classes are sorted as text, as a classifier's are, and those that share a name are one."""
        used, codes = np.unique(labelling.codes[rows], return_inverse=True)
        classes, first, places = np.unique([labelling.classes[code] for code in used], True, True)
        colours = tuple(labelling.colours[code] for code in used[first])
        names = tuple(classes.tolist())
        return cls(labelling.name, rows, places[codes], names, colours, tuple(map(labelling.lineage, names)))

    @property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.classes))

    def at_most(self, most: int, seed: int) -> "Examples":
        if len(self.rows) <= most:
            return self
        kept = capped_sample(self.codes, most, seed)
        notice = (
            f"Of {len(self.rows):,} labelled cells, a random {len(kept):,} were used, with the largest classes "
            "thinned. Precision and accuracy are those at this sample's shares of the classes."
        )
        return replace(self, rows=self.rows[kept], codes=self.codes[kept], notices=[*self.notices, notice])


def find_examples(now: Snapshot, settings: Training) -> Examples:
    """The labelled cells that are not excluded. Refuses labels that no classifier can be trained on."""
    inside = now.mask_of(chosen_cells(now, settings.within)[1])
    labelling = (
        _nodes(now, settings) if settings.labels is None else column_classes(now, find_column(now, settings.labels))
    )
    chosen = teaching(now, labelling, everything=bool(settings.all_labels))
    people_only = (chosen != (labelling.codes != NONE)).any()
    examples, name = Examples.of(labelling, np.flatnonzero(chosen & inside)), bare(labelling.name)
    if len(examples.classes) < 2:
        held = f"only '{examples.classes[0]}'" if examples.classes else "no class"
        whose, other_way = ("people's labels in ", ", or give --all-labels") if people_only else ("", "")
        raise InputError(
            f"A classifier needs two classes, but there is {held} among {whose}{name}'s cells. "
            f"Label cells of another class{other_way}."
        )
    if len(examples.classes) > MOST_CLASSES or examples.counts.max() < 2:
        raise InputError(
            f"{name} has {len(examples.classes):,} different values among {counted(len(examples.rows), 'cell')}, "
            f"such as {listing(examples.classes[:3])}. Give at most {MOST_CLASSES} classes, with several cells each."
        )
    if why := why_outdated(now, labelling.name):
        examples.notices.append(f"{name} {why}. Compute it again, and then train again.")
    if people_only:
        examples.notices.append(f"Only people's labels in {name} were used. --all-labels adds the classifier's.")
    if few := [each for each, count in zip(examples.classes, examples.counts, strict=True) if count < 5]:
        examples.notices.append(f"With under 5 cells, these classes are barely learned or tested: {listing(few)}.")
    return examples


def teaching(now: Snapshot, labelling: Labelling, *, everything: bool = False) -> NDArray[np.bool_]:
    """The cells with a class. Where people have corrected a classifier, only theirs: it would learn its own guesses."""
    made = now.computed.get(labelling.name)
    if made and made.method == METHOD and labelling.by_person.any() and not everything:
        return labelling.by_person
    return np.asarray(labelling.codes != NONE)


def _nodes(now: Snapshot, settings: Training) -> Labelling:
    """A cell in a node and in one below it has the lower one's class. In two unrelated nodes, it has none to learn."""
    nodes = sorted(map(now.tree.__getitem__, names_in(settings.nodes)), key=lambda n: len(now.tree.ancestry(n.id)))
    labelling = Labelling.of_nodes(((node, now.subset(node.id)) for node in nodes), len(now.cells))
    for code, node in enumerate(nodes):
        above = {each.id for each in now.tree.ancestry(node.id)}
        for other in (each for each in nodes[:code] if each.id not in above):
            if shared := int(np.count_nonzero((labelling.codes == code) & now.subset(other.id))):
                raise InputError(
                    f"'{other.name}' and '{node.name}' share {counted(shared, 'cell')}, but a cell has one class. "
                    "Subtract one node from the other first."
                )
    parents = {node.name: now.tree[now.tree.parent(node.id)] for node in nodes}
    return replace(labelling, parents={name: parent.name for name, parent in parents.items() if parent.id != ROOT})
