"""Each compartment's objects, sorted by image onto disk in one pass, and how the compartments are related."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from phenolens.errors import InputError
from phenolens.formats.cellprofiler.exports import COMBINED, IMAGE_NUMBER, NUMBER, OBJECT_NUMBER, TABLE_NUMBER, Objects
from phenolens.formats.tables.spool import Spool, Spooled

Key = tuple[str | None, int]
"""An image's table number and image number."""


@dataclass
class Compartment:
    name: str
    empty: pl.DataFrame
    """Its columns, each after its name, as a database has them."""
    side_by_side: bool
    """It shared its rows with others."""
    by_image: dict[Key, list[Spooled]] = field(default_factory=dict)

    @property
    def number(self) -> str:
        return self.name + NUMBER

    @property
    def count(self) -> int:
        return sum(part.height for parts in self.by_image.values() for part in parts)

    def of(self, image: Key) -> pl.DataFrame:
        return pl.concat([self.empty, *(part.load() for part in self.by_image.get(image, ()))])


@dataclass(frozen=True)
class Link:
    compartment: Compartment
    ours: str
    theirs: str


def read_compartments(objects: Objects, spool: Spool) -> list[Compartment]:
    """Those that have objects. The table's rows may be in any order."""
    found: dict[str, Compartment] = {}
    for batch in objects.batches():
        if batch[IMAGE_NUMBER].fill_nan(None).has_nulls():
            raise InputError(f"{objects.paths[0]} has objects with no {IMAGE_NUMBER}. Export it again.")
        batch = batch if TABLE_NUMBER in batch.columns else batch.with_columns(pl.lit(None).alias(TABLE_NUMBER))
        for name, rows in _parts(batch.cast({IMAGE_NUMBER: pl.Int64}), objects.name):
            images = rows.partition_by(TABLE_NUMBER, IMAGE_NUMBER, as_dict=True, include_key=False)
            for (table, image), part in images.items():
                own = found.get(name) or found.setdefault(name, Compartment(name, part.clear(), name != objects.name))
                own.by_image.setdefault((table, image), []).append(spool.put(part))
    return list(found.values())


def links_from(base: Compartment, others: Sequence[Compartment]) -> list[Link]:
    """A compartment joins if it is the parent of one that has, or else its child and as numerous as the cells.

    Only where no parent is named do compartments that were exported side by side, and are as numerous, join by number.
    """
    links, joined, waiting = [], [base], list(others)
    for known in joined:
        for other in list(waiting):
            up, down = f"{known.name}_Parent_{other.name}", f"{other.name}_Parent_{known.name}"
            if up in known.empty.columns:
                links.append(Link(other, up, other.number))
            elif down in other.empty.columns and (other.count == base.count or other.name.lower() == "cytoplasm"):
                links.append(Link(other, known.number, down))
            else:
                continue
            joined.append(other)
            waiting.remove(other)
    alongside = [other for other in waiting if base.side_by_side and other.side_by_side and other.count == base.count]
    return links + [Link(other, base.number, other.number) for other in alongside]


def _parts(batch: pl.DataFrame, name: str) -> Iterator[tuple[str, pl.DataFrame]]:
    """CellProfiler fills a combined table's row n with each compartment's object n, whether they are related or not."""
    keys = [TABLE_NUMBER, IMAGE_NUMBER]
    names = (
        [column.removesuffix(NUMBER) for column in batch.columns if column.endswith(NUMBER)] if name == COMBINED else []
    )
    if len(names) < 2:
        if OBJECT_NUMBER in batch.columns:
            batch = batch.drop(name + NUMBER, NUMBER[1:], strict=False).rename({OBJECT_NUMBER: name + NUMBER})
        if name != COMBINED:
            batch.columns = [
                own if own in keys or own.startswith(f"{name}_") else f"{name}_{own}" for own in batch.columns
            ]
        yield name, batch
        return
    owned: dict[str, list[str]] = {own: [] for own in names}
    for column in batch.columns:
        if column not in (*keys, OBJECT_NUMBER):
            owned[max((own for own in names if column.startswith(f"{own}_")), key=len, default=names[0])].append(column)
    for own, columns in owned.items():
        yield own, batch[keys + columns].filter(pl.col(own + NUMBER).is_finite())
