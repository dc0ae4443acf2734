"""Spatial and cohort read-outs of a labelling."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from phenolens.report.summary import plain
from phenolens.server.context import AllJobs, Work
from phenolens.server.jobs import JobStatus
from phenolens.tasks.runner import Runner
from phenolens.tissue.settings import SpatialSettings

router = APIRouter()


class SpatialRequest(BaseModel):
    classes: str
    settings: SpatialSettings
    name: str | None = None


class RegionCount(BaseModel):
    region: str | None
    name: str
    cells: int
    fraction: float | None
    density: float | None


class Comparison(BaseModel):
    readout: str
    subject: str
    test: str
    p: float | None
    q: float | None


class SpatialReadouts(BaseModel):
    """Pooled over images. The matrices have a column for each class."""

    labelling: str
    finding: str
    classes: list[str]
    unit: str
    area_unit: str
    counts: list[RegionCount]
    enrichment: list[list[float | None]]
    distances: list[list[float | None]]
    neighbourhoods: list[str]
    composition: list[list[float | None]]
    comparisons: list[Comparison]
    problems: list[str]


class SpatialJob(JobStatus):
    result: SpatialReadouts | None


@router.post("/spatial", response_model=SpatialJob)
def start_spatial(request: SpatialRequest, work: Work, jobs: AllJobs) -> Any:
    def compute(runner: Runner) -> SpatialReadouts:
        from phenolens.tissue import matrices
        from phenolens.tissue.report import finding
        from phenolens.tissue.spatial import spatial

        result = spatial(work, request.classes, request.settings, name=request.name, runner=runner)
        cells, tables = result.cells, result.tables
        neighbourhoods, composition = matrices.composition_matrix(tables, cells.classes)
        readouts = {
            **{name: getattr(cells, name) for name in ("classes", "unit", "area_unit")},
            "labelling": request.classes,
            "finding": finding(result),
            "counts": matrices.pooled_counts(tables).rename({"class": "name"}).to_dicts(),
            "enrichment": matrices.enrichment_matrix(tables, cells.classes),
            "distances": matrices.distance_matrix(tables, cells.classes),
            "neighbourhoods": neighbourhoods,
            "composition": composition,
            "comparisons": tables["comparisons"].to_dicts() if "comparisons" in tables else [],
            "problems": [str(problem) for problem in result.problems],
        }
        return SpatialReadouts.model_validate(plain(readouts))

    return jobs.start("Spatial read-outs", compute, key=request.model_dump_json()).model_dump()
