"""What a run found, in words, and what of that needs a look."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from phenolens.errors import counted, listing
from phenolens.pipeline.quality_control.report import saturated_channels
from phenolens.study.cell_table import cell_count
from phenolens.study.field_table import Current
from phenolens.study.overview import Overview
from phenolens.study.records import ImageRecord
from phenolens.study.steps import MEASURE, SEGMENT
from phenolens.study.verdicts import FLAG

TOLD_PROBLEMS = 3
"""So many are spelled out among the notices."""
_MANY_DROPPED = 0.1  # As a share of the cells that were kept.


class _Concern(NamedTuple):
    name: str
    """As the lead calls it."""
    notices: list[str]


def findings(overview: Overview, records: Sequence[ImageRecord], current: Current) -> tuple[str, list[str]]:
    """The report's lead and its notices. `records` are the images that have a cell table."""
    steps = {kind for done in current.values() for kind in done}
    verb = "Found" if SEGMENT in steps else "Measured" if MEASURE in steps else "The study holds"
    lead = f"{verb} {counted(overview.cells, 'cell')} in {counted(overview.measured_images, 'image')}"
    if wells := overview.contents.wells:
        lead += f" from {counted(wells, 'well')}"
    if len(records) > 2:
        lead += f", typically {median(cell_count(current[record.name]) or 0 for record in records):,.0f} to an image"
    concerns = list(_concerns(overview, records, current))
    notices = [notice for each in concerns for notice in each.notices]
    if excluded := overview.checks.excluded_cells:
        lead += f". Quality control excludes {excluded:,} of them"
        notices.append("The counts and plots on this page include the excluded cells.")
    if not concerns:
        return f"{lead}. No check found anything amiss.", notices
    *others, last = (each.name for each in concerns)
    return f"{lead}. Have a look at {' and '.join(filter(None, (listing(others), last)))}.", notices


def count_objects(current: Current) -> dict[str, int]:
    """The cells that an edge cuts, and the objects that the size limits dropped."""

    def total(kind: str, fact: str) -> int:
        return sum(done[kind].result[fact] or 0 for done in current.values() if kind in done)

    return {
        "border_cells": total(MEASURE, "border"),
        **{fact: total(SEGMENT, fact) for fact in ("too_small", "too_large")},
    }


def _concerns(overview: Overview, records: Sequence[ImageRecord], current: Current) -> Iterator[_Concern]:
    if overview.problems:
        more = ["The report lists all the problems, near its end."] * (len(overview.problems) > TOLD_PROBLEMS)
        yield _Concern(
            counted(len(overview.problems), "problem"), [*map(str, overview.problems[:TOLD_PROBLEMS]), *more]
        )
    if flagged := overview.checks.flagged_fields:
        names = listing((each.subject for each in flagged), 4)
        yield _Concern(counted(len(flagged), "flagged field"), [f"Blurred, saturated or blank, but in use: {names}."])
    for verdict in overview.checks.verdicts.acting(FLAG):
        if cells := sum(verdict.finding.cells.values()):
            notice = f"{verdict.rule.heading}: {counted(cells, 'cell')} flagged, but still in use."
            yield _Concern(counted(cells, "flagged cell"), [notice])
    if saturated := saturated_channels(records, current):
        shares = listing(f"{channel} ({percent:.2g}%)" for channel, percent in saturated.items())
        notice = f"Many pixels are at the maximum in {shares}, so the brightest cells may measure too dim."
        yield _Concern(counted(len(saturated), "saturated channel"), [notice])
    counts = count_objects(current)
    if (dropped := counts["too_small"] + counts["too_large"]) > _MANY_DROPPED * overview.cells:
        notice = (
            f"The size limits dropped {counted(dropped, 'object')}. If the outlines miss nuclei, "
            "run again with --diameter, --min-diameter or --max-diameter."
        )
        yield _Concern("the outlines", [notice])
