import shutil
import threading
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile

from phenolens import InputError, Runner, apply_stain, open_image
from phenolens.imaging.resampling import ArrayImage
from phenolens.imaging.tiling import tiles
from phenolens.imaging.tissue import find_tissue
from phenolens.nets import Layout, UNet
from phenolens.simulate.restained import Restained
from phenolens.staining.generator import Generator
from phenolens.staining.rendering import Rendering
from phenolens.tasks.progress import Progress
from phenolens.tasks.runner import Cancelled


@pytest.fixture(scope="module")
def he():
    return Restained(640, seed=7).he()


def saved(path, pixels, pixel_size=0.5):
    size = {"resolution": (1e4 / pixel_size,) * 2, "resolutionunit": "centimeter"} if pixel_size else {}
    tifffile.imwrite(path, pixels.transpose(1, 2, 0), **size)
    return path


def rendered(trained, path, **options):
    applied = apply_stain(trained.model, path, path.parent / "out", **{"runner": Runner(1)} | options)
    return tifffile.imread(applied.files[path]).astype(int), [problem.reason for problem in applied.problems]


@pytest.mark.parametrize("scale", [1, 2, 0.7])
def test_any_grid_gives_the_same_sixteen_bit_picture(marker_model, he, scale):
    net = UNet(Layout(3, 2, (4, 4, 4, 4))).frozen()
    for weights in net.parameters():
        weights.abs_()  # So that the furthest pixel in reach still tells.
    calibration = marker_model.model.about.calibration.model_copy(update={"deviations": (0.05, 0.05)})
    slide = ArrayImage(he[:, :301, :423])
    rendering = Rendering(lambda: Generator(net, calibration), slide, find_tissue(slide), scale)
    whole = rendering.read(slide.bounds).astype(int)
    assert 1000 < whole.max() < 65535
    for box in tiles(slide.bounds, 150, 111):
        assert np.abs(rendering.read(box) - whole[:, *box.slices()]).max() <= 1


def test_a_slide_is_an_rgb_pyramid_marked_as_predicted_whatever_the_blocks(dab_model, he, tmp_path):
    path = saved(tmp_path / "slide.tif", np.tile(he, (1, 2, 2))[:, :1100, :1250])
    (small, warnings), (large, _) = (rendered(dab_model, path, block=block) for block in (512, 2048))
    assert (small.shape, warnings) == ((1100, 1250, 3), [])
    assert np.abs(small - large).max() <= 1
    assert (small[:20, :20] == 244).all()
    with open_image(tmp_path / "out" / "slide.ome.tif") as image:
        assert (image.rgb, image.pixel_size, len(image.levels)) == (True, 0.5, 3)
    assert "Predicted by Phenolens" in tifffile.tiffcomment(tmp_path / "out" / "slide.ome.tif")


def test_markers_are_channels_in_order_and_named_as_predicted(marker_model, tile_pairs, tmp_path, cli):
    source = tile_pairs.with_name("0_he.tif")
    assert cli("stain", "apply", marker_model.model.path, source, "-o", tmp_path, "--workers", 1).status == 0
    with open_image(tmp_path / "0_he.ome.tif") as image:
        assert (image.channels, image.dtype) == (("DAPI (predicted)", "CD3 (predicted)"), np.uint16)


def test_a_finer_scan_gives_the_same_stain_on_its_own_pixels(dab_model, he, tmp_path):
    plain, _ = rendered(dab_model, saved(tmp_path / "20x.tif", he))
    fine, warnings = rendered(dab_model, saved(tmp_path / "40x.tif", he.repeat(2, 1).repeat(2, 2), 0.25))
    assert (fine.shape, warnings) == ((1280, 1280, 3), [])
    assert np.abs(fine - cv2.resize(plain.astype(np.uint8), None, fx=2, fy=2)).mean() < 0.5


def test_no_pixel_size_is_refused_unless_it_is_given(dab_model, he, tmp_path):
    path = saved(tmp_path / "bare.tif", he, None)
    with pytest.raises(InputError, match=r"bare.tif states no pixel size.*--pixel-size"):
        rendered(dab_model, path)
    assert not (tmp_path / "out").exists()
    assert rendered(dab_model, path, pixel_size=0.5)[1] == []


def test_a_model_with_no_pixel_size_refuses_another_magnification_until_it_is_told(dab_model, he, tmp_path):
    about = dab_model.model.about
    about = about.model_copy(update={"calibration": about.calibration.model_copy(update={"resolution": None})})
    shutil.copytree(dab_model.model.path, tmp_path / "model")
    bare = replace(dab_model, model=replace(dab_model.model, path=tmp_path / "model", about=about))
    bare.model.save()
    path = saved(tmp_path / "40x.tif", np.stack([cv2.resize(plane, None, fx=2, fy=2) for plane in he]), 0.25)
    with pytest.raises(InputError, match=r"another magnification.*--pixel-size"):
        rendered(bare, path)
    assert np.array_equal(rendered(bare, path, pixel_size=0.5)[0], rendered(dab_model, path)[0])
    assert "not rescaled" in rendered(bare, saved(tmp_path / "20x.tif", he))[1][0]


def test_an_overview_is_refused(dab_model, he, tmp_path):
    with pytest.raises(InputError, match=r"pixels of 16 µm, and the model works at 0.5"):
        rendered(dab_model, saved(tmp_path / "overview.tif", he, 16))


def test_glass_stays_blank_and_the_network_is_not_run(dab_model, tmp_path, monkeypatch):
    monkeypatch.setattr(UNet, "forward", None)
    pixels, warnings = rendered(dab_model, saved(tmp_path / "glass.tif", np.full((3, 600, 700), 240, np.uint8)))
    assert (np.unique(pixels).tolist(), warnings) == ([244], ["It shows no tissue, so its virtual stain is blank."])


@pytest.mark.parametrize(
    ("change", "word"),
    [
        (lambda he: (255 * (he / 255) ** 0.3).astype(np.uint8), "paler"),
        (lambda he: he[[1, 0, 2]], "less red"),
        (lambda he: np.stack([cv2.GaussianBlur(plane, (0, 0), 4) for plane in he]), "blurrier"),
    ],
)
def test_unfamiliar_input_gets_a_warning(dab_model, he, tmp_path, change, word):
    assert word in rendered(dab_model, saved(tmp_path / "odd.tif", change(he[:, 192:448, 192:448])))[1][0]


def test_two_images_of_one_name_are_refused(dab_model, he, tmp_path):
    with pytest.raises(InputError, match="would both become"):
        apply_stain(dab_model.model, [saved(tmp_path / name, he) for name in ("a.tif", "a.tiff")], tmp_path / "out")


class StopAfterTwo(Progress):
    def __init__(self):
        self.cancel, self.notes = threading.Event(), []

    def update(self, title, done, total):
        if done == 2:
            self.cancel.set()

    def note(self, message):
        self.notes.append(message)


def test_a_stopped_rendering_goes_on(dab_model, he, tmp_path):
    path, stop = saved(tmp_path / "slide.tif", he), StopAfterTwo()
    runner = Runner(1, stop, cancel=stop.cancel)
    with pytest.raises(Cancelled):
        rendered(dab_model, path, block=512, runner=runner)
    assert not (tmp_path / "out" / "slide.ome.tif").exists()
    resumed, _ = rendered(dab_model, path, block=512, runner=replace(runner, cancel=threading.Event()))
    assert "2 of 4 tiles were already done" in stop.notes[0]
    np.testing.assert_array_equal(resumed, rendered(dab_model, path, block=512)[0])
    assert not list((tmp_path / "out").glob(".*"))


def test_blocks_of_a_slide_that_has_changed_are_not_used(dab_model, he, tmp_path):
    path, stop = saved(tmp_path / "slide.tif", he), StopAfterTwo()
    with pytest.raises(Cancelled):
        rendered(dab_model, path, block=512, runner=Runner(1, stop, cancel=stop.cancel))
    resumed, _ = rendered(dab_model, saved(path, he[:, ::-1]), block=512)
    np.testing.assert_array_equal(resumed, rendered(dab_model, path, block=512)[0])
