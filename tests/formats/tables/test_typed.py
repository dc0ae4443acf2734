"""Every kind of table that people type, in every way that they save it."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phenolens.errors import InputError
from phenolens.formats.tables import read_cells, read_markers, read_samples
from phenolens.formats.tables.gates import read_gates, read_rules
from phenolens.learning.rules import Rule
from phenolens.wells import Well, parse_well


def _samples(path):
    return read_samples(path).rows()


def _gates(path):
    return read_gates(path).for_all


def _rules(path):
    return read_rules(path, ["CD3", "CD8"])


WELLS = [("A01", "µ1", "0.5"), ("A02", "1E3", "2"), ("B01", "007", "1.25"), ("B02", "DMSO", "0")]
KINDS = {
    "plate map": (_samples, "well,drug,dose\n" + "".join(",".join(row) + "\n" for row in WELLS), WELLS),
    "plate grids": (_samples, "drug,1,2\nA,µ1,1E3\nB,007,DMSO\n\ndose,1,2\nA,0.5,2\nB,1.25,0\n", WELLS),
    "patients": (_samples, "image,patient,age\na,007,61.5\nb,µ1,7\n", [("a", "007", "61.5"), ("b", "µ1", "7")]),
    "markers": (read_markers, "cycle,marker_name,exposure\n1,DNA,0.5\n1,Igµ,2\n", ("DNA", "Igµ")),
    "gates": (_gates, "markers,gates\nCD3,6.5\nIgµ,7\n", {"CD3": 6.5, "Igµ": 7}),
    "rules": (
        _rules,
        "parent,phenotype,CD3,CD8\nall,T,pos,\nT,Tµ,,neg\n",
        [
            Rule(parent="all", phenotype="T", markers={"CD3": "pos"}),
            Rule(parent="T", phenotype="Tµ", markers={"CD8": "neg"}),
        ],
    ),
}


def _other_case(text):
    for word in ("well", "image", "marker_name", "markers", "gates", "parent", "all", "pos", "neg"):
        text = text.replace(word, word.upper())
    return text.replace("\nA", "\na").replace("\nB", "\nb")


SAVED = {
    "clean": lambda text: text.encode(),
    "semicolons": lambda text: text.replace(",", ";").encode(),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "title": lambda text: f"Experiment 12\n\n{text}".encode(),
    "padded title": lambda text: f"Experiment 12{',' * text.partition(chr(10))[0].count(',')}\n{text}".encode(),
    "empty rows": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "rows of commas": lambda text: (text + "," * text.partition("\n")[0].count(",") + "\n").encode(),
    "stray spaces": lambda text: text.replace(",", " , ").replace("\n", " \n ").encode(),
    "letter case": lambda text: _other_case(text).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_each_kind_reads_the_same_however_it_was_saved(tmp_path, form):
    for kind, (read, text, expected) in KINDS.items():
        (tmp_path / "a.csv").write_bytes(SAVED[form](text))
        assert read(tmp_path / "a.csv") == expected, kind


WORDS = [
    "",
    "",
    " ",
    "A",
    "B",
    "b",
    "AG",
    "1",
    "2",
    "3",
    "49",
    "²",
    "٣",
    "A1",
    "B02",
    "r02c03",
    "0,5",
    "1E4",
    '"',
    "=1",
    "NA",
]
HEADINGS = [
    "well",
    "Well",
    "plate",
    "row",
    "column",
    "site",
    "time",
    "image",
    "sample",
    "line",
    "Label",
    "Metadata_",
    "*",
]
HEADINGS += ["markers", "gates", "gate_active", "channel", "all", "pos", "CellID", "x", "y", "column_1", "MapConflict"]
ROWS = st.lists(st.lists(st.sampled_from(WORDS + HEADINGS) | st.text(max_size=3), max_size=5), max_size=6)


@st.composite
def damaged(draw):
    """A good table with a few cells changed reaches further into the parsers than noise does."""
    rows = [line.split(",") for line in draw(st.sampled_from([text for _, text, _ in KINDS.values()])).splitlines()]
    for _ in range(draw(st.integers(1, 3))):
        row = draw(st.sampled_from(rows))
        start = draw(st.integers(0, len(row)))
        row[start : start + draw(st.integers(0, 1))] = draw(st.lists(st.sampled_from(WORDS + HEADINGS), max_size=1))
    return rows


@settings(max_examples=100)
@given(damaged() | ROWS, st.sampled_from(",;\t"))
def test_any_table_gives_a_value_or_our_own_error(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("\n".join(map(separator.join, rows)), "utf-8")
    for read in (read_samples, read_markers, read_gates, read_rules, read_cells):
        with suppress(InputError):
            read(path)


@given(st.text(max_size=8) | st.from_regex(r"[a-zR]{1,2}\W?\d{1,4}(c\d{1,4})?", fullmatch=True))
def test_any_text_is_a_well_that_keeps_its_place_or_none(text):
    well = parse_well(text)
    assert well is None or (isinstance(well, Well) and parse_well(str(well)) == well)
