"""Illumination correction: finding how the light varies over a field, and dividing it out."""

from phenolens.imaging.illumination.background import single_image_shading
from phenolens.imaging.illumination.reference import FlatField
from phenolens.imaging.illumination.retrospective import fit_shading
from phenolens.imaging.illumination.shading import Correction, Shading
from phenolens.imaging.illumination.survey import Survey, survey_light

__all__ = ["Correction", "FlatField", "Shading", "Survey", "fit_shading", "single_image_shading", "survey_light"]
