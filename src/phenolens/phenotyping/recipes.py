"""A selection is a small recipe. The library, the workbench and a saved tree all evaluate it here."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from phenolens.columns import bare
from phenolens.errors import counted, listing
from phenolens.limits import VERTICES
from phenolens.phenotyping.anchors import CellSet, anchor, is_current, locate
from phenolens.phenotyping.plots.projection_axes import spoken
from phenolens.phenotyping.scales import ScaleName

if TYPE_CHECKING:
    from phenolens.phenotyping.snapshot import Snapshot

Mask = NDArray[np.bool_]

Vertices = Annotated[list[tuple[float, float]], Field(min_length=3, max_length=VERTICES.most)]


class BaseRecipe(BaseModel):
    """Recipes combine with `|`, `&` and `-`. A cell whose value is missing meets no condition on it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @abstractmethod
    def evaluate(self, now: "Snapshot") -> Mask:
        """For each of the study's cells, whether it is chosen, with no regard to exclusions."""

    @abstractmethod
    def words(self, now: "Snapshot") -> str: ...

    def lasting(self, now: "Snapshot") -> "BaseRecipe":
        """The form in which it is saved: one that will choose the same cells tomorrow."""
        return self

    def walk(self) -> Iterator["BaseRecipe"]:
        yield self

    def rewritten(self, rewrite: Callable[["BaseRecipe"], "BaseRecipe"]) -> "BaseRecipe":
        """A lasting recipe with each of its simple parts rewritten."""
        return rewrite(self)

    def _as_picked(self, now: "Snapshot") -> "Picked":
        return Picked(cells=anchor(now.cells, np.flatnonzero(self.evaluate(now))), how=self.words(now))

    def __or__(self, other: "BaseRecipe") -> "Combined":
        return Combined.of("union", self, other)

    def __and__(self, other: "BaseRecipe") -> "Combined":
        return Combined.of("intersection", self, other)

    def __sub__(self, other: "BaseRecipe") -> "Combined":
        return Combined.of("difference", self, other)


class InNode(BaseRecipe):
    """The cells of a node of the tree. Node 0 is the root: all cells."""

    kind: Literal["node"] = "node"
    node: int = 0

    def evaluate(self, now: "Snapshot") -> Mask:
        return now.members(self.node)

    def words(self, now: "Snapshot") -> str:
        return f"in “{now.tree.definition(self.node).name}”"


class InImage(BaseRecipe):
    kind: Literal["image"] = "image"
    image: str

    def evaluate(self, now: "Snapshot") -> Mask:
        return now.mask_of(now.cells.rows_of(self.image))

    def words(self, now: "Snapshot") -> str:
        return f"in {self.image}"


class Range(BaseRecipe):
    """`low <= value <= high`, in the feature's own units."""

    kind: Literal["range"] = "range"
    feature: str
    low: float | None = None
    high: float | None = None

    def evaluate(self, now: "Snapshot") -> Mask:
        values = now.values(self.feature)
        low, high = -np.inf if self.low is None else self.low, np.inf if self.high is None else self.high
        return (values >= low) & (values <= high)

    def words(self, now: "Snapshot") -> str:
        if self.low is not None and self.high is not None:
            return f"{self.feature} from {self.low:.5g} to {self.high:.5g}"
        if self.low is not None:
            return f"{self.feature} ≥ {self.low:.5g}"
        return f"any {self.feature}" if self.high is None else f"{self.feature} ≤ {self.high:.5g}"


class Gated(BaseRecipe):
    """Above its image's gate or, if not `positive`, at or below it. An image with no gate has neither."""

    kind: Literal["gated"] = "gated"
    feature: str
    positive: bool = True

    def evaluate(self, now: "Snapshot") -> Mask:
        values, mask = now.values(self.feature), now.mask_of([])
        for image, rows in now.cells.images.items():
            if gate := now.gate(self.feature, image):
                mask[rows] = values[rows] > gate.threshold if self.positive else values[rows] <= gate.threshold
        return mask

    def words(self, now: "Snapshot") -> str:
        return f"{self.feature} {'above' if self.positive else 'below'} its gate"


class Region(BaseRecipe):
    """Cells whose centre lies in a polygon of (x, y) in an image's full-resolution pixels."""

    kind: Literal["region"] = "region"
    image: str
    points: Vertices

    def evaluate(self, now: "Snapshot") -> Mask:
        from phenolens.imaging.polygons import inside_polygon

        rows, positions, mask = now.cells.rows_of(self.image), now.cells.positions(self.image), now.mask_of([])
        if positions:
            mask[rows] = inside_polygon(*positions, self.points)
        return mask

    def words(self, now: "Snapshot") -> str:
        return f"in a region of {self.image}"


class Shape(BaseRecipe):
    """Cells inside a polygon on a plot of two features. The points are on the axes' scales."""

    kind: Literal["shape"] = "shape"
    x: str
    y: str
    x_scale: ScaleName = "linear"
    y_scale: ScaleName = "linear"
    x_limits: tuple[float, float] | None = None
    y_limits: tuple[float, float] | None = None
    """A cell beyond an axis's limits counts as lying on them, where the plot draws it."""
    points: Vertices

    def evaluate(self, now: "Snapshot") -> Mask:
        from phenolens.imaging.polygons import inside_polygon

        axes = (self.x, self.x_scale, self.x_limits), (self.y, self.y_scale, self.y_limits)
        x, y = (now.scaled(name, scale).clip(*limits or (None, None)) for name, scale, limits in axes)
        return inside_polygon(x, y, self.points)

    def words(self, now: "Snapshot") -> str:
        return f"in a shape on {spoken(self.y)} against {spoken(self.x)}"

    def lasting(self, now: "Snapshot") -> BaseRecipe:
        return self._as_picked(now) if self.x in now.cells.derived or self.y in now.cells.derived else self


class InClass(BaseRecipe):
    """Cells with one of these classes in a labelling, or one of these values in a column of text or flags."""

    kind: Literal["class"] = "class"
    labelling: str
    classes: list[str]
    subclasses: bool = False
    """Whether the cells of these classes' subclasses count too."""

    def evaluate(self, now: "Snapshot") -> Mask:
        labelling = now.labelling(self.labelling)
        names = (labelling.lineage(name) if self.subclasses else [name] for name in labelling.classes)
        wanted = set(self.classes)
        return np.array([*(not wanted.isdisjoint(own) for own in names), False])[labelling.codes]

    def words(self, now: "Snapshot") -> str:
        if self.classes == ["true"] and self.labelling in now.cells.flags:
            return f"flagged as {bare(self.labelling)}"
        return f"{bare(self.labelling)} is {listing(self.classes)}"

    def lasting(self, now: "Snapshot") -> BaseRecipe:
        # A node cannot be defined by the classes that the nodes themselves give.
        labelling = now.labelling(self.labelling)
        return self._as_picked(now) if labelling.from_tree else self.model_copy(update={"labelling": labelling.name})


class Picked(BaseRecipe):
    """Particular cells. Once saved, they are followed by position through a new segmentation."""

    kind: Literal["picked"] = "picked"
    cells: list[CellSet]
    how: str = ""

    def evaluate(self, now: "Snapshot") -> Mask:
        rows = locate(now.cells, self.cells)
        return now.mask_of(rows[rows >= 0])

    def words(self, now: "Snapshot") -> str:
        count = counted(sum(len(each.labels) for each in self.cells), "cell")
        if any(not each.points and not is_current(now.cells, each) for each in self.cells):
            return f"{count} of an earlier segmentation"
        return f"{count} ({self.how})" if self.how else f"{count} picked by hand"

    def lasting(self, now: "Snapshot") -> BaseRecipe:
        return Picked(cells=anchor(now.cells, np.flatnonzero(self.evaluate(now))), how=self.how)


class Ranked(BaseRecipe):
    """Rows `start` up to but not including `stop`, when the cells `within` are sorted by a column, or unsorted."""

    kind: Literal["ranked"] = "ranked"
    column: str | None
    descending: bool = True
    start: int = Field(default=0, ge=0)
    stop: int = Field(ge=0)
    within: "Recipe" = InNode()

    def evaluate(self, now: "Snapshot") -> Mask:
        ranking = now.ranking(now.select(self.within), self.column, descending=self.descending)
        return now.mask_of(ranking[self.start : self.stop].astype(np.intp))

    def words(self, now: "Snapshot") -> str:
        ranks = f"ranks {self.start + 1:,} to {self.stop:,}" if self.start else f"the first {self.stop:,}"
        if self.column is None:
            return f"{ranks} in the table"
        return f"{ranks} by {bare(self.column)}, {'largest' if self.descending else 'smallest'} first"

    def lasting(self, now: "Snapshot") -> BaseRecipe:
        return self._as_picked(now)  # Or excluding the largest cells would exclude the next largest.

    def walk(self) -> Iterator[BaseRecipe]:
        yield self
        yield from self.within.walk()


Operation = Literal["union", "intersection", "difference"]
_JOINING_WORDS = {"union": " or ", "intersection": " and ", "difference": " but not "}


class Combined(BaseRecipe):
    """A difference is the first part without any of the others."""

    kind: Literal["combined"] = "combined"
    operation: Operation
    parts: list["Recipe"] = Field(min_length=1, max_length=1000)

    @classmethod
    def of(cls, operation: Operation, first: BaseRecipe, *others: BaseRecipe) -> Self:
        start = first.parts if isinstance(first, Combined) and first.operation == operation else [first]
        return cls.model_validate({"operation": operation, "parts": [*start, *others]})

    def evaluate(self, now: "Snapshot") -> Mask:
        combine = {"union": np.logical_or, "intersection": np.logical_and, "difference": np.greater}[self.operation]
        return np.asarray(reduce(combine, map(now.evaluate, self.parts)))

    def words(self, now: "Snapshot") -> str:
        parts = (f"({part.words(now)})" if isinstance(part, Combined) else part.words(now) for part in self.parts)
        return _JOINING_WORDS[self.operation].join(parts)

    def lasting(self, now: "Snapshot") -> BaseRecipe:
        return self.model_copy(update={"parts": [part.lasting(now) for part in self.parts]})

    def rewritten(self, rewrite: Callable[[BaseRecipe], BaseRecipe]) -> BaseRecipe:
        return self.model_copy(update={"parts": [part.rewritten(rewrite) for part in self.parts]})

    def walk(self) -> Iterator[BaseRecipe]:
        yield self
        for part in self.parts:
            yield from part.walk()


Recipe = Annotated[
    InNode | InImage | Range | Gated | Region | Shape | InClass | Picked | Ranked | Combined,
    Field(discriminator="kind"),
]
Ranked.model_rebuild()
Combined.model_rebuild()
