"""The report of spatial read-outs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from phenolens.errors import Problem, counted
from phenolens.report import Block, Plot, Report, Section, Table
from phenolens.report.class_plots import class_map, matrix_map, strip_plot
from phenolens.tissue.maps import CellMaps
from phenolens.tissue.matrices import composition_matrix, distance_matrix, enrichment_matrix, pooled_counts
from phenolens.tissue.settings import NEAREST, WINDOW

Tables = Mapping[str, pl.DataFrame]

_MAPS, _STRIPS = 2, 4
_RATE, _FEWEST_CONTACTS = 0.05, 10


def write_spatial_report(
    folder: Path, cells: CellMaps, tables: Tables, problems: Sequence[Problem], settings: Mapping[str, Any]
) -> Path:
    total = sum(len(each.rows) for each in cells.maps)
    sections = [_counts(cells, tables), _neighbours(cells, tables, settings), _neighbourhoods(cells, tables)]
    lead = f"{counted(total, 'cell')} in {counted(len(cells.maps), 'image')}. {_closest_pair(tables)}"
    summary = {"cells": total, "images": len(cells.maps), "classes": cells.classes, "unit": cells.unit}
    if "comparisons" in tables:
        tested = tables["comparisons"].drop_nulls("p")
        differing = tested.filter(pl.col("q") <= _RATE).height
        lead = (
            f"{differing:,} of {counted(tested.height, 'read-out')} differ by {settings['group']} at a "
            f"false-discovery rate of {_RATE:.0%}, over {counted(tables['patients']['patient'].n_unique(), 'patient')}."
        )
        sections.insert(0, _groups(cells, tables))
        summary |= {"tested": tested.height, "differing": differing}
    return Report(
        title=f"Spatial read-outs of {settings['labels']}",
        lead=lead,
        sections=sections,
        summary=summary | {"settings": settings, "problems": [str(problem) for problem in problems]},
        notices=[f"{problem}." for problem in problems],
    ).write(folder)


def _closest_pair(tables: Tables) -> str:
    """Of the pairs that are enriched in the typical image, on enough contacts to say so."""
    unlike = tables["enrichment"].filter(pl.col("class") != pl.col("neighbour"))
    typical = unlike.group_by("class", "neighbour").agg(pl.col("log2_ratio", "q", "expected").median())
    sure = typical.filter(pl.col("log2_ratio") > 0, pl.col("q") <= _RATE, pl.col("expected") >= _FEWEST_CONTACTS)
    if sure.is_empty():
        return "No two different classes are clearly neighbours more often than by chance."
    first, second, ratio, *_ = sure.sort("log2_ratio", "class", "neighbour").row(-1)
    return f"The closest company is kept by {first} and {second}: {2**ratio:.1f} times as often as by chance."


def _counts(cells: CellMaps, tables: Tables) -> Section:
    pooled = pooled_counts(tables).select(
        pl.col("region").fill_null("Whole image"), "class", "cells", "fraction", "density"
    )
    table = Table(["Region", "Class", "Cells", "Fraction", f"Cells per {cells.area_unit}"], pooled.rows(), shown=24)
    colours = dict(zip(cells.classes, cells.colours, strict=True))
    maps = [Plot(class_map(m.points, m.codes, colours, unit=cells.unit, title=m.image)) for m in cells.maps[:_MAPS]]
    text = "Over all images. A region's area is its drawn shape; a whole image's is the tissue that its cells fill."
    return Section("Counts", text, [*maps, table])


def _neighbours(cells: CellMaps, tables: Tables, settings: Mapping[str, Any]) -> Section:
    classes = cells.classes
    ratios = enrichment_matrix(tables, classes)
    enriched = matrix_map(
        ratios, classes, classes, label="log2 (observed / expected)", title="Enrichment", centred=True
    )
    distances = matrix_map(
        distance_matrix(tables, classes),
        classes,
        classes,
        label=f"Median distance ({cells.unit})",
        title="Nearest neighbour",
        y_label="From",
        x_label="To",
    )
    who = f"cells within {settings['radius']}" if settings["radius"] else f"each cell's {NEAREST} nearest"
    text = f"Neighbours are {who}. Chance is found by shuffling the classes within each image; "
    text += "enrichment.csv has each pair's z, p and q. With several images, their median is drawn."
    return Section("Neighbours", text, [Plot(enriched), Plot(distances)])


def _neighbourhoods(cells: CellMaps, tables: Tables) -> Section:
    names, shares = composition_matrix(tables, cells.classes)
    text = f"Recurring mixtures of classes, by k-means on windows of {WINDOW} cells."
    return Section(
        "Neighbourhoods", text, [Plot(matrix_map(shares, names, cells.classes, label="Share of the window"))]
    )


def _groups(cells: CellMaps, tables: Tables) -> Section:
    labels = {
        "fraction": "Fraction of cells",
        "density": f"Cells per {cells.area_unit}",
        "enrichment": "log2 (observed / expected)",
        "neighbourhood": "Fraction of cells in the neighbourhood",
    }
    blocks: list[Block] = []
    for row in tables["comparisons"].drop_nulls("p").head(_STRIPS).iter_rows(named=True):
        patients = tables["patients"].filter(readout=row["readout"], subject=row["subject"]).sort("group")
        groups = {group: part["value"] for (group,), part in patients.partition_by("group", as_dict=True).items()}
        figure = strip_plot(groups, label=labels[row["readout"]], title=row["subject"])
        blocks.append(Plot(figure, f"{row['test']}: p = {row['p']:.2g}, q = {row['q']:.2g}."))
    text = "Each dot is a patient. These are the smallest p-values; q allows for all read-outs of one kind."
    return Section("Groups", text, [*blocks, Table.from_frame(tables["comparisons"])])
