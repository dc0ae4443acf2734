"""The page that a run leaves in its study."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import TypeVar

import numpy as np
import polars as pl

from phenolens.columns import X, Y
from phenolens.errors import counted, listing
from phenolens.pipeline.illumination_report import illumination_section
from phenolens.pipeline.nuclear_stain import stain_name
from phenolens.pipeline.plan import Recipe
from phenolens.pipeline.previews import outlined_sample, thumbnail
from phenolens.pipeline.quality_control.report import cell_section, field_section
from phenolens.pipeline.run_findings import TOLD_PROBLEMS, count_objects, findings
from phenolens.pipeline.segmenters import WATERSHED
from phenolens.pipeline.settings import Settings
from phenolens.report import (
    Block,
    Gallery,
    KeyFigures,
    Plot,
    Report,
    Section,
    Table,
    cell_map,
    histogram,
    plate_heat_map,
)
from phenolens.report.page import PAGE, SIMULATED, SUMMARY, write_text
from phenolens.report.summary import summary_json
from phenolens.study.cell_table import cell_count
from phenolens.study.field_table import Current
from phenolens.study.fingerprint import fingerprint
from phenolens.study.overview import Overview
from phenolens.study.records import ImageRecord
from phenolens.study.steps import MEASURE, SEGMENT
from phenolens.study.study import ILLUMINATION, RUN, Study
from phenolens.wells import Well, parse_well

Item = TypeVar("Item")

_MOST_PLATES, _MOST_SLIDES, _SAMPLES, _SIZED_IMAGES = 12, 4, 6, 48
_AREAS = {"Nuclei_AreaShape_Area": "Size of nuclei", "Cells_AreaShape_Area": "Size of cells", "Area": "Size of cells"}


def write_run_report(study: Study, overview: Overview, work: Mapping[str, int] | None = None) -> Path:
    """Drawing the page is most of the time of a run with nothing to do, so it is kept while it shows the same."""
    summary, page, beside = _summary(study, overview), study.folder / PAGE, study.folder / SUMMARY
    images = study.images()
    results = {name: sorted(done.step.fingerprint for done in own.values()) for name, own in study.current().items()}
    checks = study.setting(ILLUMINATION), overview.checks.verdicts.document
    shown = fingerprint(summary_json(summary), study.folder.name, repr(images), results, checks)
    summary |= {"fingerprint": shown} | ({"work": work} if work else {})
    if page.exists() and beside.exists() and shown.encode() in beside.read_bytes():
        write_text(beside, summary_json(summary))
        return page
    return replace(run_report(study, overview), summary=summary).write(study.folder)


def run_report(study: Study, overview: Overview) -> Report:
    """It shows the study as it stands, so any command that changes that can write it again."""
    current, verdicts = study.current(), overview.checks.verdicts
    recipes = {name: Recipe.of(done[SEGMENT].step) for name, done in current.items() if SEGMENT in done}
    records = [record for record in study.images() if cell_count(current.get(record.name, {})) is not None]
    filled = [record for record in records if cell_count(current[record.name])]
    counts = count_objects(current)
    sections = [
        Section("Cells", _count_text(counts), [_key_figures(overview, counts), *_size_plots(study, filled)]),
        _outlines(study, filled, recipes),
        _plates(records, current),
        _slides(study, [record for record in filled if not record.well]),
        illumination_section(study.setting(ILLUMINATION) or ()),
        field_section(records, current, verdicts),
        cell_section(current, verdicts),
        Section("Problems", blocks=[Table.from_problems(overview.problems)] * (len(overview.problems) > TOLD_PROBLEMS)),
        Section("Files left out", blocks=[Table.from_problems(overview.left_out)] if overview.left_out else []),
        Section(
            "Images and method",
            blocks=[Table(["Item", "Value"], _method(overview, records, recipes, current), shown=30)],
        ),
    ]
    lead, notices = findings(overview, records, current)
    return Report(
        title=f"Cells of {study.folder.name}",
        lead=lead,
        sections=[section for section in sections if section.blocks],
        summary=_summary(study, overview),
        notices=[SIMULATED] * overview.contents.simulated + notices,
    )


def _summary(study: Study, overview: Overview) -> dict[str, object]:
    settings = {"settings": vars(Settings(**study.setting(RUN) or {}))}
    return {**overview.summary(), **count_objects(study.current()), **settings}


def _count_text(counts: Mapping[str, int]) -> str:
    text = "Cells that an image's edge cuts stay in the table, marked in the column Metadata_Border."
    for size in ("small", "large"):
        if dropped := counts[f"too_{size}"]:
            text += f" The size limits dropped {counted(dropped, 'object')} as too {size} to be nuclei."
    return text


def _key_figures(overview: Overview, counts: Mapping[str, int]) -> KeyFigures:
    contents = overview.contents
    figures = {
        "Cells": overview.cells,
        "Cut by an edge": counts["border_cells"],
        "Images": contents.images,
        "Wells": contents.wells,
        "Plates": len(contents.plates),
        "Channels": len(contents.channels),
    }
    return KeyFigures([(label, value) for label, value in figures.items() if value or label == "Cells"])


def _size_plots(study: Study, records: Sequence[ImageRecord]) -> list[Block]:
    chosen = {record.name: record for record in _spread(records, _SIZED_IMAGES)}
    columns = study.columns() if chosen else []
    areas = [name for name in _AREAS if name in columns]
    if not areas:
        return []
    microns = all(record.pixel_size for record in chosen.values())
    tables = study.cell_tables(images=list(chosen), columns=areas)
    diameters = pl.concat(
        table.select((pl.all() * 4 / np.pi).sqrt() * (record.pixel_size if microns else 1))
        for table, record in zip(tables, chosen.values(), strict=True)
    )
    caption = "The diameter of the circle with the same area"
    caption += f", in {len(chosen)} of the images." if len(chosen) < len(records) else "."
    label = f"Diameter ({'µm' if microns else 'pixels'})"
    return [
        Plot(histogram(diameters[name], label=label, title=_AREAS[name]), f"{caption} The line is the median.")
        for name in areas
    ]


def _plates(records: Sequence[ImageRecord], current: Current) -> Section:
    plates: dict[str, Counter[Well]] = defaultdict(Counter)
    timed = len({record.time for record in records}) > 1
    for record in records:
        if well := parse_well(record.well or ""):
            title = (record.plate or "the plate") + (f", time point {record.time}" if timed and record.time else "")
            done = current[record.name]
            border = done[MEASURE].result["border"] if MEASURE in done else 0
            plates[title][well] += (cell_count(done) or 0) - border
    plots: list[Block] = [
        Plot(plate_heat_map(plates[title], title=f"Cells in {title}", label="Cells per well"))
        for title in list(plates)[:_MOST_PLATES]
    ]
    text = "Cells in each well, over all its sites, without those that a field's edge cuts."
    if len(plates) > _MOST_PLATES:
        text += f" The first {_MOST_PLATES} plates are drawn."
        rows = [(title, len(wells), wells.total(), median(wells.values())) for title, wells in plates.items()]
        plots.append(Table(["Plate", "Wells", "Cells", "Median per well"], rows))
    return Section("Plates", text, plots)


def _slides(study: Study, records: Sequence[ImageRecord]) -> Section:
    plots: list[Block] = []
    for record in _spread([record for record in records if record.pixels], _MOST_SLIDES):
        if X in study.columns():
            x, y = study.cells(images=[record.name], columns=[X, Y]).drop_nulls()
            figure = cell_map(
                x,
                y,
                record.bounds,
                pixel_size=record.pixel_size,
                background=thumbnail(record),
                title=record.name,
            )
            plots.append(Plot(figure, f"{counted(len(x), 'cell')}, drawn over the image."))
    text = f"These are {len(plots)} of the {len(records):,} images." * (len(plots) < len(records))
    return Section("Where the cells lie", text, plots)


def _outlines(study: Study, records: Sequence[ImageRecord], recipes: Mapping[str, Recipe]) -> Section:
    chosen = _spread([record for record in records if recipes.get(record.name) or record.has_own_masks], _SAMPLES)
    places = study.cell_tables(images=[record.name for record in chosen], columns=[X, Y]) if chosen else ()
    pictures = [
        picture
        for record, cells in zip(chosen, places, strict=True)
        for picture in outlined_sample(study, record, recipes.get(record.name), cells, count=_SAMPLES // len(chosen))
    ]
    text = "Nuclei are outlined in yellow and cells in white. If they look wrong, run again with --diameter, "
    text += "--segmenter or --cell-channel."
    text = (
        text if recipes else "These are the masks that you gave. Cells are outlined in white, and any nuclei in yellow."
    )
    text = "The central object of each crop." if all(record.sheet for record in chosen) else text
    return Section("Outlines", text, [Gallery(pictures)] if pictures else [])


def _method(
    overview: Overview, records: Sequence[ImageRecord], recipes: Mapping[str, Recipe], current: Current
) -> list[tuple[str, str]]:
    segmented = [(record, recipes[record.name]) for record in records if record.name in recipes]
    described = {
        "Segmenter": [recipe.segmenter.name for _, recipe in segmented],
        "Nuclear channel": [stain_name(record, recipe.stains[0]) for record, recipe in segmented],
        "Nucleus diameter": [
            _length(diameter, record.pixel_size)
            for record, _ in segmented
            if (diameter := current[record.name][SEGMENT].result["diameter"])
        ],
        "Threshold": [str(recipe.settings.threshold) for _, recipe in segmented if recipe.segmenter.name == WATERSHED],
        "Cell outlines": [
            f"grown on {record.channels[recipe.channels[1]]}" if recipe.channels[1:] else "a ring around the nucleus"
            for record, recipe in segmented
        ],
        "Features": [done[MEASURE].step.settings["features"] for done in current.values() if MEASURE in done],
    }
    rows = {heading: listing(dict.fromkeys(values)) for heading, values in described.items() if values}
    return list((overview.contents.facts() | rows).items())


def _length(pixels: float, pixel_size: float | None) -> str:
    return f"{pixels * pixel_size:.3g} µm ({pixels:.3g} px)" if pixel_size else f"{pixels:.3g} px"


def _spread(items: Sequence[Item], most: int) -> list[Item]:
    return [items[index] for index in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]
