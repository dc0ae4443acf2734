import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenolens import InputError, Inputs, Workspace, add
from phenolens.screening.readouts import Measured

FEATURES = ["Nuc", "CD4/CD8", "=cmd()", "a / b", "(x"]


@pytest.fixture(scope="module")
def now(tmp_path_factory):
    study = tmp_path_factory.mktemp("readouts")
    add(study, Inputs(cells=pl.DataFrame(dict.fromkeys(FEATURES, (1.5,)))))
    return Workspace(study).now()


@given(st.lists(st.sampled_from([*FEATURES, "/", " / ", " ", "Metadata_", "Label"]) | st.text(max_size=3), max_size=5))
def test_any_read_out_gives_features_or_our_own_error(now, parts):
    try:
        features = Measured.parse(now, "".join(parts)).features
    except InputError:
        return
    assert len(features) <= 2
    assert set(features) <= set(FEATURES)


@given(st.sampled_from(FEATURES), st.sampled_from(FEATURES), st.sampled_from(["/", " / "]))
def test_a_ratio_of_any_two_features_is_found(now, first, second, slash):
    assert Measured.parse(now, first + slash + second).features == (first, second)
