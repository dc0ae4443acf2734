"""An image's real and virtual stains, for comparing, and the study's stain models."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query
from pydantic import BaseModel

from phenolens.errors import InputError
from phenolens.phenotyping.changes import ChannelStyle
from phenolens.server.context import Work
from phenolens.server.routes.images import Binary, OpenSlide, ZoomLevel, zoom_levels

router = APIRouter(prefix="/stains")


class StainPicture(BaseModel):
    title: str
    predicted: bool
    model: str | None
    in_colour: bool
    levels: list[ZoomLevel]
    layers: list[ChannelStyle]


class ListedStain(BaseModel):
    name: str
    held_out: str
    simulated: bool
    scores: dict[str, dict[str, tuple[float | None, float | None, float | None]]]
    """By marker and score: the value, and the ends of its interval."""
    baseline: dict[str, dict[str, float | None]]


class StainModels(BaseModel):
    models: list[ListedStain]
    problems: list[str]


@router.get("")
def stain_pictures(slide: OpenSlide) -> list[StainPicture]:
    return [
        StainPicture(
            title=picture.title,
            predicted=bool(picture.markers and picture.markers.predicted),
            model=picture.markers.model if picture.markers else None,
            in_colour=not (picture.markers and picture.markers.channels),
            levels=zoom_levels(picture.pyramid),
            layers=[
                ChannelStyle(name=layer.name, colour=f"#{bytes(layer.colour).hex()}", range=(0, layer.top))
                for layer in picture.layers
            ],
        )
        for picture in slide.pictures
    ]


@router.get("/tile", response_class=Binary)
def stain_tile(
    slide: OpenSlide,
    picture: Annotated[int, Query(ge=0)],
    layer: Annotated[int, Query(ge=0)],
    level: int,
    column: int,
    row: int,
) -> Binary:
    """As float32."""
    if picture >= len(slide.pictures) or layer >= len(slide.pictures[picture].layers):
        raise InputError(f"{slide.record.name} has no such stain. Reload the page.")
    shown = slide.pictures[picture]
    return Binary(shown.pyramid.tile(level, column, row, shown.layers[layer].channel).astype(np.float32))


@router.get("/models")
def stain_models(work: Work) -> StainModels:
    from phenolens.staining.attaching import models_of

    models, problems = models_of(work.study)
    listed = [
        ListedStain(
            name=model.name,
            held_out=model.about.held_out,
            simulated=model.about.simulated,
            scores={
                marker: {name: (score.value, score.low, score.high) for name, score in scores.items()}
                for marker, scores in model.scores.items()
            },
            baseline={
                marker: {name: score.value for name, score in scores.items()}
                for marker, scores in model.about.baseline_scores.items()
            },
        )
        for model in models
    ]
    return StainModels(models=listed, problems=[str(problem) for problem in problems])
