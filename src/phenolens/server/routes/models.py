"""Training a model as a job, reading its validation, applying it and downloading it."""

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel

from phenolens.phenotyping.classifying import kept
from phenolens.phenotyping.classifying.applying import Classified, classify
from phenolens.phenotyping.classifying.examples import find_examples
from phenolens.phenotyping.classifying.findings import Findings
from phenolens.phenotyping.classifying.models import KIND_TITLES, OTHER_KINDS, kinds
from phenolens.phenotyping.classifying.settings import Training
from phenolens.phenotyping.classifying.training import train
from phenolens.phenotyping.recipes import Picked
from phenolens.server.context import AllJobs, Now, Work
from phenolens.server.jobs import JobStatus

router = APIRouter(prefix="/models")


class ModelList(BaseModel):
    kinds: dict[str, str]
    """The title of each."""
    models: list[kept.KeptModel]


class ApplyRequest(BaseModel):
    name: str
    node: int


def applied(result: Classified) -> dict[str, object]:
    return {"labelling": result.labelling.name, "warnings": result.warnings}


@router.get("")
def list_models(work: Work) -> ModelList:
    pictured = work.now().cells.index.traits["has_pixels"].any()
    offered = {kind: KIND_TITLES.get(kind, kind) for kind in kinds() if pictured or kind not in OTHER_KINDS}
    return ModelList(kinds=offered, models=kept.validated_models(work.study))


@router.post("")
def train_model(settings: Training, work: Work, jobs: AllJobs) -> JobStatus:
    """The job's result is the model's id."""
    find_examples(work.now(), settings)  # Labels that cannot be learned are refused at once.
    return jobs.start("Training", lambda runner: train(work, settings, runner=runner).folder.name, key=repr(settings))


@router.get("/{model}")
def model_findings(model: str, work: Work) -> Findings:
    return kept.read_findings(kept.open_kept(work.study, model))


@router.get("/{model}/cells")
def square_cells(model: str, labelled: str, called: str, work: Work, now: Now) -> Picked:
    return kept.square_cells(now, kept.open_kept(work.study, model), labelled, called)


@router.post("/{model}/apply")
def apply_model(model: str, request: ApplyRequest, work: Work, jobs: AllJobs) -> JobStatus:
    """The job's result is the labelling's name and any warnings."""
    folder, name = kept.open_kept(work.study, model).path, work.free_labelling(request.name)
    return jobs.start(
        "Applying the model",
        lambda runner: applied(classify(work, folder, name, within=request.node, runner=runner)),
        key=model + request.model_dump_json(),
    )


@router.get("/{model}/report")
def model_report(model: str, work: Work) -> FileResponse:
    return FileResponse(kept.open_kept(work.study, model).path / "report.html")


@router.get("/{model}/zip")
def download_model(model: str, work: Work) -> Response:
    return Response(kept.open_kept(work.study, model).zipped(), media_type="application/zip")
