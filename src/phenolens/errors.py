"""What Phenolens raises or reports when its input is at fault."""

import linecache
import traceback
from collections.abc import Iterable
from dataclasses import dataclass


class InputError(Exception):
    """A file or a setting cannot be used. The message names it, the cause and the way out."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the traceback: the user's own line, and the message."""
        line = []
        for frame, number in traceback.walk_tb(self.__traceback__):
            if frame.f_globals.get("__name__", "").startswith("phenolens."):
                break
            line = [f"Line {number}: {linecache.getline(frame.f_code.co_filename, number).strip()}"]
        return [*line, f"{type(self).__name__}: {self}"]


class MissingOutput(InputError):
    """A file that a step wrote is gone from its study."""


class StorageError(ConnectionError):
    """An S3 bucket cannot be reached.

    It is no `InputError`, since that would pass for one bad field among good ones.
    """


@dataclass(frozen=True, order=True)
class Problem:
    """Something that was left out or needs a look, while the rest of the work went on."""

    subject: str
    reason: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.reason}"


def listing(items: Iterable[object], most: int = 8) -> str:
    """A list short enough for a message.

    >>> listing(range(10), most=3)
    '0, 1, 2 and 7 more'
    """
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(number: int, noun: str) -> str:
    """A number with its noun, for a message.

    >>> counted(1, "well"), counted(1536, "well")
    ('1 well', '1,536 wells')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
