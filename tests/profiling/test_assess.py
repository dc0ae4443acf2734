from collections import Counter
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import kstest
from sklearn.decomposition import PCA
from sklearn.metrics import average_precision_score, davies_bouldin_score, roc_auc_score, silhouette_score
from sklearn.metrics.pairwise import cosine_similarity

from phenolens import InputError
from phenolens.profiling.assess.activity import activity, effect_size
from phenolens.profiling.assess.confounding import confounding
from phenolens.profiling.assess.draws import groups_like
from phenolens.profiling.assess.mechanisms import nearest_mechanisms
from phenolens.profiling.assess.replicating import percent_replicating
from phenolens.profiling.assess.structure import cluster_quality, cumulative_variance
from phenolens.wells import Well


def screen(*, plates=4, effect=0.0, plate_effect=0.0, position_effect=0.0, layouts=1, features=30):
    """Plates of 96 wells, 16 of them controls. Plates of one layout are replicates."""
    random = np.random.default_rng(0)
    plate, position = np.divmod(np.arange(plates * 96), 96)
    drug = np.where(position < 16, 0, position + 96 * (plate % layouts))
    values = random.normal(size=(len(plate), features))
    for size, codes in (effect, drug), (plate_effect, plate), (position_effect, position):
        values += size * random.normal(size=(codes.max() + 1, features))[codes]
    wells = [str(Well(each // 12 + 1, each % 12 + 1)) for each in position]
    metadata = pl.DataFrame({"Metadata_Plate": plate, "Metadata_Well": wells, "Metadata_drug": drug}).cast(pl.String)
    return metadata.with_columns(pl.DataFrame(values))


def test_random_groups_are_equally_likely_and_share_places_as_asked():
    places = np.array([0, 0, 0, 1, 1, 1, 2])
    groups = groups_like(places, (2, 1), 24_000, np.random.default_rng(0)).T
    assert (places[groups[:, 0]] == places[groups[:, 1]]).all()
    assert (places[groups[:, 0]] != places[groups[:, 2]]).all()
    pairs = Counter(frozenset(pair) for pair in groups[:, :2].tolist())
    assert len(pairs) == 6
    assert all(3700 < count < 4300 for count in pairs.values())


def test_activity_is_uniform_without_an_effect_though_plates_differ():
    p = activity(screen(plates=24, layouts=6, plate_effect=0.3), "drug", "drug=0")["p"]
    assert kstest(p, "uniform").pvalue > 0.01
    assert 0.025 < (p <= 0.05).mean() < 0.08


def test_planted_effects_are_active_and_replicate():
    wells = screen(effect=1.5)
    assert activity(wells, "drug", "drug=0")["q"].max() < 0.01
    assert percent_replicating(wells, "drug", "drug=0").percent == 100


def test_the_smallest_p_is_one_in_the_arrangements():
    wells = screen(plates=1)[12:18].with_columns(
        Metadata_drug=pl.Series(list("0000aa")), column_0=pl.Series([0.0, 0, 0, 0, 90, 90])
    )
    (row,) = activity(wells, "drug", "drug=0").to_dicts()
    assert (row["map"], row["smallest_p"]) == (1, 1 / 15)
    assert row["p"] >= 1 / 15


def test_effect_size_is_unbiased():
    wells = screen(plates=2, features=200)
    shifted = wells.with_columns(pl.col(pl.Float64) + 2 * (pl.col("Metadata_drug") != "0"))
    assert effect_size(shifted, "drug", "drug=0")["effect_size"].mean() == pytest.approx(2, abs=0.05)
    assert effect_size(wells, "drug", "drug=0")["effect_size"].mean() < 0.15


def test_a_position_effect_passes_for_replicates_until_the_null_is_matched():
    wells = screen(plates=24, layouts=6, position_effect=0.7)
    assert percent_replicating(wells, "drug", "drug=0").percent > 80
    assert percent_replicating(wells, "drug", "drug=0", matched="well").percent < 10
    assert percent_replicating(screen(position_effect=0.7), "drug", "drug=0", matched="well").percent is None


def test_replicates_on_one_plate_do_not_replicate_by_the_plate_alone():
    wells = screen(plates=16, plate_effect=0.7).with_columns(Metadata_drug=pl.int_range(pl.len()) // 4)
    assert 2 < percent_replicating(wells, "drug").percent < 9


def test_confounding_names_the_planted_factors():
    wells = screen(effect=2, plate_effect=0.5)
    counts = np.random.default_rng(1).integers(50, 2000, wells.height)
    wells = wells.with_columns(pl.col(pl.Float64) + 0.5 * pl.Series(np.log(counts)), Metadata_n=counts)
    found = confounding(wells, "drug", "drug=0", cells="n")
    assert found.filter(pl.col("p") <= 0.01)["factor"].to_list() == ["plate", "cell count"]


def test_a_factors_share_is_that_of_its_means_whether_or_not_it_is_tested():
    wells = screen(effect=2, plate_effect=0.5, features=1)
    residual = pl.col("column_0") - pl.mean("column_0").over("Metadata_drug")
    means = wells.with_columns(residual).select(pl.mean("column_0").over("Metadata_Plate")).to_series()
    share = (means**2).sum() / wells.select((residual**2).sum()).item()
    for untested in (), ["plate"]:
        (found,) = confounding(wells, "drug", "drug=0", untested=untested).filter(factor="plate").to_dicts()
        assert found["share"] == pytest.approx(share)
        assert (found["p"] is None) == bool(untested)


def test_activity_approaches_the_p_of_all_swaps():
    values = np.random.default_rng(0).normal(size=(12, 6)) + 0.9 * (np.arange(12) < 3)[:, None]
    similarity = cosine_similarity(values)

    def precision(group):
        mates = np.isin(np.arange(12), group)
        return np.mean([average_precision_score(np.delete(mates, i), np.delete(similarity[i], i)) for i in group])

    null = np.array(list(map(precision, combinations(range(12), 3))))
    wells = pl.DataFrame(values).with_columns(Metadata_drug=pl.Series(["a"] * 3 + ["no"] * 9))
    assert activity(wells, "drug", "drug=no")["p"][0] == pytest.approx(np.mean(null >= null[0] - 1e-12), rel=0.2)


def test_neighbours_leave_out_the_compound_and_the_batch():
    rows = [
        ("a", "1", "tubulin", "w1", 0.0),
        ("a", "2", "tubulin", "w1", 0.1),
        ("b", "1", "tubulin|actin", "w1", 1.0),
        ("c", "1", "dna", "w2", 2.5),
        ("d", "1", "tubulin", "w2", 5.0),
        ("e", "1", None, "w3", 0.2),
    ]
    names = [*(f"Metadata_{name}" for name in ("drug", "dose", "moa", "week")), "size"]
    wells = pl.DataFrame(rows, names, orient="row")
    found = nearest_mechanisms(wells, ["drug", "dose"], "moa", batch="week", metric="euclidean")
    assert found["nsc"].to_list() == [True, True, True, None, False, None]
    assert found["nscb"].to_list() == [False, False, False, None, True, None]
    with pytest.raises(InputError, match="one treatment have both"):
        nearest_mechanisms(wells, "week", "moa")


def test_structure_is_scikit_learns():
    wells = screen(effect=1)
    values = wells.select(pl.col(pl.Float64)).to_numpy()
    expected = silhouette_score(values, wells["Metadata_drug"], metric="cosine")
    assert cluster_quality(wells, "drug")["silhouette"] == pytest.approx(expected)
    np.testing.assert_allclose(cumulative_variance(wells)["share"], PCA().fit(values).explained_variance_ratio_)
    quality, drugs = cluster_quality(wells, "drug"), wells["Metadata_drug"].to_numpy()
    assert quality["davies_bouldin"] == pytest.approx(davies_bouldin_score(values, drugs))
    together = (drugs[:, None] == drugs)[np.triu_indices(len(drugs), 1)]
    assert quality["pair_auc"] == pytest.approx(roc_auc_score(together, -pdist(values, "cosine")))
