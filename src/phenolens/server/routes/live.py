"""The gallery in which people label cells, and the live model that follows them."""

import threading

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field

from phenolens.phenotyping.classifying import guesses
from phenolens.phenotyping.classifying.gallery import Gallery, gallery
from phenolens.phenotyping.classifying.queues import CellName, Queue, next_cells
from phenolens.phenotyping.scope import Scope
from phenolens.server.context import AllJobs, Now, Work
from phenolens.server.jobs import JobStatus
from phenolens.server.routes.images import Binary
from phenolens.server.routes.models import ApplyRequest, applied

router = APIRouter(prefix="/live")

_retraining = threading.Lock()
"""Whoever waits here then reads the newest labels, so quick typing costs one retraining and not one for each key."""


class GalleryRequest(BaseModel):
    labelling: str
    cells: list[CellName] = Field(default=[], max_length=400)
    scope: Scope = Scope()


class KeepRequest(ApplyRequest):
    labelling: str


@router.post("/queue")
def queue(request: Queue, now: Now) -> list[CellName]:
    return [CellName(image=cell.image, label=cell.label) for cell in now.cells.addresses(next_cells(now, request))]


@router.post("/gallery")
def gallery_cells(request: GalleryRequest, now: Now) -> Gallery:
    return gallery(now, request.labelling, np.array([cell.row(now) for cell in request.cells], np.intp))


@router.post("/forecast")
def forecast(request: GalleryRequest, work: Work) -> guesses.Forecast | None:
    with _retraining:
        now = work.now()
        return guesses.forecast(now, request.labelling, request.scope, [cell.row(now) for cell in request.cells])


@router.get("/colours", response_class=Binary)
def guessed_colours(image: str, labelling: str, work: Work) -> Binary:
    with _retraining:
        return Binary(guesses.guessed_colours(work.now(), image, labelling))


@router.post("/keep")
def keep_guesses(request: KeepRequest, work: Work, jobs: AllJobs) -> JobStatus:
    """The job's result is the labelling's name and any warnings."""
    name, source = work.free_labelling(request.name), request.labelling
    return jobs.start(
        "Keeping predictions",
        lambda runner: applied(guesses.keep_guesses(work, source, name, within=request.node, runner=runner)),
        key=request.model_dump_json(),
    )
