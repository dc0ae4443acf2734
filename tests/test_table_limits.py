import json
from dataclasses import replace
from pathlib import Path

import httpx
import polars as pl
import pytest
import shapely
import xlsxwriter

from phenolens import InputError, Inputs, Workspace, add, limits, replay, view
from phenolens.formats.tables import read_cells, read_markers, read_samples
from phenolens.formats.tables.gates import read_gates, read_rules
from phenolens.phenotyping.recipes import InNode


def refused(limit):
    return pytest.raises(InputError, match=f"more than {limit.most:,} {limit.what}")


@pytest.fixture
def work(tmp_path):
    add(tmp_path / "s", Inputs(cells=pl.DataFrame({"CD3": [1.5]})))
    return Workspace(tmp_path / "s")


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[1] / "docs" / "limits.md").read_text("utf-8")
    for name, limit in vars(limits).items():
        assert not isinstance(limit, limits.Limit) or f"| `{name}` | {limit.most:,} |" in manual


def test_columns_and_typed_rows(tmp_path):
    (tmp_path / "wide.csv").write_text("a," * limits.COLUMNS.most + "a\n")
    with refused(limits.COLUMNS):
        read_cells(tmp_path / "wide.csv")
    (tmp_path / "long.csv").write_text("well,dose\n" + "A1,1\n" * limits.TYPED_ROWS.most)
    for read in (read_samples, read_markers, read_gates, read_rules):
        with refused(limits.TYPED_ROWS):
            read(tmp_path / "long.csv")


def test_a_far_value_in_a_workbook_is_refused_and_far_formatting_is_not(tmp_path, monkeypatch):
    for name, value in (("value.xlsx", "x"), ("format.xlsx", None)):
        with xlsxwriter.Workbook(tmp_path / name) as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["marker_name", "DNA"])
            sheet.write("XFD1048576", value, book.add_format({"bold": True}))
    with refused(limits.SHEET_CELLS):
        read_markers(tmp_path / "value.xlsx")
    assert read_markers(tmp_path / "format.xlsx") == ("DNA",)
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", replace(limits.WORKBOOK_BYTES, most=1000))
    with refused(limits.WORKBOOK_BYTES):
        read_markers(tmp_path / "format.xlsx")


def test_vertices_and_nesting_in_files(work, tmp_path):
    path, outline = tmp_path / "cells.geojson", shapely.box(0, 0, limits.VERTICES.most, 1).segmentize(1)
    path.write_text(f'{{"type": "Feature", "geometry": {shapely.to_geojson(outline)}}}')
    with refused(limits.VERTICES):
        add(work.study, path)
    square = {"type": "Feature", "geometry": shapely.box(0, 0, 1, 1).__geo_interface__}
    path.write_text(
        json.dumps([square | {"properties": {"name": f"n{at}"}} for at in range(limits.REGION_NAMES.most + 1)])
    )
    with refused(limits.REGION_NAMES):
        add(work.study, path)
    path.write_text("[" * 100_000)
    for read in (add, replay):
        with refused(limits.JSON_DEPTH):
            read(work.study, path)
    limits.check_nesting(json.dumps(['\\"[' * 500, "\\", "{" * 500]).encode(), "text")


def test_the_tree_s_depth(work):
    parent = 0
    with work.step("nesting") as draft:
        for level in range(limits.TREE_DEPTH.most - 1):
            parent = draft.add_node(str(level), InNode(), parent=parent).id
    with refused(limits.TREE_DEPTH):
        work.add_node("too deep", InNode(), parent=parent)


def test_requests(work):
    with view(work.study, port=0, browser=False) as running:
        address, token = running.url.split("/?token=")
        headers = {"Authorization": f"token {token}", "Content-Type": "application/json"}
        for limit, content in (
            (limits.JSON_DEPTH, b"[" * 300 + b"]" * 300),
            (limits.REQUEST_BYTES, b" " * (limits.REQUEST_BYTES.most + 1)),
        ):
            answer = httpx.post(f"{address}/api/exports", content=content, headers=headers, trust_env=False)
            assert answer.json()["detail"] == limit.refusal("The request")
