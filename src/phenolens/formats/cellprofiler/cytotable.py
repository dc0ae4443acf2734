"""CytoTable's Parquet file: CellProfiler's compartments already joined, a row for each cell."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import polars as pl

from phenolens import limits
from phenolens.columns import LABEL, PREFIX, bare
from phenolens.errors import InputError
from phenolens.formats.cellprofiler.exports import (
    COMBINED,
    IMAGE_NUMBER,
    NUMBER,
    OBJECT_NUMBER,
    TABLE_NUMBER,
    VALUES_AT_ONCE,
    Export,
    Objects,
    is_about_an_image,
    table_of_images,
)
from phenolens.formats.tables.keys import metadata_name
from phenolens.formats.tables.reading import as_text

_IDS = (f"Cells{NUMBER}", "Cytoplasm_Parent_Cells", OBJECT_NUMBER, f"Nuclei{NUMBER}")


def cytotable_export(path: Path) -> Export | None:
    """None for any other table."""
    if path.suffix.lower() != ".parquet":
        return None
    try:
        schema = pl.scan_parquet(path, glob=False).collect_schema()
    except (pl.exceptions.PolarsError, OSError):
        return None  # The reader of tables says what is wrong.
    by_bare = {bare(name): name for name in schema}
    ids = [by_bare[name] for name in _IDS if name in by_bare]
    if f"{PREFIX}{IMAGE_NUMBER}" not in schema or LABEL in schema or not ids:
        return None
    limits.COLUMNS.check(len(schema), path)
    keys = {by_bare[name]: name for name in (TABLE_NUMBER, IMAGE_NUMBER) if name in by_bare}
    links = {name for name in schema if name.endswith((NUMBER, OBJECT_NUMBER, IMAGE_NUMBER)) or "_Parent_" in name}
    rest = [name for name in schema if name not in keys and name not in links]
    described = list(filter(is_about_an_image, rest))
    unread = {name: None for name in rest if name.startswith("Image_") or schema[name].is_nested()}
    own = [name for name in rest if name not in unread and not is_about_an_image(name)]

    @cache
    def distinct() -> tuple[pl.DataFrame, list[str]]:
        """The images, and the metadata that differs between the cells of one."""
        firsts, varying = [], set()
        for batch in _batches(path, [*keys, *described]):
            firsts.append(batch.unique(list(keys), keep="first", maintain_order=True))
            varying |= _varying(batch, list(keys))
        images = pl.concat(firsts)
        varying |= _varying(images, list(keys))
        images = images.unique(list(keys), keep="first", maintain_order=True).drop(varying)
        return images.rename(keys), [name for name in described if name in varying]

    def cells() -> Iterator[pl.DataFrame]:
        texts = [*distinct()[1], *(name for name in own if not schema[name].is_numeric())]
        numbers = {name: name for name in own if name not in texts} | {ids[0]: OBJECT_NUMBER}
        for batch in _batches(path, [*keys, *texts, *numbers]):
            named = [as_text(batch[name]).alias(keys.get(name) or metadata_name(name)) for name in (*keys, *texts)]
            frame = batch[list(numbers)].cast(pl.Float64).rename(numbers).hstack(named)
            if frame[OBJECT_NUMBER].has_nulls():  # An image with no cells has one row, with no measurements.
                frame = frame.filter(pl.any_horizontal(pl.col(numbers.values()).is_not_null()))
            yield frame.cast({IMAGE_NUMBER: pl.Float64})

    objects = Objects(COMBINED, (path,), cells)
    return Export(path, path, lambda: table_of_images(distinct()[0], str(path), unread), [objects], tool="CytoTable")


def _varying(frame: pl.DataFrame, keys: list[str]) -> set[str]:
    counts = frame.group_by(keys).n_unique() if frame.width > len(keys) else frame
    return {column.name for column in counts.drop(keys) if (column > 1).any()}


def _batches(path: Path, names: list[str]) -> Iterator[pl.DataFrame]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            if not file.metadata.num_rows:
                raise InputError(f"{path} has no cells. Convert it with CytoTable again.")
            yield from map(pl.DataFrame, file.iter_batches(4 * VALUES_AT_ONCE // len(names), columns=names))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read: {str(error)[:200]}. Copy or convert it again.") from None
