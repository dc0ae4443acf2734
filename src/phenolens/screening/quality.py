"""Assay quality for each plate, assay and time."""

import math
from typing import Any

import numpy as np
import polars as pl

from phenolens.errors import Problem
from phenolens.screening.controls import NEGATIVE, POSITIVE, ROLE, SAMPLE
from phenolens.screening.design import DOSE, NUMBER, PART, TREATMENT, parts, taking_part
from phenolens.screening.hits import NUMBERS
from phenolens.screening.normalising import BY_PLACE, METHOD
from phenolens.screening.readouts import SEEN
from phenolens.screening.settings import CONTROLS
from phenolens.stats import assay_quality

_MEASURES = (
    "z_prime",
    "z_prime_low",
    "z_prime_high",
    "robust_z_prime",
    "ssmd",
    "v_factor",
    "positive_cv",
    "negative_cv",
)
_MOSTLY_PLACE = 0.5


def plate_quality(
    wells: pl.DataFrame, curves: pl.DataFrame | None, *, logarithmic: bool, learned: bool, seed: int
) -> tuple[pl.DataFrame, list[Problem]]:
    """A row for each part. If the scores are `logarithmic`, the CVs are of the ratios behind them."""
    scatter: dict[int, float] = {}
    if curves is not None:
        fitted = curves.filter(response="percent").drop_nulls("residual_sd")
        scatter = {number: sd for numbers, sd in fitted.select(NUMBERS, "residual_sd").rows() for number in numbers}
    rows, problems = [], []
    for name, part in parts(taking_part(wells)):
        scored = part.drop_nulls("score")
        high, low = (scored.filter(pl.col(ROLE) == role)["score"].to_numpy() for role in (POSITIVE, NEGATIVE))
        row: dict[str, Any] = part.select(PART).row(0, named=True)
        row["z_prime"] = assay_quality.z_prime(high, low)
        row["z_prime_low"], row["z_prime_high"] = assay_quality.z_prime_interval(high, low, seed=seed)
        row["robust_z_prime"] = assay_quality.robust_z_prime(high, low)
        row["ssmd"] = assay_quality.ssmd(high, low)
        row["v_factor"] = _v_factor(scored, scatter)
        for role, scores in ((POSITIVE, high), (NEGATIVE, low)):
            row[f"{role}_wells"] = len(scores)
            row[f"{role}_mean"] = float(scores.mean()) if len(scores) else math.nan
            row[f"{role}_cv"] = assay_quality.coefficient_of_variation(2**scores if logarithmic else scores)
        if unfair := _flattery(part, learned=learned and row["z_prime"] > 0):
            row |= dict.fromkeys(_MEASURES, math.nan)
        rows.append(row | {METHOD: part[METHOD][0], "why": part["why"][0]})
        if complaint := unfair or _complaint(len(high), len(low), row["z_prime"]):
            problems.append(Problem(name, complaint))
    texts = dict.fromkeys([*PART, METHOD, "why"], pl.String)
    return pl.DataFrame(rows, schema_overrides=texts).fill_nan(None), problems


def _v_factor(part: pl.DataFrame, scatter: dict[int, float]) -> float:
    """From each dose's replicates or, with none, from the wells' scatter about their curves."""
    dosed = part.filter(pl.col(ROLE) == SAMPLE).drop_nulls(DOSE)
    if dosed[DOSE].n_unique() < 3:
        return math.nan
    high, low = (part.filter(pl.col(ROLE) == role)["score"] for role in (POSITIVE, NEGATIVE))
    replicates = dosed.group_by(TREATMENT, DOSE, maintain_order=True).agg("score")["score"]
    if (replicates.list.len() > 1).any():
        return assay_quality.v_factor(high, low, replicates)
    about_curves = [scatter[number] for number in dosed[NUMBER] if number in scatter]
    return 1 - 6 * float(np.mean(about_curves)) / 100 if about_curves else math.nan


def _flattery(part: pl.DataFrame, *, learned: bool) -> str | None:
    """Why a part's controls would make its assay look better than it is, if they would."""
    if seen := part.filter(SEEN)[ROLE].unique().sort().to_list():
        untested = ", and no test against them" * (NEGATIVE in seen and part[METHOD][0] == CONTROLS)
        return (
            f"the classifier learned from nearly all of its {' and '.join(seen)} control cells, so there is no Z'"
            f"{untested}. Run `classify` again, which keeps their held-out classes, or train on fewer of them"
        )
    if learned and (share := part[BY_PLACE][0] or 0) > _MOSTLY_PLACE:
        return (
            f"a gradient across the plate explains {min(share, 1):.0%} of the learned difference between its controls, "
            "so there is no Z'. Choose a feature with --readout, or put both kinds of control on both sides"
        )
    return None


def _complaint(positives: int, negatives: int, z_prime: float) -> str | None:
    counts = {POSITIVE: positives, NEGATIVE: negatives}
    if lacking := [role for role, count in counts.items() if not count]:
        return f"no {' or '.join(lacking)} control well has a score, so there is no Z' and no percent of control"
    if single := [role for role, count in counts.items() if count == 1]:
        return f"only one {' and one '.join(single)} control well has a score, and Z' needs two of each"
    if math.isnan(z_prime):
        return "its positive and negative controls score the same, so there is no Z'"
    return f"its controls overlap (Z' {z_prime:.2f}), so real hits may be missed" if z_prime < 0 else None
