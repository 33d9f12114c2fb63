"""A run's exact rows, taken out of one record and put into another."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from sqlite3 import Cursor
from typing import Any, NamedTuple

from tablua.errors import ConflictError, brief
from tablua.record import reading, writing
from tablua.record.record import Record
from tablua.record.record import open as open_record
from tablua.record.rows import OUTCOMES, RunRow

STEP_TABLES = (
    *("state", "candidate", "prediction", "feature", "hold", "decision"),
    *("action", "outcome", "step", "effect", "label", "fact", "switch"),
)
RUN_TABLES = ("task", *STEP_TABLES, "run")
# What a run keeps for its host, and calls still under way, never leave their file.
_PRIVATE_TABLES = ("kept", "pending")
_GATES = """gateset in (select gateset from {0}.tablua_task where task = ?1 and gateset != ''
  union select gateset from {0}.tablua_switch where task = ?1 and gateset != '')"""
# The original has words of its own for a step that did not complete.
_READ_AS = {"outcome": f"iif(outcome in {OUTCOMES}, outcome, 'broken')"}


class RunRows(NamedTuple):
    """Plain data, so that it can cross processes and machines."""

    run: RunRow
    tables: dict[str, list[dict[str, Any]]]  # by the table's name, less "tablua_"


@cache
def layout() -> dict[str, dict[str, str]]:
    """The columns that a run takes from one file to another, with their types. `task` is given apart."""
    with open_record(":memory:") as blank:
        return {
            table: {name: kind for name, kind in columns(blank, table).items() if name not in ("id", "task")}
            for table in (*RUN_TABLES, "gate")
        }


def rows_of_run(table: str, schema: str = "main") -> str:
    """The end of a query for one table's rows of the run `?1`."""
    return f"from {schema}.tablua_{table} where {_GATES.format(schema) if table == 'gate' else 'task = ?1'}"


def read_as(column: str) -> str:
    return _READ_AS.get(column, f'"{column}"')


@cache
def selection(table: str) -> str:
    """The query for one table's rows of a run, in the columns of its `layout`."""
    return f"select {', '.join(map(read_as, layout()[table]))} {rows_of_run(table)}"


def insertion(table: str, names: Iterable[str], source: str = "") -> str:
    """The statement that adds the rows that are not there yet, from parameters or from a query."""
    quoted = [f'"{name}"' for name in names]
    source = source or f"values ({', '.join('?' * len(quoted))})"
    return f"insert into main.tablua_{table} ({', '.join(quoted)}) {source} on conflict do nothing"


def take(record: Record, task: str) -> RunRows:
    with record.db.snapshot():
        tables = {
            table: [dict(zip(names, row, strict=True)) for row in record.db.rows(selection(table), (task,))]
            for table, names in layout().items()
        }
        return RunRows(reading.run_row(record, task), tables)


def put(record: Record, rows: RunRows, task: str | None = None) -> None:
    """Writes a run whole, under its own name or under `task`."""
    run, task = rows.run, task or rows.run.task
    with record.db.write() as sql:
        if reading.exists(record, task):
            raise ConflictError(f"{record.db.name} already has a run named {brief(task)}; use another name")
        started = next(iter(rows.tables["task"]), {})
        named = (started["name"], started["attempt"]) if started and task == run.task else None
        writing.task(
            sql, task, run.problem, run.uid, run.gateset, run.trial, run.arm, started.get("at"), named
        )
        for table, found in rows.tables.items():
            insert(record, table, [{**row, "task": task} for row in found])


def missing_digests(record: Record, run: RunRow) -> list[dict[str, Any]]:
    """`tablua_step` rows for steps that the row calls wrote, whose history otherwise rests on their text."""
    query = "select n from tablua_outcome where task = ?1 except select n from tablua_step where task = ?1"
    missing = {n for (n,) in record.db.rows(query, (run.task,))}
    return [
        dict(
            zip(
                writing.STEP.columns,
                (run.task, step.n, *writing.step_columns(history, step), None, None, None),
                strict=True,
            )
        )
        for history, step in (reading.replay(record, run) if missing else ())
        if step.n in missing
    ]


def delete(sql: Cursor, task: str) -> None:
    for table in (*RUN_TABLES, *_PRIVATE_TABLES):
        sql.execute(f"delete from tablua_{table} where task = ?", (task,))


def delete_steps(sql: Cursor, task: str, after: int) -> None:
    for table in STEP_TABLES:
        sql.execute(f"delete from tablua_{table} where task = ? and n > ?", (task, after))


def columns(record: Record, table: str) -> dict[str, str]:
    """A table's columns, with their types."""
    return {name: kind.lower() for _, name, kind, *_ in record.db.rows(f"pragma table_info(tablua_{table})")}


def insert(record: Record, table: str, rows: list[dict[str, Any]]) -> None:
    """Adds those of some like rows that are not there yet, in the columns that this record's table has."""
    if rows:
        known = columns(record, table)
        names = [name for name in rows[0] if name in known]
        with record.db.write() as sql:
            sql.executemany(insertion(table, names), [[row[name] for name in names] for row in rows])
