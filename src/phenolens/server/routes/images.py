"""An image's pixels: tiles, contrast, saved groups of channels, and pictures of single cells."""

from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Depends, Query, Response
from fastapi.exceptions import RequestValidationError
from numpy.typing import NDArray
from pydantic import BaseModel, TypeAdapter, ValidationError

from phenolens.columns import is_predicted
from phenolens.imaging.stains import nuclear_channel
from phenolens.phenotyping.changes import ChannelGroup, ChannelStyle
from phenolens.phenotyping.viewing.channel_groups import channel_groups
from phenolens.phenotyping.viewing.contrast import Contrast
from phenolens.phenotyping.viewing.crops import as_png, crop
from phenolens.phenotyping.viewing.slides import Slide, open_slide
from phenolens.server.context import AllJobs, Now, Work
from phenolens.server.jobs import JobStatus
from phenolens.study.pyramids import TILE, Pyramid
from phenolens.study.study import RUN

router = APIRouter()
_STYLES = TypeAdapter(list[ChannelStyle])


def _slide(image: str, now: Now) -> Slide:
    return open_slide(now.cells, image)


def _styles(channels: Annotated[str, Query(description="A JSON list of ChannelStyle.")]) -> list[ChannelStyle]:
    try:
        return _STYLES.validate_json(channels)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


OpenSlide = Annotated[Slide, Depends(_slide)]
Styles = Annotated[list[ChannelStyle], Depends(_styles)]


class Binary(Response):
    """An array's elements, little-endian and row by row."""

    media_type = "application/octet-stream"

    def render(self, content: NDArray[Any]) -> bytes:
        return content.astype(np.dtype(content.dtype).newbyteorder("<"), copy=False).tobytes()


class Png(Response):
    media_type = "image/png"


class ZoomLevel(BaseModel):
    width: int
    height: int
    scale_x: float
    scale_y: float


class ImageInfo(BaseModel):
    name: str
    channels: list[str]
    attached_channels: list[str]
    predicted_channels: list[str]
    nuclear_channel: str | None
    rgb: bool
    pixel_size: float | None
    tile_size: int
    tile_type: Literal["uint8", "uint16", "float32"]
    levels: list[ZoomLevel]
    """Empty for a cell table alone."""
    mask_levels: list[ZoomLevel]
    compartments: list[str]
    wants_building: bool


def zoom_levels(pyramid: Pyramid | None) -> list[ZoomLevel]:
    return [ZoomLevel(**level._asdict()) for level in pyramid.levels] if pyramid else []


@router.get("/image")
def image_info(slide: OpenSlide, work: Work) -> ImageInfo:
    record, pixels = slide.record, slide.record.pixels
    segmented = (work.study.setting(RUN) or {}).get("nuclei")
    return ImageInfo(
        name=record.name,
        channels=list(record.channels) if pixels else [],
        attached_channels=list(record.attached_channels),
        predicted_channels=list(filter(is_predicted, record.channels)),
        nuclear_channel=segmented if segmented in record.channels else nuclear_channel(record.channels),
        rgb=bool(pixels and pixels.rgb),
        pixel_size=record.pixel_size,
        tile_size=TILE,
        tile_type=slide.tile_type,
        levels=zoom_levels(slide.image if pixels else None),
        mask_levels=zoom_levels(slide.mask()),
        compartments=list(slide.masks),
        wants_building=slide.wants_building,
    )


@router.post("/image/levels")
def build_levels(slide: OpenSlide, jobs: AllJobs) -> JobStatus:
    return jobs.start(f"Building zoom levels of {slide.record.name}", slide.build)


@router.get("/image/tile", response_class=Binary)
def pixel_tile(slide: OpenSlide, level: int, column: int, row: int, channel: int) -> Binary:
    return Binary(slide.pixel_tile(level, column, row, channel))


@router.get("/image/cell-tile", response_class=Binary)
def cell_tile(slide: OpenSlide, level: int, column: int, row: int, compartment: str | None = None) -> Binary:
    return Binary(slide.cell_tile(level, column, row, compartment))


@router.get("/image/contrast")
def channel_contrast(slide: OpenSlide, channel: int) -> Contrast:
    return slide.contrast(channel)


@router.get("/crop", response_class=Png)
def cell_crop(
    slide: OpenSlide,
    label: int,
    channels: Styles,
    size: Annotated[int, Query(ge=8, le=1024)] = 128,
    outline: bool = True,
) -> Png:
    return Png(as_png(crop(slide, label, channels, size=size, outline=outline)))


@router.get("/channel-groups")
def saved_groups(now: Now) -> list[ChannelGroup]:
    return channel_groups(now)


@router.post("/channel-groups", status_code=204)
def save_group(group: ChannelGroup, work: Work) -> None:
    work.save(ChannelGroup, **dict(group))
