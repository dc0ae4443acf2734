"""How plate imagers name their files: one regular expression each, and the user's own as one more."""

import re
from dataclasses import dataclass
from pathlib import Path

from phenolens.errors import InputError

PARTS = ("plate", "well", "row", "column", "site", "channel", "z", "time")
_ALIASES = {"col": "column", "field": "site", "timepoint": "time", "plane": "z"}

_UUID = r"[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}"
_ROW = r"(?P<row>A[A-F]|[A-Z])"


@dataclass(frozen=True)
class Naming:
    """A pattern whose groups are among `PARTS`.

    An imager's may also have `order`, a channel's number where `channel` is its name, and `step`, which
    tells apart two acquisitions of one channel.
    """

    title: str
    pattern: re.Pattern[str]
    custom: bool = False

    def search(self, path: Path) -> re.Match[str] | None:
        if not self.custom:
            return self.pattern.fullmatch(path.name)
        sees_folders = "/" in self.pattern.pattern.replace("[^/]", "")
        return self.pattern.search(path.as_posix() if sees_folders else path.name)

    def part(self, group: str) -> str | None:
        """The part that a group plays, or None for one of the user's own."""
        if not self.custom:
            return group
        part = _ALIASES.get(group.lower(), group.lower())
        return part if part in PARTS else None


def _imager(title: str, stem: str) -> Naming:
    return Naming(title, re.compile(rf"{stem}(?:\.ome)?\.\w+", re.IGNORECASE | re.ASCII))


IMAGERS = (
    _imager(
        "Opera Phenix",
        r"r(?P<row>\d\d)c(?P<column>\d\d)f(?P<site>\d+)p(?P<z>\d+)(?:rc\d+)?-(?P<channel>ch\d+)"
        r"(?:(?:sk|t)(?P<time>\d+))?(?:fk\d+)?(?:fl\d+)?",
    ),
    _imager(
        "Yokogawa CV7000/CV8000",
        r"(?:(?P<plate>.+)_)?(?P<well>[A-Z]{1,2}\d+(?:\.[a-d][1-4])?)_T(?P<time>\d+)F(?P<site>\d+)"
        r"(?P<step>L\d+A\d+)Z(?P<z>\d+)(?P<channel>C\d+)",
    ),
    _imager("Yokogawa CQ1", r"W(?P<well>\d{4})F(?P<site>\d+)T(?P<time>\d+)Z(?P<z>\d+)(?P<channel>C\d+)"),
    _imager(
        "ImageXpress",
        # Without a site, a wavelength or an id, the name could be anyone's.
        rf"(?P<plate>.+?)(?:_t(?P<time>\d+))?_{_ROW}(?P<column>\d\d)(?=_[sw]\d|_?{_UUID})"
        rf"(?:_s(?P<site>\d+?))?(?:_(?P<channel>w\d+?))?(?:_z(?P<z>\d+))?(?:_?{_UUID})?",
    ),
    _imager(
        "IN Cell",
        rf"(?:(?P<plate>.+)_)?{_ROW} - (?P<column>\d+)\((?:fld (?P<site>\d+))?(?: ?wv (?P<channel>.+?))?"
        r"(?: ?z (?P<z>\d+))?(?: ?time (?P<time>\d+)(?: - \d+ ?ms)?)?\)",
    ),
    _imager(
        "IN Cell",
        rf"(?:(?P<plate>.+)_)?{_ROW}_(?P<column>\d+)_f(?P<site>\d+)_c(?P<order>\d+)_x[^_]+_m(?P<channel>[^_]+)"
        r"(?:_z(?P<z>\d+))?(?:_t(?P<time>\d+))?",
    ),
    _imager("ArrayScan", rf"(?P<plate>.+)_{_ROW}(?P<column>\d\d)f(?P<site>\d+)(?P<channel>d\d+)"),
    _imager(
        "Cytation",
        rf"{_ROW}(?P<column>\d+)(?:ROI(?P<roi>\d+))?_(?P<step>-?\d+)_(?P<order>\d+)_(?P<site>\d+)"
        r"(?:Z(?P<z>\d+))?_(?P<channel>.+)_(?P<time>\d{3,})",
    ),
    _imager("BBBC013", rf"(?P<channel>Channel\d+)-\d+-{_ROW}-(?P<column>\d+)"),
    _imager("BBBC014", rf"(?P<channel>Channel \d+)-\d+-{_ROW}-(?P<column>\d+)-(?P<site>\d+)"),
)

INDEXED = IMAGERS[:2]
"""The imagers whose index is read."""

PLAIN_IMAGEXPRESS = _imager("ImageXpress", rf"(?P<plate>.+)_{_ROW}(?P<column>\d\d)")
"""One site and one wavelength: believed only inside a TimePoint folder."""


def channel_in_name(path: Path) -> str:
    """What an imager's file name calls its channel, if anything.

    >>> channel_in_name(Path("r02c03f01p01-ch5sk1fk1fl1.tiff")), channel_in_name(Path("slide.tif"))
    ('ch5', '')
    """
    return next((match["channel"] or "" for naming in IMAGERS if (match := naming.search(path))), "")


def custom_naming(pattern: str) -> Naming:
    """The naming that `--pattern` describes."""
    try:
        naming = Naming("the given pattern", re.compile(pattern), custom=True)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(
            f"The pattern '{pattern}' is not a regular expression: {error}. "
            r"Write it like (?P<well>[A-P]\d+)_s(?P<site>\d+)_(?P<channel>\w+)."
        ) from error
    parts = {naming.part(group) for group in naming.pattern.groupindex}
    if "well" not in parts and ("row" in parts) != ("column" in parts):
        raise InputError(f"The pattern '{pattern}' has half a well. Give both row and column, or well.")
    return naming
