"""From a folder of images to cells: choosing them, seeing how they are read, trying the segmentation, running."""

import os
import secrets
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel

import phenolens
from phenolens.errors import InputError
from phenolens.phenotyping.viewing.crops import as_png
from phenolens.pipeline.settings import Settings
from phenolens.server.browsing import Entry, Listing, list_folder, places
from phenolens.server.command_line import command_line
from phenolens.server.context import AllJobs, AtDesk
from phenolens.server.desk import Desk
from phenolens.server.jobs import JobStatus
from phenolens.server.readings import Choices, Chosen, Reading, describe_reading
from phenolens.server.routes.images import Png
from phenolens.study.catalogue import is_study
from phenolens.study.opening import is_vacant
from phenolens.tasks.runner import Runner, available_cores

if TYPE_CHECKING:
    from phenolens.pipeline.dry_run import DryRun

router = APIRouter(prefix="/start")

_KEPT_READINGS = 8
_SMALL_NUCLEI = 12  # Pixels across. Lines of a whole pixel would hide them.


class Surroundings(BaseModel):
    folder: Entry
    """The one that the server was started on."""
    exists: bool
    confined: bool
    may_switch: bool
    """Whether another study may be opened or made."""
    studies: list[Entry]
    places: list[Entry]
    example: str


class Try(BaseModel):
    choices: Choices
    image: str | None = None
    around: tuple[int, int] | None = None


class Tried(BaseModel):
    facts: dict[str, str]
    colours: str
    size: tuple[int, int]
    """The whole image's width and height."""
    region: tuple[int, int, int, int]
    plain: str
    """A picture as a data URL, like the next two."""
    outlined: str
    enlarged: str
    enlarged_width: int


class Order(BaseModel):
    study: str
    choices: Choices | None
    """None only adds the images."""

    def settings(self, dry: "DryRun", desk: Desk) -> Settings | None:
        return self.choices.settings(desk, dry.remembered) if self.choices else None


class Folder(BaseModel):
    path: str


def _reading(reading: str, request: Request) -> "DryRun":
    found: DryRun | None = request.app.state.readings.get(reading)
    if found is None:
        raise InputError("The server no longer has these images at hand. Load the page again.")
    return found


Read = Annotated["DryRun", Depends(_reading)]


@router.get("")
def surroundings(desk: AtDesk) -> Surroundings:
    return Surroundings(
        folder=Entry.of(desk.started_on),
        exists=desk.started_on.exists(),
        confined=desk.confined,
        may_switch=desk.may_switch,
        studies=list(map(Entry.of, desk.studies_nearby())),
        places=places(desk),
        example=str(desk.example),
    )


@router.get("/folder")
def folder_listing(path: str, desk: AtDesk, containing: str = "") -> Listing:
    return list_folder(desk, path, containing)


@router.post("/open", status_code=204)
def open_study(folder: Folder, desk: AtDesk) -> None:
    desk.open(desk.reach(folder.path))


@router.post("/example")
def simulate_example(desk: AtDesk, jobs: AllJobs) -> Chosen:
    from phenolens.simulate import TRANSLOCATION, Plate

    desk.require_switchable()
    with jobs.awaited("Simulating a plate"):
        files = Plate(channels=TRANSLOCATION).write(desk.example)
    return Chosen(paths=[str(files.images)], samples=str(files.plate_map), channels=list(files.channels))


@router.post("/readings")
def read(chosen: Chosen, request: Request, desk: AtDesk, jobs: AllJobs) -> Reading:
    """New images go into the open study, unless that is simulated."""
    inputs = chosen.inputs(desk)
    study = desk.place_for_study(inputs.path_list) if inputs.path_list and desk.may_switch else None
    study = study or desk.workspace.study.folder
    with jobs.awaited("Reading the images") as runner:
        dry = phenolens.dry_run(study, inputs, runner=runner)
    for record in dry.addition.records.values():  # A link or a LoadData table may lead elsewhere.
        known = dry.addition.known.get(record.name)
        for path in set(record.paths) - set(known.paths if known else ()):
            desk.reach(path)
    readings, key = request.app.state.readings, secrets.token_hex(8)
    readings[key] = dry
    for old in list(readings)[:-_KEPT_READINGS]:
        readings.pop(old, None)
    return describe_reading(key, study, dry)


@router.get("/readings/{reading}/thumbnail", response_class=Png)
def channel_thumbnail(dry: Read, image: str, channel: str | None = None) -> Png:
    from phenolens.pipeline.previews import glimpse

    return Png(as_png(glimpse(dry.image(image), channel)))


@router.post("/readings/{reading}/try")
def try_segmenting(asked: Try, dry: Read, desk: AtDesk, jobs: AllJobs) -> Tried:
    from phenolens.report.page import picture_uri

    settings = asked.choices.settings(desk, dry.remembered)
    with jobs.awaited("Trying the segmentation") as runner:
        found = dry.segment(settings, image=asked.image, around=asked.around, defaults=True, runner=runner)
    factor = 2 if (found.diameter or 0) < _SMALL_NUCLEI else 1
    return Tried(
        facts=found.facts(),
        colours=found.colours,
        size=(found.record.bounds.width, found.record.bounds.height),
        region=found.region,
        plain=picture_uri(found.picture(factor, outlines=False)),
        outlined=picture_uri(found.picture(factor)),
        enlarged=picture_uri(found.picture(factor + 1)),
        enlarged_width=found.region.width * (factor + 1),
    )


@router.post("/readings/{reading}/command")
def command(order: Order, dry: Read, desk: AtDesk) -> str:
    settings = order.settings(dry, desk)
    return command_line(_study(order, dry, desk), dry.inputs, settings, defaults=bool(dry.remembered.given))


@router.post("/readings/{reading}/run")
def run(order: Order, dry: Read, desk: AtDesk, jobs: AllJobs) -> JobStatus:
    """The first request that writes to the study. The job's result is its command line."""
    study, settings = _study(order, dry, desk), order.settings(dry, desk)
    line = command(order, dry, desk)

    def work(runner: Runner) -> str:
        runner = replace(runner, workers=available_cores())  # The page only waits meanwhile.
        try:
            if settings:
                phenolens.run(study, dry.inputs, settings, defaults=True, runner=runner)
            else:
                phenolens.add(study, dry.inputs, runner=runner)
        finally:
            if is_study(study):
                desk.open(study)
        return line

    return jobs.start("Finding cells" if settings else "Adding images", work, key="run")


def _study(order: Order, dry: "DryRun", desk: Desk) -> Path:
    if dry.study:
        return dry.study.folder
    if desk.has_study and Path(order.study) == desk.workspace.study.folder:  # An earlier try has made it.
        return desk.workspace.study.folder
    desk.require_switchable()
    suggested = desk.place_for_study(dry.inputs.path_list)
    study = suggested if Path(order.study) == suggested else desk.reach(order.study)
    if not is_vacant(study):
        raise InputError(f"{study} is in use already. Choose a new or empty folder for the study.")
    above = next(folder for folder in (study, *study.parents) if os.path.exists(folder))  # noqa: PTH110
    if not (above.is_dir() and os.access(above, os.W_OK)):
        raise InputError(f"Nothing can be written in {above}. Choose another folder for the study.")
    return study
