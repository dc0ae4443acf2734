"""`quantify` beside mcquant's method and beside just decoding the files, each in a process of its own.

    python benchmarks/quantify.py FOLDER [--size 8192] [--workers 2] [--repeats 3] [--skip-peer]

The simulated slide is written to FOLDER once. Needs a Unix, for the children's resource use.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from costs import cost_of

NAME = "simulated-tissue"
DECODING = "Only decoding the image and its mask with tifffile"
DECODE = """
import tifffile
def work():
    tifffile.imread(image, maxworkers=workers)
    tifffile.imread(mask, maxworkers=workers)
"""
LIBRARY = """
from phenolens import Runner, quantify
def work():
    quantify(image, mask, runner=Runner(workers))
"""
PEER = f"""
sys.path.append({str(Path(__file__).resolve().parent)!r})
import peers
work = peers.mcquant(image, mask)
"""
SCRIPT = """
import sys, time
image, mask, workers = sys.argv[1], sys.argv[2], int(sys.argv[3])
{definition}
start = time.perf_counter()
work()
print(time.perf_counter() - start)
"""


def write_slide(folder: Path, size: int) -> None:
    """Ten 16-bit channels in zlib tiles, with 100,000 cells in 8192 x 8192 pixels."""
    from phenolens.simulate import Tissue

    Tissue(size, size, cells=100_000 * size**2 // 8192**2, markers=10, seed=0).write(folder, name=NAME)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=8192)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--skip-peer", action="store_true", help="mcquant's method takes minutes")
    options = parser.parse_args()
    folder = options.folder / f"slide-{options.size}"
    image, mask = folder / f"{NAME}.ome.tif", folder / "masks" / f"{NAME}_cells.ome.tif"
    if not mask.exists():
        # In a process of its own, because a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_slide, folder, options.size).result()

    def script(definition: str) -> list[str]:
        code = SCRIPT.format(definition=definition)
        return [sys.executable, "-c", code, str(image), str(mask), str(options.workers)]

    command = [sys.executable, "-m", "phenolens", "quantify", str(image), "--mask", str(mask)]
    command += ["--workers", str(options.workers), "-o", str(options.folder / "cells.csv")]
    rivals = {
        DECODING: script(DECODE),
        "`phenolens.quantify`": script(LIBRARY),
        "`phenolens quantify`, to CSV": command,
    }
    rounds = [{name: cost_of(line) for name, line in rivals.items()} for _ in range(options.repeats)]
    best = {name: min(costs[name] for costs in rounds) for name in rivals}
    if not options.skip_peer:
        best["mcquant's method"] = cost_of(script(PEER))
    print("| Whole process | Wall, s | CPU, s | Peak, MB | Against decoding |\n|---|---|---|---|---|")
    for name, cost in best.items():
        ratio = cost.wall / best[DECODING].wall
        print(f"| {name} | {cost.wall:.1f} | {cost.cpu:.1f} | {cost.megabytes:,.0f} | {ratio:.2f}x |")


if __name__ == "__main__":
    main()
