"""The record of each cell, well and feature that was dropped or filled in, with its step and its reason."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import polars as pl

from phenolens.columns import IMAGE, PLATE, TIME, WELL
from phenolens.display import Described
from phenolens.errors import counted, listing

Kind = Literal["cell", "well", "feature", "note"]


class Entry(NamedTuple):
    step: str
    kind: Kind
    """What was dropped. A note tells of something that was kept, but changed or doubtful."""
    subject: str
    """The feature or the well. Cells are counted for each well."""
    number: int
    reason: str


@dataclass
class Ledger(Described):
    """Steps add to it as they run.

    >>> ledger = Ledger()
    >>> ledger.features("variance", ["Area", "Extent"], "hardly varies")
    >>> print(ledger)
    variance  dropped 2 features (Area, Extent): hardly varies
    """

    entries: list[Entry] = field(default_factory=list)

    def features(self, step: str, names: Iterable[str], reason: str) -> None:
        self.entries += [Entry(step, "feature", name, 1, reason) for name in names]

    def wells(self, step: str, metadata: pl.DataFrame, reason: str) -> None:
        """The rows of `metadata` are the dropped wells."""
        self.entries += [Entry(step, "well", place, number, reason) for place, number in _places(metadata)]

    def cells(self, step: str, metadata: pl.DataFrame, reason: str) -> None:
        """The rows of `metadata` are the dropped cells."""
        self.entries += [Entry(step, "cell", place, number, reason) for place, number in _places(metadata)]

    def note(self, step: str, subject: str, text: str, number: int = 0) -> None:
        self.entries.append(Entry(step, "note", subject, number, text))

    def dropped(self, kind: Kind) -> int:
        return sum(entry.number for entry in self.entries if entry.kind == kind)

    def to_frame(self) -> pl.DataFrame:
        schema = {name: pl.Int64 if name == "number" else pl.String for name in Entry._fields}
        return pl.DataFrame(self.entries, schema, orient="row")

    def summary(self) -> pl.DataFrame:
        """A row for each step, kind and reason, in the order they arose: its `number` and list of `subjects`."""
        groups = self.to_frame().group_by("step", "kind", "reason", maintain_order=True)
        return groups.agg(pl.sum("number"), subjects=pl.col("subject").unique(maintain_order=True))

    def facts(self) -> dict[str, str]:
        """What each step did."""
        told: dict[str, list[str]] = {}
        for step, kind, reason, number, subjects in self.summary().iter_rows():
            some = listing(subjects, 3)
            what = some if kind == "note" else f"dropped {counted(number, kind)} ({some})"
            told.setdefault(step, []).append(f"{what}: {reason}")
        return {step: "; ".join(texts) for step, texts in told.items()} or {"Dropped": "nothing"}


def _places(metadata: pl.DataFrame) -> list[tuple[str, int]]:
    """How many rows each well has; or each image, where there are no wells."""
    if metadata.is_empty():
        return []
    wanted = (PLATE, WELL, TIME) if WELL in metadata.columns else (PLATE, IMAGE)
    keys = [name for name in wanted if name in metadata.columns]
    if not keys:
        return [("the table", metadata.height)]
    places = metadata.select(place=pl.concat_str(keys, separator=" ", ignore_nulls=True))
    return places.group_by("place", maintain_order=True).len().rows()
