import polars as pl

from phenolens.study import cell_table
from phenolens.study.steps import MEASURE, Step


def test_a_table_too_large_to_encode_at_once_reads_back_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(cell_table, "_MOST_VALUES_AT_ONCE", 0)
    cells = pl.DataFrame({"label": pl.Series([1, 2], dtype=pl.UInt32), "a": [0.5, None], "b": [True, False], "c": "x"})
    loaded = cell_table.load_cells(cell_table.save_cells(Step(tmp_path, MEASURE, {}, ()), cells))
    assert (loaded.schema, loaded.rows()) == (cells.schema, cells.rows())
