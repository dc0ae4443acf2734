"""People's labels, corrections, notes and gates, and taking them back."""

from fastapi import APIRouter
from pydantic import BaseModel

from phenolens.phenotyping.changes import Gate
from phenolens.phenotyping.recipes import Recipe
from phenolens.server.context import Work

router = APIRouter()


class LabelRequest(BaseModel):
    recipe: Recipe
    labelling: str
    name: str | None


class CorrectionRequest(BaseModel):
    image: str
    label: int
    feature: str
    value: float | None


class NoteRequest(BaseModel):
    image: str
    label: int
    note: str


@router.post("/labels", status_code=204)
def label(request: LabelRequest, work: Work) -> None:
    work.label(**dict(request))


@router.post("/corrections", status_code=204)
def correct(request: CorrectionRequest, work: Work) -> None:
    work.correct(**dict(request))


@router.post("/notes", status_code=204)
def annotate(request: NoteRequest, work: Work) -> None:
    work.annotate(**dict(request))


@router.post("/gates", status_code=204)
def set_gate(gate: Gate, work: Work) -> None:
    work.set_gate(**dict(gate))


@router.post("/undo")
def undo(work: Work) -> str:
    return work.describe(work.undo())


@router.post("/redo")
def redo(work: Work) -> str:
    return work.describe(work.redo())
