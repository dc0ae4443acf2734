"""Running a screen, and the results of the latest."""

from typing import Any, Literal

import polars as pl
from fastapi import APIRouter, Response
from pydantic import BaseModel

from phenolens.columns import PLATE, TIME, WELL
from phenolens.errors import InputError
from phenolens.files import scratch_folder
from phenolens.screening.plate_views import latest_screen
from phenolens.screening.settings import ScreenSettings
from phenolens.server.context import AllJobs, Now, Work
from phenolens.server.jobs import JobStatus
from phenolens.study.results import kept_result, result_stamp
from phenolens.tasks.runner import Runner

router = APIRouter()

_PLACE = {PLATE: "plate", WELL: "well", TIME: "time"}


class _OfPart(BaseModel):
    assay: str | None
    time: str | None


class Hit(_OfPart):
    plate: str
    well: str
    treatment: str | None
    gene: str | None
    dose: float | None
    unit: str | None
    wells: int
    percent: float | None
    z: float | None
    q: float
    flags: str | None


class PlateQuality(_OfPart):
    plate: str
    z_prime: float | None
    z_prime_low: float | None
    z_prime_high: float | None
    robust_z_prime: float | None
    ssmd: float | None
    v_factor: float | None
    positive_cv: float | None
    negative_cv: float | None


class DosePoint(BaseModel):
    plate: str
    well: str
    dose: float
    response: float


class DoseCurve(_OfPart):
    treatment: str | None
    unit: str | None
    response: str
    reason: str | None
    ec50: float | None
    ec50_low: float | None
    ec50_high: float | None
    start: float | None
    end: float | None
    slope: float | None
    points: list[DosePoint]


class ComparedReadout(_OfPart):
    readout: str
    chosen: bool
    accuracy: float | None
    accuracy_on: str | None
    auc: float | None = None
    z_prime: float | None


class Screened(BaseModel):
    stamp: str
    outdated: bool
    """Whether the study has changed since."""
    settings: ScreenSettings
    facts: dict[str, str]
    problems: list[str]
    hits: list[Hit]
    plates: list[PlateQuality]
    curves: list[DoseCurve]
    comparison: list[ComparedReadout]


@router.post("/screen")
def start_screen(settings: ScreenSettings, work: Work, jobs: AllJobs) -> JobStatus:
    def compute(runner: Runner) -> dict[str, str]:
        from phenolens.screening.screen import screen

        with scratch_folder() as folder:
            return screen(work, settings, output=folder, runner=runner).facts()

    return jobs.start("Screen", compute)


@router.get("/screen")
def screened(now: Now) -> Screened | None:
    if not (result := latest_screen(now)):
        return None
    frames, study = result.frames, now.cells.study
    curves = _rows(frames.get("curves"))
    points = frames["wells"].select(PLATE, WELL, "dose", "percent", "score")
    for curve in curves:
        curve["points"] = _rows(points[curve["numbers"]].with_columns(response=curve["response"]))
    tables = {title: _rows(frames.get(title)) for title in ("plates", "comparison")}
    return Screened.model_validate(
        {
            **{"stamp": str(result_stamp(study.folder, "screen")), "outdated": result.revision != study.revision()},
            **{"settings": result.settings, "facts": result.facts(), "problems": list(map(str, result.problems))},
            **{"hits": _rows(frames["treatments"].filter("hit")), "curves": curves, **tables},
        }
    )


@router.get("/screen-classes")
def possible_hits(labelling: str, now: Now) -> list[str]:
    return list(now.labelling(labelling).outline())


@router.get("/screen/{name}", response_class=Response)
def screen_file(name: Literal["report.html", "screen.xlsx"], work: Work) -> Response:
    if not (files := kept_result(work.study.folder, "screen", name)):
        raise InputError(f"The latest screen wrote no {name}. Run it again here.")
    return Response(files[name], headers={"Content-Disposition": f'attachment; filename="{name}"'})


def _rows(table: pl.DataFrame | None) -> list[dict[str, Any]]:
    return [] if table is None else table.rename(_PLACE, strict=False).to_dicts()
