"""Flow Cytometry Standard files, in which imaging programs also save their cells."""

import warnings
from pathlib import Path

import polars as pl

from phenolens import limits
from phenolens.columns import PREFIX, unique_names
from phenolens.errors import InputError
from phenolens.formats.tables.table import Table


def read_fcs(path: Path) -> Table:
    """An event for each row, on a linear scale and with the gains undone. Nothing is compensated."""
    import flowio

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            # Many instruments count the end of the data one byte too far.
            stored = flowio.FlowData(file, ignore_offset_error=True)
            limits.COLUMNS.check(stored.channel_count, path)
            events = stored.as_array()
    except (flowio.exceptions.FlowIOException, ValueError, LookupError, EOFError, OSError) as error:
        raise InputError(f"{path} is not a readable FCS file ({error}). Export one data set again.") from None
    stains = [stain.strip() for stain in stored.pns_labels]
    names = [_name(channel, stain, stains) for channel, stain in zip(stored.pnn_labels, stains, strict=True)]
    if stored.time_index is not None:  # It is no time point.
        names[stored.time_index] = f"{PREFIX}Event_Time"
    frame = pl.DataFrame(events, schema=unique_names(names), orient="row")
    frame = frame.cast(pl.Float32) if stored.data_type.upper() == "F" else frame
    table = Table(frame, str(path), tool="FCS", markers=tuple(frame.columns[index] for index in stored.fluoro_indices))
    spills = stored.text.keys() & {"spill", "spillover"}
    return table.noting("its spillover matrix was not applied") if spills else table


def _name(channel: str, stain: str, stains: list[str]) -> str:
    """The stain names a channel, unless it only repeats the channel's name or several channels have it."""
    if not stain or f" {channel} " in f" {stain} ":
        return channel
    return stain if stains.count(stain) == 1 else f"{stain} ({channel})"
