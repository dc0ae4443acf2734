import json
import re

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shapely
import tifffile
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from polars.testing import assert_frame_equal

from phenolens import InputError, Inputs, Settings, Study, Workspace, __version__, add, cluster, export, run
from phenolens.columns import IMAGE, LABEL, X, Y
from phenolens.formats.tables import read_cells
from phenolens.imaging.outlines import outline_objects
from phenolens.imaging.runs import trace
from phenolens.phenotyping.recipes import Range

BIG = 2**24 + 1


@pytest.fixture(scope="module")
def core(data, tmp_path_factory):
    """A real image that is not square, with labels that a 32-bit float would round: its workspace and its mask."""
    source, folder = data / "tissue/mif-13plex-core", tmp_path_factory.mktemp("core")
    mask = tifffile.imread(next(path for path in source.glob("*mask.tif") if "nuc" not in path.name))
    mask = np.where(mask, mask + BIG, 0).astype(np.uint32)
    tifffile.imwrite(folder / "cells.tif", mask)
    tifffile.imwrite(folder / "nuclei.tif", np.where((np.roll(mask, 2, 0) == mask) & (mask % 7 > 0), mask, 0))
    masks = {"mask": folder / "cells.tif", "nuclei_mask": folder / "nuclei.tif"}
    run(folder / "s", Inputs(next(source.glob("*.ome.tif")), pixel_size=0.5, **masks))
    work = Workspace(folder / "s")
    work.label(Range(feature="Area", low=300), "phenotype", "large")
    return work, mask


def test_anndata_has_what_scanpy_scimap_and_spatialdata_look_for(core, tmp_path):
    (work, mask), cells = core, core[0].study.cells()
    stored, markers = anndata.read_h5ad(*export(work, "cells", tmp_path / "a.h5ad")), work.study.images()[0].channels
    assert tuple(stored.var_names) == tuple(stored.uns["all_markers"]) == markers
    np.testing.assert_array_equal(stored.raw.X, cells[list(markers)])
    np.testing.assert_allclose(stored.layers["log"], np.log1p(stored.X))
    assert stored.obs["CellID"].tolist() == np.unique(mask)[1:].tolist()
    row, column = (axis.mean() for axis in np.nonzero(mask == stored.obs["CellID"].iloc[5]))
    assert (
        stored.obsm["spatial"][5]
        == pytest.approx([column, row])
        == stored.obs[["X_centroid", "Y_centroid"]].to_numpy()[5]
    )
    assert (stored.obs["phenotype"] == "large").tolist() == (stored.obs["Area"] >= 300).tolist()
    link = stored.uns["spatialdata_attrs"]
    assert (list(link["region"]), link["instance_key"]) == (
        list(stored.obs[link["region_key"]].cat.categories),
        "CellID",
    )
    stored[stored.obs["phenotype"] == "large"].copy().write_h5ad(tmp_path / "again.h5ad")


def test_names_are_made_fit_for_spatialdata_and_come_back_as_they_were(tmp_path):
    cells = {"CellID": [1, 2], "DAPI (1)": 1.5, "X_centroid": 2.5, "Y_centroid": 3.5, "CD4/CD8": [0.5, None]}
    about = {"cd4_cd8": "a", "_index": "b", "region": "c", "Metadata_blank": pl.Series([None, None], dtype=pl.String)}
    add(tmp_path / "s", Inputs(cells=pl.DataFrame(cells | about)))
    stored = anndata.read_h5ad(*export(tmp_path / "s", "cells", tmp_path / "a.h5ad"))
    assert list(stored.var_names) == ["DAPI (1)"]
    assert len({name.lower() for name in stored.obs if re.fullmatch(r"[a-zA-Z][\w.-]*", name)}) == stored.obs.shape[1]
    assert_frame_equal(read_cells(tmp_path / "a.h5ad"), Study(tmp_path / "s").cells(), check_column_order=False)


def test_mcmicro_s_table_is_mcquant_s_own(data, tmp_path):
    stem = data / "tissue/imc-spleen/ROI002"
    run(tmp_path / "s", Inputs(f"{stem}.ome.tif", mask=f"{stem}_mask.tif"))
    (path,) = export(tmp_path / "s", "cells", tmp_path / "out", form="mcmicro")
    ours, theirs = pd.read_csv(path), pd.read_csv(f"{stem}_mcquant.csv")
    assert path.name == "ROI002_cell.csv"
    pd.testing.assert_frame_equal(ours.iloc[:, : theirs.shape[1]], theirs, check_dtype=False, atol=1e-6)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pycytominer_aggregates_our_cells_to_our_profiles(plate, tmp_path, cli):
    from pycytominer import aggregate

    run(tmp_path / "s", Inputs(plate.images, mask=plate.masks, samples=plate.plate_map), Settings(features="basic"))
    for what in ("cells", "samples"):
        assert not cli("export", tmp_path / "s", what, "--as", "pycytominer", "-o", tmp_path / f"{what}.parquet").status
    cells, ours = (pd.read_parquet(tmp_path / f"{what}.parquet") for what in ("cells", "samples"))
    theirs = aggregate(cells[~cells["Metadata_Border"]], compute_object_count=True, object_feature=LABEL)
    assert not [name for name in theirs if "Center" in name]
    assert set(theirs) >= {name for name in ours if not name.startswith("Metadata_")}
    pd.testing.assert_frame_equal(ours[theirs.columns], theirs, check_dtype=False)
    with pytest.raises(InputError, match="--features markers"):
        export(tmp_path / "s", "cells", tmp_path / "a.csv", form="mcmicro")


def test_qupath_s_cells_cover_exactly_their_pixels(core, tmp_path):
    (work, mask), cells = core, core[0].study.cells()
    (path,) = export(work, "cells", tmp_path / "a.geojson")
    features = json.loads(path.read_text(), parse_constant=pytest.fail)["features"]
    assert len({each["id"] for each in features}) == cells.height
    for each, row in zip(features, cells.iter_rows(named=True), strict=True):
        outline, said = shapely.geometry.shape(each["geometry"]), each["properties"]
        rows, columns = np.nonzero(mask == int(said["metadata"]["label"]))
        assert outline.is_valid
        assert outline.area == len(rows) == shapely.contains_xy(outline, columns + 0.5, rows + 0.5).sum()
        assert said.get("classification", {}).get("name") == ("large" if len(rows) >= 300 else None)
        assert said["measurements"].items() <= row.items()
        assert "nucleusGeometry" not in each or (
            row[LABEL] % 7 and outline.covers(shapely.geometry.shape(each["nucleusGeometry"]))
        )
    assert sum("nucleusGeometry" in each for each in features) > cells.height / 2
    assert_frame_equal(read_cells(path)[IMAGE, LABEL, X, Y], cells[IMAGE, LABEL, X, Y])


@given(arrays(np.uint32, (7, 9), elements=st.integers(0, 3)).filter(np.any))
def test_any_object_s_outline_is_the_union_of_its_pixels(mask):
    runs = trace(mask)
    for label, outline in zip(runs.labels, outline_objects(runs), strict=True):
        rows, columns = np.nonzero(mask == label)
        assert outline.is_valid
        assert outline.equals(shapely.union_all(shapely.box(columns - 0.5, rows - 0.5, columns + 0.5, rows + 0.5)))


def test_masks_are_read_by_ome_zarr_and_tifffile(core, tmp_path):
    from ome_zarr.io import parse_url
    from ome_zarr.reader import Label, Reader

    work, mask = core
    for _ in range(2):
        nuclei, cells = export(work, "masks", tmp_path, form="ome-zarr")
    assert set(tmp_path.iterdir()) == {nuclei, cells}
    (node,) = Reader(parse_url(cells))()
    assert any(isinstance(spec, Label) for spec in node.specs)
    np.testing.assert_array_equal(node.data[0][0], mask)
    assert node.metadata["coordinateTransformations"][0][0]["scale"] == [1, 0.5, 0.5]
    with tifffile.TiffFile(export(work, "masks", tmp_path, form="ome-tiff")[1]) as tiff:
        np.testing.assert_array_equal(tiff.asarray(), mask)
        assert 'PhysicalSizeX="0.5"' in tiff.ome_metadata
        assert set(tiff.series[0].levels[1].asarray().flat) <= set(mask.flat)


def test_the_methods_say_what_was_done_and_name_no_folder(slide, tmp_path):
    run(tmp_path / "s", Inputs(slide.image), Settings(segmenter="watershed", diameter="11px", cell_radius="3px"))
    work = Workspace(tmp_path / "s")
    work.set_gate("Area", 120)
    work.add_node("Debris", Range(feature="Area", high=60), exclusion=True)
    cluster(work, 2, name="Kinds")
    text = export(work, "methods", tmp_path / "methods.txt")[0].read_text("utf-8")
    small = (work.study.cells()["Area"] <= 60).sum()
    for words in (
        "'watershed' (cell radius 3)",
        "11 pixels",
        "Area at 120",
        f"which {small} were excluded",
        "Area ≤ 60",
        "clustering (",
        f"Phenolens {__version__}",
        f"numpy {np.__version__}",
    ):
        assert words in text
    assert tmp_path.name not in text


IDS = st.sampled_from(["00123", "123", "1E3", "1000", "1.0", "1,5", "NA", "nan", "-1", "TRUE", "2024-01-02", "=1"])


@settings(max_examples=4)
@example({"00123": BIG, "123": 2**32 - 1, "1E3": 1, "1000": 0, "NA": 5, "=1": 6})
@given(st.dictionaries(IDS | st.from_regex(r"[0-9E]{1,20}", fullmatch=True), st.integers(1, 2**32 - 1), min_size=1))
def test_ids_survive_every_round_trip(tmp_path_factory, labels):
    folder, names = tmp_path_factory.mktemp("ids"), list(labels)
    ids = {IMAGE: names, LABEL: pl.Series(labels.values(), dtype=pl.UInt32), "Metadata_Patient": names}
    table = pl.DataFrame(ids | {"CD3": 1.5, "X_centroid": 2.5, "Y_centroid": 3.5})
    add(folder / "s", Inputs(cells=table))
    forms = dict.fromkeys(["a.csv", "a.tsv.gz", "a.xlsx", "a.parquet", "a.h5ad"])
    for name, form in (forms | {"b.csv": "mcmicro", "c.csv": "pycytominer", "d": "qupath"}).items():
        back = pl.concat(
            read_cells(path)[list(ids)] for path in export(folder / "s", "cells", folder / name, form=form)
        )
        assert_frame_equal(back, table[list(ids)], check_row_order=False)
