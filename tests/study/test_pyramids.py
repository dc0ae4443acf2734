import threading

import numpy as np
import pytest
import tifffile

from phenolens.errors import InputError
from phenolens.formats.images import open_image, open_mask
from phenolens.imaging.tiling import Box
from phenolens.study.pyramids import Pyramid
from phenolens.tasks.runner import Cancelled, Runner


def levels_of(pyramid):
    return [pyramid.read(level.bounds, index) for index, level in enumerate(pyramid.levels)]


def test_built_levels_are_block_means_and_replace_the_source(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 100, (2056, 2104)).astype(np.uint16) * 64
    tifffile.imwrite(tmp_path / "flat.tif", pixels)
    expected = [pixels.reshape(2056 // step, step, -1, step).mean(axis=(1, 3)) for step in (1, 2, 4, 8)]
    with open_image(tmp_path / "flat.tif") as image:
        pyramid = Pyramid(image, tmp_path, str(tmp_path))
        assert pyramid.wants_building
        stop = threading.Event()
        stop.set()
        with pytest.raises(Cancelled):
            pyramid.build(Runner(cancel=stop))
        assert not any(tmp_path.glob("pyramids/*"))
        pyramid.build(Runner())
        (tmp_path / "flat.tif").rename(tmp_path / "away.tif")
        again = Pyramid(image, tmp_path, str(tmp_path))
        assert not again.wants_building
        assert np.array_equal(again.tile(3, 0, 0), expected[3])
        (tmp_path / "away.tif").rename(tmp_path / "flat.tif")
        unwritable = Pyramid(image, tmp_path / "absent", "another name")
        assert not unwritable.wants_building
        for each in (pyramid, unwritable):
            assert all(map(np.array_equal, levels_of(each), expected))


def test_levels_that_do_not_halve_keep_their_scale_and_a_masks_own_are_ignored(tmp_path):
    labels = np.random.default_rng(0).integers(2**31, 2**32, (90, 1800), np.uint32)
    with tifffile.TiffWriter(tmp_path / "thirds.ome.tif") as writer:
        writer.write(labels, subifds=1)
        writer.write(np.full((30, 600), 7, np.uint32), subfiletype=1)
    with open_image(tmp_path / "thirds.ome.tif") as image, open_mask(tmp_path / "thirds.ome.tif") as mask:
        pyramid = Pyramid(image, tmp_path, str(tmp_path))
        assert [level.scale_x for level in pyramid.levels] == [1, 3, 6]
        assert pyramid.read(Box(299, 14, 301, 16), 2).tolist() == [[7, 0], [0, 0]]
        assert np.array_equal(levels_of(Pyramid(mask, tmp_path, str(tmp_path), labels=True))[2], labels[::4, ::4])
        with pytest.raises(InputError, match="no tile"):
            pyramid.tile(0, 4, 0)


def test_a_bordered_tile_has_the_pixels_of_the_four_beside_it(tmp_path):
    labels = np.random.default_rng(0).integers(1, 9, (1100, 1030)).astype(np.uint32)
    tifffile.imwrite(tmp_path / "mask.tif", labels)
    with open_mask(tmp_path / "mask.tif") as mask:
        pyramid = Pyramid(mask, tmp_path, str(tmp_path), labels=True)
        for column, row in np.ndindex(3, 3):
            expected = np.pad(labels, 1)[512 * row : 512 * row + 514, 512 * column : 512 * column + 514]
            expected[np.ix_([0, -1], [0, -1])] = 0
            assert np.array_equal(pyramid.bordered_tile(0, column, row), expected)
