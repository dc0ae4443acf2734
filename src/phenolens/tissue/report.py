"""The report of spatial read-outs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import polars as pl

from phenolens.errors import counted
from phenolens.learning.rules import UNKNOWN
from phenolens.phenotyping.palette import colours_for
from phenolens.report import Block, Plot, Report, Section, Table
from phenolens.report.class_plots import class_map, matrix_map, strip_plot
from phenolens.tissue.maps import CellMaps
from phenolens.tissue.matrices import composition_matrix, distance_matrix, enrichment_matrix, pooled_counts
from phenolens.tissue.settings import NEAREST, WINDOW

if TYPE_CHECKING:
    from phenolens.tissue.spatial import SpatialResult

Tables = Mapping[str, pl.DataFrame]

_MAPS, _STRIPS = 2, 4
_RATE, _FEWEST_CONTACTS = 0.05, 10
_HEADINGS = {"readout": "Read-out", "subject": "Of", "test": "Test"}


def spatial_report(result: "SpatialResult") -> Report:
    cells, tables = result.cells, result.tables
    sections = [_counts(cells, tables), _neighbours(cells, tables, result.settings), _neighbourhoods(result)]
    summary = {"cells": cells.count, "images": len(cells.maps), "classes": cells.classes, "unit": cells.unit}
    if "comparisons" in tables:
        sections.insert(0, _groups(cells, tables))
        summary |= _tally(tables)
    return Report(
        title=f"Spatial read-outs of {result.settings['classes']}",
        lead=finding(result),
        sections=sections,
        summary=summary | {"settings": result.settings, "problems": [str(problem) for problem in result.problems]},
        notices=[f"{problem}." for problem in result.problems],
    )


def finding(result: "SpatialResult") -> str:
    """Whether the groups differ or, without groups, which two classes lie together most."""
    tables = result.tables
    if "comparisons" not in tables:
        return _closest_pair(tables)
    tally, patients = _tally(tables), counted(tables["patients"]["patient"].n_unique(), "patient")
    return (
        f"{tally['differing']:,} of {counted(tally['tested'], 'read-out')} differ by {result.settings['compare']} "
        f"among {patients}, at a false-discovery rate of {_RATE:.0%}."
    )


def _tally(tables: Tables) -> dict[str, int]:
    tested = tables["comparisons"].drop_nulls("p")
    return {"tested": tested.height, "differing": tested.filter(pl.col("q") <= _RATE).height}


def _closest_pair(tables: Tables) -> str:
    """Of the pairs that are enriched in the typical image, on enough contacts to say so."""
    first, second = pl.col("class"), pl.col("neighbour")
    unlike = tables["enrichment"].filter(first != second, first != UNKNOWN, second != UNKNOWN)
    typical = unlike.group_by(first, second).agg(pl.col("log2_ratio", "q", "expected").median())
    sure = typical.filter(pl.col("log2_ratio") > 0, pl.col("q") <= _RATE, pl.col("expected") >= _FEWEST_CONTACTS)
    if sure.is_empty():
        return "No two different classes are clearly neighbours more often than by chance."
    one, other, ratio, *_ = sure.sort("log2_ratio", first, second).row(-1)
    return (
        f"Of different classes, {one} and {other} lie together most: "
        f"they are neighbours {2**ratio:.1f} times as often as by chance."
    )


def _counts(cells: CellMaps, tables: Tables) -> Section:
    pooled = pooled_counts(tables).select(
        pl.col("region").fill_null("Whole image"), "class", "cells", "fraction", "density"
    )
    table = Table(["Region", "Class", "Cells", "Fraction", f"Cells per {cells.area_unit}"], pooled.rows(), shown=24)
    colours = dict(zip(cells.classes, cells.colours, strict=True))
    maps = [
        Plot(class_map(each.points, each.codes, colours, unit=cells.unit, title=f"Classes in {each.image}"))
        for each in cells.maps[:_MAPS]
    ]
    text = (
        f"The table is of {counted(cells.count, 'cell')} in {counted(len(cells.maps), 'image')}; a class is "
        "counted without its subclasses. "
        "A region's area is its drawn shape, and a whole image's is the tissue that its cells fill."
    )
    return Section("Counts", text, [*maps, table])


def _neighbours(cells: CellMaps, tables: Tables, settings: Mapping[str, object]) -> Section:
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
        y_label="From each cell of",
        x_label="To the nearest cell of",
    )
    who = f"cells within {settings['radius']}" if settings["radius"] else f"each cell's {NEAREST} nearest"
    text = (
        f"Neighbours are {who}. Red pairs are neighbours more often than when the classes are shuffled within "
        "each image, and blue pairs less often. With several images, their median is drawn; enrichment.csv has "
        "each image's z, p and q."
    )
    return Section("Neighbours", text, [Plot(enriched), Plot(distances)])


def _neighbourhoods(result: "SpatialResult") -> Section:
    cells = result.cells
    names, shares = composition_matrix(result.tables, cells.classes)
    mixtures = matrix_map(shares, names, cells.classes, label="Share of the window", title="Neighbourhoods")
    first, codes = cells.maps[0], result.neighbourhoods.codes_by_image(cells)[0]
    colours = dict(zip(names, colours_for(names, {}), strict=True))
    places = class_map(first.points, codes, colours, unit=cells.unit, title=f"Neighbourhoods in {first.image}")
    text = f"These are recurring mixtures of classes, found by k-means on each cell's window of {WINDOW} cells."
    return Section("Neighbourhoods", text, [Plot(mixtures), Plot(places)])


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
        figure = strip_plot(groups, label=labels[row["readout"]], title=f"{row['subject']}: {row['readout']}")
        blocks.append(Plot(figure, f"{row['test']}: p = {row['p']:.2g}, q = {row['q']:.2g}."))
    text = (
        "Each dot is a patient, and each bar a group's median. The read-outs with the smallest p are drawn; "
        "q allows for all read-outs of one kind."
    )
    return Section("Groups", text, [*blocks, Table.from_frame(tables["comparisons"], heading=_heading)])


def _heading(column: str) -> str:
    """
    >>> _heading("median_no_response"), _heading("p")
    ('Median, no_response', 'p')
    """
    kind, _, group = column.partition("_")
    return f"{kind.capitalize()}, {group}" if group else _HEADINGS.get(column, column)
