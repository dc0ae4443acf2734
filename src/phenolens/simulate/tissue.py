"""A simulated multiplexed slide of any size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from phenolens.files import PathLike
from phenolens.imaging.tiling import Box
from phenolens.simulate.anatomy import Anatomy, Landscape
from phenolens.simulate.cells import Cells, Outlines
from phenolens.simulate.limits import require
from phenolens.simulate.microscope import FLUORESCENCE, Microscope
from phenolens.simulate.notice import write_notice
from phenolens.simulate.panel import CELL_TYPES, panel
from phenolens.simulate.placement import Floats, Kinds, scatter
from phenolens.simulate.scene import Channel, Scene, Stain

if TYPE_CHECKING:
    import polars as pl

TYPE = "Metadata_Type"
_AREA_PER_CELL = 2.7  # In squared nucleus diameters.
_LOOSEST = 3.0


@dataclass(frozen=True)
class TissueFiles:
    image: Path
    cell_mask: Path
    nuclei_mask: Path
    markers: Path
    truth: Path


class Tissue:
    """Tumour nests with a proliferating edge, in stroma with vessels, immune cells and lymphoid follicles.

    Only the list of cells is held in memory. Pixels are made when asked for, and are the same, noise
    included, whichever region they are asked for in. `nucleus_diameter` is in pixels and `pixel_size` in
    microns. There are exactly `cells` cells; by default as many as make the tissue dense.

    >>> tissue = Tissue(96, 64, cells=20, markers=3)
    >>> tissue.channels, tissue.render().shape, int(tissue.masks()[1].max())
    (('DNA', 'panCK', 'CD45'), (3, 64, 96), 20)
    """

    def __init__(
        self,
        width: int,
        height: int,
        *,
        cells: int | None = None,
        markers: int = 10,
        seed: int = 0,
        nucleus_diameter: float = 14,
        pixel_size: float | None = 0.65,
        microscope: Microscope = FLUORESCENCE,
    ) -> None:
        require("width", width, 8)
        require("height", height, 8)
        require("markers", markers, 1)
        require("seed", seed, 0)
        require("nucleus_diameter", nucleus_diameter, 4, 200)
        if cells is None:
            cells = round(width * height / (_AREA_PER_CELL * nucleus_diameter**2))
        require("cells", cells, 0)
        self.width, self.height, self.pixel_size, self.seed = width, height, pixel_size, seed
        self.bounds = Box(0, 0, width, height)
        self.channels = tuple(marker.name for marker in panel(markers))
        rng = np.random.default_rng(seed)
        anatomy = Anatomy(self.bounds, nucleus_diameter, rng)
        spacing = nucleus_diameter / 2 * np.array([kind.spacing for kind in CELL_TYPES])
        x, y, self._kinds = scatter(cells, self.bounds, anatomy.kind_at, spacing, rng, loosest=_LOOSEST)
        outlines = _outlines(self._kinds, nucleus_diameter, rng)
        self.nucleus_diameter = nucleus_diameter
        self.cells = Cells(x, y, anatomy.angle_at(x, y, self._kinds), *outlines)
        stained = _channels(markers, x, y, self._kinds, nucleus_diameter, rng)
        self._scene = Scene(self.bounds, self.cells, stained, nucleus_diameter, microscope, seed)

    def render(self, box: Box | None = None, channels: Sequence[int] | None = None) -> NDArray[np.uint16]:
        """Pixels as (channel, y, x)."""
        return self._scene.render(box, channels)

    def masks(self, box: Box | None = None) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """The labels of the nuclei and of the cells. A nucleus lies within the cell of the same label."""
        return self._scene.masks(box)

    @cached_property
    def truth(self) -> "pl.DataFrame":
        """A row for each cell: label, centre, `Metadata_Type`, and each marker's planted brightness."""
        import polars as pl

        types = pl.Series([kind.name for kind in CELL_TYPES]).gather(self._kinds)
        planted = [channel.stains[0].amounts for channel in self._scene.channels]
        return pl.DataFrame(
            self._scene.cells.identifiers() | {TYPE: types} | dict(zip(self.channels, planted, strict=True))
        )

    def write(self, folder: PathLike, *, name: str = "simulated-tissue", pyramid: bool = True) -> TissueFiles:
        """Write the image and its masks tile by tile, with the markers and the truth."""
        import polars as pl

        from phenolens.formats.images import write_ome_tiff
        from phenolens.formats.tables import write_table

        folder = Path(folder)
        files = TissueFiles(
            image=folder / f"{name}.ome.tif",
            cell_mask=folder / "masks" / f"{name}_cells.ome.tif",
            nuclei_mask=folder / "masks" / f"{name}_nuclei.ome.tif",
            markers=folder / "markers.csv",
            truth=folder / "truth.csv",
        )
        write_notice(
            folder,
            "The image is a multiplexed slide, and markers.csv names its channels.\n"
            "masks/ holds its true cells and nuclei; truth.csv has their types and planted brightness.\n",
        )
        write = partial(
            write_ome_tiff, width=self.width, height=self.height, pixel_size=self.pixel_size, simulated=True
        )
        # The writer asks for a tile's channels in turn, and they share one drawing.
        draw = lru_cache(maxsize=1)(self._scene.draw)
        write(
            files.image,
            lambda box, channel: self._scene.expose(draw(box), channel),
            channels=self.channels,
            dtype=np.uint16,
            pyramid=pyramid,
        )
        write_mask = partial(write, dtype=np.uint32, labels=True, pyramid=False)
        write_mask(files.nuclei_mask, lambda box, _: self.masks(box)[0], channels=["Nuclei"])
        write_mask(files.cell_mask, lambda box, _: self.masks(box)[1], channels=["Cells"])
        numbers = range(1, len(self.channels) + 1)
        write_table(pl.DataFrame({"channel_number": numbers, "marker_name": self.channels}), files.markers)
        write_table(self.truth, files.truth)
        return files


def _outlines(kinds: Kinds, diameter: float, rng: np.random.Generator) -> tuple[Outlines, Outlines]:
    """Those of the nuclei and those of the bodies."""
    traits = np.array([(kind.nucleus, kind.nucleus_aspect, kind.body, kind.body_aspect) for kind in CELL_TYPES])
    nucleus, nucleus_aspect, body, body_aspect = traits[kinds].T
    radius = diameter / 2 * rng.lognormal(0, 0.1, len(kinds)).clip(0.75, 1.35)
    stretch = rng.uniform(0.9, 1.2, len(kinds))
    return (
        Outlines.random(radius * nucleus, nucleus_aspect * stretch, 0.028, rng),
        Outlines.random(radius * body, body_aspect * stretch, 0.04, rng),
    )


def _channels(
    markers: int, x: Floats, y: Floats, kinds: Kinds, diameter: float, rng: np.random.Generator
) -> list[Channel]:
    """A cell's brightness is its type's, times a slow drift across the slide, times its own variation."""
    channels = []
    for marker in panel(markers):
        drift = Landscape(30 * diameter, rng, waves=4).height(x, y)
        variation = np.exp(marker.spread * (0.45 * drift + 0.9 * rng.standard_normal(len(x))))
        amounts = np.round(marker.brightness * np.array(marker.levels)[kinds] * variation).astype(np.float32)
        channels.append(Channel((Stain(marker.pattern, amounts),), rng.uniform(80, 200)))
    return channels
