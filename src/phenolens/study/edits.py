"""What people did to a study: an append-only log, kept apart from everything computed."""

import getpass
import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from phenolens.errors import InputError
from phenolens.study.catalogue import Catalogue

UNDO, REDO = "undo", "redo"
STEP = "step"
"""An entry whose `parts` are earlier entries. They stand only while it does, so they come and go as one."""
_IS_PART = "is_part"


@dataclass(frozen=True)
class Edit:
    id: int
    time: str
    author: str
    kind: str
    content: dict[str, Any]
    is_part: bool = False


class EditLog:
    """An edit is on disk when `append` returns. Undo and redo are further entries; nothing is erased."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def append(self, kind: str, content: dict[str, Any], *, author: str | None = None) -> Edit:
        with self._catalogue.writing() as database:
            return _append(database, kind, content, author or getpass.getuser())

    def append_parts(self, kind: str, contents: Sequence[dict[str, Any]], *, author: str) -> list[Edit]:
        """Entries that count for nothing until a `STEP` names them."""
        with self._catalogue.writing() as database:
            return [_append(database, kind, content | {_IS_PART: True}, author) for content in contents]

    def entries(self, *, after: int = 0) -> list[Edit]:
        """Every entry with an id above `after`, oldest first."""
        with self._catalogue.reading() as database:
            return _entries(database, after)

    def count(self) -> int:
        with self._catalogue.reading() as database:
            return int(database.execute("SELECT count(*) FROM edits").fetchone()[0])

    def standing(self) -> list[Edit]:
        """The edits that have not been undone, oldest first."""
        return standing(self.entries())

    def undo(self, *, author: str | None = None) -> Edit:
        """Take back the author's latest standing edit, and return it."""
        return self._reverse(UNDO, author or getpass.getuser())

    def redo(self, *, author: str | None = None) -> Edit:
        """Restore the edit that the author undid last, unless they have edited since, and return it."""
        return self._reverse(REDO, author or getpass.getuser())

    def _reverse(self, kind: str, author: str) -> Edit:
        with self._catalogue.writing() as database:
            undoable, redoable = history(_entries(database, 0), author)
            candidates = undoable if kind == UNDO else redoable
            if not candidates:
                raise InputError(f"{author} has nothing to {kind}.")
            _append(database, kind, {"edit": candidates[-1].id}, author)
        return candidates[-1]


def standing(entries: Sequence[Edit]) -> list[Edit]:
    undone = {entry.content["edit"]: entry.kind == UNDO for entry in entries if entry.kind in (UNDO, REDO)}
    kept = [entry for entry in entries if entry.kind not in (UNDO, REDO) and not undone.get(entry.id)]
    parts = {number for entry in kept if entry.kind == STEP for number in entry.content["parts"]}
    return [entry for entry in kept if not entry.is_part or entry.id in parts]


def history(entries: Sequence[Edit], author: str) -> tuple[list[Edit], list[Edit]]:
    """The author's stacks of edits to undo and to redo, the next one last."""
    undoable: list[Edit] = []
    redoable: list[Edit] = []
    for entry in entries:
        if entry.author != author or entry.is_part:
            continue
        if entry.kind == UNDO:
            redoable.append(undoable.pop())
        elif entry.kind == REDO:
            undoable.append(redoable.pop())
        else:
            undoable.append(entry)
            redoable.clear()
    return undoable, redoable


def _append(database: sqlite3.Connection, kind: str, content: dict[str, Any], author: str) -> Edit:
    time = datetime.now(UTC).isoformat(timespec="seconds")
    query = "INSERT INTO edits (time, author, kind, content) VALUES (?, ?, ?, ?) RETURNING id"
    (number,) = database.execute(query, (time, author, kind, json.dumps(content, allow_nan=False))).fetchone()
    return _edit(number, time, author, kind, content)


def _entries(database: sqlite3.Connection, after: int) -> list[Edit]:
    rows = database.execute("SELECT * FROM edits WHERE id > ? ORDER BY id", [after])
    return [_edit(number, time, author, kind, json.loads(content)) for number, time, author, kind, content in rows]


def _edit(number: int, time: str, author: str, kind: str, content: dict[str, Any]) -> Edit:
    is_part = content.pop(_IS_PART, False)
    return Edit(number, time, author, kind, content, is_part)
