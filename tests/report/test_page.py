import base64
import io
import json
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

from phenolens.report import Gallery, KeyFigures, Plot, Report, Section, Table, histogram
from phenolens.version import __version__


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.texts = [], [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def page_of(folder, *blocks, text="Text"):
    sections = [Section(text, text, blocks)]
    return Page(Report(title=text, lead=text, sections=sections, summary={}, notices=[text]).write(folder))


def test_users_text_stays_text(tmp_path):
    name = 'CD3 <i>low</i> & "µ" {{ 1 }}'
    picture = np.zeros((4, 4, 3), np.uint8)
    blocks = KeyFigures([(name, name)]), Table([name], [[name]], name), Gallery([(picture, name)], name)
    page = page_of(tmp_path, *blocks, text=name)
    assert "i" not in page.tags
    assert page.texts.count(name) == 13


def test_the_page_stands_alone_and_keeps_every_pixel(tmp_path):
    rgb = np.random.default_rng(0).integers(0, 256, (8, 6, 3), np.uint8)
    page = page_of(tmp_path, Gallery([(rgb[::-1], "")]), Plot(histogram([1, 2], label="Area")))
    assert not {"script", "link"} & set(page.tags)
    picture, plot = (
        Image.open(io.BytesIO(base64.b64decode(source.removeprefix("data:image/png;base64,"), validate=True)))
        for source in page.sources
    )
    assert np.array_equal(picture, rgb[::-1])
    assert plot.width > 600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "summary.json"]


def test_a_long_table_is_folded_and_the_rest_counted(tmp_path):
    page = page_of(tmp_path, Table.from_frame(pl.DataFrame({"n": range(2000)})), Table(["empty"], []))
    assert page.tags.count("td") == 500
    assert {"488 more rows", "Not shown here: 1,500 further rows."} <= set(page.texts)


@dataclass
class Settings:
    folder: Path
    sizes: tuple


def test_the_summary_is_strict_json_with_versions(tmp_path):
    summary = {
        "scores": np.array([[0.5, np.nan]], np.float32),
        "worst": -np.inf,
        "by_site": {np.int64(1): np.True_},
        "settings": Settings(Path("plates"), (np.uint8(3), float("nan"))),
    }
    Report(title="", lead="", sections=[], summary=summary).write(tmp_path)
    found = json.loads((tmp_path / "summary.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert found.pop("versions").items() >= {"phenolens": __version__, "numpy": np.__version__}.items()
    assert found == {
        "scores": [[0.5, None]],
        "worst": None,
        "by_site": {"1": True},
        "settings": {"folder": "plates", "sizes": [3, None]},
    }


def test_a_failed_report_leaves_the_last_one(tmp_path):
    path = Report(title="First", lead="", sections=[], summary={}).write(tmp_path)
    with pytest.raises(TypeError):
        Report(title="Second", lead="", sections=[], summary={"bad": object()}).write(tmp_path)
    assert "First" in Page(path).texts
