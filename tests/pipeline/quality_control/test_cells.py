import numpy as np
import polars as pl
import pytest

import phenolens
from phenolens import InputError, Inputs, Study
from phenolens.study.study import Change

OUTLIER = "Metadata_QC_Outlier"


@pytest.fixture
def cells():
    """Six wells of 100 cells. The first ten of A01 and A02 are clumps; all of A06 responds, which is no fault."""
    random = np.random.default_rng(0)
    index = np.arange(600)
    clump = (index < 200) & (index % 100 < 10)
    area = random.normal(100, 5, 600) + 200 * clump
    return pl.DataFrame(
        {
            "well": [f"A0{number}" for number in index // 100 + 1],
            "CellID": index % 100 + 1,
            "X_centroid": index % 10 * 20.0,
            "Y_centroid": index % 100 // 10 * 20.0,
            "Area": area,
            "Total": 3 * (area - 200 * clump) + random.normal(0, 2, 600),
            "GFP": random.normal(10, 1, 600) + 50 * (index >= 500),
            "clump": np.where(clump, "yes", "no"),
        }
    )


@pytest.fixture
def study(cells, tmp_path):
    cells.write_csv(tmp_path / "cells.csv")
    phenolens.add(tmp_path / "study", tmp_path / "cells.csv")
    return Study(tmp_path / "study")


def clumps(study):
    return (study.cells()["Metadata_clump"] == "yes").to_list()


@pytest.mark.parametrize(
    "options",
    [
        ("--using", "area"),
        ("--method", "boxplot", "--using", "Ar*", "--limit", 6),
        ("--method", "mahalanobis", "--using", "Area,Total"),
        ("--method", "regression", "--using", "Area,Total"),
    ],
)
def test_each_method_finds_the_clumps(cli, study, options):
    assert OUTLIER not in study.columns()
    assert "20 cells excluded" in cli("outliers", study.folder, *options, "--action", "remove").out
    assert study.cells()[OUTLIER].to_list() == clumps(study)
    assert len(study.cells(columns=["GFP"], cleaned=True)) == 580


def test_the_whole_experiment_sets_the_limits_and_many_outliers_are_a_warning(study):
    overview = phenolens.find_outliers(study, using="GFP")
    assert study.fields()["Count_Outlier"].to_list() == [0, 0, 0, 0, 0, 100]
    assert "may be a phenotype" in overview.problems[0].reason
    phenolens.exclude_fields(study, where="Count_Cells > 0", model="forest")
    with pytest.raises(InputError, match="0 cells cannot show"):
        study.cells(cleaned=True)


def test_among_cellprofilers_features_the_default_judges_size_and_brightness(tmp_path):
    random = np.random.default_rng(0)
    textures = {f"Cells_Texture_{number}": random.lognormal(0, 1, 200) for number in range(100)}
    areas = np.append(random.uniform(90, 110, 199), 500)
    phenolens.add(
        tmp_path, Inputs(cells=pl.DataFrame({"CellID": range(200), "Cells_AreaShape_Area": areas} | textures))
    )
    phenolens.find_outliers(tmp_path)
    assert Study(tmp_path).cells()[OUTLIER].arg_true().to_list() == [199]
    phenolens.find_outliers(tmp_path, action="winsorise")
    assert Study(tmp_path).cells(cleaned=True)["Cells_Texture_0"].max() < textures["Cells_Texture_0"].max()


def test_winsorising_keeps_the_originals_and_rules_combine(study, cells):
    phenolens.find_outliers(study, using="Area", limit=4, action="winsorize")
    area = cells["Area"].to_numpy()
    reach = 4 * 1.482602 * np.median(np.abs(area - np.median(area)))
    np.testing.assert_allclose(
        study.cells(cleaned=True)["Area"], area.clip(np.median(area) - reach, np.median(area) + reach), rtol=1e-6
    )
    np.testing.assert_array_equal(study.cells()["Area"], area)
    phenolens.find_outliers(study, using="Area", action="exclude", name="Large")
    assert phenolens.find_outliers(study, action="exclude", name="Any").checks.excluded_cells == 120
    assert phenolens.restore(study, "any").checks.excluded_cells == 20


def test_verdicts_follow_a_changed_table_and_labels_follow_their_cells(study, cells, tmp_path):
    labels = cells.filter(pl.col("CellID") % 2 == 0, pl.col("CellID") < 40)
    labels = labels.select("well", "CellID", quality=pl.col("clump").replace({"yes": "bad", "no": "good"}))
    phenolens.find_outliers(study, examples=labels, model="logistic", action="exclude")
    assert study.cells()[OUTLIER].to_list() == clumps(study)

    cells.with_columns(CellID=101 - pl.col("CellID"), X_centroid=pl.col("X_centroid") + 1).write_csv(
        tmp_path / "cells.csv"
    )
    phenolens.add(study, tmp_path / "cells.csv")
    assert clumps(study)[99]
    assert study.cells()[OUTLIER].to_list() == clumps(study)


def test_a_rule_that_is_not_in_force_is_never_passed_over(study, cells, tmp_path):
    phenolens.find_outliers(study, using="Area", action="exclude")
    study.apply(Change(images=study.images()))  # As when a command is stopped before it applies the rules.
    assert OUTLIER not in study.columns()
    assert "not applied" in str(phenolens.info(study).problems[0])
    phenolens.export(study, "cells", tmp_path / "out.csv")
    assert len(pl.read_csv(tmp_path / "out.csv")) == 580

    cells.drop("Area").write_csv(tmp_path / "cells.csv")
    phenolens.add(study, tmp_path / "cells.csv")
    with pytest.raises(InputError, match="no feature 'Area'"):
        phenolens.export(study, "cells", tmp_path / "out.csv")
    phenolens.export(study, "cells", tmp_path / "out.csv", everything=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mahalanobis", "action": "winsorise"}, "Only z and boxplot"),
        ({"method": "classifier"}, "needs --examples"),
        ({"method": "regression", "using": "Area"}, "at least two"),
        ({"limit": 0}, "above 0"),
        ({"name": "excluded"}, "cannot be called"),
        ({"examples": pl.DataFrame({"well": "A01", "CellID": [1, 999], "quality": ["good", "bad"]})}, "999"),
    ],
)
def test_bad_requests_set_no_rule(study, options, message):
    with pytest.raises(InputError, match=message):
        phenolens.find_outliers(study, **options)
    assert not study.rules()


def test_cycles_in_cellprofilers_table_are_found_by_their_channels(tmp_path):
    means = {"CD3": [9, 9, 9], "CD4": [1, 9, 9], "DAPI_1": [9, 9, 9], "DAPI_2": [9, 9, 1]}
    columns = {f"Nuclei_Intensity_MeanIntensity_{channel}": values for channel, values in means.items()}
    columns |= {"Nuclei_Granularity_1_DNA": [9, 9, 9], "Nuclei_Granularity_2_DNA": [9, 1, 9]}
    phenolens.add(tmp_path, Inputs(cells=pl.DataFrame(columns)))
    assert Study(tmp_path).cells()["Metadata_QC_LostInCycles"].to_list() == [False, False, True]


def test_cells_lost_from_a_real_cyclic_table(cli, data, tmp_path):
    phenolens.add(tmp_path, Inputs(data / "tissue/cycif-exemplar001-table/exemplar-001--unmicst_cell.csv"))
    cells = Study(tmp_path).cells()
    ratios = [cells[name] / cells["DNA_6"] for name in ("DNA_7", "DNA_8")]
    least = np.min([ratio / ratio.median() for ratio in ratios], axis=0)
    lost = cells["Metadata_QC_LostInCycles"].to_numpy()
    assert lost[least < 0.49].all()
    assert not lost[least > 0.51].any()
    assert f"{lost.sum()} cells excluded" in cli("lost-cells", tmp_path, "--action", "exclude").out
    assert "no column 'DNA_9'" in cli("lost-cells", tmp_path, "--dna", "DNA_6,DNA_9").err
