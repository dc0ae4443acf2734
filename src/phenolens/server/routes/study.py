"""What the study holds, and whether anything has changed."""

import polars as pl
from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel

import phenolens
from phenolens.columns import IMAGE, PREFIX, X
from phenolens.errors import InputError, Problem
from phenolens.phenotyping.palette import PALETTE
from phenolens.phenotyping.plots.warming import warm_up
from phenolens.server.context import AllJobs, Now, Work, WorkIfAny
from phenolens.server.jobs import JobStatus
from phenolens.study.study import UNFINISHED

router = APIRouter()

_REPORT = "report.html"
_PROBLEMS_LISTED = 200


class StudyInfo(BaseModel):
    name: str
    author: str
    simulated: bool
    images: int
    first_image: str | None
    has_pixels: bool
    has_wells: bool
    unmeasured: int
    """Images whose cells have not been looked for."""
    unfinished: bool
    """Whether the latest run has not come to its end."""


class Summary(BaseModel):
    folder: str
    facts: dict[str, str]
    problems: list[Problem]
    unlisted: int
    has_report: bool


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

    has_study: bool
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
        first_image=next(iter(now.cells.index.counts[IMAGE].head(1)), None),
        has_pixels=bool(contents.sizes),
        has_wells=contents.wells > 0,
        unmeasured=now.cells.index.counts["cells"].null_count(),
        unfinished=bool(work.study.setting(UNFINISHED)),
    )


@router.get("/study/summary")
def summary(work: Work) -> Summary:
    overview = phenolens.info(work.study)
    return Summary(
        folder=str(work.study.folder),
        facts={heading: text.replace(PREFIX, "") for heading, text in overview.facts().items()},
        problems=overview.problems[:_PROBLEMS_LISTED],
        unlisted=len(overview.problems[_PROBLEMS_LISTED:]),
        has_report=(work.study.folder / _REPORT).is_file(),
    )


@router.get("/study/report", response_class=FileResponse)
def run_report(work: Work) -> FileResponse:
    if not (work.study.folder / _REPORT).is_file():
        raise InputError("There is no report until the cells have been found.")
    return FileResponse(work.study.folder / _REPORT)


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
def warm_caches(work: Work) -> None:
    warm_up(work.now())


@router.get("/status")
def status(work: WorkIfAny, jobs: AllJobs) -> Status:
    if work is None:
        return Status(has_study=False, data_revision=0, edit_revision=0, undo=None, redo=None, jobs=jobs.statuses())
    data, edits = work.study.revision()
    undo, redo = (work.describe(stack[-1]) if stack else None for stack in work.history())
    return Status(has_study=True, data_revision=data, edit_revision=edits, undo=undo, redo=redo, jobs=jobs.statuses())


@router.delete("/jobs/{job}", status_code=204)
def cancel_job(job: int, jobs: AllJobs) -> None:
    jobs.cancel(job)
