"""The models that a study keeps: immutable folders, named by their content."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from phenolens.errors import InputError
from phenolens.files import PARTIAL_PREFIX
from phenolens.study.fingerprint import digest, fingerprint

FOLDER = "models"


def keep_model(study: Path, files: Sequence[Path]) -> str:
    """Copy a model's files into the study, unless it has them already, and return their name there."""
    name = fingerprint({path.name: digest(path.read_bytes()) for path in files})
    kept = study / FOLDER / name
    if not kept.is_dir():
        kept.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=kept.parent) as temporary:
            (copy := Path(temporary, name)).mkdir()
            for path in files:
                shutil.copyfile(path, copy / path.name)
            try:
                copy.rename(kept)
            except OSError:
                if not kept.is_dir():  # Otherwise someone else kept the same model meanwhile.
                    raise
    return name


def kept_models(study: Path) -> list[Path]:
    return [path for path in (study / FOLDER).glob("*") if not path.name.startswith(".")]


def kept_model(study: Path, name: str) -> Path:
    if not re.fullmatch("[0-9a-f]+", name) or not (study / FOLDER / name).is_dir():
        raise InputError(f"{study} keeps no model '{name}'. Train it again.")
    return study / FOLDER / name
