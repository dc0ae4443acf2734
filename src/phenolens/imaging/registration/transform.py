"""Where each point of the fixed image lies in the moving one, and the moving image read through that."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.errors import InputError
from phenolens.files import PathLike, atomic_path
from phenolens.imaging.resampling import Pyramid, centres, read_at
from phenolens.imaging.tiling import Box

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Transform:
    """A point p of the fixed image lies at `affine @ (p + shift(p), 1)` in the moving one.

    Points are (x, y) in each image's full-resolution pixels. The shifts are given on a grid of nodes `spacing`
    apart, from (0, 0). They are linear in between, and stay as at the grid's edge beyond it.

    >>> twice = Transform(np.array([[2.0, 0, 10], [0, 2, 0]]))
    >>> twice.to_moving([[1, 2]]).tolist(), twice.to_fixed([[12, 4]]).tolist()
    ([[12.0, 4.0]], [[1.0, 2.0]])
    """

    affine: Floats = field(default_factory=lambda: np.eye(2, 3))
    shifts: Floats = field(default_factory=lambda: np.zeros((2, 2, 2)), repr=False)
    """(row, column, x and y), in pixels of the fixed image."""
    spacing: float = 1.0

    @property
    def zoom(self) -> float:
        """Pixels of the moving image in one of the fixed image's."""
        return float(np.sqrt(abs(np.linalg.det(self.affine[:, :2]))))

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.affine[:, :2]) < 0)

    @property
    def degrees(self) -> float:
        """How far the moving image is turned clockwise, after any mirroring from left to right."""
        (a, b), (c, d) = self.affine[:, :2] * (-1 if self.mirrored else 1, 1)
        return float(np.degrees(np.arctan2(c - b, a + d)))

    def shift(self, points: Floats) -> Floats:
        """The local part of the transform at (..., 2) points."""
        (column, across), (row, down) = (self._between(points[..., axis], axis) for axis in (0, 1))
        upper, lower = (
            self.shifts[line, column] * (1 - across[..., None]) + self.shifts[line, column + 1] * across[..., None]
            for line in (row, row + 1)
        )
        return np.asarray(upper * (1 - down[..., None]) + lower * down[..., None])

    def to_moving(self, points: ArrayLike) -> Floats:
        """Where (..., 2) points of the fixed image lie in the moving one."""
        fixed = np.asarray(points, np.float64)
        return (fixed + self.shift(fixed)) @ self.affine[:, :2].T + self.affine[:, 2]

    def to_fixed(self, points: ArrayLike) -> Floats:
        """Where (..., 2) points of the moving image lie in the fixed one."""
        shifted = (np.asarray(points, np.float64) - self.affine[:, 2]) @ np.linalg.inv(self.affine[:, :2]).T
        fixed: Floats = shifted.copy()
        for _ in range(200):
            miss = shifted - fixed - self.shift(fixed)
            if not (np.abs(miss) > 1e-6).any():
                break
            fixed += 0.6 * miss  # Whole steps would swing about where tissue is stretched to twice its size.
        return fixed

    def positions(self, box: Box, scale: float = 1.0) -> tuple[Floats, Floats]:
        """`to_moving` of each pixel in a box of the fixed image at that scale, as planes of x and of y."""
        x, y = centres(box, scale)
        (column, across), (row, down) = self._between(x, 0), self._between(y, 1)
        rows, columns = slice(row[0], row[-1] + 2), slice(column[0], column[-1] + 2)
        # The affine part goes onto the few nodes and the two axes, which leaves little to do for each pixel.
        planes = []
        for weights in self.affine:
            nodes = self.shifts[rows, columns, 0] * weights[0] + self.shifts[rows, columns, 1] * weights[1]
            lines = nodes[:, column - column[0]] * (1 - across) + nodes[:, column - column[0] + 1] * across
            plane = np.diff(lines, axis=0)[row - row[0]] * down[:, None]
            plane += (lines + weights[0] * x)[row - row[0]]
            plane += (weights[1] * y + weights[2])[:, None]
            planes.append(plane)
        return planes[0], planes[1]

    def save(self, path: PathLike) -> None:
        """As a NumPy `.npz` of `affine`, `shifts` and `spacing`."""
        with atomic_path(Path(path)) as temporary, temporary.open("wb") as file:
            np.savez(file, affine=self.affine, shifts=self.shifts, spacing=self.spacing)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        from zipfile import BadZipFile

        try:
            with Path(path).open("rb") as file:
                saved = np.load(file)
                return cls(saved["affine"], saved["shifts"], float(saved["spacing"]))
        except (OSError, ValueError, LookupError, EOFError, BadZipFile) as error:
            raise InputError(f"{path} is not a transform. Give the transform.npz that register wrote.") from error

    def _between(self, along: Floats, axis: int) -> tuple[NDArray[np.intp], Floats]:
        """The node before each position, and how far it is from there to the next."""
        last = self.shifts.shape[1 - axis] - 1
        place = np.clip(np.nan_to_num(along) / self.spacing, 0, last)
        before = np.minimum(place.astype(np.intp), last - 1)
        return before, place - before


def read_warped(
    moving: Pyramid,
    transform: Transform,
    box: Box,
    scale: float = 1.0,
    *,
    channels: Sequence[int] | None = None,
    fill: ArrayLike | None = None,
) -> NDArray[Any]:
    """What the moving image shows in a box of the fixed one: the twin of `read_scaled(fixed, box, scale)`."""
    return read_at(moving, *transform.positions(box, scale), scale * transform.zoom, channels=channels, fill=fill)
