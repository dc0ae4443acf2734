"""Names that are unique and can be file names on any system."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import islice
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)

_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]|^[. ]|[. ]$')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_LONGEST = 180


def safe_name(text: str) -> str:
    """The text without what Windows, macOS or Linux forbid in a file's name, and with accents composed.

    >>> safe_name("CD3/CD8: 1"), safe_name("aux")
    ('CD3_CD8_ 1', '_aux')
    """
    name = _UNSAFE.sub("_", unicodedata.normalize("NFC", text)) or "image"
    if len(name.encode()) > _LONGEST:
        name = f"{name.encode()[: _LONGEST - 9].decode(errors='ignore')}_{digest(name)}"
    return f"_{name}" if _RESERVED.match(name) else name


def field_name(plate: str, well: str, site: str, time: str) -> str:
    """The name of a plate's image. `time` is empty where it is not to be named."""
    return safe_name(f"{plate}_{well}_s{site}" + (f"_t{time}" if time else ""))


def unpadded(text: str) -> str:
    """A count without its leading zeros.

    >>> unpadded("007"), unpadded("00"), unpadded("0a")
    ('7', '0', '0a')
    """
    return (text.lstrip("0") or "0") if text.isdecimal() else text


def digest(text: str) -> str:
    """Eight characters that tell a text from others."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def told_apart(names: Mapping[Key, str], longer: Callable[[Key], Iterator[str]]) -> dict[Key, str]:
    """Names that differ by more than letter case.

    All that share a name take their next `longer` one, so that none is favoured for coming first. The
    last longer name must be unique.
    """
    chosen = dict(names)
    attempts: dict[Key, int] = defaultdict(int)
    while True:
        sharing = defaultdict(list)
        for key, name in chosen.items():
            sharing[name.casefold()].append(key)
        clashes = [key for keys in sharing.values() if len(keys) > 1 for key in keys]
        if not clashes:
            return chosen
        for key in clashes:
            chosen[key] = next(islice(longer(key), attempts[key], None))
            attempts[key] += 1
