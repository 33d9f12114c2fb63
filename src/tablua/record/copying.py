"""A run's exact rows, taken out of one record and put into another."""

from __future__ import annotations

from sqlite3 import Cursor
from typing import Any, NamedTuple

from tablua.errors import ConflictError, brief
from tablua.record import reading, writing
from tablua.record.record import Record
from tablua.record.rows import RunRow

STEP_TABLES = (
    *("state", "candidate", "prediction", "feature", "hold", "decision"),
    *("action", "outcome", "step", "effect", "label", "fact", "switch"),
)
RUN_TABLES = ("task", *STEP_TABLES, "run")
# What a run keeps for its host, and calls still under way, never leave their file.
_PRIVATE_TABLES = ("kept", "pending")


class RunRows(NamedTuple):
    """Plain data, so that it can cross processes and machines."""

    run: RunRow
    tables: dict[str, list[dict[str, Any]]]  # by the table's name, less "tablua_"


def take(record: Record, task: str) -> RunRows:
    with record.db.snapshot():
        run = reading.run_row(record, task)
        tables = {
            table: record.db.dicts(f"select * from tablua_{table} where task = ?", (task,))
            for table in RUN_TABLES
        }
        sets = dict.fromkeys(row["gateset"] for row in tables["task"] + tables["switch"] if row["gateset"])
        query = "select * from tablua_gate where gateset = ?"
        tables["gate"] = [gate for gateset in sets for gate in record.db.dicts(query, (gateset,))]
    for row in tables["task"]:
        del row["id"]  # its place in this one file
    return RunRows(run, tables)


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


def columns(record: Record, table: str) -> dict[str, str]:
    """A table's columns, with their types."""
    return {name: kind.lower() for _, name, kind, *_ in record.db.rows(f"pragma table_info(tablua_{table})")}


def insert(record: Record, table: str, rows: list[dict[str, Any]]) -> None:
    """Adds the rows that are not there yet. Only the columns that this record's own table has are taken."""
    known = columns(record, table) if rows else {}
    by_columns: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for row in rows:
        by_columns.setdefault(tuple(row), []).append(row)
    for given, alike in by_columns.items():
        names = [name for name in given if name in known]
        listed, marks = ", ".join(f'"{name}"' for name in names), ", ".join("?" * len(names))
        values = [[row[name] for name in names] for row in alike]
        with record.db.write() as sql:
            sql.executemany(
                f"insert into tablua_{table} ({listed}) values ({marks}) on conflict do nothing", values
            )
