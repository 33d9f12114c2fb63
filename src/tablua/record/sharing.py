"""Copies finished runs to a file that several agents learn from."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tablua.errors import InputError
from tablua.record import copying, reading
from tablua.record.record import Record
from tablua.record.text import digest

_BATCH = 500  # steps in one transaction, so that other writers get their turn


class Shared(NamedTuple):
    copied: int
    already: int  # runs that the shared file had as they are
    unfinished: int


def share(record: Record, to: Record, *, text: bool = False, tasks: Iterable[str] | None = None) -> Shared:
    """Copies each run that has ended, once. One that has gone on or been labelled since replaces its copy.

    Without `text`, no command, output, ask, note, reason, test name or path is copied.
    """
    if record.db.path is not None and record.db.path == to.db.path:
        raise InputError(f"{to.db.name} is the record itself; share to another file")
    copied = ended = unfinished = 0
    batch: list[copying.RunRows] = []
    for task in reading.tasks(record) if tasks is None else tasks:
        run = reading.run_row(record, task)
        ended += run.ended
        unfinished += not run.ended
        if run.ended and _outdated(to, run.uid, _version(record, task)) is not None:
            rows = copying.take(record, task)
            batch.append(rows if text else _without_text(rows))
        if sum(len(rows.tables["outcome"]) + 1 for rows in batch) >= _BATCH:
            copied += _put(to, batch)
            batch = []
    copied += _put(to, batch)
    to.db.settle()
    return Shared(copied, ended - copied, unfinished)


def _put(to: Record, batch: list[copying.RunRows]) -> int:
    copied = 0
    with to.db.write() as sql:
        for rows in batch:
            # Asked again under the lock: another process may be sharing the same runs.
            stale = _outdated(to, rows.run.uid, (len(rows.tables["outcome"]), rows.run.works is not None))
            if stale is not None:
                copying.delete(sql, stale)
                copying.put(to, rows, f"{rows.run.task.removesuffix(f'@{rows.run.uid}')}@{rows.run.uid}")
                copied += 1
    return copied


def _outdated(to: Record, uid: str, version: tuple[int, bool]) -> str | None:
    """The name of the copy that this version of a run replaces: "" if there is none, None if it is as good."""
    name: str | None = to.db.value("select task from tablua_task where uid = ?", (uid,))
    if name is None:
        return ""
    return name if _version(to, name) < version else None


def _version(record: Record, task: str) -> tuple[int, bool]:
    """A run only ever gains steps, and a verdict."""
    query = (
        "select count(*), (select works from tablua_run where task = ?1) from tablua_outcome where task = ?1"
    )
    [(steps, works)] = record.db.rows(query, (task,))
    return steps, works is not None


def _hashed(text: str) -> str:
    """Equal texts stay equal, which is all that a history needs of them."""
    return text and f"{digest(text):012x}"


def _hashed_list(listed: str | None) -> str | None:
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


def _blank(_: object) -> str:
    return ""


_FREE_TEXT: dict[str, dict[str, Callable[[Any], object]]] = {
    "state": {"ask": _blank, "cause": _label, "versions": lambda _: "{}"},
    "action": {"cmd": _blank, "output": _blank, "target": _blank},
    "outcome": {"note": _blank, "failing": _hashed_list},
    "step": {"reasons": _hashed_list, "call_id": lambda _: None},
    "effect": {"arg": _hashed},
    "feature": {"form": _label},
    "fact": {"value": _label},
    "run": {"reason": _blank},
}


def _without_text(rows: copying.RunRows) -> copying.RunRows:
    for table, columns in _FREE_TEXT.items():
        for row in rows.tables[table]:
            row.update({column: hide(row[column]) for column, hide in columns.items()})
    return rows._replace(run=rows.run._replace(task=_label(rows.run.task), problem=_label(rows.run.problem)))
