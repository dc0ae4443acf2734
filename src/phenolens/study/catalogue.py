"""The study's SQLite file: its tables, its format version and its transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from phenolens.errors import InputError
from phenolens.files import atomic_path

FILE_NAME = "study.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"PHNL")
_WAIT_SECONDS = 30

_SCHEMA = """
CREATE TABLE images (
    name TEXT PRIMARY KEY,
    plate TEXT, well TEXT, site TEXT, time TEXT,
    channels TEXT NOT NULL,  -- JSON list of names
    samples TEXT NOT NULL,   -- JSON object: this image's row of the sample table
    pixels TEXT NOT NULL,    -- JSON object: size, type, pixel size; null for a cell table alone
    links TEXT NOT NULL      -- JSON object: the user's files, by role
);
CREATE TABLE steps (
    fingerprint TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    settings TEXT NOT NULL,  -- JSON object
    inputs TEXT NOT NULL,    -- JSON list of fingerprints
    result TEXT NOT NULL,    -- JSON object
    version TEXT NOT NULL,
    finished TEXT NOT NULL
);
CREATE TABLE current (       -- the step whose output stands for each image now
    image TEXT NOT NULL REFERENCES images,
    kind TEXT NOT NULL,
    fingerprint TEXT NOT NULL REFERENCES steps,
    PRIMARY KEY (image, kind)
);
CREATE TABLE problems (origin TEXT NOT NULL, subject TEXT NOT NULL, reason TEXT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE edits (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    author TEXT NOT NULL,
    kind TEXT NOT NULL,
    content TEXT NOT NULL    -- JSON object
);
CREATE TRIGGER edits_stay BEFORE DELETE ON edits BEGIN SELECT RAISE(ABORT, 'edits are append-only'); END;
CREATE TRIGGER edits_hold BEFORE UPDATE ON edits BEGIN SELECT RAISE(ABORT, 'edits are append-only'); END;
"""

_WAYS_OUT = {
    sqlite3.SQLITE_FULL: "Free some space and run the command again.",
    sqlite3.SQLITE_IOERR: "Check whether the disk is full or unplugged, and run the command again.",
    sqlite3.SQLITE_BUSY: "Another program is holding it; try again when that has finished.",
    sqlite3.SQLITE_READONLY: "Copy the study to a folder that you may write to.",
    sqlite3.SQLITE_CANTOPEN: "Check that you may read and write the study's folder.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a copy.",
    sqlite3.SQLITE_NOTADB: "Restore it from a copy.",
}


def is_study(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


class Catalogue:
    """Each transaction has its own connection, so threads and processes can share a study.

    SQLite's default rollback journal is kept: its write-ahead log does not work on network file systems.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        if not self.path.is_file():
            raise InputError(f"There is no study at {folder}. Make one with: phenolens run {folder} IMAGES")
        with self.reading() as database:
            application = database.execute("PRAGMA application_id").fetchone()[0]
            version = database.execute("PRAGMA user_version").fetchone()[0]
        if application != _APPLICATION_ID:
            raise InputError(f"{self.path} is not a Phenolens catalogue. Restore it from a copy.")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{folder} has study format {version}, and this Phenolens reads formats up to "
                f"{FORMAT_VERSION}. Upgrade Phenolens to open it."
            )

    @staticmethod
    def create(folder: Path) -> None:
        marks = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
        path = folder / FILE_NAME
        with _explained(path), atomic_path(path) as temporary, closing(sqlite3.connect(temporary)) as database:
            database.executescript(f"PRAGMA journal_mode = OFF; BEGIN; {marks} {_SCHEMA} COMMIT;")

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN") as database:
            yield database

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All of the block's changes are on disk when it ends, or none is."""
        with self._transaction("BEGIN IMMEDIATE") as database:
            yield database

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with (
            _explained(self.path),
            closing(sqlite3.connect(self.path, timeout=_WAIT_SECONDS, isolation_level=None)) as database,
        ):
            database.execute("PRAGMA foreign_keys = ON")
            database.execute(begin)
            yield database
            database.commit()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        way_out = _WAYS_OUT.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
        if way_out is None:
            raise
        raise InputError(f"{path}: {error}. {way_out}") from error
