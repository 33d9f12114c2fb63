"""One SQLite connection, shared safely by threads, with short transactions."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from tablua.errors import InputError, RecordError, brief
from tablua.record import connect, schema

Source = str | os.PathLike[str] | sqlite3.Connection
Params = Sequence[Any] | Mapping[str, Any]

_SETTLE_SECONDS = 2.0
_ONLY_OTHERS = "select count(*) and not total(name like 'tablua%') from sqlite_master"


class Database:
    """`rows` reads and lets go at once. `with write() as sql:` is a transaction, whole or not at all."""

    def __init__(self, source: Source, readonly: bool, patience: float) -> None:
        self.readonly, self._patience = readonly, patience
        self.borrowed = isinstance(source, sqlite3.Connection)
        self.name = "the host's connection" if isinstance(source, sqlite3.Connection) else os.fspath(source)
        if not self.name:
            raise InputError("the record's path is empty; give a file name, or ':memory:'")
        # None for a database that only this connection can reach.
        self.path = None if self.borrowed or self.name == ":memory:" else os.path.abspath(self.name)
        self._lock = threading.RLock()
        self.attaching = threading.Lock()  # held while another file is attached to the connection
        self._nested: list[bool] = []
        self._sql = _cursor(source) if isinstance(source, sqlite3.Connection) else None
        self._gone = ""  # why it can no longer be used
        self._provisional = False
        self._settled = True
        _OPEN.add(self)
        try:
            self._migrate()
        except BaseException as error:
            self._disconnect()
            if isinstance(error, sqlite3.Error):
                raise connect.explain(self.name, error) from error
            raise

    def rows(self, query: str, params: Params = ()) -> list[Any]:
        with self._lock:
            try:
                return self._ready().execute(query, params).fetchall()
            except (sqlite3.Error, UnicodeEncodeError) as error:
                raise self._explain(error) from error

    def dicts(self, query: str, params: Params = ()) -> list[dict[str, Any]]:
        with self._lock:
            rows = self.rows(query, params)
            columns = [column[0] for column in self._sql.description] if self._sql else []
        return [dict(zip(columns, row, strict=False)) for row in rows]

    def value(self, query: str, params: Params = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query, params)
        return rows[0][0] if rows else None

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Cursor]:
        """Reads inside it see one state of the file. Keep it short: an open read holds back the log."""
        with self._lock:
            self.rows("savepoint tablua_read")
            try:
                yield self._ready()
            finally:
                self.rows("release tablua_read")

    def write(self) -> Database:
        """A transaction that takes the write lock up front. Inside another, it is a savepoint."""
        return self

    def __enter__(self) -> sqlite3.Cursor:
        self._lock.acquire()
        try:
            sql = self._ready()
            nested = sql.connection.in_transaction
            self._begin(sql, nested)
            self._nested.append(nested)
        except BaseException as error:
            self._lock.release()
            if isinstance(error, sqlite3.Error):
                raise self._explain(error) from error
            raise
        return sql

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            sql, nested = self._sql, self._nested.pop()
            assert sql
            if error is None:
                try:
                    sql.execute("release tablua" if nested else "commit")
                    return
                except sqlite3.Error as failed:
                    error = failed
            if sql.connection.in_transaction:  # a full disk has rolled it back already
                for statement in ("rollback to tablua", "release tablua") if nested else ("rollback",):
                    sql.execute(statement)
            if isinstance(error, sqlite3.Error | UnicodeEncodeError):
                raise self._explain(error) from error
        finally:
            self._lock.release()

    def settle(self) -> None:
        """Moves the write-ahead log into the file, so that a plain copy of the file holds everything."""
        if self.path is None or self.readonly:
            return
        deadline = time.monotonic() + _SETTLE_SECONDS
        needed = None
        while True:
            with self._lock:
                if self._nested:
                    return
                [(busy, logged, moved)] = self.rows("pragma wal_checkpoint(passive)")
            if not busy:
                needed = logged if needed is None else min(needed, logged)  # later writers' rows are theirs
            done = needed is not None and not busy and moved >= needed
            # Someone's open read transaction blocks this. Wait it out once, not at the end of every run.
            if done or not self._settled or time.monotonic() > deadline:
                self._settled = done
                return
            time.sleep(0.002)

    def close(self) -> None:
        with self._lock:
            try:
                if not self._gone:
                    self.settle()
            finally:
                self._gone = self._gone or "is closed; open it again"
                self._disconnect()

    def _ready(self) -> sqlite3.Cursor:
        if self._gone:
            raise RecordError(f"{self.name} {self._gone}")
        if self._sql is None:
            opener = connect.for_reading if self.readonly and self.path else connect.for_writing
            self._sql = _cursor(opener(self.path or self.name, self._patience))
        if self._provisional:
            self._provisional = False
            self._migrate()
        return self._sql

    def _begin(self, sql: sqlite3.Cursor, nested: bool) -> None:
        try:
            sql.execute("savepoint tablua" if nested else "begin immediate")
        except KeyboardInterrupt:
            # Ctrl-C while waiting for the lock arrives once it is held, and would leave it held.
            if not nested:
                sql.connection.rollback()
            raise

    def _migrate(self) -> None:
        sql = self._ready()
        version = schema.version_of(sql, self.name)
        if version == 0 and self.readonly and sql.execute(_ONLY_OTHERS).fetchall()[0][0]:
            raise RecordError(f"{self.name} is a SQLite file with no Tablua record in it; check the path")
        if version < schema.VERSION and self.readonly:
            self._sql, self.path = _cursor(connect.in_memory(sql.connection)), None
        while version < schema.VERSION:
            with self.write() as writing:
                version = schema.migrate_once(writing, self.name)
        # Tables made inside the host's transaction vanish if the host rolls it back.
        self._provisional = self.borrowed and sql.connection.in_transaction

    def _disconnect(self) -> None:
        if self._sql and not self.borrowed:
            self._sql.connection.close()
            self._sql = None

    def _explain(self, error: sqlite3.Error | UnicodeEncodeError) -> Exception:
        if isinstance(error, UnicodeEncodeError):
            return InputError(f"{brief(error.object)} holds a lone surrogate; give it as valid Unicode")
        return connect.explain(self.name, error)


def _cursor(connection: sqlite3.Connection) -> sqlite3.Cursor:
    cursor = connection.cursor()
    cursor.row_factory = None  # whatever the host's connection uses
    return cursor


# A connection that crosses a fork corrupts SQLite's locks, even if the child never uses it. So files are
# closed before a fork; the parent connects again when it next needs to, and the child is told to open its own.
_OPEN: WeakSet[Database] = WeakSet()
_held: list[Database] = []


def _before_fork() -> None:
    for database in list(_OPEN):
        database._lock.acquire()
        _held.append(database)
        if database.path and not database._nested:
            database._disconnect()


def _after_fork(child: bool) -> None:
    while _held:
        database = _held.pop()
        if child:
            database._gone = "was opened before this process forked; open it again in the child"
        database._lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(False),
        after_in_child=lambda: _after_fork(True),
    )
