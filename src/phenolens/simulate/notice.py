"""The note beside simulated files."""

from pathlib import Path

from phenolens.files import atomic_path
from phenolens.version import __version__


def write_notice(folder: Path, contents: str) -> None:
    with atomic_path(folder / "README.txt") as temporary:
        temporary.write_text(
            f"SIMULATED DATA, made by Phenolens {__version__}.\n"
            f"Nothing here comes from a patient, an animal or an experiment.\n\n{contents}",
            "utf-8",
        )
