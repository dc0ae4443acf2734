"""The rule that finds the cells which cyclic imaging lost."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from phenolens.columns import LABEL, find_name
from phenolens.errors import InputError, listing
from phenolens.imaging.cycles import LOST_BELOW, dna_cycles, lost_in_cycles
from phenolens.pipeline.quality_control.evidence import Evidence, Judged
from phenolens.study.verdicts import Finding

_MEANS = ("Nuclei_Intensity_MeanIntensity_", "", "Cells_Intensity_MeanIntensity_")
_FAMILY = re.compile("(AreaShape|Intensity|Granularity|Texture|RadialDistribution|Correlation|Location|Neighbors)_")


def cycle_columns(evidence: Evidence, typed: Sequence[str] | None = None) -> dict[tuple[str, ...], list[str]]:
    """Each series of columns that holds the DNA's mean in every cycle, with the images that have it."""
    series: dict[tuple[str, ...], list[str]] = {}
    panels: dict[tuple[str, ...], list[str]] = {}
    for record in evidence.records:
        if record.name in evidence.counts:
            panels.setdefault(record.channels, []).append(record.name)
    for channels, images in panels.items():
        names = typed or dna_cycles(channels or _channels(evidence.table.features))
        if names and (columns := _means(names, evidence, required=bool(typed))):
            series.setdefault(columns, []).extend(images)
    return series


def cells_lost_in_cycles(evidence: Evidence, options: dict[str, Any]) -> Judged:
    """Each image sets its own level, since each slide has its own exposures."""
    series, below = cycle_columns(evidence, options.get("dna")), options.get("below", LOST_BELOW)
    if not series:
        raise InputError("No channels are named like one DNA stain in several cycles. Name them in order, with --dna.")
    labels, notes = {}, []
    for columns, images in series.items():
        for image, cells in evidence.read(images, columns, "Following cells through cycles"):
            lost = lost_in_cycles(cells.drop(LABEL).to_numpy(), below=below)
            labels[image] = cells[LABEL].filter(np.asarray(lost.any(axis=1)))
            if gone := [columns[cycle] for cycle in np.flatnonzero(lost.all(axis=0))]:
                notes.append(
                    f"In {image}, {listing(gone)} does not follow {columns[0]} at all. Is it DNA, and aligned?"
                )
    about = "; ".join(f"{listing(columns[1:])} under {below:.0%} of what {columns[0]} predicts" for columns in series)
    return Judged(Finding(about, notes=notes), labels)


def _channels(features: Sequence[str]) -> list[str]:
    """Those of a table with no image. Granularity_1_DNA and Granularity_2_DNA are not two cycles."""
    means = [name.removeprefix(prefix) for prefix in _MEANS if prefix for name in features if name.startswith(prefix)]
    return list(dict.fromkeys(means)) or [name for name in features if not _FAMILY.search(name)]


def _means(channels: Sequence[str], evidence: Evidence, *, required: bool) -> tuple[str, ...]:
    features = evidence.table.features
    spelled = {name.casefold() for name in features}
    prefix = next((each for each in _MEANS if all((each + name).casefold() in spelled for name in channels)), None)
    if prefix is None and not required:
        return ()
    prefix = prefix or next((each for each in _MEANS if (each + channels[0]).casefold() in spelled), "")
    return tuple(find_name(prefix + name, features, where="the cell table") for name in channels)
