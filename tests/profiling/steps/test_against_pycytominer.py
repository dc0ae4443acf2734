"""The steps that pycytominer also has give its numbers, on real tables."""

import numpy as np
import pandas as pd
import pycytominer
import pytest
import sklearn
from packaging.version import Version

from phenolens.profiling import functions as steps
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.table import Profiles

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:pycytominer", "ignore::pandas.errors.PerformanceWarning")
CONTROLS, QUERY = "pert_type=control", "Metadata_pert_type == 'control'"
OPERATIONS = {
    "missing": "drop_na_columns",
    "variance": "variance_threshold",
    "frequency": "frequency_threshold",
    "blocklist": "blocklist",
    "outliers": "drop_outliers",
    "correlation": "correlation_threshold",
}


def measured(table, every=1):
    """Without the positions and ids that pycytominer would take for features."""
    names = list(Profiles.of(table).features[::every])
    return table[[name for name in table if name.startswith("Metadata_")] + names]


def features(table):
    return [name for name in table.columns if not name.startswith("Metadata_")]


def with_gaps(table, share=0.02):
    names = features(table)
    gaps = np.random.default_rng(0).random((len(table), len(names))) < share
    return pd.concat([table.drop(columns=names), table[names].mask(gaps)], axis=1)


def assert_same(ours, theirs):
    assert features(ours) == features(theirs)
    np.testing.assert_allclose(ours[features(ours)].to_numpy(), theirs[features(ours)].to_numpy(), rtol=0, atol=1e-6)


@pytest.fixture(scope="module")
def lincs(data):
    return measured(pd.read_csv(next((data / "screens/lincs-plate-profiles").glob("*.csv.gz"))), every=3)


@pytest.fixture(scope="module")
def raw(data):
    return measured(pd.read_csv(data / "screens/bortezomib-plate-218360/218360.csv.gz"), every=7)


@pytest.mark.parametrize("statistic", ["median", "mean"])
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_aggregate(data, statistic, gaps):
    cells = pd.read_csv(next((data / "screens/hill2007-labelled-cells").glob("*.csv*")))
    names = [name for name in cells if name not in ("case", "class")]
    wells = np.random.default_rng(0).choice([f"{row}0{column}" for row in "ABC" for column in "123"], len(cells))
    cells = with_gaps(cells[names].assign(Metadata_Plate=cells["case"], Metadata_Well=wells), gaps)
    theirs = pycytominer.aggregate(cells, features=names, operation=statistic)
    ours = steps.aggregate(cells, statistics=statistic)
    assert ours["Metadata_Well"].to_list() == theirs["Metadata_Well"].tolist()
    assert ours["Metadata_Object_Count"].sum() == len(cells)
    assert_same(ours, theirs)


@pytest.mark.parametrize(("method", "peer"), [("mad", "mad_robustize"), ("z", "standardize"), ("iqr", "robustize")])
@pytest.mark.parametrize("on", ["controls", "all"])
def test_normalise(lincs, method, peer, on):
    wells = with_gaps(lincs)
    theirs = pycytominer.normalize(wells, method=peer, samples=QUERY if on == "controls" else "all")
    assert_same(steps.normalise(wells, method=method, on=on, controls=CONTROLS), theirs)


def test_normalise_drops_just_what_pycytominer_blows_up_or_zeroes(raw):
    ledger = Ledger()
    ours = steps.normalise(raw, on="all", ledger=ledger)
    theirs = pycytominer.normalize(raw, method="mad_robustize")
    dropped = ledger.to_frame()["subject"].to_list()
    assert dropped
    assert not (theirs[dropped].abs().median() > 0).any()
    assert_same(ours, theirs.drop(columns=dropped))


@pytest.mark.parametrize("method", ["ZCA-cor", "ZCA"])
@pytest.mark.parametrize("on", ["controls", "all"])
def test_sphere_with_fewer_and_more_rows_than_features(lincs, method, on):
    samples = QUERY if on == "controls" else "all"
    theirs = pycytominer.normalize(lincs, method="spherize", spherize_method=method, samples=samples)
    assert_same(steps.sphere(lincs, method=method, on=on, controls=CONTROLS, epsilon=1e-6), theirs)


def test_sphere_on_badly_conditioned_features(raw):
    wells = steps.select(raw, operations="missing,variance").to_pandas().iloc[:, :44]
    theirs = pycytominer.normalize(wells, method="spherize", spherize_method="ZCA")
    assert_same(steps.sphere(wells, method="ZCA", on="all", epsilon=1e-6), theirs)


@pytest.mark.parametrize("method", ["PCA-cor", "PCA"])
def test_sphere_onto_principal_axes_but_for_their_signs(lincs, method):
    theirs = pycytominer.normalize(lincs, method="spherize", spherize_method=method)
    ours = steps.sphere(lincs, method=method, on="all", epsilon=1e-6)
    np.testing.assert_allclose(abs(ours[features(ours)].to_numpy()), theirs[features(ours)].abs(), atol=1e-6)


@pytest.mark.parametrize("operation", [name for name in OPERATIONS if name != "correlation"])
def test_each_filter(raw, operation):
    wells = with_gaps(raw)
    theirs = pycytominer.feature_select(wells, operation=OPERATIONS[operation])
    assert len(features(theirs)) < len(features(wells))
    assert features(steps.select(wells, operations=operation)) == features(theirs)


@pytest.mark.parametrize("gaps", [0, 0.02])
def test_filters_in_turn(raw, gaps):
    # Which of two exact copies pycytominer keeps is decided by rounding.
    wells = with_gaps(steps.select(raw, operations="correlation", max_correlation=1 - 1e-9).to_pandas(), gaps)
    order = ["missing", "variance", "frequency", "blocklist", "correlation"]
    theirs = pycytominer.feature_select(wells, operation=[OPERATIONS[name] for name in order])
    assert features(steps.select(wells)) == features(theirs)


@pytest.mark.parametrize("method", ["spearman", "kendall"])
def test_rank_correlation_filter(lincs, method):
    wells = with_gaps(lincs.iloc[:60, :50], 0.005)
    theirs = pycytominer.feature_select(
        wells, operation="correlation_threshold", corr_method=method, corr_threshold=0.4
    )
    ours = steps.select(wells, operations="correlation", correlation=method, max_correlation=0.4)
    assert features(ours) == features(theirs) != features(wells)


def test_noise_filter(lincs):
    theirs = pycytominer.feature_select(
        lincs,
        operation="noise_removal",
        noise_removal_perturb_groups="Metadata_broad_sample",
        noise_removal_stdev_cutoff=1.0,
    )
    ours = steps.select(lincs, operations="noise", treatment="broad_sample", max_noise=1.0)
    assert features(ours) == features(theirs) != features(lincs)


@pytest.mark.parametrize(
    ("method", "correlation"), [("median", "spearman"), ("mean", "spearman"), ("modz", "spearman"), ("modz", "pearson")]
)
def test_consensus(lincs, method, correlation):
    wells = lincs.iloc[:121]
    theirs = pycytominer.consensus(wells, ["Metadata_broad_sample"], method, modz_args={"method": correlation})
    assert_same(steps.consensus(wells, treatment="broad_sample", method=method, correlation=correlation), theirs)


@pytest.mark.skipif(
    Version(sklearn.__version__) >= Version("1.10"), reason="pycytominer's own numbers change with scikit-learn 1.10"
)
@pytest.mark.parametrize("quantiles", [1000, 50])
def test_inverse_normal(lincs, raw, quantiles):
    for wells in (with_gaps(lincs), raw):
        theirs = pycytominer.normalize(wells, method="inverse_normal", inverse_normal_n_quantiles=quantiles)
        assert_same(steps.transform(wells, method="inverse_normal", quantiles=quantiles), theirs)
