"""Gates: setting one on a histogram, reading a table of them, and phenotypes from gates and rules."""

from phenolens.phenotyping.gating.histogram import gate_histogram as gate_histogram
