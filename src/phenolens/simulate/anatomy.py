"""The layout of simulated tissue: tumour nests in stroma, with vessels and lymphoid follicles."""

import numpy as np

from phenolens.imaging.tiling import Box
from phenolens.simulate import panel
from phenolens.simulate.placement import NO_CELL, Floats, Kinds

# What grows in each niche, in parts. None is bare ground.
NICHES: dict[str, dict[panel.CellType | None, int]] = {
    "lumen": {None: 100},
    "vessel": {panel.ENDOTHELIAL: 100},
    "follicle": {panel.B_CELL: 93, panel.HELPER: 6, panel.MACROPHAGE: 1},
    "T-cell zone": {panel.HELPER: 52, panel.CYTOTOXIC: 28, panel.REGULATORY: 10, panel.B_CELL: 10},
    "tumour core": {panel.TUMOUR: 95, panel.PROLIFERATING: 4, panel.CYTOTOXIC: 1},
    "tumour edge": {panel.TUMOUR: 42, panel.PROLIFERATING: 57, panel.CYTOTOXIC: 1},
    "margin": {panel.FIBROBLAST: 58, panel.CYTOTOXIC: 12, panel.MACROPHAGE: 12, panel.HELPER: 3, None: 15},
    "stroma": {
        panel.FIBROBLAST: 40,
        panel.MACROPHAGE: 5,
        panel.HELPER: 3,
        panel.CYTOTOXIC: 1,
        panel.REGULATORY: 1,
        None: 50,
    },
}
_LOTS = np.array(
    [
        np.repeat([panel.CELL_TYPES.index(kind) if kind else NO_CELL for kind in mix], list(mix.values()))
        for mix in NICHES.values()
    ]
)


class Landscape:
    """A smooth random height of unit variance that never repeats: a sum of plane waves."""

    def __init__(self, wavelength: float, rng: np.random.Generator, waves: int = 16) -> None:
        direction = (np.arange(waves) + rng.random(waves)) * np.pi / waves
        octave = rng.permutation(np.linspace(-0.8, 1.5, waves))
        self._vectors = 2 * np.pi / wavelength * 2**octave * np.array([np.cos(direction), np.sin(direction)])
        self._phases = rng.uniform(0, 2 * np.pi, waves)
        heights = 2.0 ** (-0.8 * np.abs(octave))
        self._heights = heights * np.sqrt(2 / np.sum(heights**2))

    def height(self, x: Floats, y: Floats) -> Floats:
        total = np.zeros(len(x))
        for (kx, ky), phase, height in zip(self._vectors.T, self._phases, self._heights, strict=True):
            total += height * np.cos(kx * x + ky * y + phase, dtype=np.float32)
        return total

    def contour_angle(self, x: Floats, y: Floats) -> Floats:
        """The direction in which the height stays the same."""
        return np.arctan2(self.height(x + 1, y) - self.height(x - 1, y), self.height(x, y - 1) - self.height(x, y + 1))


class _Discs:
    """A disc in every other square of a grid, by chance, so that a point need only look at its own square."""

    def __init__(self, bounds: Box, pitch: float, radii: tuple[float, float], rng: np.random.Generator) -> None:
        shape = int(bounds.height / pitch) + 1, int(bounds.width / pitch) + 1
        self._pitch = pitch
        self._radius = rng.uniform(*radii, shape)
        self._x, self._y = 1.2 * self._radius + rng.random((2, *shape)) * (pitch - 2.4 * self._radius)
        empty = rng.random(shape) < 0.5
        empty[0, 0] = False  # The smallest image has one too.
        self._x[empty] = np.inf

    def offsets(self, x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        """Each point's x and y from the centre of its square's disc, and that disc's radius."""
        row, column = (y / self._pitch).astype(np.intp), (x / self._pitch).astype(np.intp)
        dx, dy = x - column * self._pitch - self._x[row, column], y - row * self._pitch - self._y[row, column]
        return dx, dy, self._radius[row, column]


class Anatomy:
    """Structures shrink in a small image, so that it still holds some of each."""

    def __init__(self, bounds: Box, nucleus_diameter: float, rng: np.random.Generator) -> None:
        side = np.sqrt(bounds.width * bounds.height)
        scale = float(np.clip(0.75 * side, 12 * nucleus_diameter, 62 * nucleus_diameter))
        self._rng = rng
        self._wall = 0.8 * nucleus_diameter
        self._nests = Landscape(scale, rng)
        self._ripples = Landscape(0.4 * scale, rng, waves=4)
        self._follicles = _Discs(bounds, 1.25 * scale, (0.15 * scale, 0.32 * scale), rng)
        vessel_radii = 1.2 * nucleus_diameter, 2.8 * nucleus_diameter
        self._vessels = _Discs(bounds, 15 * nucleus_diameter, vessel_radii, rng)

    def niche_at(self, x: Floats, y: Floats) -> Kinds:
        """Each point's position in `NICHES`."""
        height = self._nests.height(x, y)
        dx, dy, radius = self._follicles.offsets(x, y)
        follicle = np.sqrt(dx * dx + dy * dy) / radius + 0.08 * self._ripples.height(x, y)
        # Nests and vessels give way to a follicle, and vessels to nests.
        height -= 4 * np.maximum(1.45 - follicle, 0) * (height > 0)
        dx, dy, radius = self._vessels.offsets(x, y)
        vessel = np.where((height < 0) & (follicle > 1), np.sqrt(dx * dx + dy * dy) - radius, np.inf)
        inside = [vessel < -self._wall, vessel < 0, follicle < 0.7, follicle < 1]
        inside += [height > 0.62, height > 0.2, height > -0.25]
        return np.select(inside, list(range(len(inside))), len(inside))

    def kind_at(self, x: Floats, y: Floats) -> Kinds:
        """A random position in `CELL_TYPES` for each point, or `NO_CELL`."""
        return np.asarray(_LOTS[self.niche_at(x, y), self._rng.integers(_LOTS.shape[1], size=len(x))])

    def angle_at(self, x: Floats, y: Floats, kinds: Kinds) -> Floats:
        """Fibroblasts wrap the nests and endothelial cells their vessel; other cells lie any way."""
        angle = self._rng.uniform(0, np.pi, len(x))
        flowing = kinds == panel.CELL_TYPES.index(panel.FIBROBLAST)
        angle[flowing] = self._nests.contour_angle(x[flowing], y[flowing]) + 0.15 * (angle[flowing] - np.pi / 2)
        lining = kinds == panel.CELL_TYPES.index(panel.ENDOTHELIAL)
        dx, dy, _ = self._vessels.offsets(x[lining], y[lining])
        angle[lining] = np.arctan2(dx, -dy)
        return angle
