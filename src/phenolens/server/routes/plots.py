"""Ridges, scatter plots and projections."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from phenolens.phenotyping.plots.projection_axes import Method
from phenolens.phenotyping.plots.ridges import ClassLine, Ridge, class_lines, pixel_unit, ridges
from phenolens.phenotyping.plots.scatter import MOST_POINTS, Cloud, cloud
from phenolens.phenotyping.projections import Projection, Projector
from phenolens.phenotyping.scales import ScaleName
from phenolens.phenotyping.scope import Scope
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.tree import ROOT
from phenolens.server.context import AllJobs, Now
from phenolens.server.jobs import JobStatus

router = APIRouter()

Features = Annotated[list[str], Field(max_length=200)]


class RidgeRequest(BaseModel):
    scope: Scope
    features: Features | None = None


class ClassLineRequest(RidgeRequest):
    labelling: str


class CloudRequest(BaseModel):
    scope: Scope
    features: Features
    scale: ScaleName | None = None
    labelling: str | None = None
    shading: str | None = None
    most: int = Field(default=MOST_POINTS, ge=1, le=MOST_POINTS)


class ProjectionRequest(BaseModel):
    method: Method
    node: int = ROOT
    features: Features | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)

    def projector(self, now: Snapshot) -> Projector:
        return Projector(now, self.method, node=self.node, features=self.features, seed=self.seed)


class ProjectionState(BaseModel):
    fingerprint: str
    projection: Projection | None
    """None until it has been made."""


@router.post("/ridges")
def ridge_plot(request: RidgeRequest, now: Now) -> list[Ridge]:
    return ridges(now, request.scope.shown(now), request.features)


@router.post("/ridges/classes")
def ridge_classes(request: ClassLineRequest, now: Now) -> list[ClassLine]:
    return class_lines(now, request.scope.shown(now), request.labelling, request.features)


@router.get("/ridges/unit")
def ridge_unit(image: str, feature: str, now: Now) -> float:
    return pixel_unit(now, image, feature)


@router.post("/cloud")
def point_cloud(request: CloudRequest, now: Now) -> Cloud:
    return cloud(now, request.scope.shown(now), **request.model_dump(exclude={"scope"}))


@router.post("/projection")
def projection(request: ProjectionRequest, now: Now) -> ProjectionState:
    """A PCA is made on the spot. A UMAP is there once its job is done."""
    projector = request.projector(now)
    made = projector.run() if request.method == "PCA" else projector.kept()
    return ProjectionState(fingerprint=projector.fingerprint, projection=made)


@router.post("/projection/jobs")
def start_projection(request: ProjectionRequest, now: Now, jobs: AllJobs) -> JobStatus:
    projector = request.projector(now)
    return jobs.start(f"{request.method} of {now.tree[request.node].name}", projector.run, key=projector.fingerprint)
