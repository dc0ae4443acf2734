"""What all kinds of saved model share: a folder that stands alone, with a JSON description that states its format."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from phenolens.errors import InputError
from phenolens.files import PathLike, make_folder

DESCRIPTIONS = {
    "train": "model.json",
    "train-segmenter": "segmenter.json",
    "diagnose train": "diagnosis.json",
    "stain train": "stain.json",
}
"""By the command that writes the model."""

_REPORT = ("report.html", "summary.json")


def require_model(folder: Path, command: str, *weights: str) -> None:
    if lacking := [name for name in (DESCRIPTIONS[command], *weights) if not (folder / name).is_file()]:
        raise InputError(
            f"{folder} is not a model of `{command}`: it has no {lacking[0]}. Give the whole folder that it wrote."
        )


def read_description(path: Path, latest_format: int) -> dict[str, Any]:
    """The format is checked before anything else is looked at, or a later release's file would pass for damaged."""
    said: dict[str, Any] = json.loads(path.read_bytes())
    if said["format"] > latest_format:
        raise InputError(f"{path.parent} was written by a later Phenolens. Upgrade to read it.")
    return said


@contextmanager
def if_damaged(folder: Path, *others: type[Exception]) -> Iterator[None]:
    """Raise what parsing a model's files may raise, and these `others`, as an `InputError`."""
    of_damage: tuple[type[Exception], ...] = (ValueError, LookupError, TypeError, RecursionError, *others)
    try:
        yield
    except of_damage as error:
        raise InputError(
            f"The model in {folder} is damaged ({type(error).__name__}). Copy or train it again."
        ) from error


def claim_folder(folder: Path, command: str, tables: Iterable[str] = ()) -> None:
    """Make the folder for a model, which may replace one of its own kind but no other job's report or `tables`."""
    taken = [name for name in (*_REPORT, *tables) if (folder / name).exists()]
    if taken and not (folder / DESCRIPTIONS[command]).exists():
        raise InputError(f"{folder} holds another job's {taken[0]}, which would be replaced. Choose another -o.")
    make_folder(folder)


def refuse_model_folder(output: PathLike | None) -> None:
    """For the other jobs. A model's report cannot be made again without training it again."""
    if output is None or not Path(output, _REPORT[0]).exists():
        return
    if any(Path(output, name).exists() for name in DESCRIPTIONS.values()):
        raise InputError(f"{output} holds a model, whose report would be lost. Choose another -o.")
