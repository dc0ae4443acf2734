"""The report of a screen."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

import polars as pl

from phenolens.columns import PLATE, TIME, WELL
from phenolens.errors import counted
from phenolens.report import Block, KeyFigures, Plot, Report, Section, Table, plate_heat_map
from phenolens.screening import figures
from phenolens.screening.curves import FITTED
from phenolens.screening.design import ASSAY, DOSE, EXPERIMENT, GENE, TREATMENT, UNIT, parts
from phenolens.screening.hits import NUMBERS
from phenolens.screening.normalising import METHOD
from phenolens.screening.settings import B_SCORE
from phenolens.wells import parse_well

if TYPE_CHECKING:
    from phenolens.screening.result import ScreenResult

_MAPS, _CURVES, _NOTICES = 6, 12, 12
_HEADINGS = {
    **{PLATE: "Plate", WELL: "Well", TIME: "Time", ASSAY: "Assay", TREATMENT: "Treatment", DOSE: "Dose", UNIT: "Unit"},
    **{"percent": "% of control", "b_score": "B-score", "z": "z", "p": "p", "q": "q", "readout": "Read-out"},
    **{
        "z_prime": "Z'",
        "robust_z_prime": "Robust Z'",
        "ssmd": "SSMD",
        "v_factor": "V factor",
        "interval": "95% interval",
    },
    **{"positive_cv": "CV positive", "negative_cv": "CV negative", "ec50": "EC50", "r_squared": "R²"},
    **{
        "ec50_low": "EC50 from",
        "ec50_high": "EC50 to",
        "controls": "Controls, + and -",
        "accuracy_on": "Accuracy of",
        "auc": "AUC",
    },
}


def screen_report(result: "ScreenResult") -> Report:
    tables = result.tables
    sections = [_hits(result, tables), _quality(result, tables), _plates(result)]
    if "genes" in tables:
        text = "A gene counts only if two of its reagents act, since one alone may be off target."
        columns = GENE, ASSAY, TIME, DOSE, "reagents", "hit_reagents", "percent", "q", "hit"
        sections.insert(1, Section("Genes", text, [_table(tables["genes"], *columns)]))
    if "curves" in tables:
        sections.insert(2, _curves(result, tables))
    if "classes" in tables:
        text = "A main class counts its subclasses' cells too. classes.csv has the counts of each well."
        sections.append(Section("Classes", text, [Plot(figures.class_shares(tables["classes"]))]))
    if "comparison" in tables and tables["comparison"].height:
        sections.append(_comparison(result.frames["comparison"]))
    notices = [
        f"{str(problem).rstrip('.')}{'' if problem.reason.endswith('?') else '.'}" for problem in result.problems
    ]
    if len(notices) > _NOTICES:
        sections.append(Section("All notices", "", [Table(["Notice"], [[notice] for notice in notices])]))
        notices = [*notices[:_NOTICES], f"There are {len(notices) - _NOTICES:,} more, at the end."]
    summary: dict[str, object] = {
        "readout": result.readout,
        **{name: result.by_plate(name) for name in ("z_prime", "robust_z_prime", "ssmd", "v_factor")},
        "z_prime_interval": result.by_plate("z_prime_low", "z_prime_high"),
        "wells": tables["wells"].height,
        "cells": tables["wells"]["scored_cells"].sum(),
        "tested": tables["treatments"]["p"].count(),
        "hits": tables["hits"].height,
        "tables": list(tables),
        "fdr": result.settings.rate,
        **{title: tables[title].to_dicts() for title in ("curves", "comparison") if title in tables},
        "settings": asdict(result.settings) | {"seed": result.seed},
        "problems": [str(problem) for problem in result.problems],
    }
    return Report(title="Screen", lead=_lead(result), sections=sections, summary=summary, notices=notices)


def _lead(result: "ScreenResult") -> str:
    treatments, z_prime = result.frames["treatments"], result.facts()["Z'"]
    hits = treatments["hit"].sum()
    lead = (
        f"Of {result.tested}, {f'{hits:,}' if hits else 'none'} moved towards the positive controls, at a "
        f"false-discovery rate of {100 * result.settings.rate:g}%. The assay's Z' is {z_prime}."
    )
    return f"{lead} The EC50 is {result.ec50s}." if result.ec50s else lead


def _hits(result: "ScreenResult", tables: Mapping[str, pl.DataFrame]) -> Section:
    wells, plates, hits = tables["wells"], tables["plates"], tables["hits"]
    text = f"Read-out: {result.readout}. A hit moves its wells towards the positive controls; each well counts once. "
    if polished := int((plates[METHOD] == B_SCORE).sum()):
        text += "Row and column effects were removed, and chance is judged from the samples that move the other way. "
    if reasons := plates["why"].drop_nulls().unique(maintain_order=True).to_list():
        which = "Some plates are" if polished else "Each plate is"
        text += f"{which} tested against its negative controls, with no B-scores, because {' or '.join(reasons)}."
    counts = {"Hits": hits.height, "Wells": wells["score"].count(), "Cells": wells["scored_cells"].sum()}
    columns = TREATMENT, GENE, DOSE, UNIT, PLATE, WELL, TIME, "wells", "percent", "b_score", "z", "q", "viability"
    blocks: list[Block] = [
        KeyFigures([*counts.items(), ("Flagged wells", wells["flags"].count())]),
        Plot(figures.all_wells(result.frames["wells"])),
    ]
    return Section("Hits", text, [*blocks, _table(hits, *columns, "flags")] if hits.height else blocks)


def _quality(result: "ScreenResult", tables: Mapping[str, pl.DataFrame]) -> Section:
    ends = tables["plates"].select("z_prime_low", "z_prime_high").rows()
    plates = tables["plates"].with_columns(
        interval=pl.Series(
            [None if low is None else f"{low:.2f} to {high:.2f}" for low, high in ends], dtype=pl.String
        ),
        controls=pl.format("{} and {}", "positive_wells", "negative_wells"),
    )
    text = "Z' above 0.5 is excellent, and below 0 the controls overlap. The V factor asks the same of every dose."
    if result.settings.readout is None and result.settings.classes is None:
        text += " Each control well was scored by a model that never saw it."
    measures = "z_prime", "interval", "robust_z_prime", "ssmd", "v_factor", "positive_cv", "negative_cv", "controls"
    return Section("Assay quality", text, [_table(plates, PLATE, ASSAY, TIME, *measures)])


def _plates(result: "ScreenResult") -> Section:
    plates = dict(parts(result.frames["wells"], [PLATE, TIME]))
    weakest = result.frames["plates"].sort("z_prime", nulls_last=False, maintain_order=True)
    names = list(plates) if len(plates) <= _MAPS else [name for name, _ in parts(weakest, [PLATE, TIME])][:_MAPS]
    maps = []
    for name in names:
        scores = plates[name].drop_nulls("score").select(WELL, "score").rows()
        values = {place: score for well, score in scores if (place := parse_well(well))}
        maps.append(Plot(plate_heat_map(values, title=name, label="Score")))
    some = f"These {len(names)} of {counted(len(plates), 'plate')} have the lowest Z'; the workbench shows all."
    return Section("Plates", some if len(names) < len(plates) else "", maps)


def _curves(result: "ScreenResult", tables: Mapping[str, pl.DataFrame]) -> Section:
    drawn = result.frames["curves"].sort(pl.col("fit") != FITTED, maintain_order=True).head(_CURVES).to_dicts()
    wells = result.frames["wells"]
    plots = [Plot(figures.dose_curve(curve, wells[curve[NUMBERS]]), figures.curve_caption(curve)) for curve in drawn]
    columns = TREATMENT, ASSAY, TIME, "fit", "ec50", UNIT, "ec50_low", "ec50_high", "slope", "r_squared", "reason"
    text = "Four-parameter fits with a point for each well."
    return Section("Dose response", text, [*plots, _table(tables["curves"], *columns)])


def _comparison(comparison: pl.DataFrame) -> Section:
    marked = pl.when("chosen").then(pl.format("{} (used here)", "readout")).otherwise("readout")
    text = (
        "On the control wells of the first plates, with whole wells held out of all learning. A classifier's read-out "
        "is its hit rate, which saturates: its Z' can be high though it tells little between weak and strong doses. "
        "Accuracy is of single cells."
    )
    columns = ASSAY, TIME, "readout", "accuracy", "accuracy_on", "auc", "z_prime"
    blocks: list[Block] = [_table(comparison.with_columns(readout=marked), *columns)]
    for name, own in parts(comparison.drop_nulls("auc"), EXPERIMENT):
        title = "ROC curves" + f": {name}" * any(own.select(EXPERIMENT).row(0))
        blocks.append(Plot(figures.roc_curves(own, title)))
    return Section("Read-outs compared", text, blocks)


def _table(frame: pl.DataFrame, *columns: str) -> Table:
    return Table.from_frame(frame, *columns, heading=_heading, shown=16)


def _heading(column: str) -> str:
    return _HEADINGS.get(column, column.replace("_", " ").capitalize())
