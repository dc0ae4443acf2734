"""What the page says about new images, and what it is told of how they were read."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from phenolens.columns import PREFIX
from phenolens.errors import InputError, Problem
from phenolens.pipeline.settings import Inputs, Settings
from phenolens.server.desk import Desk
from phenolens.study.records import ImageRecord
from phenolens.study.steps import MEASURE
from phenolens.wells import parse_well, plate_shape

if TYPE_CHECKING:
    from phenolens.pipeline.dry_run import DryRun

_PLATES_DRAWN, _PROBLEMS_LISTED = 6, 200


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
        given: dict[str, Any] = dict(self) | files | {"paths": [desk.reach(path) for path in self.paths]}
        return Inputs(**given)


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
        from phenolens.pipeline.segmenters import SEGMENTERS, WATERSHED

        settings = replace(remembered, **dict(self))
        if self.segmenter and self.segmenter not in (*SEGMENTERS, remembered.segmenter):
            settings = replace(settings, segmenter=str(desk.reach(self.segmenter)))
        return settings if self.segmenter == WATERSHED else replace(settings, threshold=None)

    @classmethod
    def of(cls, settings: Settings) -> "Choices":
        from phenolens.pipeline.segmenters import choose

        # A threshold implies the watershed.
        named = replace(settings, segmenter=choose(settings).name) if settings.threshold else settings
        return cls(**{name: str(value) for name, value in named.given.items()})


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


class Earlier(BaseModel):
    """What an earlier plate of the study has and the new one lacks, as in `Chosen`."""

    channels: list[str] | None
    pixel_size: float | None


class Reading(BaseModel):
    id: str
    study: str
    """Where the study is, or would go."""
    facts: dict[str, str]
    images: list[str]
    plates: list[ReadPlate]
    channels: list[str]
    other_panels: list[str]
    """The images whose channels are not the first one's."""
    earlier: Earlier | None
    files: list[str]
    """Those of the first image, if each channel has its own."""
    nuclei: str | None
    """The stain that would be taken for the nuclear one."""
    rgb: bool
    pixel_size: float | None
    needs_segmenting: bool
    others: int
    """How many more images the study has cells in. A run's settings hold for them too."""
    remembered: Choices
    problems: list[Problem]
    left_out: list[Problem]
    unlisted: int


def describe_reading(key: str, study: Path, dry: "DryRun") -> Reading:
    from phenolens.pipeline.nuclear_stain import find_nuclear_stain, stain_name

    addition, records = dry.addition, dry.addition.pictured
    first, nuclei = records[0] if records else ImageRecord(""), None
    with suppress(InputError):  # Then the page asks.
        nuclei = stain_name(first, find_nuclear_stain(first, None))
    files = [stack[0].name for stack in first.source.files] if records else []
    problems, left_out = addition.problems[:_PROBLEMS_LISTED], addition.left_out[:_PROBLEMS_LISTED]
    return Reading(
        id=key,
        study=str(study),
        facts={heading: text.replace(PREFIX, "") for heading, text in dry.facts().items()},
        images=[record.name for record in records],
        plates=_plates(records),
        channels=list(first.own_channels),
        other_panels=[record.name for record in records if set(record.own_channels) != set(first.own_channels)],
        earlier=_earlier(dry),
        files=files if len(files) == len(first.own_channels) else [],
        nuclei=nuclei,
        rgb=bool(first.pixels and first.pixels.rgb),
        pixel_size=first.pixel_size,
        needs_segmenting=bool({each.name for each in records if not each.has_own_masks} - addition.with_cells),
        others=sum(MEASURE in done and name not in addition.records for name, done in addition.current.items()),
        remembered=Choices.of(dry.remembered),
        problems=problems,
        left_out=left_out,
        unlisted=len(addition.problems) + len(addition.left_out) - len(problems) - len(left_out),
    )


def _earlier(dry: "DryRun") -> Earlier | None:
    from phenolens.pipeline.later_plates import new_and_earlier

    if not (pair := new_and_earlier(dry.addition)):
        return None
    new, earlier = pair
    channels = None if set(new.own_channels) == set(earlier.own_channels) else list(earlier.own_channels)
    return Earlier(channels=channels, pixel_size=None if new.pixel_size else earlier.pixel_size)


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
