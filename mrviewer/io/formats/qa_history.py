"""The QA history: an SQLite file that every later release must open."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from mrviewer.core.errors import InputError
from mrviewer.core.qa_entry import TEXTS, Entry

_APPLICATION = int.from_bytes(b"mrQA")
_PATIENCE_SECONDS = 30
# Item n takes a file from version n to n + 1. Add to the end, and never change one that has been released.
_UPGRADES = (
    (
        f"PRAGMA application_id = {_APPLICATION}",
        """CREATE TABLE entries (
            scan TEXT PRIMARY KEY, rescan TEXT NOT NULL, time TEXT NOT NULL,
            scanner TEXT NOT NULL, coil TEXT NOT NULL, protocol TEXT NOT NULL, subject TEXT NOT NULL,
            status TEXT NOT NULL, note TEXT NOT NULL, parameters TEXT NOT NULL,
            new_baseline INTEGER NOT NULL)""",
        """CREATE TABLE measures (
            scan TEXT NOT NULL REFERENCES entries ON DELETE CASCADE, measure TEXT NOT NULL,
            value REAL NOT NULL, PRIMARY KEY (scan, measure))""",
    ),
)
_COLUMNS = (*TEXTS, "new_baseline")


@contextmanager
def _opened(path: Path, *, writing: bool) -> Iterator[sqlite3.Connection]:
    """One transaction, on the current schema. Reading leaves the file as it is."""
    try:
        if writing:
            path.parent.mkdir(parents=True, exist_ok=True)
        with closing(
            sqlite3.connect(path if writing else ":memory:", _PATIENCE_SECONDS, isolation_level=None)
        ) as database:
            if not writing and path.exists() and path.stat().st_size:
                with closing(sqlite3.connect(path, _PATIENCE_SECONDS)) as file:
                    file.execute("PRAGMA schema_version")  # This gives up on a lock; a backup would not.
                    file.backup(database)
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("BEGIN IMMEDIATE")
            _upgrade(database, path)
            yield database
            database.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"{path}: the QA history cannot be {'written' if writing else 'read'} ({cause})."
        ) from None


def _upgrade(database: sqlite3.Connection, path: Path) -> None:
    application, version, tables = (
        database.execute(query).fetchone()[0]
        for query in ("PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_master")
    )
    if application != _APPLICATION and (tables or version):
        raise InputError(f"{path}: this database is not a QA history.")
    if version > len(_UPGRADES):
        raise InputError(
            f"{path}: this history is from a newer mrviewer (format {version}, and this one reads up to"
            f" {len(_UPGRADES)}). Update mrviewer to open it."
        )
    for number, statements in enumerate(_UPGRADES[version:], version + 1):
        for statement in (*statements, f"PRAGMA user_version = {number}"):
            database.execute(statement)


def _entries(database: sqlite3.Connection) -> list[Entry]:
    values: dict[str, dict[str, float]] = defaultdict(dict)
    for scan, measure, value in database.execute("SELECT scan, measure, value FROM measures ORDER BY rowid"):
        values[scan][measure] = value
    rows = database.execute(f"SELECT {', '.join(_COLUMNS)} FROM entries ORDER BY time, scan")
    bare = (Entry(**dict(zip(_COLUMNS, row, strict=True))) for row in rows)
    return [replace(each, new_baseline=bool(each.new_baseline), values=values[each.scan]) for each in bare]


def read_history(path: Path) -> list[Entry]:
    """In order of time. A file that does not exist is an empty history."""
    with _opened(path, writing=False) as database:
        return _entries(database)


def add_entry(path: Path, entry: Entry) -> None:
    """It takes the place of an earlier entry for the same scan."""
    with _opened(path, writing=True) as database:
        for old in filter(entry.is_same_scan, _entries(database)):
            entry = entry.in_place_of(old)
            database.execute("DELETE FROM entries WHERE scan = ?", [old.scan])
        entry = replace(entry, time=entry.time or datetime.now().isoformat())
        database.execute(
            f"INSERT INTO entries ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})",
            [getattr(entry, name) for name in _COLUMNS],
        )
        database.executemany(
            "INSERT INTO measures VALUES (?, ?, ?)", [(entry.scan, *pair) for pair in entry.values.items()]
        )


def _change(path: Path, scan: str, statement: str, *values: object) -> None:
    with _opened(path, writing=True) as database:
        if not database.execute(f"{statement} WHERE scan = ?", [*values, scan]).rowcount:
            raise InputError(f"{path}: there is no entry {scan}. 'mrviewer qa-history' lists them.")


def annotate(path: Path, scan: str, note: str | None, new_baseline: bool | None) -> None:
    """None leaves that part as it is."""
    update = "UPDATE entries SET note = coalesce(?, note), new_baseline = coalesce(?, new_baseline)"
    _change(path, scan, update, note, new_baseline)


def remove_entry(path: Path, scan: str) -> None:
    _change(path, scan, "DELETE FROM entries")
