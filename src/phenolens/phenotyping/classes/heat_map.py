"""What sets a labelling's classes apart: their mean of each marker."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from pydantic import BaseModel

from phenolens.columns import PREFIX
from phenolens.files import PathLike
from phenolens.learning.clustering import Clustering
from phenolens.learning.clustering.normalisation import Scale, choose_transform
from phenolens.phenotyping.changes import CLUSTER
from phenolens.phenotyping.choosing import find_feature
from phenolens.phenotyping.computed import feature_rows
from phenolens.phenotyping.labellings import NONE
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.workspace import Workspace, snapshot_of
from phenolens.report import Plot, Report, Section
from phenolens.report.class_plots import matrix_map
from phenolens.report.reported import Reported
from phenolens.stats.sampling import thinned

_MOST_PER_CLASS = 20_000
_MOST_FEATURES = 80
_STANDS_OUT = 0.5


class HeatRow(BaseModel):
    name: str
    colour: str
    count: int
    means: list[float | None]
    """In the features' own units."""
    scores: list[float | None]
    """The mean on the normalised scale, in standard deviations from that of all the labelling's cells."""
    high: list[str]
    """Up to three features that stand out, the highest first."""


class HeatMap(Reported, BaseModel):
    features: list[str]
    rows: list[HeatRow]
    """The classes that have cells, with people's labels and without excluded cells."""
    normalisation: str | None
    """That of a clustering."""

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """`means` and `scores`, each with a row for each class."""
        schema = {f"{PREFIX}Class": str, **dict.fromkeys(self.features, float)}
        return {
            "means": pl.DataFrame([(row.name, *row.means) for row in self.rows], schema, orient="row"),
            "scores": pl.DataFrame([(row.name, *row.scores) for row in self.rows], schema, orient="row"),
        }

    def facts(self) -> dict[str, str]:
        return {row.name: f"high in {', '.join(row.high) or 'no marker'}" for row in self.rows}

    def as_report(self) -> Report:
        title, names = "Markers by class", [row.name for row in self.rows]
        scores = np.array([row.scores for row in self.rows], np.float64)
        label = "Standard deviations from all cells"
        plots = (
            [Plot(matrix_map(scores, names, self.features, label=label, title=title, centred=True))] if names else []
        )
        lead = f"{sum(bool(row.high) for row in self.rows)} of {len(names)} classes stand out in some marker."
        return Report(title=title, lead=lead, sections=[Section(title, blocks=plots)], summary=self.model_dump())


def heat_map(study: PathLike | Workspace | Snapshot, labelling: str, using: Sequence[str] | None = None) -> HeatMap:
    """Find each class's mean of each marker, and the markers in which it stands out.

    By default the features are those that a clustering used, or else the markers. A large class is sampled.
    """
    now = snapshot_of(study)
    own = now.labelling(labelling)
    made = now.computed.get(own.name)
    model = Clustering.model_validate(made.settings) if made and made.method == CLUSTER else None
    fitted, normalisation = (model.features, model.normalisation) if model else ([], None)
    features = [find_feature(now, name) for name in using or ()] or [n for n in fitted if n in now.cells.schema]
    features = (features or now.cells.markers)[:_MOST_FEATURES]
    rows = np.flatnonzero(now.included & (own.codes != NONE))
    rows, counts = rows[np.argsort(own.codes[rows], kind="stable")], own.counts(rows)
    codes = np.flatnonzero(counts)
    if not len(codes) or not features:
        return HeatMap(features=features, rows=[], normalisation=normalisation)
    groups = [thinned(group, _MOST_PER_CLASS) for group in np.split(rows, np.cumsum(counts[codes])[:-1])]
    sizes = np.array([len(group) for group in groups])
    matrix, starts = feature_rows(now, features, np.concatenate(groups)), np.cumsum(sizes) - sizes
    overall = feature_rows(now, features, thinned(np.sort(rows), 5 * _MOST_PER_CLASS))
    transform, scores = choose_transform(np.nan_to_num(overall, nan=0.5))[0], np.zeros_like(matrix)
    for column, values, everyone in zip(scores.T, matrix.T, overall.T, strict=True):
        known = everyone[np.isfinite(everyone)]
        if len(known) and np.ptp(known):
            scale = Scale.fit(known, transform)
            column[:] = (scale.apply(values) - scale.apply(known).mean()) / (scale.apply(known).std() or 1)
    present = np.isfinite(matrix)
    with np.errstate(invalid="ignore"):
        means, scored = (
            np.add.reduceat(np.where(present, each, 0), starts, dtype=float)
            / np.add.reduceat(present, starts, dtype=int)
            for each in (matrix, scores)
        )
    places = {name: place for place, name in enumerate(own.outline())}
    heat_rows = [
        HeatRow(
            name=own.classes[code],
            colour=own.colours[code],
            count=counts[code],
            means=[None if np.isnan(value) else value for value in mean],
            scores=[None if np.isnan(value) else value for value in score],
            high=[features[at] for at in np.argsort(-score)[:3] if score[at] > _STANDS_OUT],
        )
        for code, mean, score in zip(codes, means, scored, strict=True)
    ]
    heat_rows.sort(key=lambda row: places[row.name])
    return HeatMap(features=features, rows=heat_rows, normalisation=normalisation)
