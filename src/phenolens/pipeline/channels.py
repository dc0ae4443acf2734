"""Naming an image's channels, and finding one by what the user typed."""

from collections.abc import Sequence
from pathlib import Path

from phenolens.columns import find_name, unique_names
from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike
from phenolens.formats.tables import read_markers


def given_names(channels: Sequence[str] | str | None, markers: PathLike | None) -> tuple[str, ...] | None:
    """The names that the user gave, as a list, as `A,B` or in a marker table; None if they gave none."""
    if channels is not None and markers is not None:
        raise InputError("--channels and --markers both name the channels. Give one of them.")
    if markers is not None:
        return read_markers(Path(markers))
    if channels is None:
        return None
    names = [name.strip() for name in (channels.split(",") if isinstance(channels, str) else channels)]
    if not all(names):
        raise InputError(f"--channels has an empty name in '{','.join(names)}'. Name every channel.")
    return unique_names(names)


def channel_names(
    own: Sequence[str],
    *,
    channels: Sequence[str] | str | None = None,
    markers: PathLike | None = None,
    where: str,
) -> tuple[str, ...]:
    """The names of the channels of the image `where`: the given ones, in order, or else its `own`."""
    return renamed(own, given_names(channels, markers), where=where, origin=str(markers or "--channels"))


def renamed(own: Sequence[str], given: Sequence[str] | None, *, where: str, origin: str) -> tuple[str, ...]:
    """The same for names that have been read already, from `origin`."""
    if given is None:
        return tuple(own)
    if len(given) != len(own):
        raise InputError(
            f"{where} has {counted(len(own), 'channel')} ({listing(own)}), but {counted(len(given), 'name')} "
            f"came from {origin} ({listing(given)}). "
            "Give one name for each channel, in order."
        )
    return tuple(given)


def find_channel(typed: str, names: Sequence[str], *, where: str) -> int:
    """The position of the channel with this name or, failing that, this number counted from 1.

    >>> find_channel("dna", ["GFP", "DNA"], where="A01"), find_channel("1", ["GFP", "DNA"], where="A01")
    (1, 0)
    """
    numbers = [str(number) for number in range(1, len(names) + 1)]
    if typed in numbers and typed not in names:
        return numbers.index(typed)
    return names.index(find_name(typed, names, kind="channel", where=where))
