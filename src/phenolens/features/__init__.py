"""Measurements of cells: pure functions of pixels and masks."""

from phenolens.features.field import compile_kernels, measure
from phenolens.features.selection import FEATURE_SETS

__all__ = ["FEATURE_SETS", "compile_kernels", "measure"]
