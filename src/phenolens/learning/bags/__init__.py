"""Multiple-instance learning: a bag of cells has a class, and its cells have none."""

from phenolens.learning.bags.bags import Bags
from phenolens.learning.bags.codes import Codes, Reduction
from phenolens.learning.bags.model import BAG_MODELS, BagModel

__all__ = ["BAG_MODELS", "BagModel", "Bags", "Codes", "Reduction"]
