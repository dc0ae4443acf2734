"""Selection and reduction find what was planted, and agree with scikit-learn."""

import numpy as np
import polars as pl
import pytest
from sklearn.decomposition import PCA, FactorAnalysis
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import scale

from phenolens import InputError, profiling
from phenolens.profiling import Profiles

DESIGN = {"controls": "compound=DMSO", "treatment": "compound"}
SIGNALS = ("s0", "s1", "s2", "s3")


def values(table):
    return Profiles.of(table).values


def explained(targets, found):
    """The least share of a target's variance that a linear fit recovers."""
    return (1 - np.linalg.lstsq(scale(found), scale(targets))[1] / len(found)).min()


@pytest.mark.parametrize(
    ("step", "options"),
    [
        ("select_replicating", {}),
        ("select_mrmr", {"keep": 4}),
        ("select_residual", {"keep": 4}),
        ("select_svm", {"keep": 4}),
    ],
)
def test_supervised_selection_finds_the_signals(screen, step, options):
    assert Profiles.of(getattr(profiling, step)(screen, **options, **DESIGN)).features == SIGNALS


def test_elimination_stops_before_it_loses_the_signals(screen):
    assert 3 <= len(Profiles.of(profiling.select_svm(screen, **DESIGN)).features) <= 6


@pytest.mark.parametrize("step", [profiling.select_mrmr, profiling.select_residual])
def test_a_copy_is_not_chosen_twice(screen, step):
    copies = screen.with_columns((pl.col(*SIGNALS) * -2).name.suffix("_copy"))
    assert sorted(name[:2] for name in Profiles.of(step(copies, keep=4, **DESIGN)).features) == list(SIGNALS)


def test_redundancy_drops_the_middle_of_a_chain(screen):
    chain = screen.select("n0", "n1", both=-pl.col("n0") - pl.col("n1"))
    assert profiling.select(chain, operations="redundancy", max_correlation=0.5).columns == ["n0", "n1"]


@pytest.mark.parametrize("step", ["select_replicating", "select_residual", "select_mrmr", "select_svm", "lda", "cca"])
def test_a_single_replicate_is_refused(screen, step):
    with pytest.raises(InputError, match=r"replicates|recur"):
        getattr(profiling, step)(screen[:96], treatment="well", controls=None if step == "lda" else "compound=DMSO")


def test_pca(screen):
    expected = PCA(0.6).fit_transform(scale(values(screen)))
    np.testing.assert_allclose(values(profiling.pca(screen, variance=0.6)), expected, atol=1e-9)


def test_factor_analysis_and_autoencoder_recover_hidden_factors():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(300, 2))
    table = pl.DataFrame(factors @ rng.normal(size=(2, 20)) + rng.normal(size=(300, 20)) * rng.uniform(0.2, 1, 20))
    expected = FactorAnalysis(2).fit_transform(scale(values(table)))
    np.testing.assert_allclose(abs(values(profiling.factor_analysis(table, components=2))), abs(expected), atol=0.05)
    assert explained(factors, values(profiling.autoencoder(table, components=2, steps=200))) > 0.85


def test_lda(screen):
    expected = LinearDiscriminantAnalysis(n_components=3).fit_transform(values(screen), screen["Metadata_compound"])
    found = values(profiling.lda(screen, components=3, shrinkage=1e-9, **DESIGN))
    np.testing.assert_allclose(abs(scale(found)), abs(scale(expected)), atol=1e-5)


def test_cca_keeps_what_batches_share_and_not_what_sets_them_apart(screen):
    offset = pl.col("Metadata_Plate").replace_strict({"007": 0, "7": 9, "1E3": -9})
    shifted = screen.with_columns(pl.col("n0", "n1", "n2") + offset)
    found = values(profiling.cca(shifted, components=4, **DESIGN))
    assert explained(screen[SIGNALS].to_numpy(), found) > 0.9
    assert explained(shifted[["n0"]].to_numpy(), found) < 0.05


def test_ica_unmixes_planted_sources():
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(2000, 3))
    found = profiling.ica(pl.DataFrame(sources @ rng.normal(size=(3, 8))), components=3).to_numpy()
    assert np.abs(np.corrcoef(sources.T, found.T)[:3, 3:]).max(axis=1).min() > 0.99


def test_a_forest_and_the_loadings_keep_the_planted_features(screen):
    kept = profiling.select_forest(screen, controls="compound=DMSO", treatment="compound", keep=4)
    assert kept.columns[3:] == ["s0", "s1", "s2", "s3"]
    triplets = screen.with_columns(n1=pl.col("n0") + 0.1 * pl.col("n1"), n2=0.1 * pl.col("n2") - pl.col("n0"))
    assert profiling.select_loadings(triplets, keep=3, components=1).columns[3:] == ["n0", "n1", "n2"]


def test_balanced_copies_weigh_as_much_as_one_feature(screen):
    found = profiling.balance(screen.with_columns(n1="n0", n2=-pl.col("n0")))
    np.testing.assert_allclose(np.linalg.norm(found["n0", "n1", "n2"].to_numpy(), axis=1), screen["n0"].abs())
    assert found["n3"].equals(screen["n3"])
