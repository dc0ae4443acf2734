"""A segmenter, put together from a method, settings and sample images."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from phenolens.imaging.segmentation.growth import fit_growth, ring_width
from phenolens.imaging.segmentation.patches import survey
from phenolens.imaging.segmentation.segmenter import Method, Segmentation, Segmenter, check_channels
from phenolens.imaging.segmentation.settings import SegmentationSettings
from phenolens.imaging.segmentation.watershed import Watershed
from phenolens.imaging.tiling import Box

SMALLEST, LARGEST = 0.33, 3.5  # The default size limits, in typical diameters.
_DEFAULTS, _WATERSHED = SegmentationSettings(), Watershed()


def segment(
    nuclear: NDArray[Any],
    cell: NDArray[Any] | None = None,
    settings: SegmentationSettings = _DEFAULTS,
    method: Method = _WATERSHED,
) -> Segmentation:
    """Nuclei and cells of one (y, x) image with bright nuclei. Without a `cell` channel, cells are rings.

    >>> import numpy as np
    >>> y, x = np.mgrid[:60, :90]
    >>> two_touching = (np.hypot(x - 35, y - 30) < 10) | (np.hypot(x - 53, y - 30) < 10)
    >>> found = segment(100 + 50 * two_touching)
    >>> found.nuclei[30, [10, 35, 53]].tolist()
    [0, 1, 2]
    """
    check_channels(nuclear, cell)
    patches = survey(lambda box: nuclear[box.slices()], Box(0, 0, *nuclear.shape[::-1]))
    nuclear_samples = [nuclear[box.slices()] for box in patches]
    cell_samples = None if cell is None else [cell[box.slices()] for box in patches]
    diameter = settings.diameter or method.estimate_diameter(nuclear_samples)
    return fit(nuclear_samples, cell_samples, settings, diameter, method).segment(nuclear, cell)


def fit(
    nuclear_samples: Sequence[NDArray[Any]],
    cell_samples: Sequence[NDArray[Any]] | None,
    settings: SegmentationSettings,
    diameter: float | None,
    method: Method = _WATERSHED,
) -> Segmenter:
    """Fit a method to one field, or to the patches of one slide.

    `diameter` is the estimate, which `settings.diameter` overrides. With neither, nothing will be found.
    """
    diameter = settings.diameter or diameter
    if diameter is None or not len(nuclear_samples):
        return Segmenter(None)
    diameter = float(diameter)
    largest = settings.max_diameter or max(LARGEST * diameter, 2 * (settings.min_diameter or 0))
    smallest = SMALLEST * min(diameter, largest) if settings.min_diameter is None else settings.min_diameter
    finder = method.fit_finder(nuclear_samples, diameter, settings.threshold, largest)
    radius = None if settings.cell_radius is None else float(settings.cell_radius)
    growth = None if cell_samples is None else fit_growth(cell_samples, diameter, radius)
    width = ring_width(diameter, radius, growing=growth is not None)
    return Segmenter(finder, float(smallest), float(largest), width, growth)
