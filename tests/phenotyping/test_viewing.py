import numpy as np
import polars as pl
import pytest
import tifffile

import phenolens
from phenolens.errors import InputError
from phenolens.phenotyping.changes import ChannelStyle
from phenolens.phenotyping.viewing.crops import crop
from phenolens.phenotyping.viewing.slides import UNLISTED, open_slide


@pytest.fixture(scope="module")
def dense(data, tmp_path_factory):
    """Sparse labels, of which the table has every other one."""
    stem, folder = data / "tissue/mif-5plex-dense/image", tmp_path_factory.mktemp("dense")
    table = pl.read_csv(f"{stem}_mcquant.csv").sort("CellID")[::2]
    phenolens.add(folder, phenolens.Inputs(f"{stem}.ome.tif", mask=f"{stem}_mask.tif", cells=table))
    slide = open_slide(cells := phenolens.Workspace(folder).now().cells, next(iter(cells.records)))
    return slide, tifffile.imread(f"{stem}.ome.tif"), tifffile.imread(f"{stem}_mask.tif"), table


def test_a_tile_of_cells_numbers_the_tables_cells_and_marks_the_others(dense):
    slide, _, mask, table = dense
    numbers = {label: number for number, label in enumerate([0, *table["CellID"]])}
    expected = np.vectorize(lambda label: numbers.get(label, UNLISTED + int(label)), [np.int64])(np.pad(mask, 1))
    assert np.array_equal(slide.cell_tile(0, 0, 0), expected)


def test_a_crop_is_the_cell_in_its_surroundings(dense):
    slide, pixels, mask, table = dense
    cell = table.filter(pl.col("X_centroid").is_between(200, 300), pl.col("Y_centroid") > 200).row(0, named=True)
    channels = [ChannelStyle(name="CD4", colour="#00ff00", range=(0, 255))]
    x, y, margin = round(cell["X_centroid"]), round(cell["Y_centroid"]), max(12, round(1.75 * slide.diameter))
    part, size = np.s_[y - margin : y + margin + 1, x - margin : x + margin + 1], 2 * margin + 1
    plain = crop(slide, cell["CellID"], channels, size=size, outline=False)
    assert np.array_equal(plain[..., 1], pixels[1][part].clip(max=255))
    outline = crop(slide, cell["CellID"], channels, size=size)[..., 0] == 255
    assert outline.any()
    assert (mask[part][outline] == cell["CellID"]).all()
    with pytest.raises(InputError, match="has no cell"):
        crop(slide, 2**40, channels)


def test_automatic_contrast_saturates_few_pixels(dense):
    slide, pixels, *_ = dense
    for channel, plane in enumerate(pixels):
        contrast = slide.contrast(channel)
        assert 0 < (plane >= contrast.range[1]).mean() < 0.02
        assert sum(contrast.counts) == plane.size


def test_an_image_that_lacks_a_marker_stays_dark(tmp_path):
    noise = np.random.default_rng(0).integers(0, 20, (64, 64), np.uint16)
    for name, gain in {"negative": 1, "positive": 50}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", noise * gain)
        phenolens.add(tmp_path / "study", phenolens.Inputs(tmp_path / f"{name}.tif", channels=["CD3"]))
    cells = phenolens.Workspace(tmp_path / "study").now().cells
    assert open_slide(cells, "negative").contrast(0).range == open_slide(cells, "positive").contrast(0).range
    assert open_slide(cells, "negative").contrast(0).range[1] == 19 * 50


def test_the_crops_of_a_plate_share_one_scale(tmp_path):
    for folder in ("plate", "masks"):
        (tmp_path / folder).mkdir()
    for well, side in (("A01", 10), ("A02", 20)):
        mask = np.pad(np.ones((side, side), np.uint16), (100 - side) // 2)
        tifffile.imwrite(tmp_path / "plate" / f"P_{well}_s1_w1.tif", mask * 100)
        tifffile.imwrite(tmp_path / "masks" / f"P_{well}_s1_mask.tif", mask)
    phenolens.run(tmp_path / "s", phenolens.Inputs(tmp_path / "plate", channels="DNA", mask=tmp_path / "masks"))
    cells = phenolens.Workspace(tmp_path / "s").now().cells
    style = [ChannelStyle(name="DNA", colour="#ffffff", range=(0, 100))]
    small, large = ((crop(open_slide(cells, name), 1, style, outline=False) > 0).sum() for name in cells.records)
    assert large / small == pytest.approx(4, rel=0.1)
