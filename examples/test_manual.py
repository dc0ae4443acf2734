"""Runs the `sh` and `python` examples of every page of the manual, in order, in a folder of the page's own.

`inputs/PAGE.py` stands in for the reader: its `prepare(data)` puts the files that the page names into the current
folder, and may return the Python names that the page takes as given. An example that cannot run here follows a line
`<!-- not run: REASON -->`.
"""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import phenolens
from phenolens.server.serving import Workbench

HERE = Path(__file__).parent
ROOT = HERE.parent
EXAMPLE = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LONG_TRAINING = re.compile(r"(?<=--)minutes \d+|(?<=[( ])minutes=\d+")
PHENOLENS = f'phenolens() {{ "{sys.executable}" "{HERE / "unattended.py"}" "$@"; }}'


def examples(page):
    found = EXAMPLE.findall(page.read_text("utf-8"))
    return [(language, shortened(code)) for excuse, language, code in found if not excuse]


def shortened(code):
    return LONG_TRAINING.sub(lambda found: "steps=20" if "=" in found[0] else "steps 20", code)


PAGES = [page for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))) if examples(page)]


def name_of(page):
    return "_".join(page.relative_to(ROOT).with_suffix("").parts).removeprefix("docs_").replace("-", "_").lower()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_examples_run(page, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.setattr(Workbench, "wait", Workbench.close)
    inputs = HERE / "inputs" / f"{name_of(page)}.py"
    given = runpy.run_path(inputs)["prepare"](data) if inputs.exists() else None
    names = {"phenolens": phenolens, **(given or {})}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, f"an example in {page.name}", "exec"), names)
        else:
            subprocess.run(["bash", "-euo", "pipefail", "-c", f"{PHENOLENS}\n{code}"], check=True)
