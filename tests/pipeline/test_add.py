import shutil

import numpy as np
import polars as pl
import pytest
import tifffile

from phenolens import InputError, Inputs, Settings, Study, add, info, run

QUICK = Settings(segmenter="watershed", features="markers")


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
    run(study, Inputs(plate.images, channels=plate.channels, samples=plate.plate_map), QUICK)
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
    run(study, Inputs(plate.images, channels=plate.channels, pixel_size=2), QUICK)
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


def cell_table(path, cells, **columns):
    path.parent.mkdir(exist_ok=True)
    pl.DataFrame({"ImageNumber": 1, "ObjectNumber": range(1, cells + 1), "Area": 1.5, **columns}).write_csv(path)
    return path


def cells_by_image(study):
    return dict(Study(study).cells()["Metadata_Image"].value_counts().rows())


@pytest.mark.parametrize("at_once", [False, True])
def test_two_plates_tables_of_one_name_are_both_kept(study, tmp_path, at_once):
    tables = [cell_table(tmp_path / "p1" / "Cells.csv", 3), cell_table(tmp_path / "p2" / "Cells.csv", 5)]
    for paths in [tables] if at_once else tables:
        added = add(study, Inputs(paths))
    assert "added as p2_1" in added.problems[0].reason
    add(study, tables[1])
    assert cells_by_image(study) == {"1": 3, "p2_1": 5}


def test_a_corrected_table_replaces_its_cells_and_wells_and_says_so(study, tmp_path):
    add(study, cell_table(tmp_path / "cells.csv", 3, well="A1"))
    added = add(study, cell_table(tmp_path / "cells.csv", 2, well="B2"))
    assert added.facts()["Imported cells"] == "2, in place of the earlier ones of 1 image"
    assert Study(study).cells()["Metadata_Well"].to_list() == ["B02", "B02"]


def test_a_table_that_names_files_meets_them_later(study, data):
    folder = data / "tissue" / "imc-pancreas"
    add(study, folder / "cells_upstream.csv")
    add(study, Inputs(folder, mask=folder, positions_from_mask=True))
    assert (info(study).contents.images, info(study).cells) == (3, 362)


def test_a_study_may_have_wildcards_in_its_path(tmp_path):
    add(tmp_path / "study [1] é", cell_table(tmp_path / "cells.csv", 3))
    assert cells_by_image(tmp_path / "study [1] é") == {"1": 3}


def test_a_maps_problems_last_until_it_is_corrected(study, plate):
    add(study, Inputs(plate.images, samples=pl.DataFrame({"well": ["A01"], "dose": ["1"]})))
    add(study, plate.images)
    assert "5 wells with no row" in info(study).problems[0].reason
    add(study, Inputs(samples=plate.plate_map))
    assert info(study).problems == []


def test_each_plate_may_have_a_map_with_its_own_letter_case(study, plate, tmp_path):
    add(study, Inputs([plate.images, shutil.copytree(plate.images, tmp_path / "P2")]))
    for name, column in (("P1", "Dose"), ("P2", "dose")):
        added = add(study, Inputs(samples=pl.DataFrame({"plate": [name], column: [name]})))
    assert added.problems == []
    assert Study(study).samples()["Metadata_Dose"].to_list() == ["P1"] * 6 + ["P2"] * 6


@pytest.mark.parametrize("hours", [["24", "48"], ["24", "24"]])
def test_a_time_that_the_images_lack_describes_the_wells(study, plate, hours):
    for _ in range(2):
        add(study, Inputs(plate.images, samples=pl.DataFrame({"well": ["A1", "B3"], "time": hours})))
        assert [by_well(study, "Metadata_time")[well] for well in ("A01", "B03")] == hours


def test_a_files_row_describes_all_its_time_points(study, tmp_path):
    tifffile.imwrite(tmp_path / "film.ome.tif", np.zeros((2, 8, 8), np.uint8), metadata={"axes": "TYX"})
    add(study, Inputs(tmp_path / "film.ome.tif", samples=pl.DataFrame({"file": ["film.ome.tif"], "line": ["HeLa"]})))
    assert Study(study).samples()["Metadata_line"].to_list() == ["HeLa", "HeLa"]


@pytest.mark.parametrize(
    ("stems", "channels", "expected"),
    [
        ("zz aa", "DNA,GFP", {"DNA": "zz", "GFP": "aa"}),
        ("E_A01_s1_w2 E_A01_s1_w1", "DNA,GFP", {"DNA": "E_A01_s1_w2", "GFP": "E_A01_s1_w1"}),
        ("ch10 ch2", "DNA,GFP", {"DNA": "ch2", "GFP": "ch10"}),
        ("DAPI CD3", "CD3,DAPI", {"CD3": "CD3", "DAPI": "DAPI"}),
        ("DAPI CD3", None, {"CD3": "CD3", "DAPI": "DAPI"}),
    ],
)
def test_files_named_one_by_one_are_channels(study, tmp_path, stems, channels, expected):
    paths = [tmp_path / f"{stem}.tif" for stem in stems.split()]
    for path in paths:
        tifffile.imwrite(path, np.zeros((8, 8), np.uint8))
    (record,) = add(study, Inputs(paths, channels=channels)).records.values()
    assert {name: path.stem for name, path in zip(record.channels, record.paths, strict=True)} == expected


@pytest.mark.parametrize("option", [{"pattern": "x"}, {"channels": "A,B"}, {"pixel_size": 0.5}])
def test_an_option_with_nothing_to_act_on_is_refused(study, tmp_path, option):
    add(study, cell_table(tmp_path / "cells.csv", 3))
    with pytest.raises(InputError, match="after the study"):
        add(study, Inputs(**option))


def test_a_study_among_its_images_is_not_searched(plate):
    add(plate.images / "study", plate.images)
    assert not [file for file in add(plate.images / "study", plate.images).left_out if "sqlite" in file.subject]


def test_images_that_await_a_run_are_named(study, slide, tmp_path, cli):
    run(study, slide.image, QUICK)
    assert "1 changed image" in add(study, Inputs(channels="A,B,C,D")).facts()["To measure again"]
    add(study, cell_table(tmp_path / "cells.csv", 3))
    assert "1 image not measured: slide" in cli("export", study, "cells", "-o", tmp_path / "out.csv").err
    assert "1 image with no mask: 1" in cli("export", study, "masks", "-o", tmp_path / "masks").err
    assert "Name a folder" in cli("export", study, "masks", "-o", tmp_path / "out.csv").err


def test_a_copy_of_a_table_adds_no_cells(study, tmp_path):
    add(study, cell_table(tmp_path / "here" / "Cells.csv", 3))
    add(study, cell_table(tmp_path / "there" / "Cells.csv", 3))
    assert cells_by_image(study) == {"1": 3}


def test_a_table_from_a_mac_finds_an_image_with_an_accent(study, tmp_path):
    name = "re\N{COMBINING ACUTE ACCENT}gion"
    tifffile.imwrite(tmp_path / f"{name}.tif", np.zeros((8, 8), np.uint8))
    (tmp_path / "map.csv").write_text(f"image,site of biopsy\n{name},{name}\n", encoding="utf-8")
    add(study, Inputs(tmp_path / f"{name}.tif", samples=tmp_path / "map.csv"))
    assert Study(study).samples().rows() == [("r\N{LATIN SMALL LETTER E WITH ACUTE}gion",) * 2]


def test_a_table_of_compounds_follows_the_plate_map(study, plate, data, tmp_path):
    compounds = data / "screens/plate-maps/JUMP-Target-1_compound_metadata.tsv"
    (tmp_path / "map.csv").write_text("well,broad_sample,solvent\nA01,BRD-A22032524-074-09-9,x\nA02,,x\nA03,own,x\n")
    with pytest.raises(InputError, match="added after the plate map"):
        add(study, Inputs(plate.images, samples=compounds))
    add(study, Inputs(plate.images, samples=tmp_path / "map.csv"))
    for _ in range(2):
        added = add(study, Inputs(samples=compounds))
        names = by_well(study, "Metadata_pert_iname")
        assert {well: name for well, name in names.items() if name} == {"A01": "amlodipine", "A02": "DMSO"}
        assert added.problems[0].reason.startswith("4 images with no row: P1_A03_s1")
    with pytest.raises(InputError, match="several rows for broad_sample 'own'"):
        add(study, Inputs(samples=pl.DataFrame({"Broad_Sample": "own", "moa": ["a", "b"]})))


def test_a_channel_may_be_called_as_its_files_call_it(study, plate):
    add(study, Inputs(plate.images, channels="first,second"))
    by_file = run(study, None, Settings(segmenter="watershed", features="markers", nuclei="CH2")).study.cells()
    assert by_file.equals(run(study, None, Settings(nuclei="second")).study.cells())
