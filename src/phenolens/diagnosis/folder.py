"""A diagnosis model's folder. It stands alone: `diagnosis.json` says what it is, and the weights lie beside it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.numpy import load, save

from phenolens.diagnosis.cohort import class_title
from phenolens.diagnosis.learner import Fitted, LearnedEncoder
from phenolens.diagnosis.patients import as_typed
from phenolens.diagnosis.settings import MODELS, RESEARCH_USE
from phenolens.diagnosis.sources import Reader, Source
from phenolens.display import Described
from phenolens.errors import counted, listing
from phenolens.files import PathLike, atomic_path
from phenolens.learning.bags import BAG_MODELS, BagModel, Reduction
from phenolens.learning.bags.calibration import Covariates, Logistic
from phenolens.learning.bags.model import Blend
from phenolens.model_folders import DESCRIPTIONS, if_damaged, read_description, require_model
from phenolens.study.fingerprint import digest

FORMAT = 1
DESCRIPTION, WEIGHTS = DESCRIPTIONS["diagnose train"], "weights.safetensors"


class Description(BaseModel):
    format: int = FORMAT
    kind: str
    label: str
    classes: list[str]
    diseases: list[int]
    within: str | None
    source: Source
    covariates: Covariates
    fewest_cells: int
    most_novelty: float
    missing: float
    """The share of the training cells' values that were missing."""
    patients: list[str]
    samples: list[str]
    """Fingerprints of the training images, by which a renamed patient is known again."""
    warnings: list[str]
    """What validation found wrong with it."""
    cohort: int | None = None
    """As in `Fitted`."""
    weights: str = ""
    """A hash of that file."""

    @property
    def method(self) -> str:
        return f"{MODELS[self.kind]}, on {self.source.words}"

    @property
    def titles(self) -> list[str]:
        return [class_title(self.label, self.classes[code]) for code in self.diseases]


@dataclass(frozen=True)
class DiagnosisModel(Described):
    """A model that calls patients from their cells.

    Load it once to call patients as they come, since loading an encoder takes longer than a call.
    """

    about: Description
    fitted: Fitted
    reader: Reader

    def facts(self) -> dict[str, str]:
        about = self.about
        facts = {
            "Model": about.method,
            "Calls": f"{about.label}: {listing(about.classes)}",
            "Covariates": listing(map(as_typed, [*about.covariates.numbers, *about.covariates.texts])),
            "Trained on": counted(len(about.patients), "patient"),
            "A call needs": counted(about.fewest_cells, "cell"),
            "Warnings": " ".join(about.warnings),
            "Note": RESEARCH_USE,
        }
        return {heading: text for heading, text in facts.items() if text}

    def save(self, folder: Path) -> None:
        fitted, model = self.fitted, self.fitted.model
        parts: dict[str, Any] = {"encoder": fitted.encoder, "reduction": fitted.reduction, "blend": model.blend}
        parts |= {"alone": model.alone, "with covariates": model.with_covariates, **model.heads}
        weights = save(
            {
                f"{name}/{field}": np.array(array, order="C")
                for name, part in parts.items()
                for field, array in (part._asdict() if part else {}).items()
            }
        )
        about = self.about.model_copy(update={"cohort": fitted.cohort, "weights": digest(weights)})
        with atomic_path(folder / DESCRIPTION) as text, atomic_path(folder / WEIGHTS) as arrays:
            arrays.write_bytes(weights)
            text.write_text(about.model_dump_json(indent=2), "utf-8")

    @classmethod
    def load(cls, folder: PathLike, *, encoder: str | None = None) -> "DiagnosisModel":
        """`encoder` is the folder of the model's pretrained encoder, where that cannot be found by its name."""
        path = Path(folder)
        require_model(path, "diagnose train", WEIGHTS)
        with if_damaged(path, SafetensorError):
            about = Description.model_validate(read_description(path / DESCRIPTION, FORMAT))
            weights = (path / WEIGHTS).read_bytes()
            if digest(weights) != about.weights:
                raise ValueError("its two files do not belong together")
            fitted = _fitted(about, load(weights))
        return cls(about, fitted, Reader.of(about.source, encoder))


def _fitted(about: Description, arrays: Mapping[str, NDArray[Any]]) -> Fitted:
    def part(name: str) -> dict[str, Any]:
        return {key.removeprefix(f"{name}/"): array for key, array in arrays.items() if key.startswith(f"{name}/")}

    heads = {name: head(**part(name)) for name, head in BAG_MODELS[about.kind].items()}
    model = BagModel(heads, Blend(**part("blend")), Logistic(**part("alone")), Logistic(**part("with covariates")))
    if model.blend.aucs.shape != (len(heads), len(about.classes)) or max(about.diseases) >= len(about.classes):
        raise ValueError("its two files have other classes")
    encoder = LearnedEncoder(**part("encoder")) if about.source.is_learned else None
    return Fitted(encoder, Reduction(**part("reduction")), about.covariates, model, about.cohort)
