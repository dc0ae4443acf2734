"""The report's sections on whether the profiles can be trusted."""

from contextlib import suppress

import numpy as np
import polars as pl

from phenolens.columns import PLATE, PREFIX, TIME, WELL
from phenolens.errors import InputError, counted, listing
from phenolens.profiling.design import IS_CONTROL
from phenolens.profiling.findings import raw_contrast
from phenolens.profiling.ledger import Entry, Ledger
from phenolens.profiling.report.distributions import distribution_plot, skew_plot
from phenolens.profiling.report.headings import table_of
from phenolens.profiling.report.plates import MOST_WELLS, correlation_map, layout_map, plate_pairs_plot
from phenolens.profiling.report.scores import variance_plot
from phenolens.profiling.result import ProfileResult
from phenolens.profiling.table import CELL_COUNT, Profiles, as_profiles, feature_names
from phenolens.report import Block, Plot, Section, Table
from phenolens.stats.sampling import thinned
from phenolens.wells import parse_well

Stages = dict[str, Profiles]
"""A sample of the wells, before the recipe and after it."""

_SAMPLED_WELLS, _MAPPED_FEATURES, _MAPPED_PLATES = 2000, 200, 4
_LEAST_SIZE = 1 / 8


def stages(result: ProfileResult) -> Stages:
    """Empty if either has too few features that vary to be drawn."""
    rows = thinned(np.arange(result.raw.height), _SAMPLED_WELLS)
    both = {
        "before the recipe": as_profiles(result.raw_kept[rows]),
        "after the recipe": as_profiles(result.profiles[rows]),
    }
    varying = (np.fmin.reduce(each.values) < np.fmax.reduce(each.values) for each in both.values())
    return both if all(each.sum() > 2 for each in varying) else {}


def batches(result: ProfileResult, sample: Stages) -> Section | None:
    text = (
        "Replicates should not differ by where they lay. The table gives the share of the variance among replicates "
        "that each factor explains, before and after the recipe. "
        f"The maps show up to {MOST_WELLS} wells, on features standardised over them."
    )
    shares = (pl.col("before", "after", "chance") * 100).round(1)
    blocks: list[Block] = [table_of(result.confounding.with_columns(shares))] if result.confounding.height else []
    if not blocks:
        text = "There are no replicates in different places, so effects of place cannot be told from treatments."
    blocks += [
        Plot(correlation_map(each, result.design.batch or PLATE, title=f"All wells, {name}"))
        for name, each in sample.items()
    ]
    treated = {name: each.take(~each.metadata[IS_CONTROL].to_numpy()) for name, each in sample.items()}
    for name, each in treated.items():
        if each.metadata[PLATE].n_unique() > 1 and each.metadata[result.design.compound].n_unique() > 1:
            with suppress(InputError):  # The treated wells alone may not vary.
                plot = plate_pairs_plot(each, result.design.compound, title=f"Plate effects {name}")
                blocks.append(Plot(plot, "Pairs of wells with different compounds."))
    return Section("Batches and confounding", text, blocks) if blocks else None


def layout(result: ProfileResult) -> Section | None:
    raw = result.raw_kept
    if WELL not in raw.columns or not any(map(parse_well, raw[WELL].drop_nulls().unique())):
        return None
    features = feature_names(raw)
    some = [features[index] for index in thinned(np.arange(len(features)), _MAPPED_FEATURES)]
    shown: dict[tuple[str, str], pl.Series] = {}
    with suppress(InputError):  # The notices say why there are no scores.
        found = raw_contrast(raw.select(pl.selectors.starts_with(PREFIX), pl.selectors.by_name(some)), result.design)
        sizes, typical = np.abs(found.scores(np.arange(raw.height))), np.full(raw.height, np.nan)
        scored = (sizes > 0).any(axis=1)
        typical[scored] = np.nanmedian(sizes[scored], axis=1)
        shown["Change", "log2 of the features' median |z|"] = pl.Series(
            typical.clip(min=_LEAST_SIZE), nan_to_null=True
        ).log(2)
    if CELL_COUNT in raw.columns and (counts := raw[CELL_COUNT].cast(pl.Float64, strict=False)).n_unique() > 1:
        shown["Cell count", "Cells"] = counts
    keys = [pl.col(PLATE), *(pl.format("time {}", name) for name in result.design.context if name == TIME)]
    plates = raw.select(pl.concat_str(keys, separator=", ", ignore_nulls=True)).to_series()
    names, blocks = plates.unique(maintain_order=True).to_list(), list[Block]()
    for (subject, label), values in shown.items():
        chosen = names
        if len(names) > _MAPPED_PLATES:
            title = f"{subject}: median of {len(names):,} plates"
            blocks.append(Plot(layout_map(raw[WELL], values, title=title, label=label)))
            medians = pl.DataFrame({"plate": plates, "value": values}).group_by("plate", maintain_order=True).median()
            oddest = medians.sort((pl.col("value") - pl.median("value")).abs(), descending=True, nulls_last=True)
            chosen = oddest["plate"].head(1).to_list()
        for name in chosen:
            title, own = f"{subject}: {name}{'' if chosen is names else ', the least typical'}", plates == name
            blocks.append(Plot(layout_map(raw[WELL].filter(own), values.filter(own), title=title, label=label)))
    text = (
        "Before the recipe, with z against the plate's controls. Treatments make single wells stand out; rims, stripes "
        "and gradients are faults of the plate, unless the layout follows them."
    )
    return Section("Plates", text, blocks) if blocks else None


def distributions(result: ProfileResult, sample: Stages) -> Section | None:
    blocks: list[Block] = []
    if sample:
        caption = "The least skewed feature, the middle one and the most skewed. A normal one follows the line."
        name, before = next(iter(sample.items()))
        blocks += [
            Plot(skew_plot(sample, title="Skew of the features")),
            Plot(distribution_plot(before, title=f"Three features {name}"), caption),
        ]
    if result.variance.height:
        blocks.append(Plot(variance_plot(result.variance), "After the recipe. Few components mean redundant features."))
    return (
        Section(
            "Distributions", "Skewed features weigh more than their share. A transform step evens them out.", blocks
        )
        if blocks
        else None
    )


def recipes(result: ProfileResult) -> Section:
    steps = [(each.step.name, each.step.options) for each in result.recipe.steps]
    blocks: list[Block] = [Table(["Step", "Options"], steps, f"The recipe in use: {result.recipe.name}.", shown=20)]
    text = "To compare others with it, repeat --recipe."
    if result.comparison.height > 1:
        text = (
            "All on the same wells; the first gives the results. Choose by retrieval, which no known mechanism enters."
        )
        blocks.insert(0, table_of(result.comparison))
    return Section("Recipes", text, blocks)


def ledger(result: ProfileResult) -> Section:
    record = Ledger([Entry(*row) for row in result.ledger.iter_rows()])
    if not record.entries:
        return Section("What was left out", "Nothing was dropped.")
    lost = listing(counted(record.dropped(kind), kind) for kind in ("cell", "well", "feature") if record.dropped(kind))
    rows = [
        (step, (number or None) if kind == "note" else counted(number, kind), reason, listing(subjects, 2))
        for step, kind, reason, number, subjects in record.summary().iter_rows()
    ]
    text = (f"Dropped: {lost}. " if lost else "") + "ledger.csv holds every entry."
    return Section("What was left out", text, [Table(["Step", "How many", "Why", "Such as"], rows)])
