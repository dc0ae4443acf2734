"""The options of training and scoring, and the sizes of network to choose from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from phenolens.errors import InputError, listing
from phenolens.pipeline.settings import option


class Preset(NamedTuple):
    widths: tuple[int, ...]
    """Of the generator's levels."""
    critic: int
    """The width of the discriminator's first layer."""
    crop: int
    """The side of what the networks see in training, in pixels."""
    batch: int
    steps: int
    microns: float
    """Finer pixels are averaged down to about this size."""


PRESETS = {
    "tiny": Preset((16, 24, 32), critic=8, crop=64, batch=8, steps=600, microns=0.5),
    "small": Preset((32, 64, 96, 160), critic=16, crop=128, batch=8, steps=8000, microns=0.5),
    "full": Preset((64, 128, 192, 256, 384), critic=64, crop=512, batch=8, steps=100_000, microns=0.25),
}
TILE = 256
"""The side of the tiles that are scored, in the model's pixels."""
BLOCK = 1024
"""The side of what is rendered at once."""
MIN_MATCH = 0.2
ADVERSARIAL = 0.02
PIXEL_SIZE_HELP = "Microns per pixel of the H&E images that state none."


@dataclass(frozen=True)
class Pairing:
    """How the images of a table of pairs are read and laid over each other."""

    pixel_size: float | None = option(float, "UM", PIXEL_SIZE_HELP)
    channels: str | Sequence[str] | None = option(
        str, "A,B", "Names of the channels of `target`, in order. Default: those in the file."
    )
    aligned: bool | None = option(bool, "", "The pairs are already aligned, so register none.")
    min_match: float | None = option(
        float, "R", f"Reject tiles whose two stains correlate below R. 0 keeps all, unshifted. Default: {MIN_MATCH}."
    )

    def __post_init__(self) -> None:
        require_positive("--pixel-size", self.pixel_size)
        if self.min_match is not None and not 0 <= self.min_match < 1:
            raise InputError(f"--min-match is {self.min_match}. Give a number from 0 up to 1.")

    @property
    def least_match(self) -> float:
        return MIN_MATCH if self.min_match is None else self.min_match


@dataclass(frozen=True)
class StainSettings(Pairing):
    """How a virtual stain is trained."""

    preset: str | None = option(
        str, "NAME", "The network's size: tiny, small (for a laptop) or full (for a GPU). Default: small."
    )
    steps: int | None = option(
        int, "N", f"Train for this many steps. Default: the preset's, {PRESETS['small'].steps} for small."
    )
    minutes: float | None = option(float, "N", "Train for this long, in place of --steps.")
    resolution: float | None = option(float, "UM", "Microns per pixel to work at. Default: about 0.5; 0.25 for full.")
    cell_diameter: float | str | None = option(
        str, "LENGTH", "The width of a positive cell, as 10um or 20px. Default: 10um; with no pixel size, 20px."
    )
    adversarial: float | None = option(
        float, "W", f"The weight of the adversarial loss, against 1 for L1. Default: {ADVERSARIAL}."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.preset is not None and self.preset not in PRESETS:
            raise InputError(f"There is no preset '{self.preset}'. Choose from: {listing(PRESETS)}.")
        if self.steps is not None and self.minutes is not None:
            raise InputError("Both --steps and --minutes say how long to train. Give one of the two.")
        for name in ("steps", "minutes", "resolution"):
            require_positive(f"--{name}", getattr(self, name))
        if self.adversarial is not None and not 0 <= self.adversarial < math.inf:
            raise InputError(f"--adversarial is {self.adversarial}. Give 0 or more.")

    @property
    def size(self) -> Preset:
        return PRESETS[self.preset or "small"]


def require_positive(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise InputError(f"{name} is {value}. Give a number above 0.")
