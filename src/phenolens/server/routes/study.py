"""What the study holds, and whether anything has changed."""

from fastapi import APIRouter
from pydantic import BaseModel

from phenolens.columns import X
from phenolens.phenotyping.palette import PALETTE
from phenolens.phenotyping.warming import warm_up
from phenolens.server.context import AllJobs, Now, Work
from phenolens.server.jobs import JobStatus

router = APIRouter()


class ImageEntry(BaseModel):
    name: str
    has_pixels: bool
    outlines: str
    """Changes with a new segmentation, after which a label means another cell."""
    plate: str | None
    well: str | None
    site: str | None
    time: str | None


class StudyInfo(BaseModel):
    name: str
    author: str
    simulated: bool
    images: list[ImageEntry]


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
    records = now.cells.records.values()
    images = [
        ImageEntry(
            name=r.name,
            has_pixels=bool(r.pixels),
            outlines=now.cells.outlines(r.name),
            plate=r.plate,
            well=r.well,
            site=r.site,
            time=r.time,
        )
        for r in records
    ]
    simulated = any(record.pixels and record.pixels.simulated for record in records)
    return StudyInfo(name=work.study.folder.name, author=work.author, simulated=simulated, images=images)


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
