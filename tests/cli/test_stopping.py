import json
import os
import signal
import subprocess
import sys
import time

import pytest

from phenolens import Inputs, Settings, Study, run
from phenolens.simulate import Plate

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")

AS_A_LARGE_PLATE = (
    "import phenolens.cli as c; from phenolens.pipeline import intake, scheduling; "
    "scheduling.MANY_PIXELS = intake.MANY_FILES = 0; c.main()"
)


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    return Plate("P1", wells=96, size=200, channels=("DNA", "GFP")).write(tmp_path_factory.mktemp("plate"))


@pytest.fixture(scope="module")
def clean(plate, tmp_path_factory):
    inputs = Inputs(plate.images, channels=plate.channels)
    settings = Settings(segmenter="watershed", features="basic")
    return run(tmp_path_factory.mktemp("clean"), inputs, settings).study.cells()


@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
@pytest.mark.parametrize("start", [["-m", "phenolens"], ["-c", AS_A_LARGE_PLATE]], ids=["threads", "processes"])
def test_a_stopped_run_does_only_the_unfinished_work_and_gives_the_same_table(cli, plate, clean, tmp_path, name, start):
    study = tmp_path / "study"
    arguments = ["run", study, plate.images, "--channels", "DNA,GFP", "--segmenter", "watershed", "--features", "basic"]
    with subprocess.Popen(
        [sys.executable, *start, *arguments],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while len(list(study.glob("cells/*/[!.]*"))) < 12 and process.poll() is None:
            time.sleep(0.005)
        # A terminal sends Ctrl-C to the workers too; a kill reaches only the command.
        os.killpg(process.pid, signal.SIGINT) if name == "SIGINT" else process.kill()
        errors = process.communicate(timeout=60)[1]  # It ends when no worker is left to hold the pipe.
    assert process.returncode == (130 if name == "SIGINT" else -9)
    assert ("Run the same command again" in errors, "Traceback" in errors) == (name == "SIGINT", False)
    finished = {path: path.stat().st_mtime_ns for path in study.glob("cells/*/[!.]*")}
    assert cli("info", study).status == cli(*arguments).status == 0
    untouched = sum(path.stat().st_mtime_ns == modified for path, modified in finished.items())
    work = json.loads((study / "summary.json").read_text())["work"]
    assert work == {"computed": 96 - untouched, "reused": untouched}
    assert 4 <= untouched < 96
    assert Study(study).cells().equals(clean)
    assert not list(study.rglob(".partial*"))
