"""Taking the effects of a well's place out of each plate. All of it belongs to the plate, so nothing is saved."""

from abc import abstractmethod
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from phenolens.columns import WELL, bare
from phenolens.errors import InputError, listing
from phenolens.profiling.steps.grouped import grouped, varies
from phenolens.profiling.steps.step import Context, Names, Reference, State, Step
from phenolens.profiling.table import Floats, Indices, Mask, Profiles, group_names, group_rows
from phenolens.stats.median_polish import median_polish
from phenolens.stats.robust import huber_weights
from phenolens.wells import parse_well

_ORDERED = 0.3  # Cohen's kappa of neighbouring wells, beyond which a layout is not random.
_FEWEST_IN_LINE = 4
_REWEIGHTINGS = 3


class Plate(NamedTuple):
    name: str
    wells: Profiles
    rows: Indices
    columns: Indices
    usable: Mask
    """The wells that effects are estimated from."""


class LayoutStep(Step):
    on: Reference = "all"
    by: Names | None = None
    """The columns that make a plate. By default plate and time."""

    @abstractmethod
    def corrected(self, plate: Plate, context: Context) -> Floats:
        """The plate's (wells, features), less the effects of place."""

    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        typed = data.column(WELL).to_list()
        places = {text: parse_well(text or "") for text in set(typed)}
        if wrong := [text for text, place in places.items() if place is None]:
            raise InputError(f"{self.name} needs each row's place, but '{wrong[0]}' is not a well. Write wells as A01.")
        lines = np.array([places[text] for text in typed]) - 1
        keys, codes = data.groups(context.plates(data.metadata, self.by))
        usable, values = context.reference(data.metadata, self.on), np.empty_like(data.values)
        for name, own in zip(group_names(keys), group_rows(codes), strict=True):
            if len(np.unique(lines[own], axis=0)) < len(own):
                raise InputError(f"{self.name} needs one row for each well, but {name} has more. Aggregate first.")
            plate = Plate(name, data.take(own), lines[own, 0], lines[own, 1], usable[own])
            values[own] = self.corrected(plate, context)
        return data.with_values(values)

    def require(self, plate: Plate, least: int, context: Context) -> None:
        context.require(self, [plate.name], np.array([plate.usable.sum()]), least, self.on)

    def warn_of_order(self, plate: Plate, context: Context) -> None:
        if self.on == "all" and (order := order_in(plate, context)):
            context.ledger.note(self.name, plate.name, f"may lose effects of treatments, as {order}")


class MedianPolish(LayoutStep):
    """Sweep out the medians of rows and columns, and with `b_scores` divide by the plate's MAD (Brideau et al. 2003).

    Refused where treatments or controls are laid out in order, since their effects would be swept out too.
    """

    name: ClassVar[str] = "median_polish"
    b_scores: bool = True
    assume_random: bool = False
    """Skips the check of the layout."""

    def corrected(self, plate: Plate, context: Context) -> Floats:
        if not self.assume_random and not context.treatment_columns:
            raise InputError(
                f"{self.name} is for random layouts. Give the treatment's columns, or assume_random = true."
            )
        if not self.assume_random and (order := order_in(plate, context)):
            raise InputError(
                f"{self.name} needs a random layout, but in {plate.name} {order}. "
                'Normalise on the controls, or use polynomial_surface with on = "controls".'
            )
        self.require(plate, 3 * max(len(set(plate.rows)), len(set(plate.columns))), context)
        grid = np.full((len(plate.wells.features), plate.rows.max() + 1, plate.columns.max() + 1), np.nan)
        grid[:, plate.rows, plate.columns] = plate.wells.values.T
        counted = np.zeros(grid.shape[1:], bool)
        counted[plate.rows, plate.columns] = plate.usable
        if any(set(line) != set(line[plate.usable]) for line in (plate.rows, plate.columns)):
            raise InputError(f'{self.name}: a row or column of {plate.name} has no well to fit on. Give on = "all".')
        residuals = median_polish(grid, counted)[:, plate.rows, plate.columns].T
        if not self.b_scores:
            return residuals
        spreads = grouped(residuals[plate.usable]).mad()[:, 0]
        known = varies(spreads, np.fmax.reduce(np.abs(plate.wells.values), axis=0))
        if not known.all():
            flat = listing(np.array(plate.wells.features)[~known])
            context.ledger.note(self.name, flat, f"missing in {plate.name}, where the residuals have a MAD of 0")
        return residuals / np.where(known, spreads, np.nan)


class PolynomialSurface(LayoutStep):
    """Subtract a polynomial in row and column, fitted with Huber's weights. The plate keeps its level."""

    name: ClassVar[str] = "polynomial_surface"
    degree: Annotated[int, Field(ge=1, le=4)] = 2

    def corrected(self, plate: Plate, context: Context) -> Floats:
        row, column = ((line - line.mean()) / max(line.std(), 1) for line in (plate.rows, plate.columns))
        powers = [(down, across) for down in range(self.degree + 1) for across in range(self.degree + 1 - down)]
        terms = np.column_stack([row**down * column**across for down, across in powers])
        self.require(plate, 2 * len(powers), context)
        design, values = terms[plate.usable], plate.wells.values[plate.usable].T
        if np.linalg.matrix_rank(design) < np.linalg.matrix_rank(terms):
            raise InputError(
                f"{self.name}: the wells to fit on lie in too few rows or columns of {plate.name}. Lower the degree."
            )
        self.warn_of_order(plate, context)
        products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
        weights = np.ones(values.shape)
        for _ in range(_REWEIGHTINGS + 1):
            weights[np.isnan(values)] = 0
            normal = np.linalg.pinv((weights @ products).reshape(-1, len(powers), len(powers)), hermitian=True)
            surface = np.matvec(normal, (weights * np.nan_to_num(values)) @ design) @ terms.T
            weights = np.array([huber_weights(own) for own in values - surface[:, plate.usable]])
        return np.asarray(plate.wells.values - surface.T + surface[:, plate.usable].mean(axis=1))


class RunningAverage(LayoutStep):
    """Subtract the mean of the other wells within `radius` rows and columns. The plate keeps its level."""

    name: ClassVar[str] = "running_average"
    radius: Annotated[int, Field(ge=1)] = 2

    def corrected(self, plate: Plate, context: Context) -> Floats:
        apart = np.maximum(*(np.abs(line[:, None] - line[plate.usable]) for line in (plate.rows, plate.columns)))
        near = ((apart > 0) & (apart <= self.radius)).astype(np.float64)
        if alone := plate.wells.column(WELL).filter(~near.any(axis=1)).to_list():
            raise InputError(
                f"{self.name}: in {plate.name}, {listing(alone)} have no well to fit on nearby. Raise the radius."
            )
        self.warn_of_order(plate, context)
        values = plate.wells.values[plate.usable]
        counts = near @ ~np.isnan(values)
        surface = near @ np.nan_to_num(values) / np.where(counts > 0, counts, np.nan)
        return np.asarray(plate.wells.values - surface + grouped(values).mean()[:, 0])


def order_in(plate: Plate, context: Context) -> str | None:
    """What shows that a layout is not random: a line of controls, or neighbours that share a compound or a dose."""
    controls = context.is_control(plate.wells.metadata) if context.controls else np.zeros(len(plate.wells), bool)
    for kind, lines in (("row", plate.rows), ("column", plate.columns)):
        wells, own = np.bincount(lines), np.bincount(lines, controls)
        if ((wells >= _FEWEST_IN_LINE) & (own >= 0.9 * wells)).any() and controls.mean() < 0.5:
            return f"controls fill a {kind}"
    for name in context.treatment_columns:
        column = plate.wells.column(name)
        treated = ~controls & column.is_not_null().to_numpy()
        codes = plate.wells.groups([name])[1][treated]
        grid = np.full((plate.rows.max() + 1, plate.columns.max() + 1), -1)
        grid[plate.rows[treated], plate.columns[treated]] = codes
        chance = ((np.bincount(codes) / max(len(codes), 1)) ** 2).sum()
        for kind, lines in (("rows", grid), ("columns", grid.T)):
            pairs = (lines[:, 1:] >= 0) & (lines[:, :-1] >= 0)
            alike, expected = (pairs & (lines[:, 1:] == lines[:, :-1])).sum(), chance * pairs.sum()
            if alike - expected > max(_ORDERED * (pairs.sum() - expected), 3 * np.sqrt(expected * (1 - chance))):
                return f"neighbours along the {kind} share their {bare(column.name)}"
    return None
