"""Recipes as users type them, saved fits, and held-out rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from phenolens import InputError, profiling
from phenolens.profiling import STEPS, Context, FittedRecipe, Ledger, Profiles, Recipe, Step

PLATE, CONTROL = pl.col("Metadata_Plate"), pl.col("Metadata_compound") == "DMSO"
QUICK = {
    "autoencoder": {"steps": 3},
    "subpopulations": {"k": 2},
    "select_svm": {"keep": 9},
    "factor_analysis": {"components": 2},
}


def context():
    return Context("compound=DMSO", "compound")


def test_what_is_a_feature():
    numbers = ["Mito_y", "emb_0", "0", "width_ch_1", "Cells_Neighbors_NumberOfNeighbors_10", "ID2", "Frame_3"]
    others = ["Cells_Number_Object_Number", "Cells_Location_Center_X", "Cytoplasm_Parent_Cells", "X_centroid"]
    others += ["Cells_Children_Cytoplasm_Count", "Image_Count_Cells", "ImageNumber", "Plate", "dose", "cell_count"]
    others += ["Plane", "Object No", "Infected - Object No in Nuclei", "Position X [µm]"]
    ledger = Ledger()
    found = Profiles.of(pd.DataFrame(1, index=[5], columns=numbers + others), ledger=ledger)
    assert list(found.features) == numbers
    assert found.metadata["Metadata_Plate"].to_list() == ["1"]
    assert found.metadata.width + ledger.dropped("feature") == len(others)


def test_a_measurement_that_holds_text_is_not_taken_for_metadata():
    with pytest.warns(UserWarning, match=r"\(Cells_Area\): holds text"):
        assert profiling.impute(pd.DataFrame({"Cells_Area": [1, "oops"], "Cells_Extent": [1, 2]})).width == 1


def test_results_do_not_share_a_pandas_tables_memory():
    table = pd.DataFrame(np.ones((2, 3)).T)
    found = profiling.drop_features(table)
    table.iloc[0, 0] = 7
    assert found[0, 0] == 1


def test_a_table_with_no_metadata_and_nullable_numbers():
    table = pd.DataFrame({"a": pd.array([1, None, 3], "Int64"), 7: [1, 2, 4]})
    assert profiling.normalise(table, on="all", method="z")["a"].to_list() == [-1, None, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[step]]\nname = "normalize"', "no step 'normalize'. Did you mean 'normalise'"),
        ('[[step]]\nname = "sphere"\nshrinkge = 1', "no option 'shrinkge'. Did you mean 'shrinkage'"),
        ('[[step]]\nname = "normalise"\nmethod = "zscore"', "'method' of normalise is 'zscore', but should be 'mad'"),
        ('[[step]]\nname = "select"\nmax_missing = 5', "less than or equal to 1"),
        ('[[steps]]\nname = "sphere"', "Did you mean 'step'"),
        ('[step]\nname = "sphere"', r"a line \[\[step\]\]"),
        ("[[step]]\nname = sphere", "not valid TOML.*line 2"),
    ],
)
def test_typing_errors(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig")
    with pytest.raises(InputError, match=f"mine.toml: .*{message}"):
        Recipe.load(tmp_path / "mine.toml")


@pytest.mark.parametrize("name", STEPS)
def test_every_step_is_saved_and_gives_the_same_again(screen, tmp_path, name):
    assert getattr(profiling, name).__doc__
    recipe = Recipe([STEPS[name].of(QUICK.get(name, {}))])
    profiles, fitted = recipe.fit(screen, context())
    fitted.save(tmp_path)
    again = FittedRecipe.load(tmp_path).apply(screen[screen.columns[::-1]], context())
    assert set(again.features) == set(profiles.features)
    np.testing.assert_allclose(again.with_features(profiles.features).values, profiles.values, atol=1e-9)


@pytest.mark.parametrize("name", sorted(set(STEPS) - {"aggregate", "subpopulations", "consensus", "harmony"}))
def test_no_step_learns_from_held_out_rows(screen, name):
    on = np.random.default_rng(0).random(288) < 0.8
    spoiled = screen.with_columns(pl.selectors.float() + np.where(on, 0, 50))
    recipe = Recipe([STEPS[name].of(QUICK.get(name, {}))])
    first, second = (recipe.fit(table, context(), on=on).profiles for table in (screen, spoiled))
    assert first.metadata.columns == screen.columns[:3]
    np.testing.assert_allclose(first.values[on], second.values[on])


def test_a_new_plate_is_centred_on_its_own_controls_and_keeps_the_shared_scale(screen):
    old, new = screen.filter(PLATE != "7"), screen.filter(PLATE == "7")
    _, fitted = Recipe.parse('step = [{name = "normalise", method = "z", scale = "pooled"}]').fit(old, context())
    spread = old.filter(CONTROL).select((pl.col("s0") - pl.mean("s0").over(PLATE)).std(0)).item()
    # It has an old plate's name, another gain, a column more and one fewer.
    new = new.with_columns(pl.col("s0") * 5 + 9, Metadata_Plate=pl.lit("007"), extra=1.0).drop("n7")
    found = fitted.apply(new, own := context()).to_frame()
    np.testing.assert_allclose(found["s0"], (new["s0"] - new.filter(CONTROL)["s0"].mean()) / spread)
    assert found["n7"].is_null().all()
    assert {entry.subject for entry in own.ledger.entries} == {"extra", "n7"}
    with pytest.raises(InputError, match="lacks 11 of the 12 features"):
        fitted.apply(new[:, :4], context())


def test_a_damaged_fit(screen, tmp_path):
    Recipe.parse('step = [{name = "pca"}]').fit(screen).fitted.save(tmp_path)
    (tmp_path / "recipe.npz").write_bytes((tmp_path / "recipe.npz").read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        FittedRecipe.load(tmp_path)


def test_own_steps(screen):
    class Clip(Step):
        name = "clip"
        limit: float = 5

        def apply(self, data, state, context):
            return data.with_values(data.values.clip(-self.limit, self.limit))

    recipe = Recipe.parse('step = [{name = "clip", limit = 2}]', steps={"clip": Clip})
    found = Recipe([*recipe.steps, lambda table: table.drop("s0")]).fit(screen).profiles
    assert (found.values.max(), len(found.features)) == (2, 11)


def test_steps_declare_what_they_learn_from():
    supervised = {
        "weigh",
        "cca",
        "lda",
        "select_forest",
        "select_mrmr",
        "select_replicating",
        "select_residual",
        "select_svm",
    }
    assert {name for name, step in STEPS.items() if step().supervised} == supervised
    assert {name for name, step in STEPS.items() if step().on_controls} == {
        "normalise",
        "sphere",
        "lda",
        "select_svm",
        "select_forest",
    }
