"""Stores a long run's history, so that a process which resumes the run need not read all its steps again.

A snapshot is only a copy of a `History`. The steps after it go through that class as any others do, and
without one the run is read from its start. It is kept in `tablua_kept`, so is never exported or shared.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from tablua.record import reading
from tablua.record.history import History, Tally
from tablua.record.rows import Call, Failing, Result, State, Step

if TYPE_CHECKING:
    from tablua.record.record import Record

EVERY = 24  # steps from one snapshot to the next

_KEY = "tablua history"
_GROWING = ("calls", "_seen")  # the parts of a history that grow with its run, and so have a row per entry
_ROWS: dict[str, Any] = {kind.__name__: kind._make for kind in (Call, Failing, Result, State, Step, Tally)}
_KINDS: dict[str, Any] = _ROWS | {kind.__name__: kind for kind in (dict, frozenset, set, tuple)}

_READ = "select value from tablua_kept where task = ? and key = ?"
_WRITE = "replace into tablua_kept values (?, ?, ?)"
_DROP = f"delete from tablua_kept where task = ? and key glob '{_KEY}*'"
_SPENT = f"select task, steps from tablua_kept cross join tablua_run using (task) where key = '{_KEY}'"


def history_of(record: Record, task: str) -> History:
    """What `reading.history_of` gives, at a cost that does not grow with the run."""
    with record.db.write() as sql:  # so that no other process moves the snapshot on meanwhile
        try:
            return _brought_up(record, task, record.db.value(_READ, (task, _KEY)))
        except (LookupError, TypeError, ValueError):  # damaged, or another release's
            sql.execute(_DROP, (task,))
            return _brought_up(record, task, None)


def spent(record: Record) -> dict[str, int]:
    """The runs that have ended and still have a snapshot, with their numbers of steps."""
    return {task: steps or 0 for task, steps in record.db.rows(_SPENT)}


def drop_spent(record: Record) -> None:
    for task in spent(record):
        with record.db.write() as sql:
            sql.execute(_DROP, (task,))


class _Entries:
    """Stands in for a history's dict or set. It reads an entry when asked for it, and holds the new ones."""

    def __init__(self, record: Record, task: str, part: str, size: int) -> None:
        self._db, self._task, self._part, self._size = record.db, task, part, size
        self._stored = size > 0
        self._new: dict[object, object] = {}

    def get(self, key: object) -> object:
        if key in self._new or not self._stored:
            return self._new.get(key)
        return _decoded(self._db.value(_READ, self._place(key)) or "null")

    __getitem__ = get

    def __setitem__(self, key: object, value: object) -> None:
        self._size += key not in self
        self._new[key] = value

    def __contains__(self, key: object) -> bool:
        return self.get(key) is not None

    def __len__(self) -> int:
        return self._size

    def add(self, key: object) -> None:
        self[key] = True

    def new_rows(self) -> list[tuple[str, str, str]]:
        return [(*self._place(key), _encoded(value)) for key, value in self._new.items()]

    def _place(self, key: object) -> tuple[str, str]:
        return self._task, f"{_KEY} {self._part} {key}"


def _brought_up(record: Record, task: str, snapshot: str | None) -> History:
    history = reading.start(record, reading.run_row(record, task))
    fields = vars(history)
    if snapshot:
        stored = _decoded(snapshot)
        if not isinstance(stored, dict) or stored.keys() != fields.keys():
            raise ValueError("these are not a history's fields")
        fields.update(stored, wait_budget=record.wait_budget)
    for part in _GROWING:
        fields[part] = _Entries(record, task, part, fields[part] or 0)

    steps = reading.stored_steps(record, task, history.n + 1 if snapshot else 0)
    # What follows the last outcome may yet be written again.
    settled = max((i for i, step in enumerate(steps, 1) if step.result), default=0)
    list(reading.advance(history, steps[:settled]))
    if settled >= EVERY:
        sizes = {part: len(fields[part]) for part in _GROWING}
        entries = [row for part in _GROWING for row in fields[part].new_rows()]
        with record.db.write() as sql:
            sql.executemany(_WRITE, [(task, _KEY, _encoded(fields | sizes)), *entries])
    list(reading.advance(history, steps[settled:]))
    return history


def _encoded(value: object) -> str:
    return json.dumps(_tagged(value), separators=(",", ":"))


def _tagged(value: object) -> object:
    """Each collection as {its type: its members}."""
    if not isinstance(value, dict | frozenset | set | tuple):
        return value
    members = value.items() if isinstance(value, dict) else value
    return {type(value).__name__: [_tagged(member) for member in members]}


def _decoded(text: str) -> Any:
    return json.loads(text, object_hook=_untagged)


def _untagged(tagged: dict[str, list[object]]) -> object:
    [(kind, members)] = tagged.items()
    return _KINDS[kind](members)
