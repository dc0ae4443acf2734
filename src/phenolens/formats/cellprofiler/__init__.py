"""CellProfiler's output, as CSV files, SQLite or CytoTable's Parquet, joined into one table of cells for each image."""

from phenolens.formats.cellprofiler.exports import Export
from phenolens.formats.cellprofiler.finding import exports_among, exports_in, with_training_sets
from phenolens.formats.cellprofiler.joining import ExportedImage, plate_name, read_export

__all__ = ["Export", "ExportedImage", "exports_among", "exports_in", "plate_name", "read_export", "with_training_sets"]
