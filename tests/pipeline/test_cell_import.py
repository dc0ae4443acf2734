from pathlib import Path

import polars as pl
import pytest

from phenolens.formats.tables import read_cell_table
from phenolens.pipeline.cell_import import tables_alone

CELLS = pl.DataFrame({"image": list("bbaaa"), "CellID": [1, 2, 1, 2, 3], "CD3": [0.5, 1.5, 2.5, 3.5, 4.5]})


def shares_of(table):
    return tables_alone(read_cell_table(table), Path("cells.csv"), None, {})[1]


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [1, 4, 0, 2, 3]])
def test_each_image_gets_its_own_rows_by_label(order):
    shares = [(name, share.cells.rows()) for name, share in shares_of(CELLS[order]).items()]
    assert shares == [("b", [(1, 0.5), (2, 1.5)]), ("a", [(1, 2.5), (2, 3.5), (3, 4.5)])]


def test_a_table_that_is_in_order_is_not_copied():
    whole, part = CELLS["CD3"].to_numpy(), shares_of(CELLS)["a"].cells["CD3"].to_numpy()
    assert part.ctypes.data == whole[2:].ctypes.data
