"""The model-based method: no training, and a threshold that the user can set."""

from phenolens.imaging.segmentation.diameter import estimate_diameter
from phenolens.imaging.segmentation.watershed_finder import fit_finder


class Watershed:
    """The `Method` of `--segmenter watershed`."""

    estimate_diameter = staticmethod(estimate_diameter)
    fit_finder = staticmethod(fit_finder)
