"""The store in a SQLite file, for the processes of one machine."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from kref.schemas.errors import Unavailable
from kref.state.documents import Damaged
from kref.state.store import Change

# An entry's `until` is the bytes ever appended to its log, itself included.
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS documents (
    stream TEXT, shelf TEXT, name TEXT, value BLOB NOT NULL, PRIMARY KEY (stream, shelf, name));
CREATE TABLE IF NOT EXISTS logs (
    stream TEXT, log TEXT, last INTEGER, until INTEGER, PRIMARY KEY (stream, log));
CREATE TABLE IF NOT EXISTS entries (
    stream TEXT, log TEXT, number INTEGER, until INTEGER, value BLOB NOT NULL,
    PRIMARY KEY (stream, log, number));
CREATE TABLE IF NOT EXISTS leases (
    stream TEXT, name TEXT, holder TEXT, expires REAL, PRIMARY KEY (stream, name));
"""
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_LOG = "stream = ?1 AND log = ?2"
_END = f"(SELECT until FROM logs WHERE {_LOG})"


class SqliteStore:
    """One file holds any number of streams."""

    def __init__(self, folder: Path, stream: str) -> None:
        self._path, self._stream = folder / "state.sqlite", stream
        self._turn = threading.RLock()
        with self._reaching():
            # The sample and the feed hold users' records.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _locked(folder):
                if not self._path.exists():
                    _create(self._path)
            if not self._path.stat().st_size:
                raise self._damaged("the file is empty")
            self._db = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
            self._db.executescript(_SCHEMA)

    def get(self, table: str, name: str) -> bytes | None:
        query = "SELECT value FROM documents WHERE stream = ? AND shelf = ? AND name = ?"
        with self._reaching():
            row = self._run(query, table, name).fetchone()
        return bytes(row[0]) if row else None

    def many(self, table: str, names: Sequence[str]) -> list[bytes | None]:
        return [self.get(table, name) for name in names]

    def table(self, table: str) -> dict[str, bytes]:
        query = "SELECT name, value FROM documents WHERE stream = ? AND shelf = ?"
        with self._reaching():
            return dict(self._run(query, table))

    def entries(self, log: str, after: int, limit: int, most_bytes: int) -> list[tuple[int, bytes]]:
        query = (
            f"SELECT number, value FROM entries WHERE {_LOG} AND number > ?3 ORDER BY 1 LIMIT ?4"
        )
        found = []
        with self._reaching(), closing(self._run(query, log, after, limit)) as rows:
            for number, value in rows:
                found.append((number, value))
                if (most_bytes := most_bytes - len(value)) <= 0:
                    break
        return found

    def size(self, log: str) -> int:
        query = f"SELECT {_END} - until + length(value) FROM entries WHERE {_LOG} ORDER BY number"
        with self._reaching():
            row = self._run(f"{query} LIMIT 1", log).fetchone()
        return int(row[0]) if row else 0

    def apply(self, change: Change) -> bool:
        with self._reaching(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            if any(self.get(*key) != value for key, value in change.expect.items()):
                return False
            for log, number in change.trim.items():
                self._run(f"DELETE FROM entries WHERE {_LOG} AND number <= ?3", log, number)
            for key, value in change.put.items():
                if value is None:
                    self._run("DELETE FROM documents WHERE (stream, shelf, name) = (?, ?, ?)", *key)
                else:
                    self._run("REPLACE INTO documents VALUES (?, ?, ?, ?)", *key, value)
            for log, entries in change.append.items():
                self._append(log, entries)
            for log, size in change.cap.items():
                fits = f"{_END} - until + length(value) <= ?3"
                first = f"SELECT number FROM entries WHERE {_LOG} AND {fits} ORDER BY 1 LIMIT 1"
                stale = f"number < ifnull(({first}), 1e18)"
                self._run(f"DELETE FROM entries WHERE {_LOG} AND {stale}", log, size)
        return True

    def compact(self) -> None:
        with self._reaching():
            self._db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")

    def lease(self, name: str, holder: str, seconds: float) -> bool:
        query = """
            INSERT INTO leases VALUES (?1, ?2, ?3, ?4 + ?5) ON CONFLICT (stream, name) DO UPDATE
            SET holder = ?3, expires = ?4 + ?5 WHERE holder = ?3 OR expires <= ?4"""
        with self._reaching():
            return self._run(query, name, holder, time.time(), seconds).rowcount == 1

    def eviction_policy(self) -> None:
        """A full disk refuses writes, and drops nothing."""

    def close(self) -> None:
        with self._turn:
            self._db.close()

    def _append(self, log: str, entries: Sequence[bytes]) -> None:
        query = f"SELECT last, until FROM logs WHERE {_LOG}"
        last, until = self._run(query, log).fetchone() or (0, 0)
        for entry in entries:
            last, until = last + 1, until + len(entry)
            self._run("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", log, last, until, entry)
        self._run("REPLACE INTO logs VALUES (?, ?, ?, ?)", log, last, until)

    def _run(self, query: str, *values: object) -> sqlite3.Cursor:
        return self._db.execute(query, (self._stream, *values))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            with self._turn:
                yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
                raise self._damaged(str(error)) from None
            raise Unavailable(
                f"The state in {self._path} cannot be used: {error}. Check that its folder is "
                "writable and has room, or choose another --state-dir."
            ) from None

    def _damaged(self, how: str) -> Damaged:
        return Damaged(
            f"The state in {self._path} is damaged: {how}. Restore its folder from a backup, or "
            "remove the folder to start afresh, with --take-over if kref has output topics."
        )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _create(path: Path) -> None:
    """The file is private and has its tables before it has its name, so an empty one is damage."""
    with NamedTemporaryFile(dir=path.parent, delete=False) as new:
        with closing(sqlite3.connect(new.name)) as database:
            database.executescript(_SCHEMA)
        Path(new.name).replace(path)
