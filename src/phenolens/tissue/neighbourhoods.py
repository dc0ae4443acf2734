"""Cellular neighbourhoods (Schürch et al. 2020): recurring mixtures of classes, over all images together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import IMAGE
from phenolens.learning.clustering.fitting import threads
from phenolens.learning.clustering.k_means import k_means, nearest_centres
from phenolens.phenotyping.computed import Assignment
from phenolens.tasks.runner import Runner
from phenolens.tissue.maps import CellMaps

_NAMING_SHARE = 0.2


class Neighbourhoods(NamedTuple):
    assignment: Assignment
    """The largest neighbourhood is the first. Each is named after its main classes."""
    composition: pl.DataFrame
    """Each class's mean share of the windows of each neighbourhood."""

    def codes_by_image(self, cells: CellMaps) -> list[NDArray[np.integer]]:
        return np.split(self.assignment.codes, np.cumsum([len(each.rows) for each in cells.maps])[:-1])

    def counts(self, cells: CellMaps) -> pl.DataFrame:
        """How many of each image's cells each neighbourhood has."""
        names = self.assignment.classes
        table = pl.concat(
            pl.DataFrame({IMAGE: each.image, "neighbourhood": names, "cells": np.bincount(codes, minlength=len(names))})
            for each, codes in zip(cells.maps, self.codes_by_image(cells), strict=True)
        )
        return table.with_columns(fraction=pl.col("cells") / pl.col("cells").sum().over(IMAGE))


def find_neighbourhoods(
    cells: CellMaps, windows: Sequence[NDArray[np.float32]], count: int, *, seed: int, runner: Runner
) -> Neighbourhoods:
    """k-means on each image's windows. There are fewer than `count` if the windows hold fewer mixtures."""
    # Windows repeat, so the distinct ones, sorted and weighted, give the same clusters for far less work.
    table = pl.DataFrame(np.concatenate(windows), orient="row")
    kinds = table.select(pl.struct(pl.all()).rank("dense") - 1).to_series().to_numpy()
    _, firsts, weights = np.unique(kinds, return_index=True, return_counts=True)
    mixtures = table[firsts].to_numpy()
    with threads(runner.workers, runner.stop_if_cancelled) as each:
        centres = k_means(mixtures, min(count, len(mixtures)), seed, starts=4, weights=weights, each=each)
        nearest = nearest_centres(mixtures, centres)
    order = np.argsort(-np.bincount(nearest, weights), kind="stable")
    centres = centres[order].clip(0)
    names = [f"{number}: {_main_classes(centre, cells.classes)}" for number, centre in enumerate(centres, start=1)]
    rows = np.concatenate([each.rows for each in cells.maps])
    composition = {
        "neighbourhood": np.repeat(names, len(cells.classes)),
        "class": cells.classes * len(names),
        "share": centres.ravel(),
    }
    return Neighbourhoods(Assignment(rows, names, np.argsort(order)[nearest][kinds]), pl.DataFrame(composition))


def _main_classes(shares: np.ndarray, classes: list[str]) -> str:
    first, *others = np.argsort(-shares, kind="stable")[:2]
    return " + ".join(
        classes[code][:60] for code in [first, *(code for code in others if shares[code] >= _NAMING_SHARE)]
    )
