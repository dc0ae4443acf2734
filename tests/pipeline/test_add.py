import shutil

import polars as pl
import pytest

from phenolens import InputError, Inputs, Study, add, info, run


@pytest.fixture
def study(tmp_path):
    return tmp_path / "study"


def by_well(study, column):
    return dict(Study(study).samples().select("Metadata_Well", column).rows())


def test_a_plate_map_joins_whatever_the_wells_spelling_and_names_what_is_unmatched(study, plate):
    samples = pl.DataFrame({"Well": ["a1", "r02c03", "C7"], "compound": ["00123", "1E3", "x"]})
    added = add(study, Inputs(plate.images, samples=samples))
    assert {well: value for well, value in by_well(study, "Metadata_compound").items() if value} == {
        "A01": "00123",
        "B03": "1E3",
    }
    assert [problem.reason for problem in added.problems] == [
        "1 row with no image: C07",
        "4 wells with no row: A02, A03, B01, B02",
    ]


def test_a_corrected_map_leaves_no_old_value_and_needs_no_new_run(study, plate):
    run(study, Inputs(plate.images, channels=plate.channels, samples=plate.plate_map))
    add(study, Inputs(samples=pl.DataFrame({"well": ["A01"], "compound": ["new"]})))
    assert set(Study(study).cells()["Metadata_Well", "Metadata_compound"].drop_nulls().rows()) == {("A01", "new")}


def test_a_map_without_plates_describes_only_the_plate_it_came_with(study, plate, tmp_path):
    add(study, Inputs(plate.images, samples=plate.plate_map))
    add(study, shutil.copytree(plate.images, tmp_path / "P2"))
    described = Study(study).samples().drop_nulls("Metadata_compound")
    assert (info(study).contents.wells, set(described["Metadata_Plate"])) == (12, {"P1"})


def test_a_map_of_other_plates_is_refused(study, plate):
    with pytest.raises(InputError, match=r"P9 A01.*P1 A01"):
        add(
            study,
            Inputs(plate.images, samples=pl.DataFrame({"plate": ["P9"], "well": ["A01"], "dose": ["1"]})),
        )


def test_adding_again_changes_nothing(study, plate):
    run(study, Inputs(plate.images, channels=plate.channels, pixel_size=2))
    before = Study(study).images(), info(study)
    add(study, plate.images)
    assert (Study(study).images(), info(study)) == before


def test_two_slides_of_one_name_are_both_kept(study, slide, tmp_path):
    (tmp_path / "second").mkdir()
    add(study, slide.image)
    add(study, shutil.copy(slide.cell_mask, tmp_path / "second" / slide.image.name))
    assert [image.name for image in Study(study).images()] == ["second_slide", "slide"]


def test_a_cell_table_alone_is_a_study(study, data):
    path = data / "tissue" / "cycif-exemplar001-table" / "exemplar-001--unmicst_cell.csv"
    add(study, path)
    table = pl.read_csv(path)
    assert info(study).contents.channels == table.columns[1:13]
    assert Study(study).cells(columns=["x", "ECAD"]).rows() == table["X_centroid", "ECAD"].rows()


def test_an_exported_table_comes_back_with_its_wells(study, plate, tmp_path):
    cells = run(tmp_path / "first", Inputs(plate.images, channels=plate.channels)).study.cells()
    cells.write_csv(tmp_path / "cells.csv")
    add(study, tmp_path / "cells.csv")
    assert Study(study).cells().equals(cells)


def test_a_folder_of_masks_is_matched_by_name(study, data):
    folder = data / "tissue" / "imc-pancreas"
    cells = run(study, Inputs(folder, mask=folder, markers=folder / "markers.csv")).study.cells()
    upstream = pl.read_csv(folder / "cells_upstream.csv")
    expected = upstream.select(pl.col("ImageName").str.strip_suffix(".tiff"), "CellNb")
    assert cells["Metadata_Image", "Metadata_Label"].rows() == sorted(expected.rows())


def test_the_summary_says_what_became_of_z_and_time(study, data):
    facts = add(study, data / "tissue" / "format-zoo" / "imagej" / "mitotic_plate_zstack.tiff").facts()
    assert facts["Z-stacks"] == "1 image, projected by their maximum"
