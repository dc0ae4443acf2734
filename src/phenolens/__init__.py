"""From microscopy images to cell phenotypes."""
