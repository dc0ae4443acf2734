"""Profiling a study, and the results of the latest."""

import polars as pl
from fastapi import APIRouter, Response
from pydantic import BaseModel

from phenolens.files import scratch_folder
from phenolens.profiling.design import NAME
from phenolens.profiling.kept import latest_profiles
from phenolens.profiling.settings import ProfileSettings
from phenolens.profiling.treatment_views import TreatmentView, treatment_view
from phenolens.server.context import AllJobs, Work
from phenolens.server.jobs import JobStatus
from phenolens.study.results import kept_result, result_stamp
from phenolens.tasks.runner import Runner

router = APIRouter()


class ProfileSetup(BaseModel):
    """The settings that name no file."""

    controls: str | None = None
    treatment: str | None = None
    truth: str | None = None
    batch: str | None = None
    classes: str | None = None
    features: str | None = None
    metric: str | None = None


class ProfiledTreatment(BaseModel):
    name: str
    kind: str | None
    """Its known mechanism or, with none given, its compound."""
    wells: int
    effect_size: float | None
    map: float | None
    q: float | None
    active: bool | None
    replicating: bool | None
    x: float | None = None
    y: float | None = None


class Profiled(BaseModel):
    stamp: str
    outdated: bool
    """Whether the study has changed since."""
    setup: ProfileSetup
    lead: str
    measure: str
    facts: dict[str, str]
    problems: list[str]
    treatments: list[ProfiledTreatment]
    explained: list[float]
    """The shares of the variance along x and y."""


@router.post("/profiles")
def start_profiling(setup: ProfileSetup, work: Work, jobs: AllJobs) -> JobStatus:
    settings = ProfileSettings(**setup.model_dump())

    def compute(runner: Runner) -> dict[str, str]:
        from phenolens.profiling.profile import profile

        with scratch_folder() as folder:
            return profile(work.study.folder, settings, output=folder, runner=runner).facts()

    return jobs.start("Profiling", compute)


@router.get("/profiles")
def profiled(work: Work) -> Profiled | None:
    if not (kept := latest_profiles(work.study.folder)):
        return None
    rows = kept.treatments.with_columns(name=NAME, kind=kept.design.truth or kept.design.compound)
    if kept.map:
        places = pl.DataFrame(kept.map.points, ["x", "y"], orient="row").with_columns(name=kept.consensus[NAME])
        rows = rows.join(places, "name", maintain_order="left")
    return Profiled.model_validate(
        {
            "stamp": str(result_stamp(work.study.folder, "profile")),
            "measure": kept.settings.measure.removesuffix(", negated").capitalize(),
            "outdated": kept.revision != work.study.revision(),
            **{"setup": vars(kept.settings), "lead": kept.lead, "facts": kept.facts, "problems": kept.problems},
            **{"treatments": rows.to_dicts(), "explained": kept.map.explained if kept.map else []},
        }
    )


@router.get("/profiles/treatment")
def treatment(name: str, work: Work) -> TreatmentView:
    return treatment_view(work, name)


@router.get("/profiles/report.html", response_class=Response)
def profile_report(work: Work) -> Response:
    report = kept_result(work.study.folder, "profile", "report.html")["report.html"]
    return Response(report, headers={"Content-Disposition": 'attachment; filename="report.html"'})
