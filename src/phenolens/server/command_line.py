"""The command that does what the page was asked to do."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from phenolens.pipeline.settings import Inputs, Settings

_ON_WINDOWS = os.name == "nt"


def command_line(study: Path, inputs: Inputs, settings: Settings | None = None, *, defaults: bool = False) -> str:
    """`phenolens run`, or `add` if there are no settings, quoted for this computer's shell."""
    words = ["phenolens", "run" if settings else "add", str(study), *map(str, inputs.path_list), *_options(inputs)]
    words += [*_options(settings), *["--defaults"] * defaults] if settings else []
    return " ".join(map(_quoted_for_windows, words)) if _ON_WINDOWS else shlex.join(words)


def _options(given: Inputs | Settings) -> Iterator[str]:
    for option in (each for each in fields(given) if each.metadata):
        flag, value = "--" + option.name.replace("_", "-"), getattr(given, option.name)
        if value is True:
            yield flag
        elif value is not None and value is not False:
            yield from (flag, ",".join(value) if isinstance(value, list | tuple) else str(value))


def _quoted_for_windows(word: str) -> str:
    """Double quotes, which cmd and PowerShell both take, around whatever either would give a meaning."""
    plain = all(letter.isalnum() or letter in "-_.:\\/" for letter in word)
    return word if plain else '"' + word.replace('"', '""') + '"'
