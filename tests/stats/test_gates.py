import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenolens.stats.gates import propose_gate


def planted(kind, seed=1):
    """Negative and positive values."""
    rng = np.random.default_rng(seed)
    if kind == "ions":
        area = rng.integers(40, 160, 5000)
        return rng.poisson(0.01 * area) / area, rng.poisson(0.6 * area[:250]) / area[:250]
    if kind == "spilled":  # Half of the negatives touch a positive cell, and get up to 40% of its signal.
        spilled = rng.lognormal(8.5, 0.5, 7000) * rng.beta(1, 2, 7000) * 0.4 * (rng.random(7000) < 0.5)
        return rng.lognormal(6, 0.12, 7000) + spilled, rng.lognormal(6, 0.12, 800) + rng.lognormal(8.5, 0.5, 800)
    return {
        "balanced": (rng.lognormal(6, 0.3, 3000), rng.lognormal(8, 0.4, 3000)),
        "rare": (rng.lognormal(6, 0.3, 20_000), rng.lognormal(8, 0.3, 40)),
        "mostly positive": (rng.lognormal(6, 0.3, 1000), rng.lognormal(8, 0.4, 4000)),
        "subtracted": (rng.normal(0, 20, 4000), rng.lognormal(6, 0.5, 600)),
        "lost cells": (np.r_[rng.lognormal(3, 0.2, 200), rng.lognormal(6, 0.3, 4000)], rng.lognormal(8, 0.3, 150)),
    }[kind]


def mistakes(negative, positive, threshold):
    return np.sum(negative > threshold) + np.sum(positive <= threshold)


@pytest.mark.parametrize("kind", ["balanced", "mostly positive", "subtracted", "lost cells", "ions"])
def test_planted_positives_are_found_in_any_units(kind):
    negative, positive = planted(kind)
    values = np.r_[negative, positive, np.nan, np.inf]
    threshold = propose_gate(values).threshold
    assert mistakes(negative, positive, threshold) <= 0.05 * len(positive)
    assert propose_gate(values / 65535).threshold == pytest.approx(threshold / 65535, rel=1e-3)


def test_few_rare_positives_are_missed():
    """One sample has only 40, so twenty are pooled."""
    samples = [planted("rare", seed) for seed in range(20)]
    wrong = [mistakes(*sample, propose_gate(np.concatenate(sample)).threshold) for sample in samples]
    assert sum(wrong) <= 0.04 * 20 * 40


def test_the_shoulder_of_cells_beside_positive_ones_stays_mostly_negative():
    negative, positive = planted("spilled")
    threshold, basis = propose_gate(np.r_[negative, positive])
    assert basis == "tail"
    assert np.mean(negative > threshold) < 0.05
    assert np.mean(positive > threshold) > 0.95


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.lognormal(6, 0.4, 5000),
        lambda rng: rng.poisson(5, 5000),
        lambda rng: rng.normal(0, 1, 5000),
        lambda rng: np.zeros(5000),
    ],
)
def test_a_marker_without_positives_is_said_to_have_none(draw):
    values = draw(np.random.default_rng(2))
    threshold, basis = propose_gate(values)
    assert basis == "none"
    assert np.mean(values > threshold) <= 0.01


@given(st.lists(st.integers(-3, 30) | st.floats(-1e6, 1e6, width=32), min_size=1, max_size=12), st.integers(1, 40))
def test_any_values_get_a_finite_threshold(values, repeats):
    assert np.isfinite(propose_gate(values * repeats).threshold)


def test_missing_values_get_none():
    assert propose_gate([np.nan]) is None


def test_proposals_mostly_agree_with_published_manual_gates(data):
    folder = data / "tissue" / "cycif-exemplar001-table"
    cells = pl.read_csv(folder / "exemplar-001--unmicst_cell.csv")
    agreement = [
        ((cells[marker] > propose_gate(cells[marker]).threshold) == (cells[marker].log1p() > gate)).mean()
        for marker, gate in pl.read_csv(folder / "manual_gates.csv").iter_rows()
    ]
    assert np.median(agreement) > 0.95
    assert min(agreement) > 0.8
