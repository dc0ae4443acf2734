"""What a person needs in order to set a gate. `Workspace.set_gate` saves it, and `Gated` selects by it."""

from dataclasses import dataclass

import numpy as np

from phenolens.columns import IMAGE
from phenolens.errors import InputError
from phenolens.phenotyping.cells import Floats, Rows
from phenolens.phenotyping.changes import Gate
from phenolens.phenotyping.plots.axes import Axis, binned
from phenolens.phenotyping.recipes import Gated, Mask
from phenolens.phenotyping.scales import ScaleName
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.stats.gates import Basis, propose_gate
from phenolens.stats.sampling import thinned

_SAMPLE = 100_000


@dataclass(frozen=True)
class GateHistogram:
    axis: Axis
    counts: list[int]
    proposed: float
    basis: Basis


@dataclass(frozen=True)
class BorderlineCell:
    image: str
    label: int
    value: float


@dataclass(frozen=True)
class GateTrial:
    positive: int
    negative: int
    """A cell whose value is missing is neither."""
    below: list[BorderlineCell]
    above: list[BorderlineCell]
    """The cells nearest to the threshold on each side, nearest first."""


@dataclass(frozen=True)
class GateSummary:
    feature: str
    gate: Gate | None
    """The one in force for the image that was asked about."""
    gated_images: int
    positive: int
    negative: int


def gate_histogram(now: Snapshot, cells: Mask, feature: str, scale: ScaleName | None = None) -> GateHistogram:
    """The cells' distribution, and the threshold that it suggests."""
    bins, rows = binned(now, feature, scale), np.flatnonzero(cells)
    sample = now.values(feature)[thinned(rows, _SAMPLE)]
    proposal = propose_gate(sample)
    if proposal is None:
        raise InputError(f"None of these cells has a value of {feature}. Choose another marker, image or subset.")
    # A short number is easier to read and to write down, unless the digits that it lacks matter.
    rounded = float(f"{proposal.threshold:.4g}")
    harmless = np.mean((sample > rounded) != (sample > proposal.threshold)) < 0.002
    return GateHistogram(bins.axis, bins.counts(rows), rounded if harmless else proposal.threshold, proposal.basis)


def try_gate(now: Snapshot, cells: Mask, feature: str, threshold: float, *, examples: int = 6) -> GateTrial:
    """What a threshold would do to the cells. Those above it are positive."""
    values = now.values(feature)
    sides = np.flatnonzero(cells & (values <= threshold)), np.flatnonzero(cells & (values > threshold))
    below, above = (
        [
            BorderlineCell(now.cells.column(IMAGE)[row], int(now.cells.labels[row]), float(values[row]))
            for row in _nearest(values, rows, threshold, examples).tolist()
        ]
        for rows in sides
    )
    return GateTrial(len(sides[1]), len(sides[0]), below, above)


def gate_summaries(now: Snapshot, cells: Mask, image: str) -> list[GateSummary]:
    """For each marker and each other gated feature, how the saved gates divide the cells."""
    gated = [gate.feature for gate in now.changes(Gate) if gate.feature in now.cells.schema]
    summaries = []
    for feature in dict.fromkeys([*now.cells.markers, *gated]):
        images = sum(now.gate(feature, name) is not None for name in now.cells.images) if feature in gated else 0
        positive, negative = (
            int(np.count_nonzero(cells & now.evaluate(Gated(feature=feature, positive=side)))) if images else 0
            for side in (True, False)
        )
        summaries.append(GateSummary(feature, now.gate(feature, image), images, positive, negative))
    return summaries


def _nearest(values: Floats, rows: Rows, threshold: float, count: int) -> Rows:
    distances = np.abs(values[rows] - threshold)
    nearest = np.argpartition(distances, count)[:count] if len(rows) > count else np.arange(len(rows))
    nearest = nearest[np.isfinite(distances[nearest])]
    return rows[nearest[np.argsort(distances[nearest], kind="stable")]]
