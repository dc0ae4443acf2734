"""Commands from a cold start, with the kernels compiled: python benchmarks/main_job.py DATA"""

import sys
import tempfile
from pathlib import Path

from costs import cost_of

PHENOLENS = [sys.executable, "-m", "phenolens"]


def main(data: Path, scratch: Path) -> None:
    plate, study = data / "screens" / "bbbc013-translocation", scratch / "plate"
    tissue = data / "tissue" / "format-zoo" / "per-channel-folder" / "Point2203"
    inputs = [plate / "images", "--channels", "GFP,DNA", "--samples", plate / "BBBC013_platemap.csv"]
    commands = {
        "--help": ["--help"],
        "run: BBBC013, watershed, basic": ["run", study, *inputs, "--segmenter", "watershed", "--features", "basic"],
        "run again: nothing left to do": ["run", study],
        "info": ["info", study],
        "export cells to CSV": ["export", study, "cells", "-o", scratch / "cells.csv"],
        "run: BBBC013, defaults (net, full)": ["run", scratch / "defaults", *inputs],
        "run: 41-channel MIBI field, defaults": ["run", scratch / "tissue", tissue],
    }
    cost_of([*PHENOLENS, "run", str(scratch / "compiling"), str(tissue)])
    print(f"{'':<40}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}{'cells':>9}")
    for name, arguments in commands.items():
        cost = cost_of([*PHENOLENS, *map(str, arguments)])
        cells = [line.split()[1] for line in cost.printed.splitlines() if line.startswith("Cells ")]
        print(f"{name:<40}{cost.wall:8.2f}{cost.cpu:8.2f}{cost.megabytes:9.0f}{''.join(cells):>9}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
