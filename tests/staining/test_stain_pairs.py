from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile

from phenolens import InputError, Pairing, Runner, StainSettings
from phenolens.imaging.tiling import Box, tiles
from phenolens.simulate.restained import Restained
from phenolens.staining.batches import Batches
from phenolens.staining.calibrating import survey
from phenolens.staining.cutting import Cutter
from phenolens.staining.holding_out import hold_out
from phenolens.staining.pairs import Pair, read_pairs
from phenolens.staining.patches import Patch


def cut(table, side=256, resolution=None, **options):
    pairing = Pairing(**options)
    pairs = read_pairs(table, pairing.channels)

    def plan(overlay):
        return [partial(overlay.patches, [box]) for box in tiles(overlay.bounds, side) if overlay.has_tissue(box)]

    return Cutter(pairs.stain(), pairing, resolution).each(pairs, plan, Runner(1), "")


def write_pair(folder, he, target, pixel_size=0.5):
    for name, pixels in (("he", he), ("target", target)):
        size = {"resolution": (1e4 / pixel_size,) * 2, "resolutionunit": "centimeter"}
        tifffile.imwrite(folder / f"{name}.tif", pixels.transpose(1, 2, 0), **size)
    return pl.DataFrame({"source": [str(folder / "he.tif")], "target": [str(folder / "target.tif")], "group": ["a"]})


def test_groups_stay_text_and_markers_keep_their_order(tile_pairs):
    pairs = read_pairs(tile_pairs)
    assert (pairs.rows[0].group, pairs.rows[0].source) == ("000", tile_pairs.with_name("0_he.tif"))
    assert (pairs.stain().markers, pairs.stain().brightfield) == (("DAPI", "CD3"), False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target\n0_he.tif,0_cd3.tif", "no column group"),
        ("source,group,target", "lists no pairs"),
        ("source,group,target\n0_he.tif,,0_cd3.tif", "line 2: group is empty"),
        ("source,group,target\n0_he.tif,a,gone.tif", "line 2: gone.tif does not exist"),
        ("source,group,target\n0_he.tif,a,0_cd3.tif\n0_he.tif,b,0_cd3.tif", "line 3: 0_he.tif is also on line 2"),
        ("source,group,target,target_A\n0_he.tif,a,0_cd3.tif,0_cd3.tif", "both target and target_<marker>"),
        ("source,group,target\n0_dapi.tif,a,0_cd3.tif", "1 channel of uint16"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tile_pairs, text, message):
    tile_pairs.with_name("bad.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        cut(tile_pairs.with_name("bad.csv"))


def test_a_small_shift_is_undone_and_bad_tiles_are_counted(write_tiles, tmp_path):
    originals = {}

    def spoil(seed, images):
        he, *markers = originals[seed] = images
        return {
            0: [he, *(np.roll(plane, (3, -5), (0, 1)) for plane in markers)],
            1: [he, *(plane.T for plane in markers)],
            2: [np.full_like(he, 250), *markers],
        }.get(seed, images)

    patches, tally = cut(write_tiles(tmp_path, range(4), spoil), min_match=0.5)
    assert dict(tally.tiles) == {"kept": 2, "misaligned": 1, "damaged": 0}
    assert [problem.reason for problem in tally.problems] == ["All its tiles are misaligned.", "It shows no tissue."]
    np.testing.assert_array_equal(patches[0].target[1, 6:-6, 6:-6], originals[0][2][6:-6, 6:-6])


def test_without_a_nuclear_stain_no_tile_is_rejected_for_lacking_the_marker(write_tiles, tmp_path):
    table = write_tiles(tmp_path, range(3), lambda seed, images: [*images[:2], images[2] * np.uint16(seed > 0)])
    pl.read_csv(table).drop("target_DAPI").write_csv(table)
    patches, tally = cut(table)
    assert len(patches) == 3
    assert "alignment was not checked" in tally.notices[0]


def test_a_turned_slide_is_registered_and_its_lost_tissue_rejected(tmp_path):
    section = Restained(640, seed=1)
    dab = section.aligned_dab()
    torn = dab.copy()
    torn[:, 160:320, 160:320] = 244
    patches, tally = cut(write_pair(tmp_path, section.he(), np.rot90(torn, 1, (1, 2))), side=160)
    assert (tally.registered, tally.tiles["damaged"]) == (1, 1)
    assert Box(160, 160, 320, 320) not in [patch.box for patch in patches]
    errors = [np.abs(patch.target - dab[:, *patch.box.slices()].astype(int)).mean() for patch in patches]
    assert np.median(errors) < 2


def test_lost_tissue_is_kept_on_request(tmp_path):
    section = Restained(512, seed=1)
    torn = section.aligned_dab()[:, 128:384, 128:384].copy()
    torn[:, :128] = 244
    table = write_pair(tmp_path, section.he()[:, 128:384, 128:384], torn)
    with pytest.raises(InputError, match=r"All its tiles are damaged.*--min-match 0"):
        cut(table)
    np.testing.assert_array_equal(cut(table, min_match=0)[0][0].target, torn)


def test_one_file_of_several_markers_is_read_like_a_file_for_each(write_tiles, tmp_path):
    table = write_tiles(tmp_path, [0])
    tifffile.imwrite(tmp_path / "both.tif", [tifffile.imread(tmp_path / f"0_{name}.tif") for name in ("dapi", "cd3")])
    (tmp_path / "stacked.csv").write_text("Source;Group;Target\n0_he.tif;a;both.tif")
    (stacked,), _ = cut(tmp_path / "stacked.csv", channels="DAPI, CD3")
    np.testing.assert_array_equal(stacked.target, cut(table)[0][0].target)
    with pytest.raises(InputError, match=r"2 channels in .*both.tif, for DAPI"):
        cut(tmp_path / "stacked.csv", channels="DAPI")


def test_unrelated_slides_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"No pair .* can be used.*cannot be registered"):
        cut(write_pair(tmp_path, Restained(384, seed=1).he(), Restained(384, seed=2).aligned_dab()))


def test_scales_are_matched_or_asked_for(dab_pairs, tile_pairs):
    assert survey(read_pairs(dab_pairs), StainSettings())[:2] == (0.5, 20)
    assert survey(read_pairs(tile_pairs), StainSettings(pixel_size=0.25))[:2] == (0.5, 20)
    unknown = dab_pairs[:1].with_columns(source=pl.lit(str(tile_pairs.with_name("0_he.tif"))))
    with pytest.raises(InputError, match=r"no pixel size in .*0_he.tif.*--pixel-size"):
        survey(read_pairs(pl.concat([dab_pairs, unknown])), StainSettings())


def test_nothing_held_out_shares_a_group_or_a_pixel_with_training():
    def patch(group, left):
        return Patch(Pair(Path(group), (), group), Box(left, 0, left + 256, 256), None, None)

    training, held, how = hold_out([patch(f"g{number % 16}", number) for number in range(64)], seed=0)
    assert (len(held), how) == (8, "2 groups of 16")
    assert not {one.pair.group for one in training} & {one.pair.group for one in held}
    training, held, _ = hold_out([patch("only", left) for left in range(0, 2000, 100)], seed=0)
    assert max(one.box.right for one in training) <= min(one.box.left for one in held)


def test_both_stains_are_turned_alike_and_only_the_source_is_recoloured(marker_model, tile_pairs):
    calibration = marker_model.model.about.calibration
    sources, targets = Batches(cut(tile_pairs)[0], calibration, 64, 16)(np.random.default_rng(0))
    dapi = targets[:, 0] * calibration.deviations[0] + calibration.means[0]
    assert min(np.corrcoef(one[0].ravel(), other.ravel())[0, 1] for one, other in zip(sources, dapi, strict=True)) > 0.8
    np.testing.assert_allclose(dapi.min(axis=(1, 2)), 0, atol=0.01)
    assert np.median(sources[:, 1], axis=(1, 2)).std() > 0.05
