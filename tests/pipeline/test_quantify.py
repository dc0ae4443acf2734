import numpy as np
import polars as pl
import pytest
import tifffile
from features.references import one_way_up
from polars.testing import assert_frame_equal

from phenolens.errors import InputError
from phenolens.pipeline.quantify import quantify


@pytest.mark.parametrize(
    "name", ["imc-spleen/ROI002", "imc-spleen/ROI004", "mif-13plex-core/core", "mif-5plex-dense/image"]
)
def test_the_table_is_mcquants(data, name):
    stem = data / "tissue" / name
    table = quantify(f"{stem}.ome.tif", f"{stem}_mask.tif", markers=stem.parent / "markers.csv")
    expected = pl.read_csv(f"{stem}_mcquant.csv")
    assert_frame_equal(one_way_up(table), one_way_up(expected), check_dtypes=False, rel_tol=1e-6, abs_tol=1e-12)


def test_real_nuclei_pass_with_their_own_cells_unless_flipped(data, tmp_path):
    stem = data / "tissue" / "mif-13plex-core" / "core"
    image, cells, nuclei = (f"{stem}{end}" for end in (".ome.tif", "_mask.tif", "_nuclei_mask.tif"))
    table = quantify(image, cells, nuclei_mask=nuclei, features="basic")
    assert (len(table), table["Nuclei_AreaShape_Area"].count()) == (386, 371)
    tifffile.imwrite(tmp_path / "flipped.tif", tifffile.imread(nuclei)[:, ::-1])
    with pytest.raises(InputError, match=r"flipped\.tif are not those of .*core_mask\.tif"):
        quantify(image, cells, nuclei_mask=tmp_path / "flipped.tif", features="basic")


def test_several_files_are_the_channels_of_one_field(tmp_path):
    for name, plane in {"dna": [[51, 51, 0]], "actin": [[0, 255, 9]], "mask": [[3, 3, 0]]}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", np.array(plane * 2, np.uint8))
    images, mask = [tmp_path / "dna.tif", tmp_path / "actin.tif"], tmp_path / "mask.tif"
    assert quantify(images, mask)[:, :3].to_dicts() == [{"CellID": 3, "dna": 51, "actin": 127.5}]
    table = quantify(images, mask, channels=["DNA", "Actin"], features="basic")
    assert table.columns[:2] == ["Metadata_Image", "Metadata_Label"]
    assert table.select("Metadata_Image", "Cells_Intensity_MeanIntensity_DNA").rows() == [("dna", 0.2)]


def test_full_says_when_it_leaves_colocalisation_out(cli, tmp_path):
    image, mask, table = tmp_path / "image.tif", tmp_path / "mask.tif", tmp_path / "cells.parquet"
    pixels = np.random.default_rng(0).integers(0, 256, (9, 20, 20), np.uint8)
    tifffile.imwrite(image, pixels, metadata={"axes": "CYX"})
    tifffile.imwrite(mask, np.pad(np.ones((12, 12), np.uint8), 4))
    arguments = ["quantify", image, "--mask", mask, "--channels", ",".join("ABCDEFGHI"), "--features", "full"]
    assert "9 channels make 36 pairs" in cli(*arguments, "-o", table).err
    assert "left out" not in cli(*arguments, "--colocalise", "B,D", "--costes", "-o", table).err
    assert "Cells_Correlation_Costes_D_B" in pl.read_parquet_schema(table)
