import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from phenolens import InputError
from phenolens.profiling.assess.average_precision import AP, average_precision, mean_average_precision

copairs = pytest.importorskip("copairs.map")

DESIGNS = {
    "activity": (["drug", "reference"], [], [], ["reference"]),
    "activity by plate": (["drug", "reference"], [], ["plate"], ["drug", "reference"]),
    "across plates": (["drug"], ["plate"], [], ["drug"]),
    "consistency": (["target"], ["drug", "plate"], ["plate"], ["target", "drug"]),
}


@pytest.fixture(scope="module")
def wells():
    random = np.random.default_rng(0)
    drugs = np.r_[np.repeat(np.arange(1, 31), random.integers(1, 7, 30)), np.zeros(30, int)]
    metadata = pd.DataFrame({"drug": drugs, "plate": random.integers(0, 3, len(drugs)), "target": drugs % 7})
    metadata["reference"] = np.where(drugs == 0, np.arange(len(drugs)), -1)
    metadata["targets"] = [f"t{drug % 7}|u{drug % 4}" if drug % 2 else f"t{drug % 7}" for drug in drugs]
    values = random.normal(size=(len(drugs), 20)) + 0.6 * random.normal(size=(31, 20))[drugs]
    return metadata.astype(str), values


def table(metadata, values):
    return metadata.add_prefix("Metadata_").join(pd.DataFrame(values).add_prefix("f"))


def ours(metadata, values, design, **options):
    names = "pos_sameby", "pos_diffby", "neg_sameby", "neg_diffby"
    return average_precision(table(metadata, values), **dict(zip(names, design, strict=True)), **options)


@pytest.mark.parametrize(
    ("design", "metric"),
    [*((name, "cosine") for name in DESIGNS), *(("activity", name) for name in ("pearson", "euclidean", "manhattan"))],
)
def test_precisions_are_copairs(wells, design, metric):
    distance = "correlation" if metric == "pearson" else metric
    theirs = copairs.average_precision(*wells, *DESIGNS[design], distance=distance, progress_bar=False)
    found, scored = ours(*wells, DESIGNS[design], metric=metric), theirs["n_pos_pairs"].to_numpy() > 0
    assert found[AP].is_not_null().to_list() == scored.tolist()
    for name in (AP, "normalized_average_precision", "n_pos_pairs", "n_total_pairs"):
        np.testing.assert_allclose(found[name].to_numpy()[scored], theirs[name][scored], atol=1e-6)


def test_several_labels_are_copairs(wells):
    metadata, values = wells
    design = ["targets"], ["drug"], [], ["targets"]
    listed = metadata.assign(targets=metadata["targets"].str.split("|"), row=range(len(metadata)))
    theirs = copairs.multilabel.average_precision(listed, values, *design, "targets", progress_bar=False)
    found = ours(metadata.assign(row=range(len(metadata))), values, design, separator="|")
    expected = theirs.sort_values(["row", "targets"])[AP]
    np.testing.assert_allclose(found.drop_nulls(AP).sort("Metadata_row", "Metadata_targets")[AP], expected, atol=1e-6)


def test_means_are_copairs_and_p_values_agree_within_their_sampling_error(wells, tmp_path):
    design = DESIGNS["across plates"]
    precisions = copairs.average_precision(*wells, *design, progress_bar=False)
    theirs = copairs.mean_average_precision(precisions, ["drug"], 4000, 0.05, 0, False, cache_dir=tmp_path)
    found = mean_average_precision(ours(*wells, design), "drug")
    np.testing.assert_allclose(found["mean_average_precision"], theirs["mean_average_precision"], atol=1e-6)
    np.testing.assert_allclose(found["p_value"], theirs["p_value"], atol=0.03)


def test_two_replicates_against_sixteen_controls_show_the_smallest_p():
    metadata = pd.DataFrame({"drug": ["a", "a", *map(str, range(16))]})
    values = np.r_[[[9, 9, 9], [9, 9, 9.1]], np.random.default_rng(0).normal(size=(16, 3))]
    (row,) = mean_average_precision(ours(metadata, values, (["drug"], [], [], ["drug"])), "drug").to_dicts()
    assert (row["mean_average_precision"], row["smallest_p"]) == (1, 1 / 17)
    assert 1 / 17 <= row["p_value"] < 1 / 15


def test_ties_count_as_in_scikit_learn():
    values = np.random.default_rng(1).integers(0, 3, (24, 2)).astype(float)
    drugs = np.arange(24) % 4
    found = ours(pd.DataFrame({"drug": drugs}), values, (["drug"], [], [], ["drug"]), metric="manhattan")
    for row, precision in enumerate(found[AP]):
        others = np.arange(24) != row
        distances = np.abs(values - values[row]).sum(axis=1)
        assert math.isclose(precision, average_precision_score(drugs[others] == drugs[row], -distances[others]))


def test_identical_missing_and_zero_profiles_are_not_perfect():
    metadata, design = pd.DataFrame({"drug": list("aaabbbccc")}), (["drug"], [], [], ["drug"])
    assert ours(metadata, np.full((9, 5), 0.3), design)[AP].to_list() == [0.25] * 9
    values = np.random.default_rng(0).normal(size=(9, 5))
    values[0], values[3, 1] = 0, np.nan
    assert ours(metadata, values, design)[AP].is_null().arg_true().to_list() == [0, 3]


def test_a_design_with_no_pairs_is_refused(wells):
    with pytest.raises(InputError, match="positive and a negative"):
        mean_average_precision(ours(*wells, (["drug"], ["drug"], [], ["drug"])), "drug")


def test_memory_is_not_quadratic():
    count = 7000
    metadata, values = pd.DataFrame({"drug": np.arange(count) // 4}), np.random.default_rng(0).normal(size=(count, 4))
    tracemalloc.start()
    ours(metadata, values, (["drug"], [], [], ["drug"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * count**2
