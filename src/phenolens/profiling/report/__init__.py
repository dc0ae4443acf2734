"""The report of a profiling experiment, and the plots in it that are functions of any table."""

from phenolens.profiling.report.distributions import distribution_plot, skew_plot
from phenolens.profiling.report.plates import correlation_map, layout_map, plate_pairs_plot

__all__ = [
    "correlation_map",
    "distribution_plot",
    "layout_map",
    "plate_pairs_plot",
    "skew_plot",
]
