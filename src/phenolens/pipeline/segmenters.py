"""The ways of finding nuclei, by name or by a model's folder, and what such a folder holds."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path

from phenolens.display import Described
from phenolens.errors import InputError, listing
from phenolens.files import atomic_path
from phenolens.imaging.segmentation import Method, Net, Watershed
from phenolens.imaging.segmentation.cellpose import Cellpose
from phenolens.model_folders import DESCRIPTIONS, if_damaged, read_description
from phenolens.pipeline.settings import Settings
from phenolens.study.fingerprint import digest, fingerprint
from phenolens.version import __version__

NET, WATERSHED, PIXELS = "net", "watershed", "pixels"
SEGMENTERS: dict[str, Callable[[], Method]] = {NET: Net, WATERSHED: Watershed, "cellpose": Cellpose}

FORMAT = 1
DESCRIPTION, WEIGHTS = DESCRIPTIONS["train-segmenter"], "net.safetensors"
_SAME_SCALE = 1.25  # A pixel classifier's filters have fixed widths, so pixel sizes may differ by only this factor.


@dataclass(frozen=True)
class Model:
    """What a trained segmenter says of itself, in its folder's `DESCRIPTION`."""

    kind: str
    """`NET` or `PIXELS`."""
    channel: str
    """The name of the channel that it was trained on."""
    diameter: float
    """Of a typical nucleus in training, in pixels."""
    pixel_size: float | None

    def save(self, folder: Path) -> None:
        description = {"format": FORMAT, "phenolens": __version__, "model": asdict(self)}
        with atomic_path(folder / DESCRIPTION) as temporary:
            temporary.write_text(json.dumps(description, indent=2, allow_nan=False), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Model":
        with if_damaged(folder):
            return cls(**read_description(folder / DESCRIPTION, FORMAT)["model"])


@dataclass(frozen=True)
class SegmenterFolder(Described):
    """A trained segmenter. It stands wherever its folder's path does, as in `Settings(segmenter=...)`."""

    path: Path
    about: Model

    def __fspath__(self) -> str:
        return str(self.path)

    def facts(self) -> dict[str, str]:
        about = self.about
        scale = f", at {about.pixel_size:.3g} µm a pixel" if about.pixel_size else ""
        return {
            "Segmenter": str(self.path),
            "Model": "A network, from masks" if about.kind == NET else "A pixel classifier, from scribbles",
            "Trained on": f"{about.channel}, with nuclei {about.diameter:.3g} px across{scale}",
        }


@dataclass(frozen=True)
class Choice:
    """A segmenter as a step records it, so that other weights make another step."""

    name: str
    """A key of `SEGMENTERS`, or the full path of a model's folder."""
    weights: str | None = None
    """A fingerprint of what it learned."""
    model: Model | None = None

    @property
    def method(self) -> Method:
        return _method(self)

    def check_scale(self, pixel_size: float | None, *, where: str) -> None:
        trained = self.model.pixel_size if self.model and self.model.kind == PIXELS else None
        if trained and pixel_size and not 1 / _SAME_SCALE <= pixel_size / trained <= _SAME_SCALE:
            raise InputError(
                f"{self.name} learned from pixels of {trained:.3g} µm, but those of {where} are {pixel_size:.3g} µm. "
                "Train on scribbles at this magnification, or use --segmenter net."
            )


def located(settings: Settings) -> Settings:
    """With a model's path in full, so that a later run finds it from any working folder."""
    if settings.segmenter is None:
        return settings
    typed = os.fspath(settings.segmenter)
    if typed.lower() in SEGMENTERS:
        return replace(settings, segmenter=typed.lower())
    folder = Path(typed).expanduser()
    return replace(settings, segmenter=str(folder.resolve()) if folder.exists() else typed)


def choose(settings: Settings) -> Choice:
    """The segmenter that the settings ask for, checked. Only the watershed has a threshold, so one implies it."""
    thresholded = str(settings.threshold).lower() not in ("none", "auto")
    name = str(located(settings).segmenter or (WATERSHED if thresholded else NET))
    choice = _built_in(name) if name in SEGMENTERS else _trained(Path(name))
    if thresholded and name != WATERSHED:
        raise InputError(
            f"--threshold is {settings.threshold}, but the segmenter {name} has no threshold. "
            "Give --threshold auto, or --segmenter watershed."
        )
    return choice


def _built_in(name: str) -> Choice:
    method = SEGMENTERS[name]()
    if isinstance(method, Net):
        return Choice(name, digest(method.weights.read_bytes()))
    return Choice(name, method.version if isinstance(method, Cellpose) else None)


def _trained(folder: Path) -> Choice:
    if not (folder / DESCRIPTION).is_file():
        raise InputError(
            f"There is no segmenter '{folder}'. Choose from: {listing(SEGMENTERS)}, "
            "or a folder that `phenolens train-segmenter` wrote."
        )
    model = Model.load(folder)
    learned = sorted(folder.glob(WEIGHTS if model.kind == NET else "classifier.*"))
    choice = Choice(str(folder), fingerprint([digest(path.read_bytes()) for path in learned]), model)
    _method(choice)  # A damaged model is refused now, not once for every image.
    return choice


@lru_cache(maxsize=4)
def _method(choice: Choice) -> Method:
    if choice.model is None:
        return SEGMENTERS[choice.name]()
    if choice.model.kind == NET:
        from phenolens.imaging.segmentation.net import load_net

        load_net(weights := Path(choice.name, WEIGHTS))
        return Net(weights)
    from phenolens.imaging.segmentation.pixel_classifier import PixelClassifier
    from phenolens.learning import load_classifier

    return PixelClassifier(load_classifier(choice.name), choice.model.diameter)
