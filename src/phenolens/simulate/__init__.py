"""Seeded tissue and plates with known truth."""

from phenolens.simulate.blood import Blood, BloodFiles
from phenolens.simulate.culture import CELL_PAINTING, TRANSLOCATION
from phenolens.simulate.microscope import ION_COUNTS, Microscope
from phenolens.simulate.plate import Plate, PlateFiles
from phenolens.simulate.restained import Restained, RestainedFiles
from phenolens.simulate.screen import Screen
from phenolens.simulate.tissue import Tissue, TissueFiles

__all__ = [
    "CELL_PAINTING",
    "ION_COUNTS",
    "TRANSLOCATION",
    "Blood",
    "BloodFiles",
    "Microscope",
    "Plate",
    "PlateFiles",
    "Restained",
    "RestainedFiles",
    "Screen",
    "Tissue",
    "TissueFiles",
]
