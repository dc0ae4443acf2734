"""Compiles the workbench's page: as hatch's build hook, and as a script for a checkout."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

WEB = Path(__file__).resolve().parent
STATIC = "phenolens/server/static"
IN_SOURCE = WEB.parent / "src" / STATIC
KEEP_SECONDS = 600
_LEFT_OUT = "Leaving out the workbench, which needs Node 20.19 or later"


def build(target: Path) -> None:
    """Compile into `target`. The files of the last build and of the minutes before it stay, for pages that are open."""
    with FileLock(WEB / ".build.lock"), TemporaryDirectory(prefix=".build-", dir=WEB) as fresh:
        installed = WEB / "node_modules" / ".package-lock.json"
        if not installed.exists() or installed.stat().st_mtime < (WEB / "package-lock.json").stat().st_mtime:
            _npm("ci", "--no-audit", "--no-fund")
        _npm("exec", "--", "vite", "build", "--logLevel", "warn", "--outDir", fresh)
        last_build = max((path.stat().st_mtime for path in target.glob("index.html")), default=0)
        files = [path for path in Path(fresh).rglob("*") if path.is_file()]
        for path in sorted(files, key=lambda path: path.name == "index.html"):  # It names the others, so it goes last.
            placed = target / path.relative_to(fresh)
            placed.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, placed)
        for path in target.glob("assets/*"):
            if path.stat().st_mtime < last_build - KEEP_SECONDS:
                path.unlink()


def _npm(*arguments: str) -> None:
    subprocess.run([shutil.which("npm") or "npm", *arguments], cwd=WEB, check=True)


class PageHook(BuildHookInterface):
    """Puts the page into wheels and source archives, so that installing either needs no Node."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = TemporaryDirectory()
        from_archive = (WEB.parent / "PKG-INFO").exists() and IN_SOURCE.is_dir()
        page = IN_SOURCE if from_archive or version == "editable" else Path(self._scratch.name)
        if not from_archive:
            try:
                build(page)
            except (FileNotFoundError, subprocess.CalledProcessError) as error:
                self.app.display_warning(f"{_LEFT_OUT}: {error}")
                return
        if version != "editable":
            build_data["force_include"][str(page)] = STATIC if self.target_name == "wheel" else f"src/{STATIC}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


if __name__ == "__main__":
    if shutil.which("npm"):
        build(IN_SOURCE)
    else:
        sys.stderr.write(f"{_LEFT_OUT}.\n")
