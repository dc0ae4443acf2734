"""What a user can say about segmentation. Imports nothing heavy: the command line's help reads it."""

import math
from dataclasses import dataclass
from numbers import Real

from phenolens.errors import InputError

THRESHOLD_METHODS = ("auto", "global", "adaptive")
SMALLEST_DIAMETER = 3


@dataclass(frozen=True)
class SegmentationSettings:
    """Lengths are in pixels, and `None` means "work it out from the images".

    An object's diameter is that of the circle with its area.
    """

    diameter: float | None = None
    """Of a typical nucleus."""
    min_diameter: float | None = None
    """Smaller nuclei are dropped and counted."""
    max_diameter: float | None = None
    """Larger nuclei are dropped and counted."""
    threshold: str | float = "auto"
    """One of `THRESHOLD_METHODS`, or the raw intensity above which a pixel is nuclear."""
    cell_radius: float | None = None
    """The width of the ring around a nucleus or, with a cell channel, the furthest that a cell grows."""

    def __post_init__(self) -> None:
        lowest = {"diameter": SMALLEST_DIAMETER, "min_diameter": 0, "max_diameter": 1, "cell_radius": 0}
        for name, least in lowest.items():
            length = getattr(self, name)
            if length is not None and not (_is_number(length) and length >= least):
                raise InputError(
                    f"The {name.replace('_', ' ')} is {length!r}. "
                    f"Give a number of pixels, {least} or more, or leave it out to have it estimated."
                )
        sizes = [size for size in (self.min_diameter, self.diameter, self.max_diameter) if size is not None]
        if sizes != sorted(sizes):
            raise InputError(
                f"The diameters are out of order ({', '.join(f'{size:g}' for size in sizes)} pixels). "
                "Give min diameter <= diameter <= max diameter."
            )
        if self.threshold not in THRESHOLD_METHODS and not _is_number(self.threshold):
            raise InputError(
                f"The threshold is {self.threshold!r}. Give {', '.join(THRESHOLD_METHODS)} or an intensity."
            )


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
