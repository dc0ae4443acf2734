"""Run the benchmarks that docs/performance.md names, and write what they print into it.

    python benchmarks/tables.py [WORD...]

A table stands between `<!-- benchmarks/NAME.py ARGUMENTS -->` and `<!-- end -->`. With words, only the benchmarks
whose line holds one of them run. In the arguments, DATA is `PHENOLENS_DATA` and FOLDER is `PHENOLENS_SCRATCH`.
"""

import compileall
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "performance.md"
PLACES = {
    "DATA": os.environ.get("PHENOLENS_DATA", str(ROOT.parent / "shared" / "data")),
    "FOLDER": os.environ.get("PHENOLENS_SCRATCH", str(Path(tempfile.gettempdir(), "phenolens-benchmarks"))),
}


def refresh(line: str) -> None:
    print(line, flush=True)
    command = [sys.executable, *(PLACES.get(word, word) for word in line.split())]
    printed = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.rstrip()
    table = printed if "|---|" in printed else f"```text\n{printed}\n```"
    before, opening, rest = PAGE.read_text("utf-8").partition(f"<!-- {line} -->\n")
    after = rest[rest.index("<!-- end -->") :]
    PAGE.write_text(f"{before}{opening}`python {line}`\n\n{table}\n\n{after}", "utf-8")


if __name__ == "__main__":
    compileall.compile_dir(ROOT / "src", quiet=1)  # As installing does.
    for line in re.findall(r"^<!-- (benchmarks/.*) -->$", PAGE.read_text("utf-8"), re.MULTILINE):
        if not sys.argv[1:] or any(word in line for word in sys.argv[1:]):
            refresh(line)
