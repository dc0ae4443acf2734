"""An image's cells as people have left them, for summaries that read a plate a piece at a time."""

import polars as pl

from phenolens.columns import LABEL
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.snapshot import Snapshot


def has_edits(now: Snapshot) -> bool:
    """Whether people have excluded cells or corrected values. Only then is `as_edited` worth its memory."""
    return bool(now.corrections) or any(node.exclusion for node in now.tree)


def as_edited(now: Snapshot, image: str, piece: pl.DataFrame) -> tuple[pl.DataFrame, Rows]:
    """The piece with people's corrections, and its rows in the snapshot, of which `now.included` says if they count."""
    rows = now.cells.find(image, piece[LABEL].to_numpy())
    for name in now.corrections.keys() & set(piece.columns):
        typed = pl.Series(rows).replace_strict(now.corrections[name], default=None, return_dtype=pl.Float64)
        piece = piece.with_columns(typed.fill_null(piece[name]).alias(name))
    return piece, rows
