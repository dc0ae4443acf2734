"""An experiment's table of treatments, and the scores that sum it up."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from phenolens.columns import PLATE, WELL
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.profiling.assess.activity import activity, effect_size
from phenolens.profiling.assess.average_precision import AP, average_precision
from phenolens.profiling.assess.confounding import FACTORS, confounding
from phenolens.profiling.assess.mechanisms import check_truth, nearest_mechanisms
from phenolens.profiling.assess.replicating import Replicating, percent_replicating
from phenolens.profiling.compare.rows import Rows
from phenolens.profiling.compare.similarity import nearest_neighbours
from phenolens.profiling.design import IS_CONTROL, NAME, among
from phenolens.profiling.experiment import FEWEST_HELD_COMPOUNDS, Experiment, Fold
from phenolens.profiling.result import OF_MECHANISMS, Score
from phenolens.profiling.table import CELL_COUNT, Mask
from phenolens.stats.assay_quality import wilson_interval
from phenolens.stats.rank_tests import q_values
from phenolens.tasks.runner import Runner
from phenolens.wells import parse_well

SCORES = {"mean_map": "map"} | {name: name for name in ("active", "replicating", "retrieval", "nsc", "nscb")}
"""The column of the treatments' table that each score is the mean of."""

_ACTIVITY = {NAME: pl.String} | dict.fromkeys(("effect_size", "map", "p", "smallest_p"), pl.Float64)
_RESAMPLES, _FEWEST_COMPOUNDS = 2_000, 8
_ROUNDS = 40  # All resamples at once would fill the memory in a large screen.
_WARNING_P, _WARNING_SHARE = 0.01, 0.05


@dataclass(frozen=True)
class Assessment:
    experiment: Experiment
    wells: Rows
    folds: list[Fold]
    """For all that involves controls. None could be made if it is empty."""
    problems: list[Problem]
    truth: str | None

    @classmethod
    def of(cls, experiment: Experiment) -> "Assessment":
        wells, design = Rows.of(experiment.fit.profiles), experiment.design
        if design.truth:
            check_truth(wells, wells.treatments(NAME, _controls(wells)), design.truth)
        try:
            folds = experiment.folds()
        except InputError as error:
            if experiment.supervised:
                raise InputError(f"The recipe cannot be fitted on half of the wells, to score it. {error}") from None
            controls = counted(int(_controls(wells).sum()), "control")
            reason = (
                f"half of the {controls} must be kept back to test against, and the recipe needs more than the rest"
            )
            return cls(experiment, wells, [], [Problem("Activity is not tested", reason)], design.truth)
        reason = "the recipe was fitted on the same controls. To test these plates too, give --recipe, not --fitted"
        seen = experiment.seen_plates
        problems = [Problem(f"Activity is not tested on {listing(seen)}", reason)] if seen else []
        return cls(experiment, wells, folds, problems, design.truth)

    @cached_property
    def pooled(self) -> "Assessment | None":
        """Where most doses have one well: with a compound's doses as its replicates.

        Folds hold out whole compounds, so they still serve.
        """
        design, half = self.experiment.design, self.treatments.height / 2
        units = self.treatments.n_unique([design.compound, *design.context])
        if (self.treatments["wells"] == 1).sum() <= half or units > half:
            return None
        if self.treatments[design.compound].n_unique() < FEWEST_HELD_COMPOUNDS:
            return None
        name = pl.when(~pl.col(IS_CONTROL)).then(pl.concat_str(design.compound, *design.context, separator=" "))

        def renamed(rows: Rows) -> Rows:
            return replace(rows, metadata=rows.metadata.with_columns(name.alias(NAME)))

        folds = [Fold(renamed(fold.wells), fold.held_out) for fold in self.folds]
        return replace(self, wells=renamed(self.wells), folds=folds, truth=None)

    @cached_property
    def treatments(self) -> pl.DataFrame:
        """In the order of their names."""
        design, rate = self.experiment.design, self.experiment.settings.rate
        table = self._sizes()
        parts = [
            self._activity(),
            self._replicating.treatments,
            self._each(self._retrieval),
            self._each(self._neighbours),
        ]
        for part in parts:
            table = table.join(part, NAME, "left", maintain_order="left")
        q = pl.Series("q", q_values(table["p"].to_numpy())).fill_nan(None)
        table = table.insert_column(table.get_column_index("smallest_p") + 1, q)
        active = pl.when(pl.col("smallest_p") <= rate).then(pl.col("q") <= rate).alias("active")
        table = table.insert_column(table.get_column_index("q") + 1, active)
        if self._lines_apart:
            # Other treated wells share the offset from the controls, so it cannot make a treatment replicate.
            table = table.with_columns(pl.when(~pl.col("active") | pl.col("replicating")).then("active"))
        return table.select(*design.columns, pl.exclude(design.columns))

    def undecided(self) -> Iterator[Problem]:
        """The treatments that may differ from the controls only by where they lie."""
        passed = pl.col("q") <= self.experiment.settings.rate
        if self._lines_apart and (names := self.treatments.filter(passed, pl.col("active").is_null())[NAME]).len():
            yield Problem(
                f"{counted(len(names), 'treatment')} with no call of activity",
                f"each differs from the controls but not from other treated wells ({listing(names, 3)}), and so may "
                f"differ only by its {' or '.join(self._lines_apart)}. Spread the controls over the plate",
            )

    @cached_property
    def _lines_apart(self) -> list[str]:
        """Of row and column, those that confound, and in which most treated wells have no control."""
        places = np.array([parse_well(text or "") or (0, 0) for text in self.wells.metadata[WELL]])
        controls = _controls(self.wells)
        lines = zip(("row", "column"), places.T, strict=True)
        apart = [name for name, line in lines if np.isin(line[~controls], line[controls]).mean() < 0.5]
        return self.confounding.filter("warning", pl.col("factor").is_in(apart))["factor"].to_list() if apart else []

    @property
    def null(self) -> pl.DataFrame:
        return self._replicating.null

    def scores(self) -> dict[str, Score]:
        """Those that need replicates are `pooled`'s if there is one, and not those of a few positive controls."""
        compound, seed, scores = self.experiment.design.compound, self.experiment.seed, {}
        for name, column in SCORES.items():
            table = self.treatments if name in OF_MECHANISMS else (self.pooled or self).treatments
            if column in table.columns and table[column].count():
                scores[name] = _score(table, column, compound, seed)
        return scores

    def position_matched(self) -> float | None:
        """Percent replicating against groups that share positions as replicates do; None if there are none."""
        return self._replicates(WELL).percent

    @cached_property
    def confounding(self) -> pl.DataFrame:
        """Among treated replicates; and for a factor in which those do not differ, among a fold's held-out controls."""
        first = self._confounding(self._fair[0])
        others = [self._confounding(fold, first["factor"].to_list()) for fold in self.folds[:1]]
        return pl.concat([first, *others]).unique("factor", keep="first", maintain_order=True)

    def _confounding(self, fold: Fold, known: Sequence[str] = ()) -> pl.DataFrame:
        design, raw, after = self.experiment.design, Rows.of(self.experiment.raw), fold.wells.take(fold.held_out)
        before = raw.take(among(raw.metadata, after.metadata))
        complete = before.values[:, np.isfinite(before.values).all(axis=0)]
        spread = complete.std(axis=0)
        before = Rows(before.metadata, complete[:, spread > 0] / spread[spread > 0])
        cells = CELL_COUNT if CELL_COUNT in raw.metadata.columns else None
        first, second = (
            confounding(
                rows,
                NAME,
                _controls(rows),
                within=design.context,
                batch=design.batch,
                cells=cells,
                untested=untested,
                seed=self.experiment.seed,
            )
            for rows, untested in ((before, FACTORS), (after, known))
        )
        table = second.join(first.select("factor", before="share"), "factor", "left", maintain_order="left")
        warning = (pl.col("p") <= _WARNING_P) & (pl.col("share") - pl.col("chance") > _WARNING_SHARE)
        return table.select(
            "factor", "before", pl.col("share").alias("after"), "chance", "p", warning.alias("warning"), "wells"
        )

    @property
    def _fair(self) -> list[Fold]:
        """For what involves no controls: folds only if a step has learned from the treatments."""
        return self.folds if self.experiment.supervised else [Fold(self.wells, ~_controls(self.wells))]

    def _each(self, measure: Callable[[Fold], pl.DataFrame]) -> pl.DataFrame:
        """Each treatment's row, from the fold that held it out."""
        found = (measure(fold).join(fold.wells.metadata.filter(fold.held_out), NAME, "semi") for fold in self._fair)
        return pl.concat(found, how="vertical_relaxed")

    def _sizes(self) -> pl.DataFrame:
        design, wells = self.experiment.design, self.wells.metadata
        count = pl.col(CELL_COUNT) if CELL_COUNT in wells.columns else pl.lit(None, pl.Int64)
        wells = wells.with_columns(cells=count)
        usual = pl.col("cells").filter(IS_CONTROL).median().over(PLATE, *design.context)
        wells = wells.with_columns(viability=pl.col("cells") / pl.when(usual > 0).then(usual)).filter(
            ~pl.col(IS_CONTROL)
        )
        agreed = (pl.when(pl.col(name).n_unique() == 1).then(pl.first(name)) for name in design.columns[1:])
        cells = pl.when(pl.col("cells").count() > 0).then(pl.sum("cells"))
        return (
            wells.group_by(NAME).agg(*agreed, wells=pl.len(), cells=cells, viability=pl.median("viability")).sort(NAME)
        )

    def _activity(self) -> pl.DataFrame:
        runner = (self.experiment.inputs.runner or Runner()).local
        with threadpool_limits(1, "blas"):  # The folds are the parallelism, and the products are small.
            found = list(runner.map(partial(_activity, self.experiment), self.folds, "Testing activity"))
        return pl.concat([pl.DataFrame(schema=_ACTIVITY), *found])

    @cached_property
    def _replicating(self) -> Replicating:
        return self._replicates(PLATE)

    def _replicates(self, matched: str) -> Replicating:
        design, metric, seed = self.experiment.design, self.experiment.settings.similarity, self.experiment.seed
        held = (fold.wells.take(fold.held_out & ~_controls(fold.wells)) for fold in self._fair)
        found = [
            percent_replicating(rows, NAME, matched=matched, within=design.time, metric=metric, seed=seed)
            for rows in held
        ]
        return Replicating(pl.concat(each.treatments for each in found), pl.concat(each.null for each in found))

    def _rivals(self, rows: Rows) -> str:
        """Other compounds, since one's own doses need not differ; or other doses, where that is all there is."""
        compound = self.experiment.design.compound
        return compound if rows.metadata[compound].n_unique() > 1 else NAME

    def _retrieval(self, fold: Fold) -> pl.DataFrame:
        rows = fold.wells.take(fold.held_out & ~_controls(fold.wells))
        found = average_precision(
            rows,
            pos_sameby=NAME,
            neg_sameby=self.experiment.design.time,
            neg_diffby=self._rivals(rows),
            metric=self.experiment.settings.similarity,
        )
        return found.group_by(NAME).agg(retrieval=pl.mean(AP))

    def _neighbours(self, fold: Fold) -> pl.DataFrame:
        design, metric = self.experiment.design, self.experiment.settings.similarity
        treated = fold.wells.take(~_controls(fold.wells))
        means = self.experiment.consensus(treated)
        # Each well stands for its treatment's consensus, and still says which batch the treatment was in.
        wells = replace(treated, values=means.values[treated.codes(NAME)])
        means = replace(means, metadata=wells.keys(wells.metadata.columns, wells.codes(NAME)))
        near = nearest_neighbours(means, diffby=self._rivals(means), sameby=design.time, metric=metric)
        found = near.select(NAME, neighbour=pl.col(NAME).gather("neighbour"), neighbour_similarity="similarity")
        if self.truth is None:
            return found
        called = nearest_mechanisms(
            wells, [design.compound, NAME], self.truth, batch=design.batch, within=design.time, metric=metric
        )
        return found.join(called.drop(design.compound), NAME)


def _controls(rows: Rows) -> Mask:
    return rows.metadata[IS_CONTROL].to_numpy()


def _activity(experiment: Experiment, fold: Fold) -> pl.DataFrame:
    """Of the treatments that the fold holds out."""
    design, metric, seed = experiment.design, experiment.settings.similarity, experiment.seed
    seen = fold.wells.metadata[PLATE].is_in(experiment.seen_plates).to_numpy()
    rows = fold.wells.take(fold.held_out & ~seen)
    if (controls := _controls(rows)).all():
        return pl.DataFrame(schema=_ACTIVITY)
    tested = activity(rows, NAME, controls, within=design.context, batch=design.batch, metric=metric, seed=seed)
    return tested.join(effect_size(rows, NAME, controls, within=design.context), NAME).select(list(_ACTIVITY))


def _score(table: pl.DataFrame, column: str, compound: str, seed: int) -> Score:
    """Whole compounds are resampled, as their doses are not independent. A share's interval is at least Wilson's."""
    table = table.drop_nulls(column)
    unit = compound if table[compound].n_unique() >= _FEWEST_COMPOUNDS else NAME
    sums, counts = table.group_by(unit).agg(pl.sum(column), pl.len()).sort(unit).drop(unit).to_numpy().T
    random, value = np.random.default_rng(seed), sums.sum() / counts.sum()
    draws = (random.integers(len(sums), size=(_RESAMPLES // _ROUNDS, len(sums))) for _ in range(_ROUNDS))
    low, high = np.quantile([sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1) for drawn in draws], [0.025, 0.975])
    if table[column].dtype == pl.Boolean:
        least, most = wilson_interval(value, table.height)
        low, high = min(low, least), max(high, most)
    return Score(float(value), float(low), float(high), table.height)
