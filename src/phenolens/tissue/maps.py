"""Each image's classified cells as points, all in one unit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import BORDER, bare
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.labellings import NONE
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.tree import ROOT

MOST_CLASSES = 60


@dataclass(frozen=True)
class CellMap:
    image: str
    rows: Rows
    points: NDArray[np.float64]
    codes: NDArray[np.int32]
    tissue: NDArray[np.float64]
    """The points of all the chosen cells, with or without a class."""
    pixel_size: float | None


@dataclass(frozen=True)
class CellMaps:
    classes: list[str]
    colours: list[str]
    unit: str
    maps: list[CellMap]
    problems: list[Problem]

    @classmethod
    def of(cls, now: Snapshot, name: str, within: str | int | None) -> "CellMaps":
        cells, labelling = now.cells, now.labelling(name)
        if cells.has_crops:
            raise InputError("Single-cell crops have no place in a tissue. Use a study of whole images.")
        positions = cells.positions()
        if positions is None:
            raise InputError("The cell table has no positions. Add one with X and Y columns.")
        points, chosen = np.column_stack(positions), now.subset(ROOT if within is None else within)
        unfit = {"no position": ~np.isfinite(points).all(axis=1)}
        if BORDER in cells.flags and any(record.well for record in cells.records.values()):
            unfit["a field's edge through them"] = cells.column(BORDER).fill_null(False).to_numpy()
        tissue = chosen & ~np.logical_or.reduce(list(unfit.values()))
        unfit["no class"] = labelling.codes == NONE
        problems = [
            Problem(bare(labelling.name), f"left out {counted(count, 'cell')} with {reason}")
            for reason, mask in unfit.items()
            if (count := int(np.count_nonzero(chosen & mask)))
        ]
        used = tissue & ~unfit["no class"]
        present, codes = np.unique(labelling.codes[used], return_inverse=True)
        if not 0 < len(present) <= MOST_CLASSES:
            raise InputError(
                f"{bare(labelling.name)} gives these cells {len(present):,} classes. "
                f"Choose a labelling with 1 to {MOST_CLASSES}."
            )
        recoded = np.full(len(cells), NONE, np.int32)
        recoded[used] = codes
        maps = []
        for image, span in cells.images.items():
            rows, size = np.flatnonzero(used[span]) + span.start, cells.records[image].pixel_size
            size = 1.0 if image in cells.in_microns else size
            if len(rows):
                filled = points[span][tissue[span]] * (size or 1)
                maps.append(CellMap(image, rows, points[rows] * (size or 1), recoded[rows], filled, size))
        unsized = [each.image for each in maps if not each.pixel_size]
        if 0 < len(unsized) < len(maps):
            raise InputError(
                f"The pixel size of {listing(unsized)} is unknown, so distances cannot be compared with those "
                "of the other images. Give it with: phenolens add STUDY IMAGE --pixel-size UM"
            )
        classes, colours = ([names[code] for code in present] for names in (labelling.classes, labelling.colours))
        return cls(classes, colours, "px" if unsized else "µm", maps, problems)

    @property
    def count(self) -> int:
        return sum(len(each.rows) for each in self.maps)

    @property
    def extent(self) -> str:
        return f"{self.count:,} in {counted(len(self.maps), 'image')}"

    @property
    def area_unit(self) -> str:
        """A million square units."""
        return "mm²" if self.unit == "µm" else "million px"
