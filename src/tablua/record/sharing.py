"""Copies finished runs to a file that several agents learn from. SQLite itself moves the rows."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from sqlite3 import Cursor
from typing import Any, NamedTuple

from tablua.errors import InputError
from tablua.record import connect, copying, reading, writing
from tablua.record.record import Record
from tablua.record.rows import RunRow
from tablua.record.text import digest

_BATCH = 5000  # steps in one transaction, so that other writers get their turn
_VERDICTS = ("label", "run")  # the tables whose rows may change once a run has ended
_VERSION = """
select (select count(*) from {0}.tablua_outcome where task = ?1),
  exists (select 1 from {0}.tablua_action where task = ?1 and (cmd != '' or output != '')),
  (select json_array(works, shipped, ending) from {0}.tablua_run where task = ?1),
  (select json_array(count(*), total(n * value)) from {0}.tablua_label where task = ?1)
"""
# What takes the place of each column that may hold free text. The functions are those of `_HIDERS`.
_WITHOUT_TEXT = {
    "state": {"ask": "''", "cause": "iif(cause = '', '', label(cause))", "versions": "'{}'"},
    "action": {"cmd": "''", "output": "''", "target": "''"},
    "outcome": {"note": "''", "failing": "iif(failing = '[]', failing, hashed_list(failing))"},
    "step": {"reasons": "iif(reasons is null, null, hashed_list(reasons))", "call_id": "null"},
    "effect": {"arg": "iif(arg = '', '', hashed(arg))"},
    "feature": {"form": "label(form)"},
    "fact": {"value": "fact(name, value)"},
    "run": {"reason": "''"},
}


class Shared(NamedTuple):
    copied: int
    already: int  # runs that the shared file had as they are
    unfinished: int


class _Version(NamedTuple):
    """What can change in a run that has ended."""

    steps: int
    has_text: int
    ending: str | None
    labels: str


def share(record: Record, to: Record, *, text: bool = False, tasks: Iterable[str] | None = None) -> Shared:
    """Copies each run that has ended, once. One that has gone on or been labelled since updates its copy.

    Without `text`, no command, output, ask, note, reason, test name or path is copied.
    """
    if record is to or (record.db.path and to.db.path and os.path.samefile(record.db.path, to.db.path)):
        raise InputError(f"{to.db.name} is the record itself; share to another file")
    if to.db.borrowed:
        raise InputError("a shared record cannot be on the host's connection; open it by its path")
    tasks = reading.tasks(record) if tasks is None else tasks
    copied = ended = unfinished = size = 0
    batch: list[tuple[RunRow, list[dict[str, Any]]]] = []
    with to.db.attaching, _as_source(record, to):
        for task in tasks:
            if not (version := _version(to, "source", task)):
                unfinished += 1
                continue
            ended += 1
            run = reading.run_row(record, task)
            if _outdated(to, run, version, text) is not None:
                batch.append((run, copying.missing_digests(record, run)))
                size += version.steps + 10  # a run costs about as much as ten steps
            if size >= _BATCH:
                copied += _put(to, batch, text)
                batch, size = [], 0
        copied += _put(to, batch, text)
    to.db.settle()
    return Shared(copied, ended - copied, unfinished)


@contextmanager
def _as_source(record: Record, to: Record) -> Iterator[None]:
    """Lets the statements of `to` read `record`, as the schema `source`."""
    [(_, _, path), *_] = record.db.rows("pragma database_list")
    to.db.rows("attach ? as source", (connect.reading_uri(path, tidy=False) if path else ":memory:",))
    try:
        with to.db.snapshot() as sql:
            connection = sql.connection
        for name, function in _HIDERS.items():
            connection.create_function(name, -1, function)
        if not path:
            with record.db.snapshot() as sql:
                image = bytearray(sql.connection.serialize())
            image[18:20] = 1, 1  # its header may still ask for a write-ahead log, which memory cannot have
            connection.deserialize(image, name="source")
        yield
    finally:
        to.db.rows("detach source")


def _put(to: Record, batch: list[tuple[RunRow, list[dict[str, Any]]]], text: bool) -> int:
    copied = 0
    with to.db.write() as sql:
        for run, digests in batch:
            # Asked again under the lock: the run may have been resumed, or another process have shared it.
            version = _version(to, "source", run.task)
            if version and (stale := _outdated(to, run, version, text)) is not None:
                name, after = _make_room(to, sql, stale) if stale else ("", -1)
                name = _copy(sql, run, text, name, after)
                copying.insert(to, "step", [{**row, "task": name} for row in digests])
                copied += 1
    return copied


def _make_room(to: Record, sql: Cursor, name: str) -> tuple[str, int]:
    """Drops what is out of date in a copy. Gives its name and last step, if it stays.

    Steps that were shared with their text stay, since the record may have been pruned.
    """
    theirs = _version(to, "main", name)
    if not (theirs and theirs.has_text):
        copying.delete(sql, name)
        return "", -1
    last = to.db.value("select max(n) from tablua_outcome where task = ?", (name,)) or 0
    copying.delete_steps(sql, name, after=last)
    for table in _VERDICTS:
        sql.execute(f"delete from main.tablua_{table} where task = ?", (name,))
    return name, last


def _copy(sql: Cursor, run: RunRow, text: bool, name: str, after: int) -> str:
    """Copies a run's verdicts, and its steps `after` that one. Returns the name of the copy."""
    task, problem = (run.task, run.problem) if text else (_label(run.task), _label(run.problem))
    name = name or f"{task.removesuffix(f'@{run.uid}')}@{run.uid}"
    [(at,)] = sql.execute("select max(at) from source.tablua_task where task = ?", (run.task,)).fetchall()
    writing.task(sql, name, problem, run.uid, run.gateset, run.trial, run.arm, at)
    for table in (*copying.STEP_TABLES, "run"):
        sql.execute(_statement(table, text), (run.task, name, *(() if table in _VERDICTS else (after,))))
    sql.execute(_statement("gate", text), (run.task,))
    return name


@cache
def _statement(table: str, text: bool) -> str:
    """Copies one table's rows of the run `?1` to the run `?2`: of its steps, those after `?3`."""
    columns = {name: copying.read_as(name) for name in copying.layout()[table]}
    if not text:
        columns |= _WITHOUT_TEXT.get(table, {})
    if table != "gate":  # runs share those
        columns["task"] = "?2"
    query = f"select {', '.join(columns.values())} {copying.rows_of_run(table, 'source')}"
    return copying.insertion(
        table, columns, query if table in (*_VERDICTS, "gate") else f"{query} and n > ?3"
    )


def _outdated(to: Record, run: RunRow, ours: _Version, text: bool) -> str | None:
    """The name of the copy that this version of a run replaces: "" if there is none, None if it stays."""
    name: str | None = to.db.value("select task from tablua_task where uid = ?", (run.uid,))
    if name is None:
        return ""
    if not name.endswith(f"@{run.uid}"):
        return None  # that is the run itself, and no copy
    theirs = _version(to, "main", name)
    if theirs is None or ours.steps != theirs.steps:
        return name if theirs is None or ours.steps > theirs.steps else None
    is_copy = run.task.endswith(f"@{run.uid}")
    relabelled = (ours.ending, ours.labels) != (theirs.ending, theirs.labels) and not is_copy
    return name if relabelled or (text and ours.has_text > theirs.has_text) else None


def _version(to: Record, schema: str, task: str) -> _Version | None:
    """None for a run that has not ended."""
    version = _Version(*to.db.rows(_VERSION.format(schema), (task,))[0])
    return version if version.ending else None


@lru_cache(maxsize=1024)  # the same tests fail step after step
def _hashed(text: str) -> str:
    """Equal texts stay equal, which is all that a history needs of them."""
    return text and f"{digest(text):012x}"


@lru_cache(maxsize=64)
def _hashed_list(listed: str) -> str:
    def walk(value: Any) -> Any:
        return [walk(item) for item in value] if isinstance(value, list) else _hashed(str(value))

    return listed and json.dumps(walk(json.loads(listed)), separators=(",", ":"))


def _label(value: Any) -> Any:
    """A short word such as a model's name is kept. A sentence, an address or a path is not."""
    if not isinstance(value, str):
        return value
    free = (
        len(value) > 64 or value.startswith(("/", "~")) or any(mark in value for mark in (*" \t\n@\\", "://"))
    )
    return _hashed(value) if free else value


def _fact(name: str, value: Any) -> Any:
    is_path = "/" in str(value) and name not in ("agent", "model")
    return _hashed(str(value)) if is_path else _label(value)


_HIDERS: dict[str, Callable[..., Any]] = {
    "hashed": _hashed,
    "hashed_list": _hashed_list,
    "label": _label,
    "fact": _fact,
}
