"""From a folder of images to cells: choosing them, seeing how they are read, trying the segmentation, running."""

import base64
import secrets
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel

import phenolens
from phenolens.columns import PREFIX
from phenolens.errors import InputError, Problem
from phenolens.phenotyping.viewing.crops import as_png
from phenolens.pipeline.settings import Inputs, Settings
from phenolens.server.browsing import Entry, Listing, list_folder, places
from phenolens.server.command_line import command_line
from phenolens.server.context import AllJobs, AtDesk
from phenolens.server.desk import Desk, is_vacant
from phenolens.server.jobs import JobStatus
from phenolens.server.routes.images import Png
from phenolens.study.catalogue import is_study
from phenolens.study.records import ImageRecord
from phenolens.tasks.runner import Runner, available_cores
from phenolens.wells import parse_well, plate_shape

if TYPE_CHECKING:
    from phenolens.pipeline.dry_run import DryRun

router = APIRouter(prefix="/start")

_KEPT_READINGS, _PLATES_DRAWN, _PROBLEMS_LISTED = 8, 6, 200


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


class Chosen(BaseModel):
    """As in `Inputs`."""

    paths: list[str] = []
    samples: str | None = None
    markers: str | None = None
    mask: str | None = None
    channels: list[str] | None = None
    pattern: str | None = None
    pixel_size: float | None = None

    def inputs(self, desk: Desk) -> Inputs:
        files = {name: desk.reach(path) for name in ("samples", "markers", "mask") if (path := getattr(self, name))}
        return Inputs(**dict(self) | files | {"paths": [desk.reach(path) for path in self.paths]})


class Choices(BaseModel):
    """As in `Settings`, but None is the default. The settings that are not here stay as in the study's last run."""

    nuclei: str | None = None
    cell_channel: str | None = None
    segmenter: str | None = None
    features: str | None = None
    diameter: str | None = None
    min_diameter: str | None = None
    max_diameter: str | None = None
    cell_radius: str | None = None

    def settings(self, desk: Desk, remembered: Settings) -> Settings:
        from phenolens.pipeline.segmenters import SEGMENTERS

        if self.segmenter and self.segmenter not in (*SEGMENTERS, remembered.segmenter):
            desk.reach(self.segmenter)
        kept = remembered if self.segmenter == remembered.segmenter else replace(remembered, threshold=None)
        return replace(kept, **dict(self))


class ReadWell(BaseModel):
    row: int
    column: int
    name: str
    image: str
    described: bool
    """Whether the plate map has a row for it."""


class ReadPlate(BaseModel):
    name: str
    shape: tuple[int, int]
    wells: list[ReadWell]


class Reading(BaseModel):
    id: str
    study: str
    """Where the study is, or would go."""
    facts: dict[str, str]
    images: list[str]
    plates: list[ReadPlate]
    channels: list[str]
    files: list[str]
    """Those of the first image, if each channel has its own."""
    nuclei: str | None
    """The stain that would be taken for the nuclear one."""
    rgb: bool
    pixel_size: float | None
    needs_segmenting: bool
    remembered: Choices
    problems: list[Problem]
    left_out: list[Problem]
    unlisted: int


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
    outlined: str
    """Like `plain`, a picture as a data URL."""


class Order(BaseModel):
    study: str
    choices: Choices | None
    """None only adds the images."""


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
    return _described(key, study, dry)


@router.get("/readings/{reading}/thumbnail", response_class=Png)
def channel_thumbnail(dry: Read, image: str, channel: str | None = None) -> Png:
    from phenolens.pipeline.previews import glimpse

    return Png(as_png(glimpse(dry.image(image), channel)))


@router.post("/readings/{reading}/try")
def try_segmenting(asked: Try, dry: Read, desk: AtDesk, jobs: AllJobs) -> Tried:
    settings = asked.choices.settings(desk, dry.remembered)
    with jobs.awaited("Trying the segmentation") as runner:
        found = dry.segment(settings, image=asked.image, around=asked.around, defaults=True, runner=runner)
    plain, outlined = (base64.b64encode(as_png(found.picture(outlines=drawn))).decode() for drawn in (False, True))
    return Tried(
        facts=found.facts(),
        colours=found.colours,
        size=(found.record.bounds.width, found.record.bounds.height),
        region=found.region,
        plain=f"data:image/png;base64,{plain}",
        outlined=f"data:image/png;base64,{outlined}",
    )


@router.post("/readings/{reading}/command")
def command(order: Order, dry: Read, desk: AtDesk) -> str:
    settings = order.choices and order.choices.settings(desk, dry.remembered)
    return command_line(_study(order, dry, desk), dry.inputs, settings, defaults=bool(dry.remembered.given))


@router.post("/readings/{reading}/run")
def run(order: Order, dry: Read, desk: AtDesk, jobs: AllJobs) -> JobStatus:
    """The first request that writes to the study. The job's result is its command line."""
    study, settings = _study(order, dry, desk), order.choices and order.choices.settings(desk, dry.remembered)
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
    return study


def _described(key: str, study: Path, dry: "DryRun") -> Reading:
    from phenolens.pipeline.nuclear_stain import find_nuclear_stain, stain_name

    addition, records = dry.addition, dry.addition.pictured
    first, nuclei = records[0] if records else ImageRecord(""), None
    with suppress(InputError):  # Then the page asks.
        nuclei = stain_name(first, find_nuclear_stain(first, None))
    files = [stack[0].name for stack in first.source.files] if records else []
    remembered = {name: str(value) for name, value in dry.remembered.given.items()}
    problems, left_out = addition.problems[:_PROBLEMS_LISTED], addition.left_out[:_PROBLEMS_LISTED]
    return Reading(
        id=key,
        study=str(study),
        facts={heading: text.replace(PREFIX, "") for heading, text in dry.facts().items()},
        images=[record.name for record in records],
        plates=_plates(records),
        channels=list(first.own_channels),
        files=files if len(files) == len(first.own_channels) else [],
        nuclei=nuclei,
        rgb=bool(first.pixels and first.pixels.rgb),
        pixel_size=first.pixel_size,
        needs_segmenting=any(not each.has_own_masks and each.name not in addition.imported for each in records),
        remembered=Choices(**remembered),
        problems=problems,
        left_out=left_out,
        unlisted=len(addition.problems) + len(addition.left_out) - len(problems) - len(left_out),
    )


def _plates(records: list[ImageRecord]) -> list[ReadPlate]:
    plates: dict[str, dict[str, ImageRecord]] = {}
    for record in records:
        if record.well:
            plates.setdefault(record.plate or "", {}).setdefault(record.well, record)
    drawn = []
    for name, firsts in list(plates.items())[:_PLATES_DRAWN]:
        placed = {well: record for text, record in firsts.items() if (well := parse_well(text))}
        wells = [
            ReadWell(**well._asdict(), name=str(well), image=record.name, described=any(record.samples.values()))
            for well, record in placed.items()
        ]
        drawn.append(ReadPlate(name=name, shape=plate_shape(placed), wells=wells))
    return drawn
