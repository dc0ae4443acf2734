import numpy as np
import pytest
import tifffile
from playwright.sync_api import expect
from scipy.ndimage import uniform_filter

import phenolens
from phenolens import Runner, StainSettings
from phenolens.simulate import Restained

SIZE = 512
ZOOMED = {"panels": ["stains"], "cellsShown": False, "camera": {"x": 255.5, "y": 255.5, "zoom": 0}}


@pytest.fixture(scope="module")
def stained(tmp_path_factory):
    """A study with a real and a barely trained virtual stain, and the three pictures as (y, x, RGB)."""
    folder = tmp_path_factory.mktemp("stained")
    files = [Restained(SIZE, seed=seed).write(folder, f"s{seed}") for seed in range(2)]
    rows = [f"{one.he.name},{one.dab.name},{one.he.name}\n" for one in files]
    (folder / "pairs.csv").write_text("source,target_CD45,group\n" + "".join(rows))
    settings, he = StainSettings(preset="tiny", steps=20), files[0].he
    model = phenolens.train_stain(folder / "pairs.csv", folder / "model", settings, runner=Runner(1)).model
    virtual = phenolens.apply_stain(model, he, folder / "virtual").files[he]
    real = phenolens.register(he, files[0].dab, output=folder / "real").aligned
    phenolens.add(folder / "study", he)
    phenolens.attach_stain(folder / "study", [virtual, real], model, to="s0_he")
    phenolens.run(folder / "study")
    return folder / "study", model, *(tifffile.imread(path).astype(int) for path in (he, real, virtual))


def differs(shot, middle, picture, columns):
    """The mean difference between some of the picture's columns and the screen, where `middle` shows its middle.

    Both are blurred, since the picture may lie between the screen's pixels.
    """
    rows, columns = np.arange(SIZE // 2 - 120, SIZE // 2 - 30)[:, None], np.arange(*columns)
    seen = shot[rows + round((len(shot) - SIZE) / 2), columns + round(middle - SIZE / 2)]
    return np.abs(uniform_filter(1.0 * seen - picture[rows, columns], (9, 9, 1))).mean()


def test_real_and_virtual_under_a_swipe_and_side_by_side(open_bench, stained):
    study, model, he, real, virtual = stained
    bench = open_bench(study, size=(1300, 800))
    viewer, panel = bench.panel("Image viewer"), bench.panel("Stains")
    expect(viewer.get_by_text("CD45 (predicted)")).to_be_visible()
    expect(viewer.get_by_text("CD45 (real)")).to_be_visible()
    pearson = model.scores["CD45"]["pearson"].value
    expect(panel.get_by_test_id("lead")).to_contain_text(f"a Pearson r of {pearson:.2f}")
    scores = panel.get_by_role("article", name="Model model")
    expect(scores.get_by_role("row", name="SSIM")).to_contain_text(f"{model.scores['CD45']['ssim'].value:.2f}")

    bench.show(**ZOOMED)
    shot, left, right = bench.pixels(), (120, 240), (272, 392)
    height, width = shot.shape[:2]
    assert differs(shot, width / 2, real, left) < 3 < differs(shot, width / 2, virtual, left) / 3
    assert differs(shot, width / 2, virtual, right) < 3 < differs(shot, width / 2, real, right) / 3
    bench.drag(viewer, [(width / 2, height / 2), (width / 2 + 200, height / 2)])
    assert differs(bench.pixels(), width / 2, real, right) < 3

    bench.show(**ZOOMED, settings={"stains": {"left": "H&E"}})
    panel.get_by_text("Side by side").click()
    shot = bench.pixels()
    assert differs(shot, width / 4, he, left) < 8
    assert differs(shot, 3 * width / 4, virtual, left) < 8
    # A drag in one half moves both.
    bench.drag(viewer, [(3 * width / 4, 300), (3 * width / 4 + 20, 300), (3 * width / 4 + 40, 300)])
    shot = bench.pixels()
    moved = min(range(60), key=lambda by: differs(shot, width / 4 + by, he, left))
    assert moved > 10
    assert differs(shot, width / 4 + moved, he, left) < 8
    assert differs(shot, 3 * width / 4 + moved, virtual, left) < 3


def test_a_predicted_marker_is_gated_and_counted(open_bench, stained):
    means = phenolens.Study(stained[0]).cells()["CD45 (predicted)"]
    low = float(means.median()) + 1e-3
    selection = {"kind": "range", "feature": "CD45 (predicted)", "low": low, "high": 255}
    bench = open_bench(stained[0], view={"selection": selection})
    assert bench.count("selected") == (means >= low).sum() > 0
