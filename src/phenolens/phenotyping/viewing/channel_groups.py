"""Sets of channels, with their colours and ranges, that people have saved under a name."""

from phenolens.phenotyping.changes import ChannelGroup
from phenolens.phenotyping.snapshot import Snapshot


def channel_groups(now: Snapshot) -> list[ChannelGroup]:
    """In the order in which their names were first used. `Workspace.save(ChannelGroup, ...)` adds one."""
    latest = {group.name: group for group in now.changes(ChannelGroup)}
    return [group for group in latest.values() if group.channels]
