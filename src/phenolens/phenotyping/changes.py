"""The kinds of thing that a person does, as the study's log stores them."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints, model_validator

from phenolens.columns import bare
from phenolens.errors import counted, listing
from phenolens.learning.clustering.model import Clustering
from phenolens.phenotyping.anchors import CellSet
from phenolens.phenotyping.recipes import BaseRecipe, InClass, Recipe
from phenolens.phenotyping.scales import ScaleName
from phenolens.study.edits import STEP

if TYPE_CHECKING:
    from phenolens.phenotyping.tree import Tree

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Note = Annotated[str, StringConstraints(max_length=20_000)]
Colour = Annotated[str, StringConstraints(pattern=r"^#[0-9a-fA-F]{6}$")]
WellRole = Literal["positive", "negative", "sample", "omitted"]

CLUSTER = "cluster"


class Change(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    kind: ClassVar[str]

    def words(self, tree: "Tree") -> str:
        """What was done, to follow "Undo"."""
        return self.kind


class NewNode(Change):
    """The node's id is that of this entry in the log."""

    kind = "node"
    parent: int
    name: Name
    colour: Colour
    note: Note
    recipe: Recipe
    exclusion: bool

    def words(self, tree: "Tree") -> str:
        return f"{'excluding' if self.exclusion else 'adding'} “{self.name}”"


class NodeUpdate(Change):
    kind = "node update"
    node: int
    name: Name | None = None
    colour: Colour | None = None
    note: Note | None = None

    def words(self, tree: "Tree") -> str:
        verb = "renaming" if self.name else "recolouring" if self.colour else "the note on"
        return f"{verb} “{tree.definition(self.node).name}”"


class NodeDeletion(Change):
    """Names each node that the person saw go, so that one which someone else adds meanwhile is kept."""

    kind = "node deletion"
    nodes: list[int]

    def words(self, tree: "Tree") -> str:
        return f"deleting “{tree.definition(self.nodes[0]).name}”"


class Gate(Change):
    """`threshold` is in the feature's own units, and `scale` is what it was set on. No `image` means all."""

    kind = "gate"
    feature: str
    image: str | None = None
    threshold: float
    scale: ScaleName = "log"

    def words(self, tree: "Tree") -> str:
        return f"the gate on {self.feature}"


class Label(Change):
    """A person's class for some cells. With no `name`, the class is again what it was before any person's."""

    kind = "label"
    labelling: Name
    name: Name | None
    cells: list[CellSet]

    def words(self, tree: "Tree") -> str:
        cells = counted(sum(len(each.labels) for each in self.cells), "cell")
        return f"labelling {cells} “{self.name}”" if self.name else f"restoring the {bare(self.labelling)} of {cells}"


class NewLabelling(Change):
    """A method's classes, which replace any earlier ones of that name. People's labels stay on top of them.

    `method`, `settings` and `within` are enough to compute it again, on this study or another.
    """

    kind = "labelling"
    name: Name
    method: str
    settings: dict[str, JsonValue]
    within: Recipe
    classes: list[Name]
    colours: list[Colour]
    output: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]+$")]
    outlines: dict[str, str]
    parents: dict[Name, Name] = {}
    """The class that each subclass belongs to, where its name does not spell that out."""

    def words(self, tree: "Tree") -> str:
        return f"computing “{bare(self.name)}”"

    def means_the_same_as(self, other: "NewLabelling") -> bool:
        """Whether a class of one is that class of the other. A cluster's number means nothing beyond its own fit."""
        same_names = (self.method, self.classes) == (other.method, other.classes)
        return same_names and (self.method != CLUSTER or self.settings == other.settings)


class ClassEdit(Change):
    """A change to a labelling's classes. The nodes and the selections that name them follow it."""

    labelling: Name

    def successors(self, name: str) -> list[str]:
        """The classes that now hold a class's cells; the first is the class itself, under its new name."""
        return [name]

    def follow(self, recipe: BaseRecipe) -> BaseRecipe:
        def rewrite(part: BaseRecipe) -> BaseRecipe:
            if not isinstance(part, InClass) or part.labelling != self.labelling:
                return part
            heirs = (self.successors(name)[: 1 if part.subclasses else None] for name in part.classes)
            return part.model_copy(update={"classes": list(dict.fromkeys(name for own in heirs for name in own))})

        return recipe.rewritten(rewrite)


class ClassUpdate(ClassEdit):
    """New names, by the old ones, and colours, by the new ones. Classes that get one name are merged."""

    kind = "class update"
    names: dict[str, Name] = {}
    colours: dict[str, Colour] = {}

    def successors(self, name: str) -> list[str]:
        return [self.names.get(name, name)]

    def words(self, tree: "Tree") -> str:
        return f"{'renaming' if self.names else 'recolouring'} “{listing(self.names or self.colours, 3)}”"


class ClassSplit(ClassEdit):
    """The computed cells of `parent` go to `classes`, one for each of the model's clusters."""

    kind = "class split"
    parent: Name
    classes: list[Name]
    colours: list[Colour]
    model: Clustering

    @model_validator(mode="after")
    def _a_class_for_each_cluster(self) -> "ClassSplit":
        if not len(self.classes) == len(self.colours) == self.model.fitted.size:
            raise ValueError("there must be a class and a colour for each cluster")
        return self

    def successors(self, name: str) -> list[str]:
        return [name, *self.classes] if name == self.parent else [name]

    def words(self, tree: "Tree") -> str:
        return f"splitting “{self.parent}”"


class LabellingDeletion(Change):
    kind = "labelling deletion"
    labelling: Name

    def words(self, tree: "Tree") -> str:
        return f"deleting the labelling “{bare(self.labelling)}”"


class Step(Change):
    """Several entries that stand, and are undone, as one."""

    kind = STEP
    doing: str
    parts: list[int]

    def words(self, tree: "Tree") -> str:
        return self.doing


class Correction(Change):
    """A person's value for one cell. With no `value`, the measured one stands again."""

    kind = "correction"
    feature: str
    value: float | None
    cell: CellSet

    def words(self, tree: "Tree") -> str:
        return f"{'restoring' if self.value is None else 'correcting'} {self.feature} of cell {self.cell.labels[0]}"


class CellNote(Change):
    kind = "cell note"
    note: Note
    cell: CellSet

    def words(self, tree: "Tree") -> str:
        return f"the note on cell {self.cell.labels[0]}"


class WellMark(Change):
    """The part that wells play in a screen, on one plate or on all. With no `role`, the plate map says again."""

    kind = "well mark"
    plate: str | None
    wells: list[str]
    role: WellRole | None

    def words(self, tree: "Tree") -> str:
        return f"marking {listing(self.wells, 3)} as {self.role}" if self.role else "clearing the marks of wells"


class ChannelStyle(BaseModel):
    """How a channel is shown. With no `range`, each image gets its automatic one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    colour: Colour
    range: tuple[float, float] | None = None
    opacity: float = Field(default=1, ge=0, le=1)
    visible: bool = True


class ChannelGroup(Change):
    """Replaces any group of the same name. With no `channels`, it deletes that group."""

    kind = "channel group"
    name: Name
    channels: list[ChannelStyle]
    blending: Literal["additive", "alpha", "multiply"] = "additive"


KINDS: dict[str, type[Change]] = {
    change.kind: change
    for change in (
        *(NewNode, NodeUpdate, NodeDeletion, Gate, Label, Correction, CellNote, WellMark, ChannelGroup),
        *(NewLabelling, ClassUpdate, ClassSplit, LabellingDeletion, Step),
    )
}
