"""Which treatments move a well towards the positive controls, with the well as the unit of every test."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy  # Its modules load on first use, so the workbench starts without them.

from phenolens.columns import PLATE, TIME, WELL
from phenolens.errors import Problem, counted
from phenolens.screening.controls import NEGATIVE, ROLE, SAMPLE
from phenolens.screening.design import ASSAY, DOSE, EXPERIMENT, GENE, NUMBER, PART, TREATMENT, UNIT, parts
from phenolens.screening.flags import BAD_FIELDS, FEW_CELLS, FLAGS, TOXIC, joined
from phenolens.screening.normalising import DEVIATION, METHOD, SAMPLING
from phenolens.screening.settings import B_SCORE, CONTROLS
from phenolens.stats.empirical_null import mirrored_probabilities, tail_probabilities
from phenolens.stats.rank_tests import q_values

NUMBERS = "numbers"
_ALONE = "alone"
_TESTED = [*EXPERIMENT, TREATMENT, GENE, DOSE, UNIT, _ALONE]  # A map may number each gene's siRNAs from 1.
_ENOUGH_FOR_A_NULL = 50
_FAR = 6.0  # Standard deviations.


@dataclass(frozen=True)
class Calls:
    treatments: pl.DataFrame
    """All that were tested, strongest first. The plate and well are those of the most typical replicate."""
    problems: list[Problem]


def call_hits(wells: pl.DataFrame, rate: float) -> Calls:
    """One test for each treatment, dose, assay and time, and one false-discovery rate over them all."""
    negatives = (pl.col(ROLE) == NEGATIVE) & pl.col("score").is_not_null()
    samples = wells.with_columns(
        pl.when(pl.col(TREATMENT).is_null()).then(NUMBER).alias(_ALONE), negatives=negatives.sum().over(PART)
    ).filter(pl.col(ROLE) == SAMPLE, pl.col("score").is_not_null())
    treatments = _combined(samples)
    controls = wells.filter(negatives, pl.col(METHOD) == CONTROLS).drop_nulls(DEVIATION)
    tested, problems = [treatments.clear().with_columns(p=pl.lit(None, pl.Float64))], []
    for _, own in parts(treatments, [*EXPERIMENT, METHOD]):
        name = next(parts(own, EXPERIMENT))[0]
        assay, time, method = own.select(*EXPERIMENT, METHOD).row(0)
        same = pl.col(ASSAY).eq_missing(assay), pl.col(TIME).eq_missing(time)
        if method == B_SCORE:
            own, found = _against_samples(own, samples.filter(*same, pl.col(METHOD) == B_SCORE), name)
            problems += found
        else:
            own = _against_controls(own, null := controls.filter(*same))
            if null.height == 2:
                complaint = "two negative control wells say little of the noise, so hits may be missed. Mark more"
                problems.append(Problem(name, complaint))
        own = _above_sampling_noise(own)
        if untested := own["p"].null_count():
            needs = "controls of both kinds" if method == B_SCORE else "a positive control and two negative ones"
            complaint = f"{counted(untested, 'treatment')} not tested. A test needs {needs}, and scores that vary"
            problems.append(Problem(name, complaint))
        tested.append(own)
    table = _with_rate(pl.concat(tested).drop(SAMPLING), rate)
    return Calls(table.sort("p", -pl.col("z"), pl.col(NUMBERS).list.first(), nulls_last=True), problems)


def summarise_genes(treatments: pl.DataFrame, rate: float) -> pl.DataFrame:
    """A gene counts only if two of its siRNAs act, since one alone may be off target.

    Its p is the second smallest of its n siRNAs', times n - 1 (Benjamini and Heller 2008).
    """
    genes = (
        treatments.drop_nulls([GENE, "p"])
        .group_by(*EXPERIMENT, GENE, DOSE, UNIT, maintain_order=True)
        .agg(
            reagents=pl.len(),
            hit_reagents=pl.col("hit").sum(),
            percent=pl.col("percent").median(),
            z=pl.col("z").median(),
            p=(pl.col("p").sort().slice(1, 1).first() * (pl.len() - 1)).clip(upper_bound=1),
        )
    )
    return _with_rate(genes, rate).sort("p", -pl.col("z"), nulls_last=True, maintain_order=True)


def _combined(samples: pl.DataFrame) -> pl.DataFrame:
    """Replicates add up to one z. Those on one plate share the error of its controls' mean, which is counted."""
    deviation, flags = pl.col(DEVIATION), pl.col(FLAGS).fill_null("")
    # The two methods have different units, so a treatment that has wells of both is tested on the polished ones.
    polished = (pl.col(METHOD) == B_SCORE) & deviation.is_not_null()
    samples = samples.filter(polished | ~polished.any().over(_TESTED))
    # A replicate that cannot be tested, on a plate with no controls, is not counted among those that were.
    samples = samples.filter(deviation.is_not_null() | (deviation.count().over(_TESTED) == 0))
    shared = pl.when(pl.col(METHOD) == CONTROLS).then(pl.len().over(*_TESTED, PLATE) / pl.col("negatives")).otherwise(0)
    # Of an even number, two are equally near their median, and rounding error must not choose between them.
    typical = (deviation - deviation.median()).abs().round(9).fill_null(np.inf).arg_min()
    doubts = {name: flags.str.contains(name, literal=True).mean() >= 0.5 for name in (FEW_CELLS, TOXIC, BAD_FIELDS)}
    effect = deviation.sum()
    doubts["one replicate only"] = (deviation.count() > 1) & (effect > 0) & (deviation.max() > 0.8 * effect)
    return (
        samples.with_columns(variance=1 + shared)
        .group_by(_TESTED, maintain_order=True)
        .agg(
            pl.col(PLATE, WELL).get(typical),
            pl.col(METHOD).first(),
            pl.col("score", "percent", "robust_z", "b_score", "viability").mean(),
            pl.col("cells").sum(),
            pl.col(NUMBER).alias(NUMBERS),
            *(flag.alias(name) for name, flag in doubts.items()),
            wells=pl.len(),
            sampling=(pl.col(SAMPLING).sum() / pl.col(SAMPLING).count().sqrt()).fill_nan(None),
            z=deviation.sum() / pl.col("variance").filter(deviation.is_not_null()).sum().sqrt(),
        )
        .with_columns(pl.col("z").fill_nan(None), joined({name: pl.col(name) for name in doubts}).alias(FLAGS))
        .drop(_ALONE, *doubts)
    )


def _against_samples(own: pl.DataFrame, wells: pl.DataFrame, name: str) -> tuple[pl.DataFrame, list[Problem]]:
    """Where there are enough, the null is of whole treatments, and so holds any bias that replicates share."""
    z = own["z"].to_numpy()
    among = z if np.isfinite(z).sum() >= _ENOUGH_FOR_A_NULL else wells[DEVIATION].to_numpy()
    tested = own.with_columns(p=pl.Series(mirrored_probabilities(z, among)).fill_nan(None))
    if (opposite := int((among < -_FAR).sum())) < max(3, len(among) / 100):
        return tested, []
    complaint = (
        f"{opposite:,} samples move far from the positive controls. They are taken as noise, so fewer hits are called. "
        "If they are real, give --normalise controls"
    )
    return tested, [Problem(name, complaint)]


def _against_controls(own: pl.DataFrame, controls: pl.DataFrame) -> pl.DataFrame:
    noise, freedom = controls[DEVIATION].to_numpy(), controls.height - controls[PLATE].n_unique()
    p = tail_probabilities(own["z"].to_numpy(), noise, freedom=freedom)
    spread = float(np.sqrt(np.mean(noise**2))) if noise.any() else None
    return own.with_columns(z=pl.col("z") / pl.lit(spread, pl.Float64), p=pl.Series(p).fill_nan(None))


def _above_sampling_noise(own: pl.DataFrame) -> pl.DataFrame:
    """Hit rates near 0 can agree to the last digit. One stray cell must not then make a hit, nor a real one be lost."""
    least = pl.Series(scipy.special.ndtr(-own[SAMPLING].to_numpy())).fill_nan(None)
    z = pl.when(least > pl.col("p").fill_null(-1)).then(SAMPLING).otherwise("z")
    return own.with_columns(z=z, p=pl.max_horizontal("p", least))


def _with_rate(table: pl.DataFrame, rate: float) -> pl.DataFrame:
    q = pl.Series(q_values(table["p"].to_numpy())).fill_nan(None)
    return table.with_columns(q=q, hit=(q <= rate).fill_null(False))
