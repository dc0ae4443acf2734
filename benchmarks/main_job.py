"""Commands from a cold start, with the kernels compiled: python benchmarks/main_job.py DATA"""

import sys
import tempfile
from pathlib import Path

from costs import phenolens


def main(data: Path, scratch: Path) -> None:
    plate, study = data / "screens" / "bbbc013-translocation", scratch / "plate"
    tissue = data / "tissue" / "format-zoo" / "per-channel-folder" / "Point2203"
    inputs = [plate / "images", "--channels", "GFP,DNA", "--samples", plate / "BBBC013_platemap.csv"]
    simple = ["--segmenter", "watershed", "--features", "basic"]
    commands = {
        "`--help`": ["--help"],
        "`run` on BBBC013, with the watershed and `basic` features": ["run", study, *inputs, *simple],
        "The same again, with nothing left to do": ["run", study],
        "`info`": ["info", study],
        "`export cells` to CSV": ["export", study, "cells", "-o", scratch / "cells.csv"],
        "`run` on BBBC013 with the defaults, `net` and `full`": ["run", scratch / "defaults", *inputs],
        "`run` on a MIBI field of 1024 x 1024 x 41": ["run", scratch / "tissue", tissue],
    }
    phenolens("run", scratch / "compiling", tissue)
    print("| Command | Wall, s | CPU, s | Peak, MB |\n|---|---|---|---|")
    for name, arguments in commands.items():
        cost = phenolens(*arguments)
        print(f"| {name} | {cost.wall:.2f} | {cost.cpu:.2f} | {cost.megabytes:,.0f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
