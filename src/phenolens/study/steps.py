"""A step is one piece of computing, named by a fingerprint of its inputs and settings.

A worker writes the step's output and then a note that it has finished; it never touches the catalogue. The
command moves notes into the catalogue as they come, so whatever was finished before a crash is found again.
"""

import json
import shutil
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from phenolens.errors import MissingOutput
from phenolens.files import atomic_path
from phenolens.study.fingerprint import fingerprint
from phenolens.version import __version__

WORK_FOLDER = "work"
SIZE, SEGMENT, MEASURE, IMPORT = "size", "segment", "measure", "import"
SHADING, QUALITY, JUDGE = "shading", "quality", "judge"
_OUTPUTS = {
    SEGMENT: ("masks", ".ome.zarr.zip"),
    MEASURE: ("cells", ".parquet"),
    IMPORT: ("cells", ".parquet"),
    JUDGE: ("flags", ".parquet"),
}

FOLDERS = (WORK_FOLDER, "masks", "cells", "flags")

Result = dict[str, Any]


@dataclass(frozen=True)
class Step:
    study: Path
    kind: str
    settings: dict[str, Any]
    inputs: tuple[str, ...]
    version: str = __version__

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.kind, self.settings, self.inputs, self.version)

    @property
    def output(self) -> Path:
        return output_of(self.study, self.kind, self.fingerprint)

    @property
    def has_lost_output(self) -> bool:
        return self.kind in _OUTPUTS and not self.output.exists()

    def existing_output(self) -> Path:
        return existing_output_of(self.study, self.kind, self.fingerprint)

    @property
    def checkpoints(self) -> Path:
        """Where the step keeps its tiles until it has finished."""
        return self.study / WORK_FOLDER / self.fingerprint

    @property
    def note(self) -> Path:
        return self.checkpoints.with_suffix(".json")

    def finish(self, result: Result) -> "Finished":
        """Call once the output is written. `result` holds the step's few facts, such as a count."""
        with atomic_path(self.note) as temporary:
            temporary.write_text(json.dumps(result, allow_nan=False))
        shutil.rmtree(self.checkpoints, ignore_errors=True)
        return Finished(self, result)


@dataclass(frozen=True)
class Finished:
    step: Step
    result: Result


def output_of(study: Path, kind: str, name: str) -> Path:
    """The file of the step whose fingerprint is `name`."""
    folder, ending = _OUTPUTS[kind]
    return study.joinpath(folder, name[0], name + ending)


def existing_output_of(study: Path, kind: str, name: str) -> Path:
    if not (output := output_of(study, kind, name)).exists():
        way_out = "Add the cell table again." if kind == IMPORT else "`phenolens run` makes it again."
        raise MissingOutput(f"{output} is missing from the study. {way_out}")
    return output


def find_finished(database: sqlite3.Connection, step: Step) -> Finished | None:
    row = database.execute("SELECT result FROM steps WHERE fingerprint = ?", [step.fingerprint]).fetchone()
    result = row[0] if row else step.note.read_text() if step.note.exists() else None
    return None if result is None or step.has_lost_output else Finished(step, json.loads(result))


def save_steps(database: sqlite3.Connection, finished: Iterable[Finished]) -> None:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    for done in finished:
        step = done.step
        documents = map(json.dumps, (step.settings, step.inputs, done.result))
        row = step.fingerprint, step.kind, *documents, step.version, now
        database.execute("INSERT OR IGNORE INTO steps VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def load_current(
    database: sqlite3.Connection, study: Path, image: str | None, kinds: Sequence[str] = ()
) -> dict[str, dict[str, Finished]]:
    """Of one image or all, and of some kinds or all."""
    current: dict[str, dict[str, Finished]] = {}
    query = "SELECT image, steps.kind, settings, inputs, version, result, fingerprint"
    query += " FROM current JOIN steps USING (fingerprint)"
    query += " WHERE true" if image is None else " WHERE image = :image"
    query += " AND current.kind IN (SELECT value FROM json_each(:kinds))" if kinds else ""
    decoded = cache(json.loads)  # A plate's images share their settings.
    for name, kind, settings, inputs, version, result, known in database.execute(
        query, {"image": image, "kinds": json.dumps(kinds)}
    ):
        step = Step(study, kind, decoded(settings), tuple(json.loads(inputs)), version)
        vars(step)["fingerprint"] = known  # Fills the cached property, as hashing is a third of the work here.
        current.setdefault(name, {})[kind] = Finished(step, json.loads(result))
    return current


def load_fingerprints(database: sqlite3.Connection) -> dict[str, dict[str, str]]:
    """Those of `load_current`, without the steps."""
    current: dict[str, dict[str, str]] = {}
    for image, kind, name in database.execute("SELECT * FROM current"):
        current.setdefault(image, {})[kind] = name
    return current
