"""A study: one folder that holds what is known about a set of images."""

import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from phenolens.display import Described
from phenolens.errors import Problem
from phenolens.files import PathLike
from phenolens.formats.images import Image
from phenolens.study import cell_table, steps
from phenolens.study.catalogue import Catalogue
from phenolens.study.edits import EditLog
from phenolens.study.field_table import field_table
from phenolens.study.index import ImageIndex
from phenolens.study.links import LinkCodec
from phenolens.study.masks import open_masks
from phenolens.study.records import ImageRecord, load_records, save_records
from phenolens.study.steps import Finished, Step
from phenolens.study.verdicts import RULES, VERDICTS, Rule, Verdicts

LEFT_OUT, PROBLEM = "left out: ", "problem: "
"""Beginnings of an origin: a file that was never meant as an image, or something that needs a look."""
UNFINISHED = "unfinished"
"""The setting that is true from a run's start until its results stand."""
RUN, ILLUMINATION = "run", "illumination"
"""The settings that hold the last run's options, and what it did about each plate's light."""


@dataclass
class Change:
    """Everything that one transaction alters."""

    images: list[ImageRecord] = field(default_factory=list)
    current: dict[tuple[str, str], Finished | None] = field(default_factory=dict)
    """By image and kind of step: the output that stands from now on, or None for none."""
    problems: dict[str, list[Problem]] = field(default_factory=dict)
    """By origin; they replace the earlier ones of that origin."""
    settings: dict[str, Any] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    """The images that leave the study, with their results and their problems."""


class Study(Described):
    """The study in `folder`, for reading its tables. It holds no state, so it always shows what is on disk."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).absolute()
        self._catalogue = Catalogue(Path(folder))
        self.edits = EditLog(self._catalogue)

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    __str__ = __repr__  # Messages name a study as they name a folder.

    def facts(self) -> dict[str, str]:
        """Its folder, and what `info` says of its images and cells."""
        from phenolens.study.overview import info

        return {"Study": str(self.folder)} | info(self).shown()

    def __fspath__(self) -> str:
        """So that a study goes wherever its folder does."""
        return str(self.folder)

    def images(self) -> list[ImageRecord]:
        """Sorted by plate, well, site, time and name, with numbers in their natural order."""
        with self._catalogue.reading() as database:
            return sorted(load_records(database, LinkCodec(self.folder)), key=lambda record: record.order)

    def index(self) -> ImageIndex:
        """The images as they stand now, without the cost of `images` and `current` on a study of many plates."""
        with self._catalogue.reading() as database:
            return ImageIndex.of(database, self.folder)

    def samples(self) -> pl.DataFrame:
        """One row per image: its place on the plate and its row of the sample table."""
        return self.index().samples

    def fields(self) -> pl.DataFrame:
        """`samples`, with each image's count of cells, its quality measures, its flags and their reasons."""
        return field_table(self.images(), self.current(), self.verdicts())

    def rules(self) -> list[Rule]:
        """The rules of quality control that the user has set."""
        return [Rule(**rule) for rule in self.setting(RULES) or ()]

    def verdicts(self) -> Verdicts:
        """What those rules and the automatic ones found."""
        return Verdicts.load(self.folder, self.rules(), self.setting(VERDICTS))

    def columns(self) -> list[str]:
        """The names of the cell table's columns."""
        return list(self.table().schema)

    def cells(
        self, *, images: Sequence[str] | None = None, columns: Sequence[str] | None = None, cleaned: bool = False
    ) -> pl.DataFrame:
        """The cell table, of all images or of these, with all columns or with these.

        Every cell is there as it was measured, unless `cleaned` applies the user's exclusions and Winsorising.
        """
        return pl.concat(self.cell_tables(images=images, columns=columns, cleaned=cleaned))

    def cell_tables(
        self, *, images: Sequence[str] | None = None, columns: Sequence[str] | None = None, cleaned: bool = False
    ) -> Iterator[pl.DataFrame]:
        """The cell table one image at a time, each piece with the same columns."""
        return self.table().pieces(images, columns, cleaned=cleaned)

    def table(self) -> cell_table.JoinedCells:
        """The cell table as it stands now, unread. A later run does not change it."""
        index = self.index()
        return cell_table.JoinedCells(self.folder, index.samples, index.files, self.verdicts())

    def masks(self, image: ImageRecord) -> AbstractContextManager[dict[str, Image]]:
        """The image's masks, given or computed, to be used in a `with` block."""
        return open_masks(image, self.current(image.name).get(image.name, {}).get(steps.SEGMENT))

    def current(self, image: str | None = None) -> dict[str, dict[str, Finished]]:
        """For each image, or for one, the steps whose outputs stand now, by kind."""
        with self._catalogue.reading() as database:
            return steps.load_current(database, self.folder, image)

    def finished(self, wanted: Iterable[Step]) -> dict[str, Finished]:
        """Those of the steps that need not run again, by fingerprint."""
        with self._catalogue.reading() as database:
            return {step.fingerprint: done for step in wanted if (done := steps.find_finished(database, step))}

    def revision(self) -> tuple[int, int]:
        """Two numbers that rise: with each change to images or results, and with each person's edit."""
        with self._catalogue.reading() as database:
            last_edit = database.execute("SELECT coalesce(max(id), 0) FROM edits").fetchone()[0]
            changes = database.execute("SELECT value FROM settings WHERE name = 'revision'").fetchone()
        return int(changes[0]) if changes else 0, last_edit

    def problems(self, origin: str = "") -> list[Problem]:
        """Those whose origin begins with `origin`."""
        with self._catalogue.reading() as database:
            query = "SELECT DISTINCT subject, reason FROM problems WHERE instr(origin, ?) = 1 ORDER BY rowid"
            rows = database.execute(query, [origin])
            return [Problem(*row) for row in rows]

    def setting(self, name: str) -> Any:
        with self._catalogue.reading() as database:
            row = database.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
        return row and json.loads(row[0])

    def record(self, finished: Sequence[Finished]) -> None:
        """Move the notes of finished steps into the catalogue."""
        with self._catalogue.writing() as database:
            steps.save_steps(database, finished)
        for done in finished:
            done.step.note.unlink(missing_ok=True)

    def apply(self, change: Change) -> None:
        standing = {key: done for key, done in change.current.items() if done}
        self.record(list(standing.values()))
        with self._catalogue.writing() as database:
            database.executemany("DELETE FROM current WHERE image = ? AND kind = ?", change.current)
            for table, column in (("current", "image"), ("images", "name"), ("problems", "subject")):
                database.executemany(f"DELETE FROM {table} WHERE {column} = ?", zip(change.removed))
            save_records(database, LinkCodec(self.folder), change.images)
            rows = [(*key, done.step.fingerprint) for key, done in standing.items()]
            database.executemany("INSERT INTO current VALUES (?, ?, ?)", rows)
            for origin, problems in change.problems.items():
                database.execute("DELETE FROM problems WHERE origin = ?", [origin])
                rows = [(origin, problem.subject, problem.reason) for problem in problems]
                database.executemany("INSERT INTO problems VALUES (?, ?, ?)", rows)
            if change.images or change.current or change.removed:
                database.execute("DELETE FROM settings WHERE name = ?", [VERDICTS])
            # A catalogue that is restored from a copy reaches the same revision again, but never the same state.
            settings = change.settings | {"state": uuid.uuid4().hex}
            documents = [(name, json.dumps(value)) for name, value in settings.items()]
            database.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", documents)
            database.execute(
                "INSERT INTO settings VALUES ('revision', 1) ON CONFLICT (name) DO UPDATE SET value = value + 1"
            )
