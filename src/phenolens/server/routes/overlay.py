"""An image's cells as the viewer draws them. Each array has an element per cell, in the order of their labels."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query
from pydantic import BaseModel, FiniteFloat

from phenolens.phenotyping.scope import Scope
from phenolens.phenotyping.viewing import colouring
from phenolens.phenotyping.viewing.glance import Glance, glance
from phenolens.server.context import Now
from phenolens.server.routes.images import Binary, OpenSlide

router = APIRouter(prefix="/overlay")

Features = Annotated[list[str], Query(default_factory=list)]


class CellLayout(BaseModel):
    count: int
    diameter: float
    extent: tuple[float, float, float, float] | None


@router.get("/layout")
def cell_layout(slide: OpenSlide) -> CellLayout:
    return CellLayout(count=len(slide.centres), diameter=slide.diameter, extent=slide.extent)


@router.get("/centres", response_class=Binary)
def cell_centres(slide: OpenSlide) -> Binary:
    return Binary(slide.centres.astype(np.float32))


@router.post("/states", response_class=Binary)
def cell_states(image: str, scope: Scope, now: Now) -> Binary:
    return Binary(colouring.cell_states(now, image, scope))


@router.get("/class-legend")
def class_legend(image: str, labelling: str, now: Now) -> colouring.ClassLegend:
    return colouring.class_legend(now, image, labelling)


@router.get("/class-colours", response_class=Binary)
def class_colours(image: str, labelling: str, now: Now) -> Binary:
    return Binary(colouring.class_colours(now, image, labelling))


@router.get("/feature-range")
def feature_range(feature: str, now: Now) -> tuple[float, float]:
    return colouring.feature_range(now, feature)


@router.get("/feature-colours", response_class=Binary)
def feature_colours(image: str, feature: str, now: Now) -> Binary:
    return Binary(colouring.feature_colours(now, image, feature))


@router.get("/cell")
def cell_by_label(slide: OpenSlide, label: int, now: Now) -> Glance:
    return glance(now, slide, slide.row_of(label))


@router.get("/cell-at")
def cell_at(
    slide: OpenSlide, x: FiniteFloat, y: FiniteFloat, features: Features, now: Now, reach: FiniteFloat = 0
) -> Glance | None:
    row = slide.row_at(x, y, reach)
    return None if row is None else glance(now, slide, row, features)
