"""Putting the files of one field together: planes into stacks, and stacks into channels."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from phenolens.errors import listing
from phenolens.formats.discovery.found import PROJECTION, Discovery
from phenolens.formats.images import natural_key
from phenolens.formats.images.image import Source


class Plane(NamedTuple):
    """One file. `channel` is empty where the name has none, and `z` where the file is not part of a stack."""

    path: Path
    channel: str
    z: str = ""


def in_given_order(
    channels: Sequence[str], names: Sequence[str] | None, named: Callable[[str], str] = str
) -> list[str]:
    """Channels are renamed by position, so a user who lists the files' own names must get that order."""
    given = [name.casefold() for name in names or ()]
    if sorted(given) != sorted(named(channel).casefold() for channel in channels):
        return list(channels)
    return sorted(channels, key=lambda channel: given.index(named(channel).casefold()))


def stacked(name: str, planes: Sequence[Plane], channels: Sequence[str], found: Discovery) -> Source | None:
    """The field's files in the order of `channels`, or None after telling `found` why it is left out."""
    stacks: dict[str, dict[str, Path]] = defaultdict(dict)
    for path, channel, z in planes:
        if (other := stacks[channel].setdefault(z, path)) is not path:
            found.leave_out(
                name,
                f"{listing(sorted([other, path]))} are named as the same channel and plane; "
                "move one away, or tell them apart with --pattern",
            )
            return None
    if missing := [channel for channel in channels if channel not in stacks]:
        found.leave_out(name, f"no file for channel {listing(missing)}, which the other fields have")
        return None
    for stack in stacks.values():
        if len(stack) > 1 and "" in stack:
            found.leave_out(stack.pop(""), PROJECTION)
    return Source(
        tuple(tuple(stacks[channel][z] for z in sorted(stacks[channel], key=natural_key)) for channel in channels)
    )
