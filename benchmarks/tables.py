"""Run the benchmarks that docs/performance.md names, and write what they print into it.

    python benchmarks/tables.py [WORD...]

A table stands between `<!-- benchmarks/NAME.py ARGUMENTS -->` and `<!-- end -->`. With words, only the benchmarks
whose line holds one of them run. One that fails leaves its table as it was, and the others go on.
In the arguments, DATA is `PHENOLENS_DATA` and FOLDER is `PHENOLENS_SCRATCH`.
"""

import compileall
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "performance.md"
PLACES = {
    "DATA": os.environ.get("PHENOLENS_DATA", str(ROOT.parent / "shared" / "data")),
    "FOLDER": os.environ.get("PHENOLENS_SCRATCH", str(Path(tempfile.gettempdir(), "phenolens-benchmarks"))),
}
COMPILE = """
from phenolens import Runner
from phenolens.pipeline.compiling import compile_once
compile_once(Runner().progress)
"""


def refreshed(line: str) -> bool:
    command, start = [sys.executable, *(PLACES.get(word, word) for word in line.split())], time.perf_counter()
    done = subprocess.run(command, cwd=ROOT, check=False, stdout=subprocess.PIPE, text=True)
    print(f"{line}: {'FAILED' if done.returncode else 'done'} after {time.perf_counter() - start:.0f} s", flush=True)
    if done.returncode:
        return False
    before, opening, rest = PAGE.read_text("utf-8").partition(f"<!-- {line} -->\n")
    after = rest[rest.index("<!-- end -->") :]
    PAGE.write_text(f"{before}{opening}`python {line}`\n\n{done.stdout.rstrip()}\n\n{after}", "utf-8")
    return True


if __name__ == "__main__":
    compileall.compile_dir(ROOT / "src", quiet=1)  # As installing does.
    subprocess.run([sys.executable, "-c", COMPILE], check=True)
    lines = re.findall(r"^<!-- (benchmarks/.*) -->$", PAGE.read_text("utf-8"), re.MULTILINE)
    chosen = [line for line in lines if any(word in line for word in sys.argv[1:] or [""])]
    if failed := [line for line in chosen if not refreshed(line)]:
        sys.exit(f"Failed: {'; '.join(failed)}")
