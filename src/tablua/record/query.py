"""Runs a person's own SQL on a record, for reading only."""

from __future__ import annotations

import sqlite3
from typing import Any

from tablua.errors import InputError, brief
from tablua.record.record import Record

_READS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_SCHEMA_PRAGMAS = (
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "integrity_check",
    "quick_check",
)


def query(record: Record, statement: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The columns and rows of one statement. All rows are read at once, so that no read stays open."""
    with record.db.snapshot() as sql:
        connection = sql.connection
        connection.set_authorizer(_reads_only)
        connection.set_progress_handler(lambda: None, 100_000)  # lets Ctrl-C in
        try:
            rows = sql.execute(statement).fetchall()
            return [column[0] for column in sql.description or ()], rows
        except sqlite3.Error as error:
            refused = "authoriz" in str(error) or "transaction" in str(error)
            cause = "only queries that read are run" if refused else str(error).rstrip(".")
            remedy = "give one select; 'select name from sqlite_master' lists the tables"
            raise InputError(f"{brief(statement)}: {cause}; {remedy}") from None
        finally:
            connection.set_authorizer(None)
            connection.set_progress_handler(None, 0)


def _reads_only(action: int, first: str | None, *_: str | None) -> int:
    # A table-valued function such as json_each asks to update the schema when it is first used, and does not.
    harmless = (action, first) == (sqlite3.SQLITE_UPDATE, "sqlite_master")
    allowed = action in _READS or harmless or (action == sqlite3.SQLITE_PRAGMA and first in _SCHEMA_PRAGMAS)
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
