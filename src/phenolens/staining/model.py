"""A virtual stain's folder. It stands alone: `stain.json` says what it predicts and how well, beside the weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, model_validator

from phenolens.display import Described
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.files import PathLike, atomic_path
from phenolens.formats.images.image import PREDICTED_MARKER
from phenolens.model_folders import DESCRIPTIONS, if_damaged, read_description, require_model
from phenolens.staining.appearance import Appearance
from phenolens.staining.baseline import Baseline
from phenolens.staining.detector import Detector
from phenolens.staining.scores import Scores, in_brief
from phenolens.staining.stain import Stain
from phenolens.study.fingerprint import digest

if TYPE_CHECKING:
    from phenolens.staining.generator import Generator

FORMAT = 1
DESCRIPTION, WEIGHTS = DESCRIPTIONS["stain train"], "generator.safetensors"


class Calibration(BaseModel, frozen=True):
    """All that is fixed on the real stains before training."""

    stain: Stain
    resolution: float | None
    """Microns per pixel, or None if the training images stated none."""
    means: tuple[float, ...]
    deviations: tuple[float, ...]
    """Of each channel's `Stain.values`. The network predicts in these units."""
    spreads: tuple[float, ...]
    """The standard deviation of each marker's signal."""
    tops: tuple[float, ...]
    """Each marker's range: 255 in 8 bits, or else its 99.99th percentile."""
    glass: tuple[float, ...]
    """Each channel's pixel where there is no tissue."""
    detector: Detector
    baseline: Baseline
    appearance: Appearance

    @model_validator(mode="after")
    def _whole(self) -> Self:
        channels = {len(each) for each in (self.stain.channels, self.means, self.deviations, self.glass)}
        markers = {len(each) for each in (self.stain.markers, self.spreads, self.tops, self.detector.thresholds)}
        if len(channels) > 1 or len(markers) > 1:
            raise ValueError("each channel and marker needs its numbers")
        return self


class Description(BaseModel):
    format: int = FORMAT
    calibration: Calibration
    trained: datetime
    steps: int
    simulated: bool
    groups: list[str]
    """Those that it was trained on or chosen on."""
    held_out: str
    """What `scores` and `baseline_scores` are of, in words."""
    scores: Scores
    baseline_scores: Scores


@dataclass(frozen=True)
class StainModel(Described):
    """A trained virtual stain, as its folder describes it."""

    path: Path
    about: Description = field(repr=False)

    @classmethod
    def open(cls, folder: "PathLike | StainModel") -> "StainModel":
        if isinstance(folder, StainModel):
            return folder
        path = Path(folder)
        require_model(path, "stain train", WEIGHTS)
        with if_damaged(path):
            return cls(path, Description.model_validate(read_description(path / DESCRIPTION, FORMAT)))

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @property
    def markers(self) -> tuple[str, ...]:
        return self.about.calibration.stain.markers

    @property
    def scores(self) -> Scores:
        """On what was held out of training: `scores["CD3"]["pearson"]` has `value`, `low` and `high`."""
        return self.about.scores

    @property
    def identity(self) -> str:
        return digest(b"".join((self.path / name).read_bytes() for name in (DESCRIPTION, WEIGHTS)))

    def facts(self) -> dict[str, str]:
        return {"Held out": self.about.held_out, **in_brief(self.about.scores, self.about.baseline_scores)}

    def shown(self) -> dict[str, str]:
        return {"Virtual stain": f"{self.path}, after {counted(self.about.steps, 'step')} of training"} | self.facts()

    def loader(self) -> Callable[[], "Generator"]:
        """What a task carries in place of the network. Each process loads it once, onto its own GPU if it has one."""
        return partial(_load, self.path.absolute(), self.identity)

    def save(self) -> None:
        with atomic_path(self.path / DESCRIPTION) as temporary:
            temporary.write_text(self.about.model_dump_json(indent=2), "utf-8")


@lru_cache(maxsize=2)
def _load(folder: Path, identity: str) -> "Generator":
    from phenolens.nets import best_device, load_unet
    from phenolens.staining.generator import Generator

    model = StainModel.open(folder)
    if model.identity != identity:
        raise InputError(f"{folder} changed while it was in use. Run the command again.")
    net, calibration = load_unet(folder / WEIGHTS), model.about.calibration
    if (net.layout.inputs, net.layout.outputs) != (3, len(calibration.means)):
        raise InputError(f"{folder / WEIGHTS} belongs to another model. Copy the whole folder again.")
    return Generator(net.frozen().to(best_device()), calibration)


def prediction_of(markers: Sequence[str]) -> str:
    """How the description of a virtual stain's file begins, so that it never passes for a measurement.

    >>> prediction_of(["DAPI", "CD3"])
    'Predicted by Phenolens. A virtual DAPI, CD3 stain from H&E'
    """
    return f"{PREDICTED_MARKER}. A virtual {listing(markers, most=100)} stain from H&E"


def stain_models(folder: PathLike) -> tuple[list[StainModel], list[Problem]]:
    """List the virtual stains that are `folder` or lie directly in it, and those that cannot be read."""
    path = Path(folder)
    if not path.is_dir():
        raise InputError(f"{path} is not a folder. Give the folder that holds your models.")
    models, problems = [], []
    for inner in (path, *sorted(path.iterdir())):
        if (inner / DESCRIPTION).is_file():
            try:
                models.append(StainModel.open(inner))
            except InputError as error:
                problems.append(Problem(inner.name, str(error)))
    return models, problems
