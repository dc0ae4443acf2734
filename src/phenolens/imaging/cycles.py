"""Cyclic imaging stains DNA in every cycle, so a cell that washed off or slipped shows by its fading."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.imaging.stains import nuclear_channel

LOST_BELOW = 0.5

_ISOTOPE = re.compile(r"19[13]|103|iridium|(?<![a-z])(ir|rh)(?![a-z])", re.IGNORECASE)
_NUMBERED_DNA = re.compile(r"dna[\W_]*(\d+)", re.IGNORECASE)
_COMPARTMENT = re.compile(r"(?<![a-z])nuc(lei|leus|lear)?(?![a-z])", re.IGNORECASE)
_FEWEST_TO_CORRELATE = 50
_UNRELATED = 0.4


def dna_cycles(channels: Sequence[str]) -> list[str]:
    """The channels that are one nuclear stain in several cycles: names that differ only in their numbers.

    Mass imaging's two isotopes of iridium are recorded at once, and are often called just DNA1 and DNA2, or DNA3.

    >>> dna_cycles(["DNA_6", "CD45", "DNA_7", "DRAQ5"]), dna_cycles(["DNA1", "DNA2"]), dna_cycles(["Ir191", "Ir193"])
    (['DNA_6', 'DNA_7'], [], [])

    Beside another word, "nucleus" is where something was measured.

    >>> dna_cycles(["Nucleus: CD3 mean", "Nucleus: CD4 mean"]), dna_cycles(["Nuclei_1", "Nuclei_2"])
    ([], ['Nuclei_1', 'Nuclei_2'])
    """
    stains: dict[str, list[str]] = defaultdict(list)
    for name in channels:
        stain = _COMPARTMENT.sub("", name)
        if nuclear_channel([stain if re.search("[A-Za-z]", stain) else name]) and not _ISOTOPE.search(name):
            stains[re.sub("[^a-z]", "", name.lower())].append(name)
    repeated = [
        names
        for names in stains.values()
        if len(names) > 1 and sorted(_NUMBERED_DNA.findall(" ".join(names))) not in (["1", "2"], ["1", "3"])
    ]
    first = nuclear_channel([names[0] for names in repeated])
    return next((names for names in repeated if names[0] == first), [])


def lost_in_cycles(dna: ArrayLike, *, below: float = LOST_BELOW) -> NDArray[np.bool_]:
    """For one image's mean DNA signal as (cell, cycle), whether each cell is lost in each cycle.

    A cell is lost where its signal over its first cycle's is under `below` times that of the cells that
    stayed, so bleaching and exposure do not matter. A tenth of the cells must stay to set that level; if even
    their signal is under `below` of the first cycle's and unrelated to it, all are lost. A missing value is
    never a loss.

    >>> lost_in_cycles([[100, 20], [200, 41], [300, 59], [200, 4]])[:, 1].tolist()
    [False, False, False, True]
    """
    signal = np.asarray(dna, np.float64)
    lost = np.zeros(signal.shape, np.bool_)
    for cycle in range(1, signal.shape[1]):
        known = np.isfinite(signal[:, [0, cycle]]).all(axis=1) & (signal[:, 0] > 0)
        if known.any():
            lost[known, cycle] = _lost(signal[known, 0], signal[known, cycle], below)
    return lost


def _lost(first: NDArray[np.float64], later: NDArray[np.float64], below: float) -> NDArray[np.bool_]:
    ratios = later / first
    high = np.quantile(ratios, 0.9)
    stayed = ratios >= high / 2
    level = np.median(ratios[stayed]) if high > 0 else 0
    if level <= 0 or (level < below and _unrelated(first[stayed], later[stayed])):
        return np.ones(len(ratios), np.bool_)
    return np.asarray(ratios < below * level)


def _unrelated(first: NDArray[np.float64], later: NDArray[np.float64]) -> bool:
    """Of two cells, the one with twice the DNA should stay about twice as bright: a relative slope of 1."""
    if len(first) < _FEWEST_TO_CORRELATE:
        return False
    own, both = np.cov(first / first.mean(), later / later.mean())[0]
    return bool(both < _UNRELATED * own)
