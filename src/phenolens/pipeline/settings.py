"""What can be said about the images that go in and the work done on them. The command line is made from these."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from phenolens.buckets import as_path
from phenolens.errors import InputError
from phenolens.files import PathLike

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

COLOCALISE_HELP = (
    "The channels whose colocalisation the full features measure, or all or none. Default: all, if at most 8."
)
MASK_PLANES_HELP = "Which planes of the mask's file hold cells and nuclei, by name or number from 1."
EXTRA_HELP = "Add these to full: gabor (periodic texture), vesicles (their distance from the nucleus). Default: none."
COSTES_HELP = "Add Costes's coefficients to the colocalisation, which is slower."

EXAMPLES_MODEL = "forest"
"""The classifier that learns good from bad fields or cells, unless another is named."""
_LENGTH = re.compile(r"\s*([0-9]*\.?[0-9]+)\s*(px|[uµμ]m)?\s*", re.IGNORECASE)


def option(kind: type, metavar: str, text: str, *, negatable: bool = False) -> Any:
    about = {"kind": kind, "metavar": metavar, "help": text, "negatable": negatable}
    return field(default=None, kw_only=True, metadata=about)


@dataclass(frozen=True)
class Inputs:
    """Files to add to a study. With no `paths`, the rest applies to the images that the study has."""

    paths: PathLike | Sequence[PathLike] = ()
    channels: str | Sequence[str] | None = option(
        str, "A,B", "Names of the channels, in order. Default: from the files."
    )
    markers: "PathLike | pl.DataFrame | pd.DataFrame | None" = option(
        Path, "TABLE", "Names of the channels, as in MCMICRO's markers.csv."
    )
    samples: "PathLike | pl.DataFrame | pd.DataFrame | None" = option(
        Path, "TABLE", "A plate map, or a table with a row for each image."
    )
    mask: PathLike | None = option(Path, "PATH", "A cell mask, or a folder of masks named like the images.")
    nuclei_mask: PathLike | None = option(
        Path, "PATH", "A mask of nuclei, or a folder of them. Each nucleus has its cell's label."
    )
    mask_planes: str | None = option(str, "CELLS[,NUCLEI]", MASK_PLANES_HELP)
    cells: "PathLike | pl.DataFrame | pd.DataFrame | None" = option(
        Path, "TABLE", "A table of the images' cells that another tool measured."
    )
    positions_from_mask: bool | None = option(
        bool,
        "",
        "The cell table's ids are right but its X and Y are not in the image's pixels: use the mask's.",
    )
    pattern: str | None = option(
        str,
        "REGEX",
        "How to read file names, with the groups plate, well (or row and column), site, channel, z and time.",
    )
    plate: str | None = option(str, "NAME", "A name for the plate, in place of the one that its files give.")
    plate_size: int | None = option(
        int, "WELLS", "How many wells the plate has, if files only number them, as CQ1's do. Default: from its index."
    )
    zarr_labels: str | None = option(
        str, "CELLS[,NUCLEI]", "Which of an OME-Zarr's label images are masks, or none. Default: by their names."
    )
    pixel_size: float | None = option(float, "UM", "Microns per pixel. Default: as the files say.")
    rgb: bool | None = option(
        bool, "", "Whether three channels are a colour picture or markers. Default: as the file says.", negatable=True
    )
    crops: bool | None = option(bool, "", "Each file is one cell, and each folder a sample.")

    def __post_init__(self) -> None:
        if self.pixel_size is not None and not 0 < self.pixel_size < math.inf:
            raise InputError(f"--pixel-size is {self.pixel_size}. Give the microns per pixel, above 0.")
        if self.mask_planes is not None and self.mask is None and self.nuclei_mask is None:
            raise InputError("--mask-planes chooses among the planes of a mask's file. Give it with --mask.")

    @classmethod
    def of(cls, given: "Inputs | PathLike | Sequence[PathLike] | pl.DataFrame | pd.DataFrame | None") -> "Inputs":
        """Paths are files to add, and a data frame is a table of cells."""
        if isinstance(given, Inputs):
            return given
        if hasattr(given, "columns"):
            return cls(cells=cast("pl.DataFrame", given))
        return cls(() if given is None else given)

    @property
    def path_list(self) -> list[Path]:
        paths = [self.paths] if isinstance(self.paths, str | os.PathLike) else self.paths
        return [as_path(path) for path in paths]

    @property
    def names_channels(self) -> bool:
        return bool(self.channels) or self.markers is not None

    @property
    def is_empty(self) -> bool:
        return not self.path_list and all(getattr(self, each.name) is None for each in fields(self) if each.kw_only)


@dataclass(frozen=True)
class Settings:
    """How to correct, segment and measure. None means as in the study's last run or, failing that, the default.

    A length is in microns where the pixel size is known and in pixels where not, unless it ends in `px` or `um`.
    """

    illumination: str | None = option(
        str,
        "HOW",
        "How to correct uneven light: plate, reference, single or none. Default: plate on plates, else none.",
    )
    flat: PathLike | None = option(Path, "IMAGE", "A picture of an evenly lit sample, to correct the illumination by.")
    dark: PathLike | float | None = option(str, "IMAGE", "A picture with no light, or the camera's offset as a number.")
    nuclei: str | None = option(
        str,
        "CHANNEL",
        "The channel that shows the nuclei: a name, a number, hematoxylin or hematoxylin+DAB. Default: by its name.",
    )
    cell_channel: str | None = option(
        str, "CHANNEL", "Grow cells over this channel's stain. Default: a cell is a ring around its nucleus."
    )
    segmenter: PathLike | None = option(
        str, "NAME", "What finds the nuclei: net, watershed, cellpose or a model's folder. Default: net."
    )
    features: str | None = option(
        str, "SET", "What to measure: markers, basic or full. Default: full on plates, markers on slides."
    )
    colocalise: str | Sequence[str] | None = option(str, "A,B", COLOCALISE_HELP)
    costes: bool | None = option(bool, "", COSTES_HELP)
    extra: str | None = option(str, "A,B", EXTRA_HELP)
    diameter: float | str | None = option(
        str, "LENGTH", "The diameter of a typical nucleus, such as 9um or 14px. Default: estimated."
    )
    min_diameter: float | str | None = option(
        str, "LENGTH", "Smaller nuclei are dropped, and counted. Default: a third of the typical diameter."
    )
    max_diameter: float | str | None = option(
        str, "LENGTH", "Larger nuclei are dropped, and counted. Default: 3.5 typical diameters."
    )
    cell_radius: float | str | None = option(
        str,
        "LENGTH",
        "How far a cell reaches beyond its nucleus. Default: 0.2 diameters, or up to 3 with --cell-channel.",
    )
    threshold: float | str | None = option(
        str, "HOW", "The watershed's threshold: auto, global, adaptive or an intensity. Default: auto."
    )

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def over(self, earlier: "Settings") -> "Settings":
        return replace(earlier, **self.given)


def in_pixels(length: float | str | None, pixel_size: float | None, *, option: str, where: str) -> float | None:
    """A typed length in pixels.

    >>> [in_pixels(length, 0.5, option="--diameter", where="A01") for length in (8, "8um", "8 px")]
    [16.0, 16.0, 8.0]
    """
    if length is None:
        return None
    match = _LENGTH.fullmatch(str(length))
    if not match:
        raise InputError(f"{option} is '{length}'. Give a length, such as 9um or 14px.")
    number, unit = float(match[1]), (match[2] or "").lower()
    if unit == "px" or (not unit and pixel_size is None):
        return number
    if pixel_size is None:
        raise InputError(f"{option} is in microns, but {where} states no pixel size. Give --pixel-size, or use px.")
    return number / pixel_size
