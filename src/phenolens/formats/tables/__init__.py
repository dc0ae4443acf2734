"""One reader and one writer for every table: sample tables, plate maps, marker lists and cell tables."""

from phenolens.formats.tables.cells import CellTable, read_cell_table, read_cells
from phenolens.formats.tables.markers import read_markers
from phenolens.formats.tables.reading import TableLike, is_table, read_table
from phenolens.formats.tables.samples import read_samples, sample_keys
from phenolens.formats.tables.writing import check_table_path, write_table

__all__ = [
    "CellTable",
    "TableLike",
    "check_table_path",
    "is_table",
    "read_cell_table",
    "read_cells",
    "read_markers",
    "read_samples",
    "read_table",
    "sample_keys",
    "write_table",
]
