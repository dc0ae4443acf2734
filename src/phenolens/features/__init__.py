"""Measurements of cells: pure functions of pixels and masks."""

from phenolens.features.families import FEATURE_SETS
from phenolens.features.field import compile_kernels, measure

__all__ = ["FEATURE_SETS", "compile_kernels", "measure"]
