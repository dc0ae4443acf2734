"""A table of points on the moving image, such as cells or landmarks, taken to the fixed one."""

import numpy as np
import polars as pl

from phenolens.errors import InputError, listing
from phenolens.formats.tables import TableLike
from phenolens.formats.tables.keys import named, spelling
from phenolens.formats.tables.numbers import is_missing
from phenolens.formats.tables.reading import load_table, with_numbers
from phenolens.imaging.registration import Transform
from phenolens.imaging.resampling import covers
from phenolens.imaging.tiling import Box

_X_SPELLINGS = ("x", "xcentroid", "centroidxpx", "locationcenterx")
"""Ours, MCMICRO's, QuPath's and CellProfiler's. All are in pixels."""
_AXES = {axis: [name.replace("x", axis.lower(), 1) for name in _X_SPELLINGS] for axis in "XY"}


def read_points(points: TableLike) -> pl.DataFrame:
    """The table with its positions as `X` and `Y`, and all else as it was typed."""
    table = load_table(points, is_text=lambda _: True, is_known=lambda name: spelling(name) in _X_SPELLINGS)
    headings = table.frame.columns
    axes = [name for axis in "XY" for name in ([axis] if axis in headings else named(headings, _AXES[axis])[:1])]
    if len(axes) < 2:
        raise InputError(
            f"{table.where} has the columns {listing(headings)}. It needs an X and a Y, in pixels of the moving image."
        )
    frame = with_numbers(table, axes).frame
    for name in axes:
        if not frame.schema[name].is_numeric():
            text = frame[name].cast(pl.String)
            numbers = text.cast(pl.Float64, strict=False)
            if (wrong := (numbers.is_null() & ~is_missing(text)).arg_true()).len():
                raise InputError(f"{table.at(wrong[0])}: {name} is '{text[wrong[0]]}'. Give a number of pixels.")
            frame = frame.with_columns(numbers)
    return frame.rename(dict(zip(axes, "XY", strict=True))).cast({"X": pl.Float64, "Y": pl.Float64})


def moved_points(points: pl.DataFrame, transform: Transform) -> pl.DataFrame:
    x, y = transform.to_fixed(points["X", "Y"].to_numpy()).round(3).T
    return points.with_columns(pl.Series("X", x, nan_to_null=True), pl.Series("Y", y, nan_to_null=True))


def count_outside(points: pl.DataFrame, bounds: Box) -> int:
    places = points["X", "Y"].to_numpy()
    return int(np.count_nonzero(np.isfinite(places).all(axis=1) & ~covers(bounds, *places.T)))
