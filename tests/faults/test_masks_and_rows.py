"""A mask's labels and a table's rows that came apart."""

import anndata
import numpy as np
import polars as pl
import pytest
import tifffile

from phenolens import InputError, Inputs, Settings, Workspace, add, export, import_labelling, quantify, run
from phenolens.formats.images import write_mask_tiff
from phenolens.phenotyping.viewing.colouring import class_colours, class_legend
from phenolens.phenotyping.viewing.slides import open_slide


def test_08_labels_that_skip_shift_no_column(saved, squares, tmp_path):
    """https://github.com/CellProfiler/CellProfiler/issues/4403"""
    mask = squares(109, 97, 107, 99)
    calls = pl.DataFrame({"CellID": [99, 109, 97, 107], "Score": [9.9, 10.9, 9.7, 10.7]})
    inputs = Inputs(saved("a.tif", mask.astype(np.uint8)), channels="CD3", mask=saved("m.tif", mask), cells=calls)
    cells = run(tmp_path / "study", inputs, Settings(features="markers")).study.cells()
    assert cells["Metadata_Label", "CD3", "Score", "Metadata_X"].rows() == [
        (97, 97, pytest.approx(9.7), 14.5),
        (99, 99, pytest.approx(9.9), 34.5),
        (107, 107, pytest.approx(10.7), 24.5),
        (109, 109, pytest.approx(10.9), 4.5),
    ]


def test_09_a_label_in_pieces_is_one_row_and_an_absent_one_is_none(saved, squares):
    """https://github.com/CellProfiler/CellProfiler/issues/4515"""
    table = quantify(saved("a.tif", np.ones((20, 50), np.uint8)), saved("m.tif", squares(2961, 3, 2961, 7, 2961)))
    assert table["CellID", "Area"].rows() == [(3, 16), (7, 16), (2961, 48)]


def test_11_more_cells_than_sixteen_bits_can_number(saved, tmp_path):
    """https://github.com/MouseLand/cellpose/issues/283"""
    mask = np.arange(1, 66_001, dtype=np.uint32).reshape(220, 300)
    add(tmp_path / "study", Inputs(saved("a.tif", np.ones(mask.shape, np.uint8)), mask=saved("m.tif", mask)))
    assert np.array_equal(tifffile.imread(*export(tmp_path / "study", "masks", tmp_path / "masks")), mask)
    with pytest.raises(InputError, match="4,294,967,296"):
        write_mask_tiff(tmp_path / "wrapped.tif", lambda _: np.array([[1, 2**32]]), 2, 1)
    assert not (tmp_path / "wrapped.tif").exists()


def drawn(work, labelling):
    """The colour of each pixel of the image `a`, from the tiles and the colours that the page is sent."""
    now = work.now()
    slide = open_slide(now.cells, "a")
    columns = range(-(-slide.record.bounds.width // 512))
    numbers = np.hstack([slide.cell_tile(0, column, 0)[1:-1, 1:-1] for column in columns])
    palette = np.array(class_legend(now, "a", labelling).palette)
    return np.append("", palette[class_colours(now, "a", labelling)])[numbers]


def test_12_labels_that_a_float_cannot_tell_apart_get_their_own_colours(saved, squares, tmp_path):
    """https://github.com/napari/napari/issues/6084"""
    labels = [2**24, 2**24 + 1, 2**32 - 2, 2**32 - 1]
    cells, mask = pl.DataFrame({"CellID": labels, "Score": 0.5, "kind": list("abcd")}), squares(*labels)
    add(tmp_path / "study", Inputs(saved("a.tif", np.ones((20, 50), np.uint8)), mask=saved("m.tif", mask), cells=cells))
    colours = drawn(work := Workspace(tmp_path / "study"), "kind")
    expected = [{each.colour} for each in class_legend(work.now(), "a", "kind").classes]
    assert [set(colours[mask == label]) for label in labels] == expected
    assert len(set.union(*expected)) == 4


def test_13_as_many_cells_of_a_class_are_drawn_as_its_table_has(saved, tmp_path):
    """https://github.com/labsyspharm/minerva-author/issues/80"""
    labels = np.arange(1, 400_001, dtype=np.uint32)
    image, mask = saved("a.tif", np.ones((500, 800), np.uint8)), saved("m.tif", labels.reshape(500, 800))
    add(tmp_path / "study", Inputs(image, mask=mask, cells=pl.DataFrame({"CellID": labels, "Score": 0.5})))
    states = pl.DataFrame({"CellID": labels, "State": np.where(labels % 10, "common", "rare")}).reverse()
    import_labelling(work := Workspace(tmp_path / "study"), states, name="state")
    colours, legend = drawn(work, "state"), class_legend(work.now(), "a", "state")
    counts = {each.name: (each.count, (colours == each.colour).sum()) for each in legend.classes}
    assert counts == {"common": (360_000, 360_000), "rare": (40_000, 40_000)}


def test_14_anndata_carries_the_label_as_a_number_beside_its_row_names(tmp_path):
    """https://github.com/vitessce/vitessce-python/issues/86"""
    cells = {"image": ["a", "a", "b"], "CellID": [7, 90, 7], "CD3": 1.5, "X_centroid": 2.5, "Y_centroid": 3.5}
    add(tmp_path / "study", Inputs(cells=pl.DataFrame(cells)))
    stored = anndata.read_h5ad(*export(tmp_path / "study", "cells", tmp_path / "cells.h5ad"))
    labels = stored.obs[stored.uns["spatialdata_attrs"]["instance_key"]]
    assert (labels.tolist(), labels.dtype.kind in "iu", stored.obs_names.is_unique) == ([7, 90, 7], True, True)
