"""A labelling gives cells a class each. A person's label outranks whatever was there."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.formats.images import natural_key
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.classes.names import SUBCLASS as SUBCLASS
from phenolens.phenotyping.palette import colour_at
from phenolens.phenotyping.tree import Node

TREE = "Metadata_Subset"
"""The labelling in which a cell's class is the deepest node that holds it."""
NONE = -1


@dataclass(frozen=True)
class Labelling:
    name: str
    classes: list[str]
    colours: list[str]
    codes: NDArray[np.int32]
    """For each cell, the position of its class, or `NONE`."""
    original: NDArray[np.int32]
    """The same, before people's labels."""
    by_person: NDArray[np.bool_]
    probabilities: NDArray[np.float32] | None = None
    """Of each cell's class, where a method gave them: 1 for a person's label, NaN for no class."""
    parents: Mapping[str, str] = field(default_factory=dict)
    """The class that a subclass belongs to, where its name does not spell that out."""
    trained_on: NDArray[np.bool_] | None = None
    """Where a classifier gave the classes, the cells that it learned from."""
    held_out: NDArray[np.int32] | None = None
    """The class that each of those got in the cross-validation, from a model that had not seen it; else `NONE`."""

    @classmethod
    def of_codes(
        cls, name: str, classes: Sequence[str], codes: NDArray[np.int32], colours: Sequence[str] | None = None
    ) -> "Labelling":
        colours = colours or [colour_at(index) for index in range(len(classes))]
        return cls(name, list(classes), list(colours), codes, codes, np.zeros(len(codes), np.bool_))

    @classmethod
    def of_column(cls, column: pl.Series) -> "Labelling":
        text = column.cast(pl.String)
        classes = sorted(text.drop_nulls().unique(), key=natural_key)
        codes = text.cast(pl.Enum(classes)).to_physical().cast(pl.Int32).fill_null(NONE)
        return cls.of_codes(column.name, classes, codes.to_numpy())

    @classmethod
    def of_nodes(cls, nodes: Iterable[tuple[Node, NDArray[np.bool_]]], size: int) -> "Labelling":
        """Later nodes paint over earlier ones."""
        codes = np.full(size, NONE, np.int32)
        painted: list[Node] = []
        for node, mask in nodes:
            codes[mask] = len(painted)
            painted.append(node)
        return cls.of_codes(TREE, [node.name for node in painted], codes, [node.colour for node in painted])

    @property
    def from_tree(self) -> bool:
        return self.name == TREE

    def with_labels(self, labels: Iterable[tuple[str | None, Rows]]) -> "Labelling":
        """With people's labels applied in turn. A label of None takes earlier ones back."""
        classes, colours = list(self.classes), list(self.colours)
        codes, by_person = self.codes.copy(), self.by_person.copy()
        for name, rows in labels:
            if name is not None and name not in classes:
                colours.append(colour_at(len(classes)))
                classes.append(name)
            codes[rows] = self.original[rows] if name is None else classes.index(name)
            by_person[rows] = name is not None
        sure = None if self.probabilities is None else np.where(by_person, np.float32(1), self.probabilities)
        return replace(self, classes=classes, colours=colours, codes=codes, by_person=by_person, probabilities=sure)

    def renamed(self, names: Mapping[str, str]) -> "Labelling":
        """Classes that get one name become one, with the place and the colour of the first."""
        heirs = [names.get(name, name) for name in self.classes]
        places = {name: place for place, name in enumerate(dict.fromkeys(heirs))}
        recoded = np.array([*(places[name] for name in heirs), NONE], np.int32)
        colours = [self.colours[heirs.index(name)] for name in places]
        # A class that is merged into another takes that one's place in the hierarchy.
        kept = (name for name in self.parents if name not in names or names[name] not in self.classes)
        parents = {names.get(name, name): names.get(self.parents[name], self.parents[name]) for name in kept}
        codes, original = recoded[self.codes], recoded[self.original]
        renamed = replace(self, classes=list(places), colours=colours, codes=codes, original=original, parents=parents)
        return renamed if self.held_out is None else replace(renamed, held_out=recoded[self.held_out])

    def lineage(self, name: str) -> list[str]:
        """The classes above a class, from the top, and then itself. Those above need have no cells of their own."""
        chain = [name]
        while (above := chain[0].rpartition(SUBCLASS)[0] or self.parents.get(chain[0])) and above not in chain:
            chain.insert(0, above)
        return chain

    def outline(self) -> dict[str, list[str]]:
        """Every class and every class above one, each before its subclasses, with its lineage."""
        lineages = {name: self.lineage(name) for own in self.classes for name in self.lineage(own)}
        places = {name: place for place, name in enumerate(lineages)}
        return dict(sorted(lineages.items(), key=lambda item: [places[name] for name in item[1]]))

    def colour(self, name: str) -> str:
        """A class that is only above others has the colour of the first of them."""
        own = (code for code, each in enumerate(self.classes) if name in self.lineage(each))
        return self.colours[self.classes.index(name) if name in self.classes else next(own)]

    def counts(self, rows: Rows) -> NDArray[np.intp]:
        """How many of these cells each class has."""
        return np.bincount(self.codes[rows] - NONE, minlength=len(self.classes) + 1)[1:]

    def sort_keys(self) -> NDArray[np.float64]:
        """For each cell, its class's place in the natural order of names; NaN if it has none."""
        by_name = sorted(range(len(self.classes)), key=lambda code: natural_key(self.classes[code]))
        return np.append(np.argsort(by_name), np.nan)[self.codes]

    def names(self, rows: Rows | slice = slice(None), *, original: bool = False) -> pl.Series:
        codes = (self.original if original else self.codes)[rows]
        return pl.Series(self.name, [*self.classes, None], pl.String).gather(codes)
