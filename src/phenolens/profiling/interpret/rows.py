"""A table's rows as the methods of interpretation need them: complete, and named."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from phenolens.columns import PLATE
from phenolens.errors import InputError
from phenolens.profiling.compare.rows import Columns, Rows
from phenolens.profiling.table import Indices, Mask, Profiles, ProfilesLike


def completed(table: ProfilesLike) -> Profiles:
    """The features that vary, with each gap filled by its feature's median."""
    profiles = Profiles.of(table)
    profiles = profiles.keep(np.fmin.reduce(profiles.values) < np.fmax.reduce(profiles.values))
    if len(profiles.features) < 2:
        raise InputError("Fewer than two features vary between these rows. Give more rows, or more features.")
    gaps = np.isnan(profiles.values)
    if not (patchy := gaps.any(axis=0)).any():
        return profiles
    medians = np.zeros(len(profiles.features))
    medians[patchy] = np.nanmedian(profiles.values[:, patchy], axis=0)
    return profiles.with_values(np.where(gaps, medians, profiles.values))


class Groups(NamedTuple):
    names: list[str]
    """Each treatment's values in words."""
    codes: Indices
    """Each row's place in `names`; -1 for a control, and for a row with no treatment."""
    is_control: Mask
    strata: Indices
    """Rows are compared with the controls of their own."""


def groups_of(
    profiles: Profiles, treatment: Columns, controls: str | ArrayLike | None = None, within: Columns | None = None
) -> Groups:
    """By default, each plate is a stratum."""
    rows = Rows(profiles.metadata, profiles.values)
    is_control = rows.mask(controls)
    codes = rows.treatments(treatment, is_control)
    names = rows.keys(treatment, codes).select(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True))
    plates = [PLATE] if PLATE in rows.metadata.columns else []
    strata = rows.codes(plates if within is None else within, blank_is_value=True)
    return Groups(names.to_series().to_list(), codes, is_control, strata)
