"""Whether a cell table belongs to its image and mask and, if not, what went wrong with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenolens.columns import LABEL, X, Y
from phenolens.errors import InputError, counted, listing
from phenolens.features.ellipse import centroids
from phenolens.features.pixels import sum_pixels
from phenolens.formats.images import Image
from phenolens.imaging.runs import Runs
from phenolens.imaging.tiling import Box

Floats = NDArray[np.float64]

_NEARLY_ALL = 0.99
_MOST = 0.9
_WINDOWS, _WINDOW = 5, 384
_FEWEST_MEANS = 20
_MOST_GRADES = 5  # A column with so few values holds calls, such as positive or 2+, and not means.
_USE_THE_MASK = "Correct the table, or take the positions from the mask with --positions-from-mask."
_QUANTIFY = "Give the table that was measured on this mask, or leave it out and let `phenolens run` measure."


@dataclass(frozen=True)
class MaskCells:
    """Where each of a mask's cells is."""

    runs: Runs
    centres: Floats
    reach: Floats
    """How far from a centre another tool may put the same cell: it may use the nucleus, or count from 1."""
    whole: NDArray[np.bool_]
    """Not cut by the image's edge. A crop of a larger image keeps that image's values for cut cells."""

    @classmethod
    def of(cls, runs: Runs, bounds: Box) -> "MaskCells":
        centres, whole = np.column_stack(centroids(runs)), ~(runs.boxes == bounds).any(axis=1)
        return cls(runs, centres, (runs.boxes[:, 2:] - runs.boxes[:, :2]).max(axis=1) / 2 + 1.5, whole)

    def rows(self, labels: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Where these labels are among the mask's, and whether they are."""
        rows = np.searchsorted(self.runs.labels, labels).clip(max=len(self.runs) - 1)
        return rows, self.runs.labels[rows] == labels


def check_against_image(table: pl.DataFrame, bounds: Box, *, where: str) -> None:
    """With no mask, all that can be known is whether the positions lie in the image."""
    if X not in table.columns:
        return
    points = table.select(X, Y).drop_nulls().to_numpy()

    def inside(points: Floats) -> bool:
        return bool(((points >= -1) & (points <= bounds[2:])).all(axis=1).sum() >= _NEARLY_ALL * len(points))

    if not inside(points):
        right, bottom = points.max(axis=0)
        cause = "X and Y are swapped" if inside(points[:, ::-1]) else "they are not in this image's pixels"
        raise InputError(
            f"{where}: positions reach X = {right:,.0f} and Y = {bottom:,.0f}, but the image is "
            f"{bounds.width:,} x {bounds.height:,} pixels: {cause}. X is the column and Y the row."
        )


def check_against_mask(
    table: pl.DataFrame,
    mask: MaskCells,
    image: Image,
    channels: Sequence[str],
    *,
    where: str,
    trust_ids: bool,
) -> None:
    """Compare ids, positions and a sample of means. With `trust_ids`, positions may be in any frame."""
    labels = table[LABEL].to_numpy().astype(np.int64)
    rows, present = mask.rows(labels)
    placed = False
    if X in table.columns:
        points = table.select(X, Y).to_numpy()
        usable = present & mask.whole[rows] & np.isfinite(points).all(axis=1)
        frame, near = _best_frame(points[usable], mask.centres[rows[usable]], mask.reach[rows[usable]])
        if frame and near.mean() >= _MOST and not trust_ids:
            raise InputError(f"{where}: {frame}. {_USE_THE_MASK}")
        if not (present.all() and near.all()) and (slip := _slip(labels, points, mask)):
            raise InputError(f"{where}: {slip}. {_QUANTIFY}")
        placed = bool(near.size and near.mean() >= _NEARLY_ALL)
        if near.size and not placed and not trust_ids:
            raise InputError(
                f"{where}: {np.mean(~near):.0%} of the cells are not where the mask has their ids. {_QUANTIFY} "
                "If only its positions are turned or mirrored, use --positions-from-mask."
            )
    if fault := _fault_in_means(table, mask, image, channels, placed=placed):
        raise InputError(f"{where}: {fault}")
    if not present.all():
        absent = labels[~present]
        raise InputError(f"{where}: the mask lacks {counted(len(absent), 'id')} ({listing(absent, 5)}). {_QUANTIFY}")


def _best_frame(points: Floats, centres: Floats, reach: Floats) -> tuple[str, NDArray[np.bool_]]:
    """The simplest way in which the points' frame differs from the mask's, and which points then fit."""

    def near(candidates: Floats) -> NDArray[np.bool_]:
        return np.asarray(np.linalg.norm(candidates - centres, axis=1) <= reach)

    plain = near(points)
    if len(points) < 3 or plain.mean() >= _NEARLY_ALL:
        return "", plain
    for swapped, given in (("", points), ("X and Y are swapped", points[:, ::-1])):
        scale = float(np.median(np.linalg.norm(given, axis=1) / np.linalg.norm(centres, axis=1))) or 1.0
        dx, dy = offset = np.median(given - centres, axis=0)
        frames = {
            "": given,
            f"positions are {scale:.4g} times the mask's, as if in microns and not pixels": given / scale,
            f"positions are offset from the mask's by X = {dx:,.0f}, Y = {dy:,.0f} pixels": given - offset,
        }
        for words, candidates in frames.items():
            if (fits := near(candidates)).mean() >= _NEARLY_ALL:
                return ", and ".join(filter(None, (swapped, words))), fits
    return "", plain


def _slip(labels: NDArray[np.int64], points: Floats, mask: MaskCells) -> str | None:
    """Describe the rows that sit right on the centre of a cell with another id, if there are such."""
    from scipy.spatial import KDTree

    known = np.isfinite(points).all(axis=1)
    labels, points = labels[known], points[known]
    distances, nearest = KDTree(mask.centres).query(points)
    theirs = mask.runs.labels[nearest].astype(np.int64)
    rows, present = mask.rows(labels)
    astray = ~present | (np.linalg.norm(points - mask.centres[rows], axis=1) > mask.reach[rows])
    slipped = astray & (distances < np.maximum(1.5, mask.reach[nearest] / 4)) & (theirs != labels)
    if not slipped.any() or slipped.sum() < astray.sum() / 2:  # In packed tissue some points fit by chance.
        return None
    first = np.flatnonzero(slipped)[labels[slipped].argmin()]
    shifts = np.unique((labels - theirs)[slipped])
    how = f"are shifted by {shifts[0]:+d}" if len(shifts) == 1 else "are shifted or renumbered"
    return (
        f"the ids of {slipped.sum():,} of {counted(len(labels), 'cell')} {how} against the mask's; the first "
        f"is id {labels[first]}, which lies on the mask's cell {theirs[first]}"
    )


def _fault_in_means(
    table: pl.DataFrame, mask: MaskCells, image: Image, channels: Sequence[str], *, placed: bool
) -> str | None:
    """Ranks are compared, since a table may hold logarithms, scaled values or medians."""
    named = {
        column: index
        for index, name in enumerate(channels)
        if (column := f"{name}_mean" if f"{name}_mean" in table.columns else name) in table.columns
        and table[column].n_unique() > _MOST_GRADES
    }
    if not named:
        return None
    sampled, means = _sample_means(mask, image)

    def agreement(shift: int) -> Floats:
        """Rank correlations: a row for each named column, a column for each channel."""
        wanted = pl.DataFrame({LABEL: sampled + shift, "at": np.arange(len(sampled))})
        rows = wanted.join(table.select(pl.col(LABEL).cast(pl.Int64), *map(table.get_column, named)), on=LABEL)
        if rows.height < _FEWEST_MEANS:
            return np.full((len(named), len(channels)), np.nan)
        return _ranks(rows[list(named)].to_numpy().T) @ _ranks(means[:, rows["at"].to_numpy()]).T

    def typical(correlations: Floats) -> float:
        own = correlations[np.arange(len(named)), list(named.values())]
        return float(np.median(own[np.isfinite(own)])) if np.isfinite(own).any() else np.nan

    correlations = agreement(0)
    for shift in () if placed else (1, -1, 2, -2):
        if typical(agreement(shift)) > max(0.9, typical(correlations) + 0.05):
            return f"the ids are shifted by {shift:+d} against the mask's, to judge by the means. {_QUANTIFY}"
    for (name, own), row in zip(named.items(), np.nan_to_num(correlations), strict=True):
        if row.max() > 0.999 and row[own] < 0.95:
            return (
                f"the column {name} holds the means of the image's channel {row.argmax() + 1}, which is named "
                f"{channels[row.argmax()]}. Name the channels in the image's order, or correct the table."
            )
    if typical(correlations) < 0.5:
        return (
            f"the values do not follow the image's means in the same cells (rank correlation "
            f"{typical(correlations):.2f}): the table is of another image, or its ids are not the mask's. {_QUANTIFY}"
        )
    return None


def _sample_means(mask: MaskCells, image: Image) -> tuple[NDArray[np.int64], Floats]:
    """Labels and (channel, cell) means in a few windows, from the first label to the last."""
    boxes = mask.runs.boxes
    means: dict[int, Floats] = {}
    for x, y in mask.centres[np.linspace(0, len(boxes) - 1, _WINDOWS).astype(int)].astype(int).tolist():
        window = Box(x, y, x, y).padded(_WINDOW // 2).clipped(image.bounds)
        inside = (boxes[:, :2] >= window[:2]).all(axis=1) & (boxes[:, 2:] <= window[2:]).all(axis=1)
        cells = mask.runs.take(np.flatnonzero(inside & mask.whole))
        if len(cells):
            sums = sum_pixels(image.read(window), window, cells)
            means |= dict(zip(cells.labels.tolist(), (sums / cells.areas).T, strict=True))
    return np.array(list(means), np.int64), np.array(list(means.values())).reshape(-1, len(image.channels)).T


def _ranks(rows: Floats) -> Floats:
    """Each row's ranks, centred and of unit length; NaN for a constant row."""
    ranks = pl.DataFrame(rows.T, orient="row", nan_to_null=True).select(pl.all().rank()).to_numpy().T
    centred = np.nan_to_num(ranks - (np.isfinite(ranks).sum(axis=1, keepdims=True) + 1) / 2)
    with np.errstate(invalid="ignore"):
        return np.asarray(centred / np.linalg.norm(centred, axis=1, keepdims=True))
