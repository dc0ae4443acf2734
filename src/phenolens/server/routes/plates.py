"""The plate browser: heat maps, a well's sites and cells, marks on wells, and the ruler."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from phenolens.phenotyping.cells import CellAddress
from phenolens.phenotyping.changes import WellRole
from phenolens.phenotyping.scales import ScaleName
from phenolens.phenotyping.viewing.crops import as_png
from phenolens.screening.controls import mark_wells, usual_controls
from phenolens.screening.doses import dose_columns
from phenolens.screening.layout import layout_of
from phenolens.screening.montage import site_picture
from phenolens.screening.plate_views import PlateView, plate_view, well_gallery
from phenolens.screening.ruler import Line, ruler
from phenolens.server.context import Now, Work
from phenolens.server.routes.images import OpenSlide, Png, Styles

router = APIRouter()


class PlateMap(BaseModel):
    columns: dict[str, list[str]]
    """Each column that describes wells, with its commonest values."""
    controls: dict[str, str]
    """By role, the `COL=VAL` that the map suggests."""
    doses: list[str]


class Marking(BaseModel):
    plate: str | None
    wells: list[str]
    role: WellRole | None


class GalleryRequest(BaseModel):
    images: list[str]


class Ruling(BaseModel):
    x: str
    y: str
    x_scale: ScaleName
    y_scale: ScaleName
    lines: list[Line]
    name: str


@router.get("/plates/map")
def plate_map(now: Now) -> PlateMap:
    layout = layout_of(now.cells)
    return PlateMap(columns=layout.commonest_values(), controls=usual_controls(layout), doses=dose_columns(layout))


@router.get("/plates/view")
def view_plate(
    now: Now, plate: str, shown: str, time: str | None = None, positive: str | None = None, negative: str | None = None
) -> PlateView:
    return plate_view(now, plate, time, shown, positive=positive, negative=negative)


@router.get("/plates/thumbnail", response_class=Png)
def plate_thumbnail(now: Now, plate: str, shown: str, time: str | None = None) -> Png:
    return Png(as_png(plate_view(now, plate, time, shown).thumbnail()))


@router.get("/plates/site", response_class=Png)
def site(
    now: Now,
    slide: OpenSlide,
    channels: Styles,
    size: Annotated[int, Query(ge=8, le=1024)],
    labelling: str | None = None,
) -> Png:
    return Png(as_png(site_picture(now, slide, channels, labelling, size)))


@router.post("/plates/gallery")
def gallery_of_well(request: GalleryRequest, now: Now) -> list[CellAddress]:
    return well_gallery(now, request.images, 24)


@router.post("/plates/marks", status_code=204)
def mark(request: Marking, work: Work) -> None:
    mark_wells(work, request.wells, request.role, plate=request.plate)


@router.post("/ruler")
def rule(request: Ruling, work: Work) -> str:
    """Returns the labelling's full name."""
    return ruler(work, **dict(request)).labelling.name
