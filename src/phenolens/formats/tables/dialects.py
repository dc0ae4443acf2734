"""What other programs mean by the columns of their cell tables."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

import polars as pl

from phenolens.columns import IMAGE, PLATE, TIME, X, Y
from phenolens.errors import counted, listing
from phenolens.formats.tables.keys import metadata_name, named, spelling
from phenolens.formats.tables.reading import with_numbers
from phenolens.formats.tables.table import Table

Rows = Sequence[Sequence[str]]

QUPATH, INFORM, HARMONY = "QuPath", "inForm", "Harmony"
CORNER_TO_CENTRE = 0.5
"""QuPath's (0, 0) is the first pixel's corner, and ours is that pixel's centre."""


@dataclass(frozen=True)
class Dialect:
    signs: tuple[str, ...]
    """Patterns that each match one of its columns, as `spelling` writes them."""
    texts: str = "(?!)"
    """A pattern of the columns that hold names or classes, even where those look like numbers."""
    standardised: Callable[[Table, Rows], Table] = lambda table, _: table
    """Also gets the file's first rows, for what stands above the header."""

    def is_text(self, name: str) -> bool:
        return bool(re.fullmatch(self.texts, name, re.IGNORECASE))


def find_dialect(rows: Iterable[Sequence[str]]) -> tuple[str, Dialect]:
    """The program whose header is among these rows.

    >>> find_dialect([["Object Id", "XMin", "XMax", "YMin", "YMax"]])[0]
    'HALO'
    """
    for row in rows:
        spelled = "\n".join(spelling(cell) for cell in row if cell[:1].isalpha())
        for name, dialect in DIALECTS.items():
            if all(re.search(f"^({sign})$", spelled, re.MULTILINE) for sign in dialect.signs):
                return name, dialect
    return "", Dialect(())


def _qupath(table: Table, _: Rows) -> Table:
    """An export of all objects has rows for the annotations and the image too."""
    for name in named(table.frame.columns, ["objecttype"]):
        cells = table.frame[name].cast(pl.String).is_in(["Cell", "Detection"]).fill_null(False)
        if cells.any() and not cells.all():
            others = (
                f"{counted(int((~cells).sum()), 'row')} of {listing(table.frame[name].filter(~cells).unique().sort())}"
            )
            lines = None if table.lines is None else table.lines.filter(cells)
            table = replace(table, frame=table.frame.filter(cells), lines=lines).noting(f"left out {others}")
    centres = (table.frame[name] for name in named(table.frame.columns, ["centroidxpx", "centroidypx"]))
    moved = [column - CORNER_TO_CENTRE for column in centres if column.dtype.is_numeric()]
    return replace(table, frame=table.frame.with_columns(moved))


def _halo(table: Table, _: Rows) -> Table:
    """A cell's place is its bounding box, in pixels. Old versions number the dyes, and name them in the settings."""
    frame = table.frame
    left, right, top, bottom = (
        frame[named(frame.columns, [edge])[0]].cast(pl.Float64, strict=False)
        for edge in ("xmin", "xmax", "ymin", "ymax")
    )
    frame = frame.with_columns(((left + right) / 2).alias(X), ((top + bottom) / 2).alias(Y))
    for name in named(frame.columns, ["imagelocation", "imagefilename"])[:1]:
        files = {path: PureWindowsPath(path).name for path in frame[name].drop_nulls().unique()}
        if files:
            told_apart = len(set(files.values())) == len(files)
            frame = frame.with_columns((frame[name].replace(files) if told_apart else frame[name]).alias(IMAGE))
    for name in named(frame.columns, ["analysisinputs"]):
        frame = _with_named_dyes(frame.drop(name), frame[name])
        table = table.noting(f"left out HALO's settings, in '{name}'")
    return _without_empty(replace(table, frame=frame))


def _with_named_dyes(frame: pl.DataFrame, settings: pl.Series) -> pl.DataFrame:
    dyes = dict(re.findall(r"(?:^|;)(Dye \d+):([^;]+)", settings[0] or ""))
    if settings.n_unique() > 1 or len(set(dyes.values())) < len(dyes):
        return frame
    return frame.rename(lambda old: re.sub(r"^Dye \d+", lambda dye: dyes.get(dye[0], dye[0]), old))


def _inform(table: Table, _: Rows) -> Table:
    """Positions state no unit, but are in that of the areas and distances. Shares are written as `89.36 %`."""
    texts = (column for column in table.frame if column.dtype == pl.String)
    shares = [column.str.strip_chars_end(" %") for column in texts if column.str.ends_with("%").any()]
    # The fields of a whole-slide scan share its name, and each numbers its cells from 1.
    fields = [table.frame[name] for name in named(table.frame.columns, ["annotationid"])]
    frame = table.frame.with_columns(*shares, *(own.alias(IMAGE) for own in fields[:1] if not own.has_nulls()))
    table = with_numbers(replace(table, frame=frame), [share.name for share in shares])
    return _without_empty(replace(table, microns=any("microns)" in name for name in table.frame.columns)))


def _harmony(table: Table, head: Rows) -> Table:
    """The plate is named above the table, and the columns of the plate's layout have no population before them."""
    plates = [row[1] for row in head if len(row) > 1 and row[0] == "Plate Name" and row[1] and not any(row[2:])]
    frame = table.frame.with_columns(pl.lit(plate).alias(PLATE) for plate in plates[:1])
    layout = [metadata_name(name) for name in frame.columns if DIALECTS[HARMONY].is_text(name)]
    (time, *_) = named(frame.columns, ["timepoint"])
    lone = frame[time].unique().to_list() in (["0"], ["1"])  # Versions differ in the first one's number.
    table = replace(table, frame=frame.drop(time) if lone else frame, described=tuple(layout))
    if not named(frame.columns, ["objectno"]):
        table = table.noting("its rows are whole wells, and each stands as one cell")
    return _without_empty(table)


def _in_carta(table: Table, _: Rows) -> Table:
    frame = table.frame
    centre = next((name for name in frame.columns if " cg X " in name), "")
    axes = {centre: X, centre.replace(" cg X ", " cg Y "): Y}
    frame = frame.rename(axes) if axes.keys() <= set(frame.columns) else frame
    frame = frame.rename({"T": TIME}) if "T" in frame.columns and frame["T"].n_unique() > 1 else frame
    return _without_empty(replace(table, frame=frame, microns=True))


def _old_mcmicro(table: Table, _: Rows) -> Table:
    """Markers end in their mask's name. X and Y were once the row and the column, whose own columns are right."""
    frame = table.frame
    masks = [
        mask for mask in ("_cellMask", "_cellRingMask", "_nucleiMask") if any(mask in name for name in frame.columns)
    ]
    for mask in masks[:1]:
        taken = set(frame.columns)
        frame = frame.rename({name: bare for name in taken if (bare := name.removesuffix(mask)) not in taken})
    if {"column_centroid", "row_centroid"} <= set(frame.columns):
        frame = frame.with_columns(X_centroid="column_centroid", Y_centroid="row_centroid")
        frame = frame.drop("column_centroid", "row_centroid")
    return replace(table, frame=frame)


def _without_empty(table: Table) -> Table:
    """These programs write every column that they know, whether it was measured or not."""
    empty = [column.name for column in table.frame if column.null_count() == len(column)]
    if not empty:
        return table
    return replace(table, frame=table.frame.drop(empty)).noting(f"left out the empty columns {listing(empty)}")


DIALECTS = {
    QUPATH: Dialect(("centroidx(um|px)", "centroidy(um|px)"), "Name|Class(ification)?|Parent|ROI|TMA core", _qupath),
    "HALO": Dialect(
        ("objectid", "xmin", "xmax", "ymin", "ymax"),
        r"Image .*|Analysis .*|Classifier Label|.* Positive( Nucleus| Cytoplasm| Membrane)?|.* Classification",
        _halo,
    ),
    INFORM: Dialect(
        ("samplename", "cellid", "cellxposition"),
        "Path|Tissue Category|Phenotype.*|(Lab|Slide|Annotation|.* Region) ID|TMA .*",
        _inform,
    ),
    HARMONY: Dialect(
        ("row", "column", "timepoint", "objectno|numberofanalyzedfields"),
        r"(?!.* - |Object No$|[XY]$|Position [XY]|Number of |%).*",
        _harmony,
    ),
    "IN Carta": Dialect(("objectid", "fov", "welllabel"), "Row|Column|Z|T|Class .*|Ancestry Path", _in_carta),
    "MCMICRO (old)": Dialect(
        ("cellid", ".+(cell|cellring|nuclei)mask|columncentroid", "area"), standardised=_old_mcmicro
    ),
}
