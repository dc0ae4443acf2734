"""The kinds of thing that a person does, as the study's log stores them."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints

from phenolens.columns import bare
from phenolens.errors import counted
from phenolens.phenotyping.anchors import CellSet
from phenolens.phenotyping.recipes import Recipe
from phenolens.phenotyping.scales import ScaleName

if TYPE_CHECKING:
    from phenolens.phenotyping.tree import Tree

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Note = Annotated[str, StringConstraints(max_length=20_000)]
Colour = Annotated[str, StringConstraints(pattern=r"^#[0-9a-fA-F]{6}$")]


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

    def words(self, tree: "Tree") -> str:
        return f"computing “{bare(self.name)}”"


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
    for change in (NewNode, NodeUpdate, NodeDeletion, Gate, Label, NewLabelling, Correction, CellNote, ChannelGroup)
}
