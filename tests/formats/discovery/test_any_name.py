"""Any text gives a value or our own error, from the parsers of wells, file names and patterns."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from phenolens.errors import InputError
from phenolens.formats.discovery import discover
from phenolens.formats.discovery.names import safe_name
from phenolens.formats.discovery.namings import IMAGERS, custom_naming
from phenolens.formats.images import natural_key
from phenolens.wells import Well, parse_well, well_at

WELL_LIKE = st.text("ABFZrcRC0123456789 -_:.٣²ß", max_size=8)
NAMES = st.one_of(
    *(st.from_regex(naming.pattern, fullmatch=True).map(lambda name: name.rpartition(".")[0]) for naming in IMAGERS),
    st.text(max_size=20),
    WELL_LIKE,
).map(lambda stem: f"{safe_name(stem)}.tif")
PATTERNS = [None, r"(?P<well>[^_]+)_?(?P<channel>.*)\.", r"(?P<row>.)(?P<col>.+)\.", r"(?P<channel>.)(?P<z>.?)"]


@given(st.one_of(st.text(), WELL_LIKE), st.one_of(st.text(), WELL_LIKE))
def test_any_text_is_a_well_that_survives_its_spelling_or_none(text, other):
    for well in (parse_well(text), well_at(text, other)):
        assert well is None or parse_well(str(well)) == well


@given(st.integers(1, 32), st.integers(1, 48))
def test_every_spelling_of_a_well(row, column):
    letters = "A" * (row > 26) + chr(ord("A") + (row - 1) % 26)
    spellings = f"{letters}{column}", f" {letters.lower()}-{column:02}", f"r{row:02}c{column:02}"
    assert {parse_well(text) for text in spellings} == {Well(row, column)}


@given(st.text())
@example("9" * 5000)
def test_any_text_sorts_and_gives_one_safe_file_name(text):
    name = safe_name(text)
    assert Path(name).name == name not in ("", ".", "..")
    assert len(name.encode()) < 200
    assert sorted([text, name], key=natural_key)


@given(st.lists(NAMES, min_size=1, max_size=5), st.sampled_from(PATTERNS))
@example(["W0000F0001T0001Z001C1.tif", "W9999F0001T0001Z001C1.tif", "P_A01.a1_T1F1L1A1Z1C1.tif"], None)
@example(["٣_a.tif", "²_a.tif", "0_a.tif"], PATTERNS[1])
def test_any_file_names_give_distinct_images_or_a_message(names, pattern):
    with TemporaryDirectory() as folder, suppress(InputError):
        for name in names:
            Path(folder, name).touch()
        images = discover([Path(folder)], pattern=pattern).images
        assert len({image.name.casefold() for image in images}) == len(images)
        assert all(image.well is None or str(parse_well(image.well)) == image.well for image in images)


@pytest.mark.filterwarnings("ignore:Possible nested set")
@given(st.lists(st.sampled_from(["(?P<well>", "(?P<row>", *"()[]{}*+?\\.a9,"])).map("".join))
@example("a{99999999999}")
@example("(" * 2000 + ")" * 2000)
def test_any_pattern_compiles_or_is_refused(pattern):
    with suppress(InputError):
        assert custom_naming(pattern).custom
