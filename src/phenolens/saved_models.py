"""Opening a model's folder, whichever job wrote it."""

from pathlib import Path
from typing import TYPE_CHECKING

from phenolens.errors import InputError, listing
from phenolens.files import PathLike
from phenolens.model_folders import DESCRIPTIONS

if TYPE_CHECKING:
    from phenolens.diagnosis.folder import DiagnosisModel
    from phenolens.phenotyping.classifying.folder import ModelFolder
    from phenolens.pipeline.segmenters import SegmenterFolder
    from phenolens.staining.model import StainModel


def open_model(folder: PathLike) -> "ModelFolder | SegmenterFolder | DiagnosisModel | StainModel":
    """Open a saved classifier, segmenter, diagnosis or virtual stain, to see what it is or to use it."""
    path = Path(folder)
    match next((command for command, name in DESCRIPTIONS.items() if (path / name).is_file()), None):
        case "train":
            from phenolens.phenotyping.classifying.folder import ModelFolder

            return ModelFolder.open(path)
        case "train-segmenter":
            from phenolens.pipeline.segmenters import Model, SegmenterFolder

            return SegmenterFolder(path, Model.load(path))
        case "diagnose train":
            from phenolens.diagnosis.folder import DiagnosisModel

            return DiagnosisModel.load(path)
        case "stain train":
            from phenolens.staining.model import StainModel

            return StainModel.open(path)
    raise InputError(f"{path} is not a model. Give a folder that one of these wrote: {listing(DESCRIPTIONS)}.")
