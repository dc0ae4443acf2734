"""Nuclei and cells from a nuclear channel and, if there is one, a cell channel. Lengths are in pixels.

`segment` is the one call for an image in memory, with any `Method`. For a plate or a slide: `survey` chooses patches,
`estimate_diameter` and `fit` learn from them, `segment_tile` works on one tile and `stitch` joins the tiles.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from phenolens.imaging.segmentation.settings import SegmentationSettings

if TYPE_CHECKING:
    from phenolens.imaging.segmentation.compilation import compile_kernels
    from phenolens.imaging.segmentation.diameter import estimate_diameter
    from phenolens.imaging.segmentation.fitting import fit, segment
    from phenolens.imaging.segmentation.net import Net
    from phenolens.imaging.segmentation.patches import survey
    from phenolens.imaging.segmentation.scoring import Matches, matching_score
    from phenolens.imaging.segmentation.segmenter import Method, NucleusFinder, Segmentation, Segmenter
    from phenolens.imaging.segmentation.stitching import SegmentedRuns, segment_tile, stitch
    from phenolens.imaging.segmentation.watershed import Watershed

__all__ = [
    "Matches",
    "Method",
    "Net",
    "NucleusFinder",
    "Segmentation",
    "SegmentationSettings",
    "SegmentedRuns",
    "Segmenter",
    "Watershed",
    "compile_kernels",
    "estimate_diameter",
    "fit",
    "matching_score",
    "segment",
    "segment_tile",
    "stitch",
    "survey",
]

_MODULES = {
    "compilation": ["compile_kernels"],
    "diameter": ["estimate_diameter"],
    "fitting": ["fit", "segment"],
    "net": ["Net"],
    "patches": ["survey"],
    "scoring": ["Matches", "matching_score"],
    "segmenter": ["Method", "NucleusFinder", "Segmentation", "Segmenter"],
    "stitching": ["SegmentedRuns", "segment_tile", "stitch"],
    "watershed": ["Watershed"],
}


def __getattr__(name: str) -> object:
    """Import on first use, so that reading the settings loads neither numba nor OpenCV."""
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
