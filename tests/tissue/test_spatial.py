import json

import numpy as np
import polars as pl
import pytest

from phenolens import InputError, Inputs, SpatialSettings, Workspace, add, spatial
from phenolens.phenotyping.recipes import Region

QUICK = {"permutations": 19}


@pytest.fixture
def cohort(tmp_path):
    """Twelve patients with two images each. Responders have more T cells; tumour lies on the left."""
    rng, parts = np.random.default_rng(0), []
    for number in range(24):
        patient, (x, y) = number // 2, rng.uniform(0, 300, (2, 400))
        kind = np.where(x < 150, "tumour", np.where(rng.random(400) < (0.5 if patient < 6 else 0.2), "T", "=stroma"))
        sample = {"image": f"i{number}", "patient": f"p{patient}", "response": "yes" if patient < 6 else "no"}
        parts.append(pl.DataFrame({"X": x, "Y": y, "type": kind, **sample, "visit": f"v{number % 2}"}))
    add(tmp_path / "cohort", Inputs(cells=pl.concat(parts)))
    return tmp_path / "cohort"


def test_groups_are_compared_with_the_patient_as_the_unit(cli, cohort, tmp_path):
    options = "--classes", "type", "--patient", "patient", "--compare", "response", "--permutations", "19"
    assert cli("spatial", cohort, *options, "-o", tmp_path / "out").status == 0
    fractions = pl.read_csv(tmp_path / "out" / "comparisons.csv").filter(readout="fraction")
    t_cells = fractions.row(by_predicate=pl.col("subject") == "T", named=True)
    assert (t_cells["patients_yes"], t_cells["p"]) == (6, pytest.approx(2 / 924))
    assert (t_cells["median_yes"], t_cells["median_no"]) == pytest.approx((0.25, 0.1), abs=0.02)
    assert fractions.filter(subject="tumour")["p"].item() > 0.05
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["cells"] == 9600


def test_patients_seen_in_every_group_get_a_paired_test(cohort):
    result = spatial(cohort, "type", SpatialSettings(patient="patient", compare="visit", **QUICK))
    assert set(result.tables["comparisons"]["test"]) == {"Wilcoxon signed-rank"}


def test_a_figure_holds_the_enrichment_without_a_folder(cohort):
    result = spatial(cohort, "type", SpatialSettings(**QUICK))
    drawn = result.figures()["Enrichment"].axes[0].images[0].get_array()
    own = result.tables["enrichment"].filter(pl.col("class") == "tumour", neighbour="tumour")
    at = result.cells.classes.index("tumour")
    assert drawn[at, at] == own["log2_ratio"].median() == pytest.approx(1, abs=0.15)  # Half the cells, all together.


def test_neighbourhoods_find_the_planted_halves_and_become_a_labelling(cohort):
    spatial(cohort, "type", SpatialSettings(neighbourhoods=2, **QUICK), name="niche")
    now = Workspace(cohort).now()
    in_tumour = now.labelling("niche").names().str.ends_with(": tumour").to_numpy()
    assert np.mean(in_tumour == (now.values("X") < 150)) > 0.97


def test_a_regions_density_is_per_square_millimetre_of_what_was_drawn_and_not_excluded(slide, tmp_path):
    truth = pl.read_csv(slide.truth)
    add(tmp_path / "study", Inputs(slide.image, cells=truth))
    work = Workspace(tmp_path / "study")
    work.add_node("box", Region(image="slide", points=[(100, 50), (300, 50), (300, 250), (100, 250)]))
    work.add_node("fold", Region(image="slide", points=[(200, 0), (400, 0), (400, 280), (200, 280)]), exclusion=True)
    counts = spatial(work, "Type", SpatialSettings(**QUICK)).tables["counts"].filter(region="box")
    inside = truth.filter(pl.col("Metadata_X").is_between(100, 200), pl.col("Metadata_Y").is_between(50, 250))
    assert counts["density"].sum() == pytest.approx(inside.height / (100 * 200 * 0.65**2 / 1e6))


def test_in_a_real_tumour_the_tumour_cells_keep_to_themselves(data, tmp_path):
    add(tmp_path / "study", data / "tissue" / "labelled-tables" / "mibi_tnbc_keren_p6.csv.gz")
    result = spatial(tmp_path / "study", "cellType", SpatialSettings(permutations=199), output=tmp_path / "out")
    pairs = result.tables["enrichment"].filter(pl.col("neighbour").str.contains("Keratin"), pl.col("q") < 0.05)
    ratios = dict(pairs["class", "log2_ratio"].rows())
    assert ratios["Immune"] < 0 < max(ratio for name, ratio in ratios.items() if "Keratin" in name)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"compare": "response"}, "needs --patient"),
        ({"compare": "type", "patient": "patient"}, "several values within"),
        ({"radius": "10um"}, "no pixel size"),
        ({"radius": 500}, "smaller"),
    ],
)
def test_what_cannot_be_answered_is_refused(cohort, settings, words):
    with pytest.raises(InputError, match=words):
        spatial(cohort, "type", SpatialSettings(**settings))
