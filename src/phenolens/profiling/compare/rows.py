"""Profiles as comparing needs them: a row at a time, with codes for the groups that they belong to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from phenolens.columns import find_name
from phenolens.errors import InputError
from phenolens.profiling.design import wells_with
from phenolens.profiling.table import Floats, Indices, Mask, Profiles, ProfilesLike, group_codes, group_rows

Columns: TypeAlias = str | Sequence[str]
Source: TypeAlias = "Rows | ProfilesLike"


@dataclass(frozen=True)
class Rows:
    metadata: pl.DataFrame
    values: Floats
    """Row-major, since whole profiles are gathered; the steps of a recipe work down columns instead."""
    features: Sequence[str] = ()

    @classmethod
    def of(cls, table: Source) -> "Rows":
        if isinstance(table, Rows):
            return table
        profiles = Profiles.of(table)
        return cls(profiles.metadata, np.ascontiguousarray(profiles.values), profiles.features)

    def frame(self) -> pl.DataFrame:
        return Profiles(self.metadata, self.values, tuple(self.features)).to_frame()

    def take(self, rows: Mask | Indices) -> "Rows":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Rows(self.metadata[rows], self.values[rows], self.features)

    def find(self, columns: Columns) -> list[str]:
        """As the metadata spell them."""
        typed = [columns] if isinstance(columns, str) else columns
        return list(dict.fromkeys(find_name(name, self.metadata.columns) for name in typed))

    def codes(self, columns: Columns, *, blank_is_value: bool = False) -> Indices:
        """Groups numbered in sorted order. A row whose first column is blank is in none, which is -1."""
        names = self.find(columns)
        codes = group_codes(self.metadata, names)[1]
        return codes if blank_is_value or not names else np.where(self.metadata[names[0]].is_null(), -1, codes)

    def mask(self, controls: str | ArrayLike | None) -> Mask:
        """From `COL=VAL`, from a truth value for each row, or of no rows."""
        if isinstance(controls, str):
            return wells_with(self.metadata, controls)
        mask = np.zeros(len(self.values), np.bool_) if controls is None else np.asarray(controls)
        if mask.dtype != bool or mask.shape != (len(self.values),):
            raise InputError("Give the controls as 'COL=VAL', or as true or false for each row of the table.")
        return mask

    def treatments(self, columns: Columns, is_control: Mask) -> Indices:
        """`codes` without the controls."""
        codes = np.where(is_control, -1, self.codes(columns))
        if codes.max() < 0:
            raise InputError("Every well is a control or has no treatment. Check the controls and the plate map.")
        return np.where(codes >= 0, np.searchsorted(np.unique(codes[codes >= 0]), codes), -1)

    def keys(self, columns: Columns, groups: Indices) -> pl.DataFrame:
        """These columns, with a row for each group."""
        return self.metadata.select(self.find(columns))[[rows[0] for rows in members(groups).values()]]

    def means(self, groups: Indices) -> "Rows":
        """Of each group's complete rows, with the metadata of its first."""
        complete = members(np.where(np.isfinite(self.values).all(axis=1), groups, -1))
        values = np.full((groups.max() + 1, self.values.shape[1]), np.nan)
        for group, rows in complete.items():
            values[group] = self.values[rows].mean(axis=0)
        return Rows(self.keys(self.metadata.columns, groups), values, self.features)


def members(codes: Indices) -> dict[int, Indices]:
    """The rows of each code that occurs, but for -1.

    >>> members(np.array([2, -1, 0, 2]))
    {0: array([2]), 2: array([0, 3])}
    """
    return {code: rows for code, rows in enumerate(group_rows(codes + 1)[1:]) if len(rows)}
