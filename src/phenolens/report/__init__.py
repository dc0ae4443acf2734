"""The report page and its figures."""

from phenolens.report.blocks import Block, Gallery, KeyFigures, Picture, Plot, Section, Table
from phenolens.report.figures import cell_map, histogram, new_figure, plate_heat_map
from phenolens.report.page import Report
from phenolens.report.pictures import (
    CHANNEL_COLOURS,
    Colour,
    composite,
    display_range,
    draw_outlines,
    draw_scale_bar,
    enlarge,
)
from phenolens.report.reported import Reported

__all__ = [
    "CHANNEL_COLOURS",
    "Block",
    "Colour",
    "Gallery",
    "KeyFigures",
    "Picture",
    "Plot",
    "Report",
    "Reported",
    "Section",
    "Table",
    "cell_map",
    "composite",
    "display_range",
    "draw_outlines",
    "draw_scale_bar",
    "enlarge",
    "histogram",
    "new_figure",
    "plate_heat_map",
]
