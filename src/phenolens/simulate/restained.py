"""A simulated section that was stained with H&E, scanned, stained again with DAB and scanned in another position."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import X, Y
from phenolens.imaging.deconvolution import HED
from phenolens.imaging.registration import Transform, read_warped
from phenolens.imaging.tiling import Box
from phenolens.simulate import panel
from phenolens.simulate.anatomy import Landscape
from phenolens.simulate.limits import require
from phenolens.simulate.microscope import Microscope
from phenolens.simulate.notice import write_notice
from phenolens.simulate.patterns import Pattern
from phenolens.simulate.scene import Channel, Scene, Stain
from phenolens.simulate.tissue import TYPE, Tissue

if TYPE_CHECKING:
    import polars as pl

MARKER = "CD45"
POSITIVE = "Metadata_Positive"
PIXEL_SIZE = 0.5

_LYMPHOCYTES = [kind.name for kind in (panel.B_CELL, panel.HELPER, panel.CYTOTOXIC, panel.REGULATORY)]
_GLASS = 244
_COUNTS = 10_000
"""The scene's pixel value for an optical density of 1."""
_SCANNER = Microscope(blur=0.7, glow=0, photons=0.2, gain=5, read_noise=0, offset=0)
_COLOURS = np.array([HED[0], (0.12, 0.95, 0.32), HED[2]], np.float32)
"""As `HED`, but eosin is pink, as on most scanners, rather than magenta."""
_NODES = 65


@dataclass(frozen=True)
class RestainedFiles:
    he: Path
    dab: Path
    truth: Path


class Restained:
    """H&E and DAB slides of the same cells. The lymphocytes are positive, and H&E shows them small, round and dark.

    The DAB slide is turned by `degrees`, bent by about `bend` pixels and shifted. `warp.to_moving` takes its points
    to the H&E slide, where `truth` gives each cell. The seed also sets how strong the stains are.

    >>> pair = Restained(256, seed=1)
    >>> pair.he().shape, pair.dab().dtype.name, bool(pair.truth[POSITIVE].any())
    ((3, 256, 256), 'uint8', True)
    """

    def __init__(self, size: int = 1024, *, seed: int = 0, degrees: float | None = None, bend: float = 4) -> None:
        require("size", size, 64)
        require("bend", bend, 0, size / 30)
        tissue = Tissue(size, size, markers=1, seed=seed, pixel_size=PIXEL_SIZE)
        rng = np.random.default_rng([seed, 1])
        self.size, self.bounds = size, tissue.bounds
        self._lobes = rng.uniform(0, 2 * np.pi, 3)
        cells = tissue.truth.select(tissue.truth.columns[:4])
        inside = self._depth(cells[X].to_numpy(), cells[Y].to_numpy()) > 4
        positive = cells[TYPE].is_in(_LYMPHOCYTES)
        self.truth: pl.DataFrame = cells.with_columns(positive.alias(POSITIVE)).filter(inside)
        self._scene = Scene(
            self.bounds, tissue.cells, _stains(cells[TYPE], inside, rng), tissue.nucleus_diameter, _SCANNER, seed
        )
        self._strengths = rng.uniform(0.85, 1.15, 2)
        self.warp = _warp(size, math.radians(rng.uniform(0, 360) if degrees is None else degrees), bend, rng)

    def he(self, box: Box | None = None) -> NDArray[np.uint8]:
        """The H&E slide, as (3, y, x)."""
        return self._scanned(box or self.bounds, {0: self._strengths[0], 1: self._strengths[1]})

    def aligned_dab(self, box: Box | None = None) -> NDArray[np.uint8]:
        """The DAB slide as it would be had nothing moved. Its counterstain is a lighter hematoxylin."""
        return self._scanned(box or self.bounds, {0: 0.55, 2: 1.0})

    def dab(self, box: Box | None = None) -> NDArray[np.uint8]:
        return read_warped(_Unmoved(self), self.warp, box or self.bounds, fill=_GLASS)

    def write(self, folder: Path, name: str = "simulated") -> RestainedFiles:
        """Write both slides tile by tile, and the truth."""
        from phenolens.formats.images import write_ome_tiff
        from phenolens.formats.tables import write_table

        files = RestainedFiles(*(folder / f"{name}_{end}" for end in ("he.ome.tif", "dab.ome.tif", "truth.csv")))
        write_notice(
            folder,
            f"Each pair of slides shows the same cells in H&E and, misaligned, with {MARKER} in DAB.\n"
            "A truth table has each cell's place in the H&E slide, and whether it is positive.\n",
        )
        for path, draw in ((files.he, self.he), (files.dab, self.dab)):
            drawn = lru_cache(maxsize=1)(draw)
            write_ome_tiff(
                path,
                lambda box, channel, drawn=drawn: drawn(box)[channel],  # type: ignore[misc]
                width=self.size,
                height=self.size,
                channels=_Unmoved.channels,
                dtype=np.uint8,
                pixel_size=PIXEL_SIZE,
                simulated=True,
                rgb=True,
            )
        write_table(self.truth, files.truth)
        return files

    def _depth(self, x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
        """How far inside the section's wavy outline a point lies, in pixels."""
        across, down = x - self.size / 2, y - self.size / 2
        angle = np.arctan2(down, across)
        swell = sum(np.cos(waves * angle + phase) / waves for waves, phase in enumerate(self._lobes, 2))
        return np.asarray(self.size * (0.43 + 0.035 * swell) - np.hypot(across, down))

    def _scanned(self, box: Box, strengths: dict[int, float]) -> NDArray[np.uint8]:
        """Beer and Lambert's law, for those of hematoxylin, eosin and DAB that are given."""
        amounts = self._scene.render(box, list(strengths)).astype(np.float32)
        x, y = np.arange(box.left, box.right, dtype=np.float32), np.arange(box.top, box.bottom, dtype=np.float32)
        amounts *= np.clip(self._depth(x, y[:, None]) / 3, 0, 1) / _COUNTS
        colours = _COLOURS[list(strengths)] * np.array(list(strengths.values()), np.float32)[:, None]
        density = np.einsum("sc,syx->cyx", colours, amounts)
        return np.asarray(np.rint(_GLASS * np.exp(-math.log(10) * density)), np.uint8)


class _Unmoved:
    """The aligned DAB slide as a `Pyramid`."""

    channels, dtype, pixel_size = ("Red", "Green", "Blue"), np.dtype(np.uint8), PIXEL_SIZE

    def __init__(self, pair: Restained) -> None:
        self._pair, self.bounds, self.levels = pair, pair.bounds, [(pair.size, pair.size)]

    def read(self, region: Box | None = None, *, level: int = 0, channels: Sequence[int] | None = None) -> NDArray[Any]:
        return self._pair.aligned_dab(region)[list(channels or range(3))]


def _stains(types: "pl.Series", inside: NDArray[np.bool_], rng: np.random.Generator) -> list[Channel]:
    """Hematoxylin, eosin and DAB. A cell's amount is its kind's optical density times its own variation."""
    lymphocyte = types.is_in(_LYMPHOCYTES).to_numpy()
    tumour = types.is_in([panel.TUMOUR.name, panel.PROLIFERATING.name]).to_numpy()

    def stain(pattern: Pattern, lymphocytes: float, tumours: float, others: float) -> Stain:
        density = np.select([lymphocyte, tumour], [lymphocytes, tumours], others) * rng.lognormal(0, 0.1, len(types))
        return Stain(pattern, (_COUNTS * density * inside).astype(np.float32))

    return [
        Channel((stain(Pattern.CHROMATIN, 0.95, 0.5, 0.6), stain(Pattern.CYTOPLASM, 0.12, 0.1, 0.03)), 0.04 * _COUNTS),
        Channel((stain(Pattern.CYTOPLASM, 0, 0.1, 0.04), stain(Pattern.FIBRES, 0, 0, 0.16)), 0.17 * _COUNTS),
        Channel((stain(Pattern.MEMBRANE, 0.5, 0, 0), stain(Pattern.NUCLEOPLASM, 0.2, 0, 0)), 0.015 * _COUNTS),
    ]


def _warp(size: int, angle: float, bend: float, rng: np.random.Generator) -> Transform:
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    middle = np.full(2, size / 2)
    spacing = size / (_NODES - 1)
    y, x = (spacing * np.indices((_NODES, _NODES))).reshape(2, -1)
    shifts = np.stack([Landscape(size, rng, waves=6).height(x, y) for _ in range(2)], axis=-1) * bend / math.sqrt(2)
    offset = middle - turn @ middle + rng.uniform(-0.02, 0.02, 2) * size
    return Transform(np.column_stack([turn, offset]), shifts.reshape(_NODES, _NODES, 2), spacing)
