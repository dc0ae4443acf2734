"""CellProfiler's exports, as CSV files or SQLite, joined into one table of cells for each image."""

from phenolens.formats.cellprofiler.exports import Export, find_exports
from phenolens.formats.cellprofiler.joining import ExportedImage, plate_name, read_export

__all__ = ["Export", "ExportedImage", "find_exports", "plate_name", "read_export"]
