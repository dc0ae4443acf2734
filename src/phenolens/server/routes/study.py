"""What the study holds, and whether anything has changed."""

import polars as pl
from fastapi import APIRouter, Response
from pydantic import BaseModel

from phenolens.columns import X
from phenolens.phenotyping.palette import PALETTE
from phenolens.phenotyping.plots.warming import warm_up
from phenolens.server.context import AllJobs, Now, Work
from phenolens.server.jobs import JobStatus

router = APIRouter()


class StudyInfo(BaseModel):
    name: str
    author: str
    simulated: bool
    images: int
    first_image: str | None
    has_pixels: bool
    has_wells: bool


class ImageList(BaseModel):
    """An element for each image. The page draws its first image without waiting for these."""

    name: list[str]
    has_pixels: list[bool]
    outlines: list[str]
    """Changes with a new segmentation, after which a label means another cell."""
    plate: list[str | None]
    well: list[str | None]
    site: list[str | None]
    time: list[str | None]


class Columns(BaseModel):
    features: list[str]
    markers: list[str]
    """The features that plots start from."""
    channel_features: dict[str, str]
    """For each measured channel, the feature that is its mean."""
    labellings: list[str]
    categories: list[str]
    has_positions: bool
    winsorised: list[str]
    """The features whose exported values differ from those in the page."""
    colours: list[str]
    """Those that nodes and classes are offered."""


class Status(BaseModel):
    """The page asks for this every second, and fetches again what depends on a number that has moved."""

    data_revision: int
    edit_revision: int
    undo: str | None
    """What this author would undo, in words."""
    redo: str | None
    jobs: list[JobStatus]


@router.get("/study")
def study(work: Work, now: Now) -> StudyInfo:
    contents = now.cells.index.contents
    return StudyInfo(
        name=work.study.folder.name,
        author=work.author,
        simulated=contents.simulated,
        images=contents.images,
        first_image=next(iter(now.cells.records), None),
        has_pixels=bool(contents.sizes),
        has_wells=contents.wells > 0,
    )


@router.get("/study/images", response_model=ImageList)
def image_list(now: Now) -> Response:
    """Encoded by polars, as the list may be of a hundred plates."""
    table = now.cells.index.traits.select(pl.col(name).implode() for name in ImageList.model_fields)
    return Response(table.write_ndjson(), media_type="application/json")


@router.get("/columns")
def columns(now: Now) -> Columns:
    cells = now.cells
    return Columns(
        features=cells.features,
        markers=cells.markers,
        channel_features=cells.channel_features,
        labellings=now.labellings,
        categories=cells.categories,
        has_positions=X in cells.schema,
        winsorised=cells.winsorised,
        colours=list(PALETTE),
    )


@router.post("/warm-up", status_code=204)
def warm_caches(now: Now) -> None:
    warm_up(now)


@router.get("/status")
def status(work: Work, jobs: AllJobs) -> Status:
    data, edits = work.study.revision()
    undo, redo = (work.describe(stack[-1]) if stack else None for stack in work.history())
    return Status(data_revision=data, edit_revision=edits, undo=undo, redo=redo, jobs=jobs.statuses())


@router.delete("/jobs/{job}", status_code=204)
def cancel_job(job: int, jobs: AllJobs) -> None:
    jobs.cancel(job)
