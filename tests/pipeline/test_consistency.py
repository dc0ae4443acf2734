import numpy as np
import polars as pl
import pytest

from phenolens import InputError, Inputs, Settings, Study, add, info, run

X, Y, ID = pl.col("X_centroid"), pl.col("Y_centroid"), pl.col("CellID")
POSITIONS = ["X_centroid", "Y_centroid"]


@pytest.fixture
def spleen(data):
    return data / "tissue" / "imc-spleen"


@pytest.fixture
def table(spleen):
    return pl.read_csv(spleen / "ROI002_mcquant.csv")


@pytest.fixture
def add_table(spleen, tmp_path):
    def add_it(cells, **options):
        options = {"mask": spleen / "ROI002_mask.tif"} | options
        add(tmp_path / "study", Inputs(spleen / "ROI002.ome.tif", cells=cells, **options))
        return Study(tmp_path / "study").cells()

    return add_it


@pytest.mark.parametrize(
    "stem", ["imc-spleen/ROI002", "imc-spleen/ROI004", "mif-13plex-core/core", "mif-5plex-dense/image"]
)
def test_real_triplets_belong_together(data, tmp_path, stem):
    image, mask, cells = (data / "tissue" / f"{stem}{end}" for end in (".ome.tif", "_mask.tif", "_mcquant.csv"))
    add(tmp_path / "study", Inputs(image, mask=mask, cells=cells))
    assert (info(tmp_path / "study").cells, info(tmp_path / "study").problems) == (
        pl.read_csv(cells).height,
        [],
    )


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda table: table.with_columns(X_centroid=Y, Y_centroid=X), "X and Y are swapped"),
        (lambda table: table.with_columns(X * 0.65, Y * 0.65), "0.65 times the mask's, as if in microns"),
        (lambda table: table.with_columns(X_centroid=Y / 2, Y_centroid=X / 2), "swapped, and .* microns"),
        (lambda table: table.with_columns(X + 200, Y + 90), "offset .* X = 200, Y = 90"),
        (lambda table: table.with_columns(ID + 1), r"shifted by \+1"),
        (lambda table: table.with_columns(ID - 1), "shifted by -1"),
        (lambda table: table.filter(ID != 2740).with_columns(ID - (ID > 2740)), "by -1 .* first is id 274[01]"),
        (lambda table: table.with_columns(ID.shuffle(0)), "renumbered"),
        (lambda table: table.drop(POSITIONS).with_columns(ID + 1), r"shifted by \+1"),
        (lambda table: table.drop(POSITIONS).with_columns(ID.shuffle(0)), "do not follow the image"),
        (lambda table: table.with_columns(pl.nth(range(1, 14)).shuffle(0)), "do not follow the image"),
        (
            lambda table: table.rename({"CD3_Er170": "CD20_Dy161", "CD20_Dy161": "CD3_Er170"}),
            "holds the means",
        ),
    ],
)
def test_each_fault_is_named_and_no_study_is_made(add_table, table, tmp_path, spoil, named):
    with pytest.raises(InputError, match=named):
        add_table(spoil(table))
    assert not (tmp_path / "study").exists()


def test_the_table_of_another_image_is_refused(add_table, spleen):
    with pytest.raises(InputError, match="ROI004_mcquant"):
        add_table(spleen / "ROI004_mcquant.csv")


def test_a_filtered_transformed_table_counted_from_one_passes(add_table, table):
    edited = table.sample(fraction=0.6, shuffle=True, seed=0).with_columns(pl.nth(range(1, 14)).log1p(), X + 1, Y + 1)
    assert add_table(edited)["Metadata_Label"].to_list() == sorted(edited["CellID"])


def test_positions_in_another_frame_can_come_from_the_mask(add_table, table):
    cells = add_table(table.with_columns(X * 0.65, Y * 0.65), positions_from_mask=True)
    assert np.allclose(cells["Metadata_X", "Metadata_Y"], table[POSITIONS])


@pytest.mark.parametrize(("name", "first"), [("{} µm", 0), ("Centroid {} µm", 0.5)], ids=["any", "QuPath's"])
def test_positions_named_as_microns_are_converted(add_table, table, name, first):
    microns = {name.format("X"): (X + first) / 2, name.format("Y"): (Y + first) / 2}
    cells = add_table(table.select(ID, **microns), pixel_size=0.5)
    assert np.allclose(cells["Metadata_X", "Metadata_Y"], table[POSITIONS])


def test_a_mask_that_comes_after_the_table_is_checked_too(add_table, table, spleen, tmp_path):
    add_table(table.with_columns(ID + 1), mask=None)
    with pytest.raises(InputError, match=r"shifted by \+1"):
        add(tmp_path / "study", Inputs(mask=spleen / "ROI002_mask.tif"))


def test_measuring_keeps_the_imported_columns_on_their_cells(add_table, table, tmp_path):
    add_table(table.tail(100).select(ID, X, Y, kind=pl.format("type {}", ID)))
    cells = run(tmp_path / "study", settings=Settings(features="markers")).study.cells()
    assert np.allclose(cells["CD3_Er170"], table["CD3_Er170"])
    assert cells["Metadata_kind"].to_list() == [None] * (table.height - 100) + [
        f"type {label}" for label in table["CellID"].tail(100)
    ]


def test_calls_under_the_markers_names_are_not_taken_for_means(add_table, table):
    markers = pl.col(table.columns[1:14])
    assert add_table(table.with_columns((markers > markers.quantile(0.97)).cast(pl.Int8))).height == table.height


def test_mirrored_positions_have_a_way_out(add_table, table):
    mirrored = table.with_columns(Y_centroid=500 - Y)
    with pytest.raises(InputError, match="--positions-from-mask"):
        add_table(mirrored)
    assert add_table(mirrored, positions_from_mask=True)["Metadata_Y"].to_list() == pytest.approx(table["Y_centroid"])


def test_a_table_is_not_joined_to_the_studys_own_cells_unless_it_is_of_them(spleen, table, tmp_path):
    study = tmp_path / "study"
    own = run(study, spleen / "ROI002.ome.tif").study.cells(columns=["label", "x", "y"])
    for foreign, cause in ((table, "study's own"), (table.select("Area", "Extent"), "no cell ids")):
        with pytest.raises(InputError, match=cause):
            add(study, Inputs(cells=foreign))
    add(study, Inputs(cells=own.with_columns(kind=pl.lit("T"))))
    assert Study(study).cells()["Metadata_kind"].to_list() == ["T"] * own.height

    assert not run(study, settings=Settings(features="basic")).overview.problems
    measured = Study(study).cells()
    assert {"Metadata_kind", "Nuclei_AreaShape_Area"} <= set(measured.columns)
    (problem,) = run(study, settings=Settings(diameter="20px")).overview.problems
    assert "left as it was" in problem.reason
    assert Study(study).cells().equals(measured)


def test_a_channel_named_like_a_shape_column_is_compared_with_its_means(slide, tmp_path):
    given = {"paths": slide.image, "mask": slide.cell_mask, "channels": "Area,Extent,Solidity,DNA"}
    cells = run(tmp_path / "first", Inputs(**given)).study.cells()
    assert add(tmp_path / "second", Inputs(**given, cells=cells)).problems == []
