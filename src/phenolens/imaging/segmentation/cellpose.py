"""Finding nuclei with Cellpose 4, which is installed as an extra."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.imaging.segmentation.blobs import shows_blobs
from phenolens.imaging.segmentation.filters import Scaling
from phenolens.imaging.segmentation.growth import Labels
from phenolens.imaging.segmentation.net import Net
from phenolens.imaging.segmentation.net_input import fit_brightness
from phenolens.imaging.segmentation.segmenter import widest_object

_INSTALL = 'In the folder of Phenolens, run: pip install ".[cellpose]"'
_WINDOW, _TRAINED_DIAMETER = 256, 30  # Cellpose sees windows this wide, after bringing nuclei to this size.
_ONE_AT_A_TIME = threading.Lock()  # The model is large, and keeps state between calls.


class Cellpose:
    """The `Method` of `--segmenter cellpose`. Cellpose has no model of size, so the built-in network's is used."""

    def __init__(self) -> None:
        try:
            self.version = metadata.version("cellpose")
        except metadata.PackageNotFoundError:
            raise InputError(f"Cellpose is not installed. {_INSTALL}") from None
        if int(self.version.partition(".")[0]) < 4:
            raise InputError(f"Cellpose {self.version} is installed, but version 4 is needed. {_INSTALL}")

    def estimate_diameter(self, samples: Sequence[NDArray[Any]]) -> float | None:
        return Net().estimate_diameter(samples)

    def fit_finder(
        self, samples: Sequence[NDArray[Any]], diameter: float, threshold: str | float = "auto", largest: float = 0
    ) -> "CellposeFinder | None":
        if not shows_blobs(samples, diameter):
            return None
        return CellposeFinder(diameter, widest_object(diameter, largest), fit_brightness(samples))


@dataclass(frozen=True)
class CellposeFinder:
    """Cellpose lays its own windows over each tile, so outlines on a slide can vary a little with the grid."""

    diameter: float
    extent: int
    scaling: Scaling
    step = 1

    @property
    def reach(self) -> int:
        return math.ceil(_WINDOW / 2 * self.diameter / _TRAINED_DIAMETER)

    def find(self, image: NDArray[Any]) -> Labels:
        with _ONE_AT_A_TIME:
            # Its own normalisation would be per tile, and its own size limits would drop nuclei uncounted.
            masks, *_ = _model().eval(
                self.scaling.apply(image), normalize=False, diameter=self.diameter, min_size=-1, max_size_fraction=1.0
            )
        return np.asarray(masks, np.uint32).reshape(image.shape)


@cache
def _model() -> Any:
    from cellpose.models import CellposeModel

    from phenolens.nets import best_device

    try:
        return CellposeModel(device=best_device())
    except OSError as error:
        raise InputError(
            f"Cellpose could not fetch its weights ({error}). Run it once with a network connection, "
            "or point CELLPOSE_LOCAL_MODELS_PATH at a folder that holds them."
        ) from error
