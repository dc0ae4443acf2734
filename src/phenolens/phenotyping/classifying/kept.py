"""The models that a study keeps, and the cells behind their scores."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl
from pydantic import TypeAdapter

from phenolens.columns import IMAGE, LABEL
from phenolens.errors import InputError
from phenolens.phenotyping.anchors import CellSet
from phenolens.phenotyping.classifying.findings import Findings
from phenolens.phenotyping.classifying.folder import ModelFolder
from phenolens.phenotyping.classifying.models import KIND_TITLES
from phenolens.phenotyping.recipes import Picked
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.study.models import kept_model, kept_models
from phenolens.study.study import Study

_SUMMARY = "summary.json"


@dataclass(frozen=True)
class KeptModel:
    id: str
    labels: str
    model: str
    cells: int
    trained: datetime


def open_kept(study: Study, name: str) -> ModelFolder:
    return ModelFolder.open(kept_model(study.folder, name))


def validated_models(study: Study) -> list[KeptModel]:
    """Newest first."""
    abouts = {
        path.name: ModelFolder.open(path).about for path in kept_models(study.folder) if (path / _SUMMARY).exists()
    }
    listed = [
        KeptModel(name, a.labels, KIND_TITLES.get(a.kind, a.kind), a.cells, a.trained) for name, a in abouts.items()
    ]
    return sorted(listed, key=lambda each: each.trained, reverse=True)


def read_findings(model: ModelFolder) -> Findings:
    return TypeAdapter(Findings).validate_json((model.path / _SUMMARY).read_bytes())


def square_cells(now: Snapshot, model: ModelFolder, labelled: str, called: str) -> Picked:
    """The cells of one square of the confusion matrix."""
    codes = {name: code for code, name in enumerate(model.about.classes)}
    cells = model.training_cells(now.cells)
    if cells.is_empty():
        raise InputError("This model was trained on another study's cells, or on an earlier segmentation.")
    square = cells.filter(pl.col("truth") == codes.get(labelled, -1), pl.col("called") == codes.get(called, -1))
    by_image = square.group_by(IMAGE, maintain_order=True).agg(LABEL).iter_rows()
    sets = [CellSet(image=image, labels=labels, outlines=now.cells.outlines(image)) for image, labels in by_image]
    return Picked(cells=sets, how=f"labelled “{labelled}” and called “{called}”")
