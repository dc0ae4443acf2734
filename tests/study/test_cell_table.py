import polars as pl
import pyarrow.parquet as pq

from phenolens.study import cell_table
from phenolens.study.steps import MEASURE, Step


def test_a_table_too_large_to_encode_at_once_reads_back_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(cell_table, "_MOST_VALUES_AT_ONCE", 0)
    cells = pl.DataFrame({"label": pl.Series([1, 2], dtype=pl.UInt32), "a": [0.5, None], "b": [True, False], "c": "x"})
    loaded = cell_table.load_cells(cell_table.save_cells(Step(tmp_path, MEASURE, {}, ()), cells))
    assert (loaded.schema, loaded.rows()) == (cells.schema, cells.rows())


def test_a_large_table_is_stored_so_that_a_run_of_its_rows_costs_a_small_part_of_it(tmp_path):
    step = Step(tmp_path, MEASURE, {}, ())
    cell_table.write_cells(step, pl.select(**{name: pl.int_range(1_000_000, dtype=pl.UInt32) for name in "abcdefghi"}))
    stored = pq.read_metadata(step.output)
    assert max(stored.row_group(group).num_rows for group in range(stored.num_row_groups)) <= 100_000
