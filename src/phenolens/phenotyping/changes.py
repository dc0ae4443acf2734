"""The kinds of thing that a person does, as the study's log stores them."""

from typing import Annotated, ClassVar

from pydantic import BaseModel, ConfigDict, StringConstraints

from phenolens.phenotyping.anchors import CellSet
from phenolens.phenotyping.recipes import Recipe
from phenolens.phenotyping.scales import ScaleName

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Note = Annotated[str, StringConstraints(max_length=20_000)]
Colour = Annotated[str, StringConstraints(pattern=r"^#[0-9a-fA-F]{6}$")]


class Change(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    kind: ClassVar[str]


class NewNode(Change):
    """The node's id is that of this entry in the log."""

    kind = "node"
    parent: int
    name: Name
    colour: Colour
    note: Note
    recipe: Recipe
    exclusion: bool


class NodeUpdate(Change):
    kind = "node update"
    node: int
    name: Name | None = None
    colour: Colour | None = None
    note: Note | None = None


class NodeDeletion(Change):
    """Names each node that the person saw go, so that one which someone else adds meanwhile is kept."""

    kind = "node deletion"
    nodes: list[int]


class Gate(Change):
    """`threshold` is in the feature's own units, and `scale` is what it was set on. No `image` means all."""

    kind = "gate"
    feature: str
    image: str | None = None
    threshold: float
    scale: ScaleName = "log"


class Label(Change):
    """A person's class for some cells. With no `name`, the class is again what it was before any person's."""

    kind = "label"
    labelling: Name
    name: Name | None
    cells: list[CellSet]


class Correction(Change):
    """A person's value for one cell. With no `value`, the measured one stands again."""

    kind = "correction"
    feature: str
    value: float | None
    cell: CellSet


class CellNote(Change):
    kind = "cell note"
    note: Note
    cell: CellSet


KINDS: dict[str, type[Change]] = {
    change.kind: change for change in (NewNode, NodeUpdate, NodeDeletion, Gate, Label, Correction, CellNote)
}
