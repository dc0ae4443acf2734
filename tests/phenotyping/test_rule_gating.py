import numpy as np
import polars as pl
import pytest

import phenolens
from phenolens import InputError, Inputs, Workspace
from phenolens.learning.rules import Rule, apply_rules, phenotypes

RULES = ",,CD3,CD8,CK\nall,T,pos,,\nall,Tumour,,,pos\nT,Killer,,pos,\n"
CELLS = {
    "CD3": [900.0, 900, 10, 10, 200, None],
    "CD8": [900.0, 10, 900, 10, 10, 10],
    "CK": [10.0, 10, 10, 900, 800, 10],
}


@pytest.fixture
def gated(tmp_path):
    """Gate two images of the same six cells with tables given as text."""
    cells = pl.concat(pl.DataFrame({"image": image, "CellID": range(1, 7), **CELLS}) for image in ("001", "B"))
    cells.write_csv(tmp_path / "cells.csv")
    phenolens.add(tmp_path / "study", Inputs(tmp_path / "cells.csv"))

    def gate(gates, rules=RULES, **options):
        (tmp_path / "rules.csv").write_text(rules)
        (tmp_path / "gates.csv").write_text(gates or "")
        return phenolens.gate(
            gate.work, tmp_path / "rules.csv", gates=gates and tmp_path / "gates.csv", name="type", **options
        )

    gate.work = Workspace(tmp_path / "study")
    return gate


def test_the_command_gives_scimaps_phenotypes_except_where_scimap_breaks_a_rule(cli, data, tmp_path):
    folder, study = data / "tissue/cycif-exemplar001-table", tmp_path / "study"
    cli("add", study, folder / "exemplar-001--unmicst_cell.csv")
    tables = "--gates", folder / "manual_gates.csv", "--rules", folder / "phenotype_workflow.csv"
    assert cli("gate", study, *tables, "--name", "type").status == 0
    cli("export", study, "cells", "-o", tmp_path / "cells.csv")
    cells = pl.read_csv(tmp_path / "cells.csv").with_columns(pl.read_csv(folder / "scimap_phenotypes.csv")["phenotype"])
    others = cells.filter(pl.col("Metadata_type") != pl.col("phenotype"))
    assert len(others) < 0.003 * len(cells)
    killers = others.filter(phenotype="NK cells")
    assert not (
        (killers["CD57"].log1p() > 8.9) & (killers["CD16"].log1p() > 6.5) & (killers["CD11B"].log1p() <= 7.6)
    ).any()
    assert Workspace(study).now().gate("CD45", cells["Metadata_Image"][0]).threshold == pytest.approx(np.expm1(6.4))


@pytest.mark.parametrize(
    ("gates", "scale"),
    [
        ("markers,gates\nCD3,5\ncd8,5\nCK,5\n", None),
        (",B,001\nCD3,5,5\nCD8,5,5\nCK,5,5\n", None),
        ("markers;gates\nCD3;147,5\nCD8;147,5\nCK;147,5\n", "linear"),
        ("channel,gate_start,gate_end,gate_active\nCD3,5,9,True\nCD8,5,9,True\nCK,5,9,True\nCK,0,9,False\n", None),
    ],
)
def test_tables_of_gates_give_the_classes_worked_out_on_paper(gated, gates, scale):
    names = gated(gates, scale=scale).labelling.names().to_list()
    assert names == ["Killer", "T", "Unknown", "Tumour", "Tumour", None] * 2


def test_each_image_has_its_own_gate_and_one_undo_takes_back_gates_and_classes(gated):
    outcome = gated("markers,gates,B,elsewhere\nCD3,5,,5\nCD8,5,7,5\nCK,5,,5\n")
    assert outcome.labelling.names(np.array([0, 6])).to_list() == ["Killer", "T"]
    assert "elsewhere" in outcome.notes[0]
    gated.work.undo()
    assert not gated.work.now().computed
    assert gated.work.now().gate("CD8", "B") is None


def test_a_cell_shows_why_and_a_moved_gate_outdates_the_classes(gated):
    gated("markers,gates\nCD3,5\nCD8,5\nCK,5\n")
    reason = phenolens.explain(gated.work.now(), "B", 5, "type")
    assert reason.words == ["Tumour: CK 800 > 147.4. It also meets T, less clearly."]
    gated.work.set_gate("CK", 850)
    assert "gate on CK moved" in str(gated.work.now().problems[0])
    assert phenolens.gate(gated.work, name="type").labelling.names(np.array([4])).to_list() == ["T"]
    assert not gated.work.now().problems


def test_a_valley_becomes_the_gate_unasked(tmp_path):
    values = np.random.default_rng(0).normal(np.repeat([100, 900], [300, 100]), 10)
    pl.DataFrame({"CellID": range(1, 401), "CD3": values}).write_csv(tmp_path / "cells.csv")
    phenolens.add(tmp_path / "study", Inputs(tmp_path / "cells.csv"))
    outcome = phenolens.gate(tmp_path / "study", [Rule(parent="all", phenotype="T", markers={"CD3": "pos"})], name="t")
    assert outcome.labelling.names().to_list() == ["Unknown"] * 300 + ["T"] * 100


def test_a_guessed_gate_is_used_only_if_accepted_and_says_so(gated):
    gated.work.set_gate("CD3", 100)
    with pytest.raises(InputError, match=r"no gate for CK, CD8.*--accept-proposed"):
        gated(None)
    assert gated.work.now().gate("CK", "B") is None
    notes = gated(None, accept_proposed=True).notes
    assert [note.split()[0] for note in notes if "proposed" in note] == ["CK", "CD8"]


@pytest.mark.parametrize(
    ("gates", "rules", "message"),
    [
        ("markers,gates\nCD3,150\nCD8,150\n", RULES, "--scale linear"),
        ("markers,gates\nCD3,0.5\nCD8,0.5\n", RULES, "not on scimap's scale"),
        ("markers,gates\nCD3,high\n", RULES, "line 2: the gate 'high'"),
        ("markers,gates\nCD3,5\nCD3,6\n", RULES, "second one for CD3"),
        ("markers,X,Y\nCD3,5,5\n", RULES, "the images are 001, B"),
        (None, RULES.replace("CK", "Keratin"), "no marker or feature 'Keratin'"),
        (None, RULES.replace("T,Killer", "Tcell,Killer"), "line 4: the parent 'Tcell'"),
        (None, RULES.replace("T,pos", "T,yes"), "line 2: 'yes' under CD3"),
        (None, RULES + "A,B,pos,,\nB,A,pos,,\n", "among its own parents"),
    ],
)
def test_bad_tables_are_refused_and_change_nothing(gated, gates, rules, message):
    with pytest.raises(InputError, match=message):
        gated(gates, rules)
    assert not gated.work.study.edits.entries()


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("allpos", "X---"),
        ("anypos", "XXX-"),
        ("pos", "XL--"),
        ("allneg", "---X"),
        ("anyneg", "-XXX"),
        ("neg", "--LX"),
    ],
)
def test_the_six_words(word, expected):
    rules = [Rule(parent="all", phenotype="X", markers={"a": word, "b": word})]
    codes, _ = apply_rules(rules, {"a": np.array([0.9, 0.9, 0.6, 0.5]), "b": np.array([0.6, 0.4, 0.1, 0.1])})
    letters = [{"X": "X", "likely-X": "L", "Unknown": "-"}[name] for name in phenotypes(rules)]
    assert "".join(letters[code] for code in codes) == expected
