"""Copies finished runs to a file that several agents learn from."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tablua.errors import InputError
from tablua.record import copying, reading
from tablua.record.record import Record
from tablua.record.rows import RunRow
from tablua.record.text import digest

_BATCH = 500  # steps in one transaction, so that other writers get their turn
_VERSION = """
select (select count(*) from tablua_outcome where task = ?1),
  exists (select 1 from tablua_action where task = ?1 and (cmd != '' or output != '')),
  (select json_array(works, shipped, ending) from tablua_run where task = ?1),
  (select json_array(count(*), total(n * value)) from tablua_label where task = ?1)
"""


class Shared(NamedTuple):
    copied: int
    already: int  # runs that the shared file had as they are
    unfinished: int


class _Version(NamedTuple):
    """What can change in a run that has ended."""

    steps: int
    verdicts: tuple[object, ...]
    has_text: bool


def share(record: Record, to: Record, *, text: bool = False, tasks: Iterable[str] | None = None) -> Shared:
    """Copies each run that has ended, once. One that has gone on or been labelled since replaces its copy.

    Without `text`, no command, output, ask, note, reason, test name or path is copied.
    """
    if record.db.path is not None and record.db.path == to.db.path:
        raise InputError(f"{to.db.name} is the record itself; share to another file")
    copied = ended = unfinished = 0
    batch: list[tuple[copying.RunRows, _Version]] = []
    for task in reading.tasks(record) if tasks is None else tasks:
        run = reading.run_row(record, task)
        ended += run.ended
        unfinished += not run.ended
        version = _version(record, task)
        version = version._replace(has_text=text and version.has_text)
        if run.ended and _outdated(to, run, version) is not None:
            rows = copying.take(record, task)
            if not text:
                rows.tables["step"] += copying.missing_digests(record, run)
                rows = _without_text(rows)
            batch.append((rows, version))
        if sum(version.steps + 1 for _, version in batch) >= _BATCH:
            copied += _put(to, batch)
            batch = []
    copied += _put(to, batch)
    to.db.settle()
    return Shared(copied, ended - copied, unfinished)


def _put(to: Record, batch: list[tuple[copying.RunRows, _Version]]) -> int:
    copied = 0
    with to.db.write() as sql:
        for rows, version in batch:
            # Asked again under the lock: another process may be sharing the same runs.
            if (stale := _outdated(to, rows.run, version)) is not None:
                copying.delete(sql, stale)
                copying.put(to, rows, f"{rows.run.task.removesuffix(f'@{rows.run.uid}')}@{rows.run.uid}")
                copied += 1
    return copied


def _outdated(to: Record, run: RunRow, version: _Version) -> str | None:
    """The name of the copy that this version of a run replaces: "" if there is none, None if it stays."""
    name: str | None = to.db.value("select task from tablua_task where uid = ?", (run.uid,))
    if name is None:
        return ""
    if not name.endswith(f"@{run.uid}"):
        return None  # that is the run itself, and no copy
    theirs = _version(to, name)
    relabelled = version.verdicts != theirs.verdicts and not run.task.endswith(f"@{run.uid}")
    better = version.steps == theirs.steps and (relabelled or version.has_text > theirs.has_text)
    return name if version.steps > theirs.steps or better else None


def _version(record: Record, task: str) -> _Version:
    [(steps, has_text, *verdicts)] = record.db.rows(_VERSION, (task,))
    return _Version(steps, tuple(verdicts), bool(has_text))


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
    for fact in rows.tables["fact"]:
        if "/" in str(fact["value"]) and fact["name"] not in (
            "agent",
            "model",
        ):  # a path, unless it names a model
            fact["value"] = _hashed(fact["value"])
    for table, columns in _FREE_TEXT.items():
        for row in rows.tables[table]:
            row.update({column: hide(row[column]) for column, hide in columns.items()})
    return rows._replace(run=rows.run._replace(task=_label(rows.run.task), problem=_label(rows.run.problem)))
