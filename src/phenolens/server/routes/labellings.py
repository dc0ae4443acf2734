"""Labellings: their classes, editing them, and making them from files, rules and nodes."""

from contextlib import nullcontext

from fastapi import APIRouter
from pydantic import BaseModel

from phenolens.phenotyping.classes import editing
from phenolens.phenotyping.classes.counts import ClassList, class_list
from phenolens.phenotyping.classes.importing import import_labelling
from phenolens.phenotyping.classes.reasons import Reason, explain
from phenolens.phenotyping.gating.rules import gate
from phenolens.phenotyping.outcome import Outcome
from phenolens.phenotyping.scales import ScaleName
from phenolens.phenotyping.scope import Scope
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.server.context import Now, Work
from phenolens.server.uploads import Upload, on_disk

router = APIRouter(prefix="/labellings")


class Made(BaseModel):
    labelling: str
    notes: list[str]

    @classmethod
    def of(cls, outcome: Outcome) -> "Made":
        return cls(labelling=outcome.labelling.name, notes=outcome.notes)


class OneLabelling(BaseModel):
    labelling: str

    def is_gone(self, now: Snapshot) -> bool:
        """After a deletion or an undo, a page asks once more before it has the new list of labellings."""
        return self.labelling not in now.labellings


class ClassListRequest(OneLabelling):
    scope: Scope


class ReasonRequest(OneLabelling):
    image: str
    label: int


class MergeRequest(OneLabelling):
    names: list[str]
    into: str


class RecolourRequest(OneLabelling):
    name: str
    colour: str


class FromNodesRequest(BaseModel):
    name: str
    nodes: list[int]


class FromFileRequest(BaseModel):
    name: str
    table: Upload
    column: str | None = None


class FromRulesRequest(BaseModel):
    name: str
    rules: Upload | None = None
    gates: Upload | None = None
    scale: ScaleName | None = None
    accept_proposed: bool = False


@router.post("/classes")
def list_classes(request: ClassListRequest, now: Now) -> ClassList | None:
    return None if request.is_gone(now) else class_list(now, request.labelling, request.scope.shown(now))


@router.post("/reason")
def reason(request: ReasonRequest, now: Now) -> Reason | None:
    return None if request.is_gone(now) else explain(now, **dict(request))


@router.post("/merge", status_code=204)
def merge(request: MergeRequest, work: Work) -> None:
    """One class is renamed."""
    editing.merge_classes(work, **dict(request))


@router.post("/recolour", status_code=204)
def recolour(request: RecolourRequest, work: Work) -> None:
    editing.recolour_class(work, **dict(request))


@router.post("/nodes", status_code=204)
def make_nodes(request: OneLabelling, work: Work) -> None:
    editing.make_nodes(work, request.labelling)


@router.post("/delete", status_code=204)
def delete(request: OneLabelling, work: Work) -> None:
    editing.delete_labelling(work, request.labelling)


@router.post("/from-nodes")
def from_nodes(request: FromNodesRequest, work: Work) -> Made:
    return Made.of(editing.labels_from_nodes(work, **dict(request)))


@router.post("/from-file")
def from_file(request: FromFileRequest, work: Work) -> Made:
    with on_disk(request.table) as table:
        return Made.of(import_labelling(work, table, name=request.name, column=request.column))


@router.post("/from-rules")
def from_rules(request: FromRulesRequest, work: Work) -> Made:
    """Without rules, the labelling's own are applied to today's gates."""
    with (
        on_disk(request.rules) if request.rules else nullcontext() as rules,
        on_disk(request.gates) if request.gates else nullcontext() as gates,
    ):
        made = gate(
            work, rules, name=request.name, gates=gates, scale=request.scale, accept_proposed=request.accept_proposed
        )
    return Made.of(made)
