"""The statements that write rows, inside a transaction that the caller holds. History is never overwritten."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from sqlite3 import Cursor
from typing import Any

from tablua.errors import ConflictError, InputError, brief
from tablua.record import checks
from tablua.record.history import History
from tablua.record.rows import ENDINGS, Effect, Facts, Failing, State, Step

Key = tuple[str, int]
Candidates = Iterable[Mapping[str, Any] | str] | Mapping[str, float]


class Table:
    """A table whose rows are written once. Its first `keyed` columns are its key."""

    def __init__(self, name: str, columns: str, keyed: int = 2) -> None:
        self.name, self.columns, self.keyed = name, columns.split(", "), keyed
        self.values = f"tablua_{name} ({columns}) values ({', '.join('?' * len(self.columns))})"
        self._insert = f"insert into {self.values} on conflict do nothing"

    def add(self, sql: Cursor, row: Sequence[Any]) -> None:
        """Writing the same row again does nothing; writing another in its place is an error."""
        if sql.execute(self._insert, row).rowcount:
            return
        where = " and ".join(f"{column} = ?" for column in self.columns[: self.keyed])
        query = f"select {', '.join(self.columns)} from tablua_{self.name} where {where}"
        [kept] = sql.execute(query, row[: self.keyed]).fetchall()
        for column, old, new in zip(self.columns, kept, row, strict=True):
            if old != new and column != "at":
                raise _conflict(row, f"its {self.name} has {column} {brief(old)}, not {brief(new)}")


STATE = Table("state", f"task, n, {', '.join(State._fields)}, pass, at")
DECISION = Table("decision", "task, n, chosen, by, propensity, policy, at")
ACTION = Table("action", "task, n, i, cmd, output, exit, file_kind, op, target, bytes, duration_ms", keyed=3)
OUTCOME = Table(
    "outcome", "task, n, verb, outcome, progress, regressed, same_failure, passed, total, failing, note"
)
STEP = Table(
    "step",
    "task, n, call, result, failure, changing, waiting, new, was_failing, rounds, repeats, error, size, exit, "
    "skipped, reasons, pages_ok, undefined, cost, tokens_in, tokens_out, call_id",
)

_CANDIDATE: dict[str, Callable[[str, Any], object]] = {
    "jev_p": checks.probability,
    "jev_conf": checks.probability,
    "jev_margin": checks.number,
    "jev_form": checks.name,
    "p_progress": checks.probability,
    "p_ship": checks.probability,
    "cost_q50": checks.number,
    "cost_q90": checks.number,
    "explored": checks.flag,
}
_RUN: dict[str, Callable[[str, Any], object]] = {
    **dict.fromkeys(("shipped", "answered", "works", "right", "changed"), checks.flag),
    "steps": checks.integer,
    "cost": checks.number,
    "ending": lambda field, value: checks.one_of(field, value, ENDINGS),
    "reason": checks.text,
}
_HEAD_COLUMNS = {"progress": "p_progress", "ship": "p_ship"}
_OFFER = (
    "tablua_candidate where task = ?1 and n = ?2",
    "tablua_prediction where task = ?1 and n = ?2",
    "tablua_hold where task = ?1 and n = ?2 and kind = 'withheld'",
)
_WAS_OFFERED = " union all ".join(f"select 1 from {rows}" for rows in _OFFER)


def now() -> str:
    return _stamp(int(time.time()))


@lru_cache(maxsize=1)
def _stamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def decided(sql: Cursor, key: Key) -> bool:
    query = (
        "select 1 from tablua_decision where task = ?1 and n = ?2 "
        "union all select 1 from tablua_outcome where task = ?1 and n = ?2"
    )
    return bool(sql.execute(query, key).fetchall())


def task(
    sql: Cursor,
    task: str,
    problem: str,
    uid: str = "",
    gateset: str = "",
    trial: str = "",
    arm: str = "",
    at: str | None = None,
    started_as: tuple[str, int] | None = None,
) -> None:
    """Notes that a run exists. `started_as` is the name that the host gave, and which attempt at it this is."""
    name, attempt = started_as or (task, 1)
    sql.execute(
        "insert or ignore into tablua_task values (null, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (task, name, attempt, problem, uid or os.urandom(8).hex(), gateset, trial, arm, at),
    )


def run(sql: Cursor, task: str, at: str | None, **given: Any) -> None:
    """A run's ending. What is given later is added to it."""
    columns = {}
    for column, value in given.items():
        check = _RUN[checks.one_of("a run's field", column, tuple(_RUN))]
        if value is not None and value != "":
            columns[column] = check(column, value)
    _upsert(sql, "run", ("task", "at"), tuple(columns), [(task, at, *columns.values())])


def state(sql: Cursor, key: Key, state: State, at: str | None) -> None:
    """Until the step is decided, its latest state stands."""
    share = state.passed / state.total if state.total and state.passed is not None else None
    row = (*key, *state, share, at)
    try:
        STATE.add(sql, row)
    except ConflictError:
        if decided(sql, key):
            raise
        sql.execute(f"replace into {STATE.values}", row)


def facts(sql: Cursor, key: Key, facts: Facts) -> None:
    """Facts that hold from this step on. Step 0 stands for the whole run."""
    if decided(sql, key):
        kept = dict(sql.execute("select name, value from tablua_fact where task = ? and n = ?", key))
        for name in (name for name, value in facts.items() if kept.get(name) != value):
            raise _conflict(key, f"its fact {name!r} is {brief(kept.get(name))}, not {brief(facts[name])}")
    rows = [(*key, name, value, isinstance(value, bool)) for name, value in facts.items()]
    sql.executemany("replace into tablua_fact values (?, ?, ?, ?, ?)", rows)


def checked_candidates(given: Candidates) -> dict[str, dict[str, Any]]:
    """Each move's columns, from names, rows such as {"move": ..., "jev_p": ...}, or {move: jev_p}."""
    if isinstance(given, Mapping):
        given = [{"move": move, "jev_p": p} for move, p in given.items()]
    elif isinstance(given, str) or not isinstance(given, Iterable):
        checks.refuse("candidates", given, "give a list of rows such as {'move': 'edit', 'jev_p': 0.6}")
    moves: dict[str, dict[str, Any]] = {}
    for row in given:
        columns = dict(row) if type(row) is dict or isinstance(row, Mapping) else {"move": row}
        move = checks.name("a candidate's move", columns.pop("move", None))
        if move in moves:
            raise InputError(f"{move!r} is a candidate twice; give each move once")
        if len(moves) == checks.MAX_CANDIDATES:
            raise InputError(f"there are too many candidates; give at most {checks.MAX_CANDIDATES}")
        moves[move] = checked = {}
        for column, value in columns.items():
            check = _CANDIDATE.get(column) or _CANDIDATE[checks.one_of("a column", column, tuple(_CANDIDATE))]
            if value is not None:
                checked[column] = check(f"{column} of {move!r}", value)
    return moves


def candidates(sql: Cursor, key: Key, moves: Mapping[str, Mapping[str, Any]]) -> None:
    """Adds these candidates, or these columns to the ones that the step has."""
    by_columns: dict[tuple[str, ...], list[tuple[Any, ...]]] = {}
    for move, columns in moves.items():
        by_columns.setdefault(tuple(columns), []).append((*key, move, *columns.values()))
    for names, rows in by_columns.items():
        _upsert(sql, "candidate", ("task", "n", "move"), names, rows)


def replace_candidates(sql: Cursor, key: Key, moves: Mapping[str, Mapping[str, Any]]) -> None:
    """Until the step is decided, its latest candidates stand."""
    if decided(sql, key):
        query = f"select move, {', '.join(_CANDIDATE)} from tablua_candidate where task = ? and n = ?"
        kept = {move: dict(zip(_CANDIDATE, row, strict=True)) for move, *row in sql.execute(query, key)}
        if kept and (kept.keys() != moves.keys() or any(moves[m].items() - kept[m].items() for m in moves)):
            raise _conflict(key, f"it was decided among other candidates or numbers: {brief(list(kept))}")
    else:
        sql.execute("delete from tablua_candidate where task = ? and n = ?", key)
    query = "select head, move, p from tablua_prediction where task = ? and n = ?"
    for head, move, p in sql.execute(query, key).fetchall():
        if head in _HEAD_COLUMNS and move in moves:
            moves = {**moves, move: {_HEAD_COLUMNS[head]: p, **moves[move]}}
    candidates(sql, key, moves)


def predictions(sql: Cursor, key: Key, head: str, ranking: Iterable[tuple[str, float]]) -> None:
    """Logs a ranking and fills the candidates' column for it. Once the step is decided, the log is closed."""
    if decided(sql, key):
        return
    rows = [(*key, head, move, p) for move, p in ranking]
    sql.execute("delete from tablua_prediction where task = ? and n = ? and head = ?", (*key, head))
    sql.executemany("insert into tablua_prediction values (?, ?, ?, ?, ?)", rows)
    if head in _HEAD_COLUMNS:
        sql.execute(
            f"update tablua_candidate as c set {_HEAD_COLUMNS[head]} = (select p from tablua_prediction "
            "where task = ?1 and n = ?2 and head = ?3 and move = c.move) where task = ?1 and n = ?2",
            (*key, head),
        )


def offered(sql: Cursor, key: Key, moves: Sequence[str], rankings: Mapping[str, Mapping[str, float]]) -> None:
    """A step's candidates, with each head's predictions, in place of all that an earlier offer left."""
    if sql.execute(_WAS_OFFERED, key).fetchall():
        for rows in _OFFER:
            sql.execute(f"delete from {rows}", key)
    progress, ship = rankings.get("progress", {}), rankings.get("ship", {})
    sql.executemany(
        "insert into tablua_candidate (task, n, move, p_progress, p_ship) values (?, ?, ?, ?, ?)",
        [(*key, move, progress.get(move), ship.get(move)) for move in moves],
    )
    logged = [(*key, head, move, p) for head, ranking in rankings.items() for move, p in ranking.items()]
    sql.executemany("insert into tablua_prediction values (?, ?, ?, ?, ?)", logged)


def effects(sql: Cursor, key: Key, details: Iterable[Effect]) -> None:
    sql.executemany("insert or ignore into tablua_effect values (?, ?, ?, ?)", [(*key, *e) for e in details])


def step_columns(before: History, step: Step) -> tuple[object, ...]:
    """A step's columns in `tablua_step`, from `call` to `cost`."""
    call, result = step.call, step.result
    reasons = [test[1:] for test in result.failing]
    return (
        *(call.key, result.key, result.failure, call.changing, call.waiting, step.new),
        *(before.failing, before.rounds, before.repeats(call)),
        *(result.error, result.size, result.exit, result.skipped),
        json.dumps(reasons) if any(map(any, reasons)) else None,
        *(result.pages_ok, result.undefined, result.cost),
    )


def failing_names(failing: Sequence[Failing]) -> str:
    return json.dumps([test.name for test in failing], separators=(",", ":")) if failing else "[]"


def _upsert(
    sql: Cursor, table: str, fixed: tuple[str, ...], columns: tuple[str, ...], rows: list[tuple[Any, ...]]
) -> None:
    updates = ", ".join([f"{column} = excluded.{column}" for column in columns])
    names, marks = ", ".join(fixed + columns), ", ".join("?" * len(fixed + columns))
    otherwise = f"update set {updates}" if columns else "nothing"
    sql.executemany(f"insert into tablua_{table} ({names}) values ({marks}) on conflict do {otherwise}", rows)


def _conflict(key: Sequence[Any], difference: str) -> ConflictError:
    return ConflictError(
        f"run {brief(key[0])}, step {key[1]} is already recorded, and {difference}; "
        "history is never overwritten, so write a new step or use another task name"
    )
