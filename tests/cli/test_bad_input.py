"""Bad input ends with one message, exit status 2 and an unchanged study. One bad field does not end a plate."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tifffile


@pytest.fixture
def study(tmp_path):
    return tmp_path / "study"


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return path


def written(path, pixels):
    tifffile.imwrite(path, pixels)
    return path


def made(folder):
    folder.mkdir()
    return folder


FAULTS = {
    "truncated image": (lambda s, t: [truncate(s.image)], "slide.ome.tif", "incomplete"),
    "mask of another size": (
        lambda s, t: [s.image, "--mask", written(t / "small.tif", np.ones((28, 40), "u2"))],
        "small.tif",
        "40 x 28",
        "400 x 280",
    ),
    "fractional mask": (
        lambda s, t: [s.image, "--mask", written(t / "half.tif", tifffile.imread(s.cell_mask) / 2)],
        "half.tif",
        "fractions",
    ),
    "unknown channel": (lambda s, t: [s.image, "--nuclei", "Hoechst"], "Hoechst", "DNA, panCK"),
    "too few names": (lambda s, t: [s.image, "--channels", "A,B"], "4 channels", "2 names"),
    "no nuclear stain": (lambda s, t: [s.image, "--channels", "A,B,C,D"], "--nuclei", "A, B, C, D"),
    "empty folder": (lambda s, t: [made(t / "nothing")], "nothing", "empty"),
    "missing path": (lambda s, t: [t / "absent.tif"], "absent.tif", "does not exist"),
    "unknown features": (lambda s, t: [s.image, "--features", "many"], "many", "basic"),
    "bad length": (lambda s, t: [s.image, "--diameter", "large"], "--diameter", "9um"),
}


@pytest.mark.parametrize("existing", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_refused_before_any_work(cli, slide, plate, study, tmp_path, fault, existing):
    if existing:
        assert cli("add", study, plate.images, "--channels", "DNA,Hoechst").status == 0
    before = files_in(study)
    arguments, *words = FAULTS[fault]
    status, out, err = cli("run", study, *arguments(slide, tmp_path))
    message = err[err.index("Error: ") :]
    assert (status, out, message.count("\n")) == (2, "", 1)
    assert [word for word in words if word not in message] == []
    assert (files_in(study), study.exists()) == (before, existing)


def test_a_blank_image_on_its_own_is_refused(cli, study, tmp_path):
    status, _, err = cli("run", study, written(tmp_path / "dark.tif", np.zeros((64, 64), "u2")))
    assert (status, "dark.tif is blank" in err, study.exists()) == (2, True, False)


def test_bad_fields_are_reported_and_the_plate_goes_on(cli, plate, study):
    first, second, third, *_ = sorted(plate.images.glob("*ch1*"))
    truncate(first)
    written(second, np.zeros((160, 160), "u2"))
    content = third.read_bytes()
    third.write_bytes(content[:2000] + bytes(4000) + content[6000:])
    status, out, _ = cli("run", study, plate.images, "--channels", "DNA,GFP")
    summary = json.loads(cli("info", study, "--json").out)
    assert (status, summary["measured_images"]) == (0, 4)
    truncated, blank, corrupt = summary["problems"]
    assert (first.name in truncated, "A02_s1: no cells" in blank, third.name in corrupt) == (True,) * 3
    assert all(problem in out for problem in summary["problems"])


@pytest.mark.skipif(sys.platform == "win32", reason="limits on a file's size are POSIX's")
@pytest.mark.parametrize("room", [1_000, 70_000])
def test_a_full_disk_is_named_and_the_next_run_completes(cli, slide, study, tmp_path, room):
    """Past the limit every write fails, as on a full disk: in the catalogue, then in the cell table."""
    import resource

    arguments = ["run", study, slide.image, "--features", "basic"]
    assert cli("run", tmp_path / "clean", *arguments[2:]).status == 0
    full = subprocess.run(
        [sys.executable, "-m", "phenolens", *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert (full.returncode, "disk is full" in full.stderr, "Traceback" in full.stderr) == (2, True, False)
    assert not list(study.rglob(".partial*"))
    assert cli(*arguments).status == 0
    tables = [tmp_path / "after.csv", tmp_path / "clean.csv"]
    for folder, table in zip((study, tmp_path / "clean"), tables, strict=True):
        cli("export", folder, "cells", "-o", table)
    assert tables[0].read_bytes() == tables[1].read_bytes()


def test_exported_masks_never_replace_given_ones(cli, slide, study, tmp_path):
    mask = slide.cell_mask.rename(slide.image.with_name("slide_cells.tif"))
    before = mask.read_bytes()
    cli("add", study, slide.image, "--mask", mask)
    status, _, err = cli("export", study, "masks", "-o", mask.parent)
    assert (status, "would overwrite" in err, mask.read_bytes()) == (2, True, before)
