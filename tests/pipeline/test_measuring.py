import multiprocessing
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import tifffile
from polars.testing import assert_frame_equal
from scipy import ndimage
from skimage.segmentation import expand_labels

from phenolens.errors import InputError
from phenolens.features import FEATURE_SETS, measure, selection
from phenolens.formats.images import open_image, open_mask
from phenolens.imaging.runs import trace
from phenolens.pipeline import measuring
from phenolens.pipeline.masks import MaskChannel, Masks
from phenolens.pipeline.measuring import measure_image
from phenolens.tasks.runner import Runner

NAMES = ["A", "B", "C"]
LAYOUTS = {"tiles": {"tile": (16, 32)}, "strips": {"rowsperstrip": 7}, "one strip": {"rowsperstrip": 90}}


@pytest.fixture(scope="module")
def scene():
    """Pixels, cells and nuclei, with a label in opposite corners and labels that one mask lacks."""
    rng = np.random.default_rng(0)
    seeds = ndimage.label(rng.random((90, 131)) < 0.005)[0].astype(np.uint32) * 70_001
    cells, nuclei = expand_labels(seeds, 9), expand_labels(seeds, 4)
    cells[:3, :3] = cells[-4:, -4:] = 5
    cells[cells == 70_001] = nuclei[nuclei == 140_002] = 0
    nuclei[28:40, 26:40] = 210_003
    return rng.integers(0, 60_000, (3, *cells.shape), np.uint16), cells, nuclei


@pytest.fixture(autouse=True)
def as_slides(monkeypatch):
    """Images this small are fields, which `full` would measure whole."""
    monkeypatch.setattr(selection, "FIELD_PIXELS", 0)


def saved(path, array, layout="tiles"):
    axes = "CYX"[-array.ndim :]
    options = {"compression": "zlib", "photometric": "minisblack", "metadata": {"axes": axes}}
    tifffile.imwrite(path, array, **options, **LAYOUTS[layout])
    return path


def measured(image, masks, features="markers", runner=None, **options):
    return measure_image(image, masks, channels=NAMES, features=features, runner=runner or Runner(2), **options)


@pytest.mark.parametrize("features", FEATURE_SETS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("tile_size", "workers"), [(20, 2), (50, 1), (2048, 2)])
def test_tiles_and_workers_change_nothing(tmp_path, monkeypatch, scene, features, layout, tile_size, workers):
    monkeypatch.setattr(measuring, "_BATCH_PIXELS", 2 * tile_size**2)
    monkeypatch.setattr(measuring, "_SHAPES_PER_TASK", tile_size)
    pixels, cells, nuclei = scene
    image = open_image(saved(tmp_path / "image.tif", pixels, layout))
    masks = Masks(MaskChannel(open_mask(saved(tmp_path / "cells.tif", cells))), trace(nuclei))
    table = measured(image, masks, features, Runner(workers), tile_size=tile_size)
    assert_frame_equal(table, measure(*scene, channels=NAMES, features=features), check_exact=True)


@pytest.mark.parametrize(("limit", "own"), [(90 * 131, ""), (90 * 131 - 1, "Cell")])
def test_the_size_of_an_image_and_not_of_its_tiles_makes_it_a_slide(tmp_path, monkeypatch, scene, limit, own):
    monkeypatch.setattr(selection, "FIELD_PIXELS", limit)
    image = open_image(saved(tmp_path / "image.tif", scene[0]))
    chosen = selection.select_features("full", NAMES, image.bounds, colocalise="A,C", costes=True)
    table = measured(image, Masks(*map(trace, scene[1:])), chosen, tile_size=40)
    assert table.equals(measure(*scene, channels=NAMES, features="full", colocalise="A,C", costes=True))
    names = {f"Cells_{own}Granularity_1_B", f"Cells_Correlation_{own}RWC_A_C", f"Cells_Correlation_{own}Costes_C_A"}
    assert names <= set(table.columns)


@pytest.mark.parametrize("features", FEATURE_SETS)
@pytest.mark.parametrize(("cells", "nuclei"), [(1, None), (None, 1), (1, 0), (0, 1), (0, 0)])
def test_either_mask_may_be_missing_or_blank(tmp_path, scene, features, cells, nuclei):
    arrays = [None if kept is None else mask * kept for mask, kept in zip(scene[1:], (cells, nuclei), strict=True)]
    masks = Masks(*(None if mask is None else trace(mask) for mask in arrays))
    table = measured(open_image(saved(tmp_path / "image.tif", scene[0])), masks, features, tile_size=50)
    assert_frame_equal(table, measure(scene[0], *arrays, channels=NAMES, features=features))


def test_tasks_run_in_another_process_on_a_two_channel_mask(tmp_path, scene):
    image = open_image(saved(tmp_path / "image.tif", scene[0]))
    both = open_image(saved(tmp_path / "masks.tif", np.stack(scene[1:])))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for features in FEATURE_SETS:
            masks = Masks(MaskChannel(both, 0), MaskChannel(both, 1))
            table = measured(image, masks, features, Runner(executor=pool), tile_size=64)
            assert_frame_equal(table, measure(*scene, channels=NAMES, features=features))


@pytest.mark.parametrize("features", FEATURE_SETS)
def test_finished_tiles_are_not_read_again(tmp_path, scene, features):
    path, masks = saved(tmp_path / "image.tif", scene[0]), Masks(trace(scene[1]))
    image, options = open_image(path), {"checkpoints": tmp_path / "kept", "tile_size": 64}
    first = measured(image, masks, features, **options)
    path.unlink()
    assert_frame_equal(measured(image, masks, features, **options), first)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_markers_reads_each_chunk_once(tmp_path, monkeypatch, scene, layout):
    image = open_image(saved(tmp_path / "image.tif", scene[0], layout))
    (_, _, width, height), read, chunks = image.levels[0], image.read, Counter()

    def counting(box, channels):
        rows, columns = (np.arange(part.start, part.stop) for part in box.slices())
        chunks.update((c, y, x) for c in channels for y in set(rows // height) for x in set(columns // width))
        return read(box, channels=channels)

    monkeypatch.setattr(image, "read", counting)
    measured(image, Masks(trace(scene[1])), runner=Runner(1), tile_size=40)
    assert set(chunks.values()) == {1}


def test_masks_that_cannot_be_right_are_refused(tmp_path, scene):
    pixels, cells, nuclei = scene
    image = open_image(saved(tmp_path / "image.tif", pixels))

    def refused(message, *arrays):
        masks = [MaskChannel(open_mask(saved(tmp_path / f"{n}.tif", mask))) for n, mask in enumerate(arrays)]
        with pytest.raises(InputError, match=message):
            measured(image, Masks(*masks))

    refused(r"1\.tif is 90 x 131 pixels.*image\.tif is 131 x 90", cells, nuclei.T)
    refused("binary mask.*the value 255", (nuclei > 0).astype(np.uint8) * 255)
    refused("most nuclei lie outside", cells, np.where(nuclei, nuclei + 70_001, 0))
    refused("most nuclei lie outside", cells, np.where(nuclei, nuclei + 1, 0))
    with pytest.raises(InputError, match="132 x 1 pixels"):
        measured(image, Masks(trace(np.ones((1, 132)))))


def test_a_ring_passes_for_its_cell_and_one_label_for_a_cell(tmp_path, scene):
    pixels, cells, nuclei = scene
    image = open_image(saved(tmp_path / "image.tif", pixels))
    assert len(measured(image, Masks(trace(np.where(nuclei, 0, cells)), trace(nuclei)))) > 40
    lone = open_mask(saved(tmp_path / "lone.tif", (cells == 5).astype(np.uint8)))
    assert measured(image, Masks(MaskChannel(lone)))["Area"].to_list() == [25]
