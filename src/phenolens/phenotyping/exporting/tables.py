"""The cell table as it is, and as scanpy, scimap, MCMICRO and pycytominer lay it out."""

from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path

import polars as pl
import polars.selectors as cs

from phenolens.columns import BORDER, IMAGE, LABEL, PLATE, PREFIX, TIME, WELL, X, Y, unique_names
from phenolens.errors import InputError, counted, listing
from phenolens.features.markers import CELL_ID, SHAPE_COLUMNS
from phenolens.formats.tables import check_table_path, write_table
from phenolens.learning.leaks import leak_in_name
from phenolens.phenotyping.exporting.order import Order
from phenolens.phenotyping.labellings import TREE

_COMPARTMENTS = ("Cells_", "Nuclei_", "Cytoplasm_")
_COUNT = f"{PREFIX}Object_Count"


def write_plain(order: Order) -> list[Path]:
    check_table_path(order.path)
    write_table(order.cells(), order.path)
    _tell_unit(order)
    return [order.path]


def write_samples(order: Order) -> list[Path]:
    check_table_path(order.path)
    write_table(order.now.cells.study.fields(), order.path)
    return [order.path]


def write_anndata(order: Order) -> list[Path]:
    """The matrix holds the markers, with their shapes in `obs` as scimap has them; with no markers, all features."""
    from phenolens.formats.tables.h5ad import write_h5ad

    if order.path.suffix.lower() != ".h5ad" or order.path.is_dir():
        raise InputError(f"AnnData is written as .h5ad. Name a file such as {order.path.with_name('cells.h5ad')}.")
    now, pieces = order.now, order.cells()
    first, markers = next(pieces), _markers(order)
    if not (variables := markers or now.cells.measurements or now.cells.features):
        raise InputError(f"The cells of {order.study.folder} have no features. Export them as a table.")
    if 0 < len(now.cells.in_microns) < len(now.cells.measured):
        raise InputError(
            f"The positions in {listing(now.cells.in_microns)} are in microns, and the others' in pixels. "
            "Add those tables' images, or export a table."
        )
    labellings = [now.labelling(name) for name in (*now.made_labellings, TREE) if name in first.columns]
    colours = {each.name: dict(zip(each.classes, each.colours, strict=True)) for each in labellings}
    unit = "µm" if now.cells.in_microns else "px"
    write_h5ad(
        chain([first], pieces), order.path, variables=variables, markers=bool(markers), unit=unit, colours=colours
    )
    return [order.path]


def write_mcmicro(order: Order) -> list[Path]:
    """`CellID`, the markers, the shapes and then all else, since scimap takes what precedes `X_centroid` as markers."""
    pieces = order.cells()
    first, markers = next(pieces), _markers(order)
    if not markers or X not in first.columns:
        raise InputError(
            "MCMICRO's table holds each marker's raw mean and each cell's position, which this study lacks. "
            "Measure them with `phenolens run --features markers`."
        )
    names = {LABEL: CELL_ID, X: SHAPE_COLUMNS[0], Y: SHAPE_COLUMNS[1], IMAGE: "imageid"}
    leading = {name: at for at, name in enumerate([CELL_ID, *markers, *SHAPE_COLUMNS, "imageid"])}
    renamed = (piece.drop(names.values(), strict=False).rename(names) for piece in chain([first], pieces))
    tables = (each[sorted(each.columns, key=lambda name: leading.get(name, len(leading)))] for each in renamed)
    _tell_unit(order)
    if order.path.suffix and not order.path.is_dir():
        write_table(tables, order.path)
        return [order.path]
    files = []
    for table in tables:
        if table.height:
            files.append(order.file_of(table["imageid"][0], "_cell.csv"))
            write_table(table, files[-1])
    return files


def write_pycytominer(order: Order) -> list[Path]:
    check_table_path(order.path)
    names = _pycytominer_names(order)
    tables = (piece.rename(names) for piece in order.cells())
    write_table(
        (each[sorted(each.columns, key=lambda name: not name.startswith(PREFIX))] for each in tables), order.path
    )
    _tell_unit(order)
    return [order.path]


def write_profiles(order: Order) -> list[Path]:
    """The median of each well and time, as pycytominer's `aggregate` gives it; off plates, of each image."""
    check_table_path(order.path)
    profiles = list(_profiles(order))
    if not profiles:
        raise InputError(f"There are no cells of {order.study.folder} to summarise. Choose others.")
    write_table(pl.concat(profiles), order.path)
    return [order.path]


def _profiles(order: Order) -> Iterator[pl.DataFrame]:
    records, cut = order.now.cells.records, 0
    names = {ours: theirs for ours, theirs in _pycytominer_names(order).items() if not theirs.startswith(PREFIX)}
    on_plates = all(record.well for record in records.values())
    described = list(dict.fromkeys(name for record in records.values() for name in record.samples))

    def sample(piece: pl.DataFrame) -> object:
        record = records[piece[IMAGE][0]]
        return (record.plate, record.well) if on_plates else record.name

    for _, pieces in groupby((piece for piece in order.cells() if piece.height), sample):
        cells = pl.concat(pieces)
        if on_plates and BORDER in cells.columns:
            cut += int(cells[BORDER].sum())
            cells = cells.filter(~pl.col(BORDER).fill_null(False))
        keys = [name for name in ((PLATE, WELL, TIME) if on_plates else (IMAGE,)) if name in cells.columns]
        agreed = [pl.when(pl.col(name).n_unique() == 1).then(pl.col(name).first()) for name in described]
        medians = cs.by_name(names).cast(pl.Float64).fill_nan(None).median()
        yield cells.group_by(keys, maintain_order=True).agg(*agreed, pl.len().alias(_COUNT), medians).rename(names)
    if cut:
        order.runner.progress.note(f"Left out {counted(cut, 'cell')} cut by a field's border.")


def _pycytominer_names(order: Order) -> dict[str, str]:
    """It takes for a feature whatever begins with a compartment, so positions and ids must not, and the rest must."""

    def theirs(name: str) -> str:
        if leak_in_name(name):
            return PREFIX + name
        return name if name.startswith(_COMPARTMENTS) else _COMPARTMENTS[0] + name

    schema, features = order.now.cells.schema, order.now.cells.features
    others = [name for name in schema if name.startswith(PREFIX)]
    return dict(zip(features, unique_names([*others, *map(theirs, features)])[len(others) :], strict=True))


def _markers(order: Order) -> list[str]:
    """The columns of raw means, which are named after their channels."""
    cells = order.now.cells
    features = set(cells.features)
    channels = dict.fromkeys(name for record in cells.records.values() for name in record.channels)
    means = (f"{name}_mean" if name in (CELL_ID, *SHAPE_COLUMNS) else name for name in channels)
    return [name for name in means if name in features]


def _tell_unit(order: Order) -> None:
    if order.now.cells.in_microns:
        order.runner.progress.note(f"Positions are in microns, as they came, in {listing(order.now.cells.in_microns)}.")
