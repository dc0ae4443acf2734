"""What is in each well of a simulated plate, and how strongly it acts."""

from dataclasses import dataclass

import numpy as np

from phenolens.simulate.culture import MECHANISMS
from phenolens.wells import Well

TOP_DOSE = 10.0
"""Doses are in µM."""
_DOSE_DECADES = 4
_LONGEST_SERIES = 12
_TOXIC_EVERY = 4


@dataclass(frozen=True)
class Treatment:
    """`effect` is the share of the cells that respond, and `viability` the share that survive."""

    compound: str
    dose: float
    control_type: str = "sample"
    mechanism: str | None = None
    effect: float = 0.0
    viability: float = 1.0
    ec50: float | None = None
    hill_slope: float | None = None


NEGATIVE = Treatment("DMSO", 0.0, "negative")
POSITIVE = Treatment("SIM-POS", TOP_DOSE, "positive", next(iter(MECHANISMS)), effect=1.0)


def hill(dose: float, ec50: float, slope: float) -> float:
    """The share of the full effect at a dose.

    >>> hill(2, 2, 1.5), hill(6, 2, 2)
    (0.5, 0.9)
    """
    return float(dose**slope / (dose**slope + ec50**slope))


def lay_out(rows: int, columns: int, hits: int | None, rng: np.random.Generator) -> dict[Well, Treatment]:
    """Controls alternate down the first and last columns. Between them lie dose series, or a screen.

    With `hits`, each inner well has its own compound at one dose, and that many of them act.
    """
    wells = [Well(row, column) for row in range(1, rows + 1) for column in range(1, columns + 1)]
    inner = [well for well in wells if 1 < well.column < columns]
    treatments = _dose_series(rows, columns - 2, rng) if hits is None else _screen(len(inner), hits, rng)
    samples = dict(zip(inner, treatments, strict=True))
    return {
        well: samples.get(well, NEGATIVE if (well.row + (well.column == columns)) % 2 else POSITIVE) for well in wells
    }


def _dose_series(rows: int, columns: int, rng: np.random.Generator) -> list[Treatment]:
    """Doses rise from left to right. Every fourth compound kills cells, at 20 times its EC50."""
    lengths = [len(part) for part in np.array_split(range(columns), -(-columns // _LONGEST_SERIES))] * rows
    treatments = []
    for number, length in enumerate(lengths, start=1):
        ec50, slope = _rounded(10 ** rng.uniform(-1.7, -0.3)), _rounded(rng.uniform(0.9, 2))
        for dose in map(_rounded, TOP_DOSE * np.logspace(0, -_DOSE_DECADES, length)[::-1]):
            treatments.append(
                Treatment(
                    f"SIM-{number:04d}",
                    dose,
                    mechanism=_mechanism(number),
                    effect=hill(dose, ec50, slope),
                    viability=1.0 if number % _TOXIC_EVERY else 1 - 0.85 * hill(dose, 20 * ec50, 2),
                    ec50=ec50,
                    hill_slope=slope,
                )
            )
    return treatments


def _screen(count: int, hits: int, rng: np.random.Generator) -> list[Treatment]:
    treatments = [Treatment(f"SIM-{number + 1:04d}", TOP_DOSE) for number in range(count)]
    for number, place in enumerate(rng.choice(count, hits, replace=False), start=1):
        treatments[place] = Treatment(
            treatments[place].compound,
            TOP_DOSE,
            mechanism=_mechanism(number),
            effect=_rounded(rng.uniform(0.6, 1)),
            viability=1.0 if number % _TOXIC_EVERY else 0.3,
        )
    return treatments


def _mechanism(number: int) -> str:
    return list(MECHANISMS)[(number - 1) % len(MECHANISMS)]


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
