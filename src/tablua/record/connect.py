"""Opens SQLite files the way a record needs them, and explains SQLite's errors."""

from __future__ import annotations

import os
import sqlite3
import time

from tablua.errors import RecordError
from tablua.record import schema

_REMEDIES = {
    sqlite3.SQLITE_NOTADB: "it is not a SQLite file; check the path (a file of runs goes to 'tablua import')",
    sqlite3.SQLITE_CORRUPT: "the file is damaged; restore a copy, or salvage it with sqlite3's .recover",
    sqlite3.SQLITE_FULL: "the disk is full; free some space and try again (earlier rows are intact)",
    sqlite3.SQLITE_IOERR: "the disk failed or is full; check it and try again (earlier rows are intact)",
    sqlite3.SQLITE_READONLY: "the file or its folder is read-only; make both writable, or work on a copy",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened; check that it is a file, in a folder that exists and is writable",
    sqlite3.SQLITE_BUSY: "another connection holds the write lock; end its transaction and try again",
}


def explain(name: str, error: sqlite3.Error) -> RecordError:
    remedy = _REMEDIES.get(_code(error))
    return RecordError(f"{name}: {remedy}" if remedy else f"{name}: {error}")


def for_writing(path: str, patience: float) -> sqlite3.Connection:
    if os.path.isfile(path) and not os.access(path, os.W_OK):
        # SQLite would leave read-only -wal and -shm files, which block writes even after a chmod.
        raise RecordError(f"{path}: {_REMEDIES[sqlite3.SQLITE_READONLY]}")
    connection = _connect(path, patience)
    try:
        schema.version_of(connection.cursor(), path)  # a file that we refuse is left as it was
        _use_wal(connection, patience)
        connection.execute("pragma synchronous = normal")
        connection.execute("pragma journal_size_limit = 8388608")
    except BaseException:
        connection.close()
        raise
    return connection


def for_reading(path: str, patience: float) -> sqlite3.Connection:
    """Never changes the file, and leaves no other file beside it."""
    connection = _connect(reading_uri(path), patience)
    connection.execute("pragma query_only = on")
    return connection


def reading_uri(path: str, tidy: bool = True) -> str:
    """For a reader, which never changes the file. Unless `tidy`, it counts on another to clear up."""
    full = os.path.realpath(path)
    if os.path.exists(f"{full}-wal"):
        mode = "mode=ro"
    elif os.access(full, os.W_OK) and os.access(os.path.dirname(full), os.W_OK):
        mode = "mode=rw" if tidy else "mode=ro"  # only rw removes the -wal and -shm files when it closes
    else:
        mode = "mode=ro&immutable=1"
    escaped = full.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    return f"file:{escaped}?{mode}"


def in_memory(source: sqlite3.Connection) -> sqlite3.Connection:
    """A copy of `source`, which is closed."""
    copy = _connect(":memory:", 0)
    source.backup(copy)
    source.close()
    return copy


def _connect(target: str, patience: float) -> sqlite3.Connection:
    connection = sqlite3.connect(
        target, timeout=patience, isolation_level=None, check_same_thread=False, uri=True
    )
    connection.execute("pragma trusted_schema = off")
    return connection


def _use_wal(connection: sqlite3.Connection, patience: float) -> None:
    # SQLite does not wait for this one lock by itself, and processes that start together race for it.
    deadline = time.monotonic() + patience
    while True:
        try:
            connection.execute("pragma journal_mode = wal")
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
