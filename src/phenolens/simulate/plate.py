"""A simulated multi-well plate of cultured cells."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError, listing
from phenolens.files import PathLike
from phenolens.imaging.tiling import Box
from phenolens.simulate.culture import CELL_PAINTING, DYES, grow
from phenolens.simulate.limits import require
from phenolens.simulate.microscope import FLUORESCENCE, Microscope
from phenolens.simulate.notice import write_notice
from phenolens.simulate.scene import Scene
from phenolens.simulate.treatments import Treatment, lay_out
from phenolens.wells import PLATE_SHAPES, Well, parse_well

if TYPE_CHECKING:
    import polars as pl

_AREA_PER_CELL = 7.5  # In squared nucleus diameters.
_COUNT_SPREAD = 0.08
_BRIGHTNESS_SPREAD = 0.03


@dataclass(frozen=True)
class PlateFiles:
    """Opera Phenix's file names only number the channels, so `channels` names them in that order."""

    images: Path
    plate_map: Path
    truth: Path
    masks: Path | None
    channels: tuple[str, ...]


@dataclass(frozen=True)
class Plate:
    """Controls in the outer columns, and between them dose series or, with `hits`, a one-dose screen.

    `seed` chooses the compounds; with `name` it also chooses the cells, so plates that differ only in name
    are replicates. Sites count from 1.

    >>> plate = Plate(wells=6, size=64, channels=("DNA", "GFP"))
    >>> plate.render("A1").shape, plate.plate_map.row(0)
    ((2, 64, 64), ('A01', 'DMSO', 0.0, 'negative'))
    """

    name: str = "simulated-plate"
    _: KW_ONLY
    wells: int = 96
    sites: int = 1
    size: int = 512
    cells: int | None = None
    """The typical count in an untreated inner field; by default, enough for loose colonies."""
    channels: Sequence[str] = CELL_PAINTING
    seed: int = 0
    shading: float = 0.2
    """The share of the light that is lost in a field's corners."""
    edge_effect: float = 0.1
    """The share of brightness and of cells that the outermost wells lose; it halves with each ring."""
    hits: int | None = None
    nucleus_diameter: float = 20
    """In pixels."""
    pixel_size: float | None = 0.65
    microscope: Microscope = FLUORESCENCE

    def __post_init__(self) -> None:
        if self.wells not in PLATE_SHAPES:
            raise InputError(f"No plate has {self.wells} wells. Choose from {listing(PLATE_SHAPES)}.")
        if not self.channels or not set(self.channels) <= set(DYES):
            raise InputError(f"Cannot simulate the channels {self.channels!r}. Choose from {listing(DYES)}.")
        require("sites", self.sites, 1)
        require("size", self.size, 8)
        require("cells", self.cells or 0, 0)
        require("seed", self.seed, 0)
        require("shading", self.shading, 0, 1)
        require("edge_effect", self.edge_effect, 0, 1)
        require("nucleus_diameter", self.nucleus_diameter, 4, 200)
        rows, columns = PLATE_SHAPES[self.wells]
        require("hits", self.hits or 0, 0, rows * (columns - 2))

    def render(self, well: Well | str, site: int = 1) -> NDArray[np.uint16]:
        """One field's pixels as (channel, y, x)."""
        return self._field(self._well(well), site)[0].render()

    def masks(self, well: Well | str, site: int = 1) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """The labels of one field's nuclei and of its cells."""
        return self._field(self._well(well), site)[0].masks()

    def cell_truth(self, well: Well | str, site: int = 1) -> "pl.DataFrame":
        """A row for each cell of a field: its label, its centre and `Metadata_Responding`."""
        import polars as pl

        scene, responding = self._field(self._well(well), site)
        return pl.DataFrame(scene.cells.identifiers() | {"Metadata_Responding": responding})

    @property
    def plate_map(self) -> "pl.DataFrame":
        """What an experimenter would know of each well. Doses are in µM."""
        return self.truth.select("well", "compound", "dose", "control_type")

    @cached_property
    def truth(self) -> "pl.DataFrame":
        """The plate map with all that was planted. `cells` is the exact count over a well's sites."""
        import polars as pl

        rows = [
            {"well": str(well)}
            | asdict(treatment)
            | {
                "hit": treatment.control_type == "sample" and treatment.effect >= 0.5,
                "edge_factor": self._edge_factor(well),
                "cells": sum(self._count(well, site) for site in range(1, self.sites + 1)),
            }
            for well, treatment in self._layout.items()
        ]
        types = {"mechanism": pl.String, "ec50": pl.Float64, "hill_slope": pl.Float64}
        return pl.DataFrame(rows, schema_overrides=types)

    def write(self, folder: PathLike, *, wells: Iterable[Well | str] | None = None, masks: bool = False) -> PlateFiles:
        """Write a TIFF for each field and channel into `folder/name`, and those wells' tables beside it."""
        from phenolens.formats.images import write_tiff
        from phenolens.formats.tables import write_table

        folder = Path(folder)
        chosen = sorted(self._layout if wells is None else set(map(self._well, wells)))
        files = PlateFiles(
            images=folder / self.name,
            plate_map=folder / "platemap.csv",
            truth=folder / "truth.csv",
            masks=folder / "masks" / self.name if masks else None,
            channels=tuple(self.channels),
        )
        write_notice(
            folder,
            "The images are a plate of cultured cells.\n"
            f"From ch1 on, the channels are {', '.join(self.channels)}.\n"
            "platemap.csv says what is in each well (doses in µM), and truth.csv what was planted there.\n",
        )
        for well in chosen:
            for site in range(1, self.sites + 1):
                scene = self._field(well, site)[0]
                planes = {
                    files.images / f"{_phenix_stem(well, site, number)}.tiff": plane
                    for number, plane in enumerate(scene.render(), start=1)
                }
                if files.masks:
                    for kind, labels in zip(("nuclei", "cells"), scene.masks(), strict=True):
                        planes[files.masks / f"{_phenix_stem(well, site, 1)}_{kind}.tif"] = labels
                for path, plane in planes.items():
                    write_tiff(path, plane, pixel_size=self.pixel_size, simulated=True)
        written = self.truth["well"].is_in([str(well) for well in chosen])
        write_table(self.plate_map.filter(written), files.plate_map)
        write_table(self.truth.filter(written), files.truth)
        return files

    @cached_property
    def _layout(self) -> dict[Well, Treatment]:
        return lay_out(*PLATE_SHAPES[self.wells], self.hits, np.random.default_rng(self.seed))

    def _well(self, given: Well | str) -> Well:
        well = parse_well(given) if isinstance(given, str) else given
        if well is None or well not in self._layout:
            raise InputError(f"{self.name} has no well {given!r}. Choose from A01 to {max(self._layout)}.")
        return well

    def _rng(self, *keys: int) -> np.random.Generator:
        return np.random.default_rng(
            np.random.SeedSequence([self.seed, zlib.crc32(self.name.encode())], spawn_key=keys)
        )

    def _edge_factor(self, well: Well) -> float:
        rows, columns = PLATE_SHAPES[self.wells]
        ring = min(well.row - 1, rows - well.row, well.column - 1, columns - well.column)
        return 1 - self.edge_effect * 0.5**ring

    def _count(self, well: Well, site: int) -> int:
        typical = self.size**2 / (_AREA_PER_CELL * self.nucleus_diameter**2) if self.cells is None else self.cells
        chance = self._rng(*well, site, 0).lognormal(0, _COUNT_SPREAD)
        return round(typical * self._layout[well].viability * self._edge_factor(well) * chance)

    def _field(self, well: Well, site: int) -> tuple[Scene, NDArray[np.bool_]]:
        """A field, and which of its cells respond."""
        require("site", site, 1, self.sites)
        rng, treatment, bounds = self._rng(*well, site), self._layout[well], Box(0, 0, self.size, self.size)
        cells, channels, responding = grow(
            self._count(well, site),
            bounds,
            self.channels,
            rng,
            nucleus_diameter=self.nucleus_diameter,
            mechanism=treatment.mechanism,
            effect=treatment.effect,
            brightness=self._edge_factor(well) * self._rng(*well).lognormal(0, _BRIGHTNESS_SPREAD),
        )
        noise_seed = int(rng.integers(2**63))
        scene = Scene(bounds, cells, channels, self.nucleus_diameter, self.microscope, noise_seed, self.shading)
        return scene, responding


def _phenix_stem(well: Well, site: int, channel: int) -> str:
    return f"r{well.row:02d}c{well.column:02d}f{site:02d}p01-ch{channel}sk1fk1fl1"
