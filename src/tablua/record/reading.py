"""Reads runs back, and replays them through their history. No read stays open between runs."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from tablua.errors import InputError, RecordError, brief, nearest
from tablua.record.effects import LATE
from tablua.record.history import History
from tablua.record.observe import observe
from tablua.record.rows import OUTCOMES, Call, Effect, Fact, Failing, Result, RunRow, State, Step
from tablua.record.text import call_key, digest

if TYPE_CHECKING:
    from tablua.record.record import Record


class StoredStep(NamedTuple):
    """A step's rows. `call` is None until it is decided, and `result` until it has an outcome."""

    n: int
    state: State | None
    facts: dict[str, Fact]  # those that changed just before it
    call: Call | None
    result: Result | None
    late: tuple[Effect, ...]  # effects that only later steps showed: for labels, never for features


_RUN = """
select t.problem, t.uid, t.gateset, t.trial, t.arm,
  r.task is not null, r.ending, r.reason, r.works, r.shipped, r.cost, r.at
from (select ?1 as task) k left join tablua_task t using (task) left join tablua_run r using (task)
"""

# A step's actions as one call, one output and one exit code.
ACTIONS = "group_concat(cmd || op || target, char(10)), group_concat(output, ''), max(abs(exit))"

_STEPS = f"""
select k.n, coalesce(o.verb, d.chosen), o.outcome, o.progress, o.passed, o.total, o.failing,
  (select json_group_array(json_array(keyword, arg)) from tablua_effect where task = ?1 and n = k.n),
  iif(x.n is null, (select json_array({ACTIONS}) from tablua_action where task = ?1 and n = k.n), null),
  s.stage, s.passed, s.total, s.stalls, s.last_verb, s.last_outcome,
  s.cause, s.pages_ok, s.own_checks, s.ask, s.versions,
  x.call, x.changing, x.waiting, x.result, x.failure, x.error, x.size, x.exit,
  x.skipped, x.reasons, x.pages_ok, x.undefined, x.cost
from (select n from tablua_state where task = ?1 and n between ?2 and ?3
      union select n from tablua_decision where task = ?1 and n between ?2 and ?3
      union select n from tablua_outcome where task = ?1 and n between ?2 and ?3) k
left join tablua_state s on s.task = ?1 and s.n = k.n
left join tablua_decision d on d.task = ?1 and d.n = k.n
left join tablua_outcome o on o.task = ?1 and o.n = k.n
left join tablua_step x on x.task = ?1 and x.n = k.n
order by k.n
"""

# The row calls may write a run's steps without ever announcing the run.
_TASKS = """
select task from (
  select task, min(rowid) as first from tablua_outcome group by task
  union all select distinct task, 1 << 62 from tablua_state
  union all select distinct task, 1 << 62 from tablua_decision
  union all select task, 1 << 62 from tablua_run)
where task not in (select task from tablua_task) group by task order by min(first), task
"""


def tasks(record: Record) -> list[str]:
    """The name of every run in this one file, oldest first."""
    rows = record.db.rows(_TASKS) + record.db.rows("select task from tablua_task order by id")
    return list(dict.fromkeys(task for (task,) in rows))


def exists(record: Record, task: str) -> bool:
    tables = ("task", "state", "decision", "outcome", "run")
    query = " or ".join(f"exists (select 1 from tablua_{table} where task = ?1)" for table in tables)
    return bool(record.db.value(f"select {query}", (task,)))


def require(record: Record, task: str) -> None:
    if not exists(record, task):
        close = nearest(task, tasks(record)[-5000:])
        hint = f"the nearest is {close!r}, and " if close else ""
        raise InputError(f"{record.db.name} has no run named {brief(task)}; {hint}'tablua runs' lists them")


def run_row(record: Record, task: str) -> RunRow:
    [row] = record.db.rows(_RUN, (task,))
    problem, uid, gateset, trial, arm, ended, ending, reason, works, shipped, cost, at = row
    facts = record.db.rows("select name, value, boolean from tablua_fact where task = ? and n = 0", (task,))
    return RunRow(
        task=task,
        problem=problem or task,
        uid=uid or f"{digest(f'{task} {at} {cost}'):012x}",
        ended=bool(ended),
        ending=ending or ("finished" if ended else None),
        reason=reason or "",
        works=_flag(works),
        shipped=_flag(shipped),
        cost=cost,
        gateset=gateset or "",
        trial=trial or "",
        arm=arm or "",
        facts={name: bool(value) if boolean else value for name, value, boolean in facts},
    )


def runs(record: Record) -> Iterator[tuple[Record, RunRow]]:
    """Every run of a record and of the files attached to it, each once, with the file that holds it."""
    seen: set[str] = set()
    for source in record.sources:
        for task in tasks(source):
            run = run_row(source, task)
            if run.uid not in seen:
                yield source, run
            if record.attached:
                seen.add(run.uid)


def stored_steps(record: Record, task: str, first: int = 0, last: int = 1 << 62) -> list[StoredStep]:
    """A run's steps from `first` to `last`."""
    facts: dict[int, dict[str, Fact]] = {}
    query = "select n, name, value, boolean from tablua_fact where task = ? and n between ? and ?"
    for n, name, value, boolean in record.db.rows(query, (task, max(first, 1), last)):
        facts.setdefault(n, {})[name] = bool(value) if boolean else value
    rows = record.db.rows(_STEPS, (task, first, last))
    try:
        return [_stored(record, row, facts.get(row[0], {})) for row in rows]
    except (ValueError, TypeError) as error:
        raise RecordError(
            f"{record.db.name}: a row of run {brief(task)} is damaged ({error}); mend or delete it"
        ) from error


def replay(record: Record, run: RunRow) -> Iterator[tuple[History, Step]]:
    """Each step of a run, with the history as it stood before that step.

    The history is one object that moves on when the next step is asked for, so read it at once.
    """
    history = start(record, run)
    for step in advance(history, stored_steps(record, run.task)):
        yield history, step


def start(record: Record, run: RunRow) -> History:
    history = History(record.wait_budget)
    history.facts.update(run.facts)
    return history


def advance(history: History, steps: list[StoredStep], until: int | None = None) -> Iterator[Step]:
    """Takes stored steps into `history`, yielding each first. Stops in the state before step `until`."""
    for stored in steps:
        if until is not None and stored.n > until:
            break
        history.n = stored.n - 1
        history.facts.update(stored.facts)
        if stored.state:
            history.state = _carried(stored.state, history.state)
        if stored.call and stored.n != until:
            step = history.assess(stored.call, stored.result)
            yield step
            history.add(step)


def history_of(record: Record, task: str, until: int | None = None) -> History:
    """A run's history as it stands, or as it stood before step `until`."""
    history = start(record, run_row(record, task))
    for _ in advance(history, stored_steps(record, task), until):
        pass
    return history


def _carried(given: State, derived: State) -> State:
    """The stored state, with what the row calls left out of it carried over from the steps before."""
    if given.passed is None and derived.passed is not None:
        given = given._replace(passed=derived.passed, total=derived.total)
    if not given.last_verb and derived.last_verb:
        given = given._replace(last_verb=derived.last_verb)
    if not given.last_outcome and derived.last_outcome:
        given = given._replace(last_outcome=derived.last_outcome)
    return given


def _stored(record: Record, row: tuple[Any, ...], facts: dict[str, Fact]) -> StoredStep:
    """From a row of `_STEPS`: nine columns of the step's own, eleven of its state, and then `tablua_step`."""
    n, move, outcome, progress, passed, total, names, listed, action = row[:9]
    state = None if row[9] is None else State._make((*row[9:16], _flag(row[16]), *row[17:20]))
    if move is None:
        return StoredStep(n, state, facts, None, None, ())

    effects, late = _effects(listed)
    if outcome not in OUTCOMES:
        outcome = outcome and "broken"  # the original has words of its own for a step that did not complete

    if action is None:
        key, changing, waiting, *shown, skipped, reasons, pages, undefined, cost = row[20:]
        call = Call(move, key, bool(changing), bool(waiting))
        tests = passed, total, skipped, _failing(names, reasons), _flag(pages), undefined
        result = Result._make((*shown, *tests, cost, outcome, progress, effects))
    else:
        # Written by the row calls, so its digests are made here.
        cmd, output, code = json.loads(action)
        call, text = record.call(move, call_key(move, cmd) if cmd or output else None), output or ""
        failing = _failing(names, None)
        result = observe(text, text, exit=code, passed=passed, total=total, failing=failing, outcome=outcome)
        # Where the host says that it had an effect, and no output says otherwise, the result is new.
        shown_key = n if outcome == "complete" and not output else result.key
        result = result._replace(key=shown_key, progress=progress, effects=effects)
    return StoredStep(n, state, facts, call, result if outcome else None, late)


@lru_cache(maxsize=256)  # a few lists make up most of a record
def _effects(listed: str) -> tuple[tuple[Effect, ...], tuple[Effect, ...]]:
    """Those known at once, and the late ones."""
    found = [(keyword, arg) for keyword, arg in json.loads(listed) if keyword]
    return tuple(e for e in found if e[0] not in LATE), tuple(e for e in found if e[0] in LATE)


@lru_cache(maxsize=16)  # the same tests fail step after step
def _failing(names: str | None, reasons: str | None) -> tuple[Failing, ...]:
    if not names:
        return ()
    if reasons is None:
        return tuple(Failing(str(name)) for name in json.loads(names))
    return tuple(
        Failing(name, *rest) for name, rest in zip(json.loads(names), json.loads(reasons), strict=True)
    )


def _flag(value: int | None) -> bool | None:
    return None if value is None else bool(value)
