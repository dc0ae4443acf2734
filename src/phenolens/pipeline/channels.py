"""Naming an image's channels, and finding one by what the user typed."""

import os
from collections.abc import Sequence

from phenolens.columns import find_position, unique_names
from phenolens.errors import InputError, counted, listing
from phenolens.formats.tables import TableLike, read_markers
from phenolens.study.records import ImageRecord


def given_names(channels: Sequence[str] | str | None, markers: "TableLike | None") -> tuple[str, ...] | None:
    """The names that the user gave, as a list, as `A,B` or in a marker table; None if they gave none."""
    if channels is not None and markers is not None:
        raise InputError("--channels and --markers both name the channels. Give one of them.")
    if markers is not None:
        return read_markers(markers)
    if channels is None:
        return None
    names = [name.strip() for name in (channels.split(",") if isinstance(channels, str) else channels)]
    if not all(names):
        raise InputError(f"--channels has an empty name in '{','.join(names)}'. Name every channel.")
    return unique_names(names)


def names_origin(markers: "TableLike | None") -> str:
    """Where `given_names` came from, for a message."""
    if markers is None:
        return "--channels"
    return str(markers) if isinstance(markers, str | os.PathLike) else "the marker table"


def renamed(own: Sequence[str], given: Sequence[str] | None, *, where: str, origin: str) -> tuple[str, ...]:
    """The names of the channels of the image `where`: those `given` by `origin`, in order, or else its `own`."""
    if given is None:
        return tuple(own)
    if len(given) != len(own):
        raise InputError(
            f"{where} has {counted(len(own), 'channel')} ({listing(own)}), but {counted(len(given), 'name')} "
            f"came from {origin} ({listing(given)}). "
            "Give one name for each channel, in order."
        )
    return tuple(given)


def find_channel(typed: str, record: ImageRecord) -> int:
    """The position of a channel: by its name, its number from 1, or what its imager's files call it, such as `ch5`."""
    from phenolens.formats.discovery.namings import channel_in_name

    wanted, files = typed.strip().casefold(), record.source.files
    if wanted not in map(str.casefold, record.channels) and len(files) == len(record.own_channels):
        filed = [channel_in_name(stack[0]).casefold() for stack in files]
        if filed.count(wanted) == 1:
            return filed.index(wanted)
    return find_position(typed, record.channels, kind="channel", where=record.name)
