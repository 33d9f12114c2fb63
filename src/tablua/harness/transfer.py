"""A run into the record from the JSON Lines form: one dict, with a dict for each step.

An imported step goes through the same journal and history as a live one. An exported run brings its rows.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from sqlite3 import Cursor
from typing import Any, NamedTuple

from tablua.errors import ConflictError, InputError, brief, misspelling_of
from tablua.harness import exported
from tablua.harness.journal import Entry, Journal
from tablua.record import Call, Record, Result, checks, copying, packing, reading, writing
from tablua.record.observe import Reported, observe
from tablua.record.text import as_text, call_key, digest, stored

_ENTRY = ("by", "propensity", "policy", "tokens_in", "tokens_out", "duration_ms", "call_id", "at")
_RESULT = frozenset(Reported.__annotations__)
_STEP_KEYS = _RESULT | {"move", "cmd", "output", "stage", "facts", "changing", "waiting", *_ENTRY}
_meant = lru_cache(maxsize=1000)(misspelling_of)  # the same keys come with every step
_RUN_KEYS = frozenset(
    {"task", "problem", "agent", "facts", "works", "ending", "reason", "at", "steps", "rows"}
)


class _Given(NamedTuple):
    call: Call
    result: Result | None
    entry: Entry
    stage: Any
    facts: Any


def import_run(record: Record, run: Mapping[str, Any], *, relabel: bool = False) -> int:
    """Writes a run whole or not at all, and returns how many steps that added.

    A run that has grown since it was last imported gets its new steps, and the results that were missing.
    Only with `relabel` may `works` contradict the record.
    """
    if not isinstance(run, Mapping):
        checks.refuse("a run", run, 'give an object such as {"task": "a", "steps": [{"move": "read"}]}')
    _refuse_misspelt(run, _RUN_KEYS)
    task = checks.name("task", run.get("task"))
    with checks.place(task), record.db.write() as sql:
        if not isinstance(run.get("steps"), list):
            checks.refuse("steps", run.get("steps"), "give a list of steps, each an object with a move")
        works = checks.flag("works", run.get("works"))
        rows = exported.rows_of(run) if run.get("rows") else None
        if reading.exists(record, task):
            return _bring_up_to_date(record, sql, run, rows, relabel)
        if rows:
            packing.write(sql, task, rows)
        else:
            steps = _steps(record, run)
            _announce(sql, run, steps)
            _append(record, sql, run, steps)
        _judge(sql, task, works)
    return len(run["steps"])


def _bring_up_to_date(
    record: Record, sql: Cursor, run: Mapping[str, Any], rows: packing.Tables | None, relabel: bool
) -> int:
    task, works, steps = run["task"], run.get("works"), _steps(record, run)
    was, (had, sound) = reading.run_row(record, task), _stored_prefix(record, task, steps)
    has_news = sound < len(steps)
    if rows and (has_news or (len(steps) == had and "run" in rows and not was.ended)):
        copying.delete_steps(sql, task, after=[0, *exported.step_numbers(rows)][sound])
        sql.execute("delete from tablua_run where task = ?", (task,))
        packing.write(sql, task, rows)
    elif has_news:
        if sound < had:
            copying.delete_steps(sql, task, after=sound)
        _append(record, sql, run, steps, first=sound)
    elif works is not None and was.works not in (None, works) and not relabel:
        raise _conflict(task, "verdict")
    _judge(sql, task, was.works if works is None else works)
    return max(len(steps) - had, 0)


def _announce(sql: Cursor, run: Mapping[str, Any], steps: list[_Given]) -> None:
    task = run["task"]
    facts = {**checks.facts({"agent": run.get("agent")}), **checks.facts(run.get("facts") or {})}
    # From its content, so that two files that import one run agree on what it is.
    content = [task, run.get("problem"), run.get("works"), facts, *map(_identity, steps)]
    problem = checks.word("problem", _label(run.get("problem"))) or task
    writing.task(sql, task, problem, uid=f"{digest(str(content)):012x}")
    writing.facts(sql, (task, 0), facts)


def _append(record: Record, sql: Cursor, run: Mapping[str, Any], steps: list[_Given], first: int = 0) -> None:
    """Writes the steps from the index `first` on, and the run's ending."""
    journal = Journal(record, run["task"], clock=lambda: None)
    for step in steps[first:]:
        with checks.place(*journal.key):
            if step.facts or step.stage is not None:
                journal.note(sql, step.facts, step.entry.at, stage=step.stage)
            journal.append(sql, step.call, step.result, step.entry)
    at = checks.word("at", run.get("at")) or writing.now()
    cost = sum(step.result.cost or 0 for step in steps if step.result) or None
    ending = {key: run.get(key) for key in ("ending", "reason")}
    writing.run(sql, run["task"], at, **ending, steps=len(steps), cost=cost)


def _judge(sql: Cursor, task: str, works: bool | None) -> None:
    if works is not None:
        writing.run(sql, task, None, works=works)


def _steps(record: Record, run: Mapping[str, Any]) -> list[_Given]:
    return [_given(record, run["task"], n, step) for n, step in enumerate(run["steps"], 1)]


def _given(record: Record, task: str, n: int, step: Any) -> _Given:
    with checks.place(task, n):
        if not isinstance(step, Mapping):
            checks.refuse("the step", step, 'give an object such as {"move": "read"}')
        _refuse_misspelt(step, _STEP_KEYS)
        move = checks.name("move", step.get("move"))
        cmd, output = as_text(step.get("cmd")), as_text(step.get("output"))
        kinds = checks.flag("changing", step.get("changing")), checks.flag("waiting", step.get("waiting"))
        call = record.call(move, call_key(move, cmd) if cmd or output else None, *kinds)
        entry = Entry(
            stored(cmd), stored(output), **{key: step[key] for key in _ENTRY if step.get(key) is not None}
        )
        result = observe(
            output, entry.output, call.waiting, **{key: step[key] for key in _RESULT & step.keys()}
        )
        cut_off = step.get("outcome", "") is None
        return _Given(
            call, None if cut_off else result, entry.checked(), step.get("stage"), step.get("facts")
        )


def _identity(step: _Given) -> tuple[object, ...]:
    return step.call.move, step.call.key, step.result and step.result.key, step.entry.call_id


def _stored_prefix(record: Record, task: str, steps: list[_Given]) -> tuple[int, int]:
    """How many steps the record has, and how many of those come before one whose result is new."""
    kept = [step for step in reading.stored_steps(record, task) if step.call]
    query = "select n, cmd, output from tablua_action where task = ? and i = 1"
    texts = {n: (cmd, output) for n, cmd, output in record.db.rows(query, (task,))}
    ids = dict(record.db.rows("select n, call_id from tablua_step where task = ?", (task,)))
    sound = len(kept)
    for index, (old, new) in enumerate(zip(kept, steps, strict=False)):
        was, now = ids.get(old.n), new.entry.call_id
        if (was and now and was != now) or not _same(old, new, *texts.get(old.n, ("", ""))):
            raise _conflict(task, f"step {index + 1}")
        if new.result and not old.result and len(steps) >= len(kept):
            sound = min(sound, index)
    return len(kept), sound


def _same(old: reading.StoredStep, new: _Given, cmd: str, output: str) -> bool:
    """By digest, as the text may have been pruned; or by text, as the row calls keep no digest."""
    if (
        not old.call
        or old.call.move != new.call.move
        or (old.call.key != new.call.key and cmd != new.entry.cmd)
    ):
        return False
    if not old.result or not new.result:
        return True
    if any(
        getattr(new.result, said) not in (None, getattr(old.result, said)) for said in ("outcome", "progress")
    ):
        return False
    if old.result.key == new.result.key:
        return True
    was = output, old.result.passed, bool(old.result.exit)
    return was == (new.entry.output, new.result.passed, bool(new.result.exit))


def _conflict(task: str, what: str) -> ConflictError:
    return ConflictError(
        f"run {brief(task)} is already recorded with another {what}; "
        "history is never overwritten, so give this run another task name"
    )


def _label(value: object) -> object:
    """Problems are often numbered."""
    return str(value) if type(value) is int else value


def _refuse_misspelt(given: Mapping[str, Any], known: frozenset[str]) -> None:
    """Keys of the writer's own are passed over, but one that looks like ours would lose data."""
    for key in given.keys() - known:
        if (meant := _meant(str(key), known)) and meant not in given:
            raise InputError(f"the key {brief(key)} is not known; write {meant!r}, or a key less like it")
