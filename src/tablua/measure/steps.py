"""Puts one question to every recorded step, and gives the answers as arrays.

Steps that look alike in the file get the same answer, so the question is asked once for each look. It is
written for a `History`, and gets a stand-in with what the rows hold. If it reads anything else, the run is
replayed and it gets the real thing: slower, with the same answer.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import cache, lru_cache, partial
from itertools import compress
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from tablua.record import Call, Fact, Facts, History, Record, reading
from tablua.record.effects import KEYWORDS, LATE, OF_OUTCOME

T = TypeVar("T", bound=Hashable)
FactItems = tuple[tuple[str, Fact], ...]

_PAGE = 20_000
_REPLAY, _NEEDS_FACTS = -1, -2
_LOOKS = """
select o.task, o.verb, o.outcome, o.progress, s.stage, s.stalls,
  iif(s.last_verb = '' and x.n is null and o.n > 1, null, s.last_verb),
  iif(s.last_outcome = '' and x.n is null and o.n > 1, null, s.last_outcome),
  x.was_failing, x.rounds, x.repeats, x.new, x.call is not null, {effects}
from tablua_outcome o
left join tablua_state s on s.task = o.task and s.n = o.n
left join tablua_step x on x.task = o.task and x.n = o.n
where o.rowid between ? and ? and o.outcome != 'denied'
"""
_HAS_EFFECT = "exists (select 1 from tablua_effect where task = o.task and n = o.n and keyword = ?)"

_COUNTS = "tablua_outcome where passed is not null"
_NAMES = "tablua_outcome where failing != '[]'"
_TESTS = "tablua_outcome where passed is not null or failing != '[]'"
_FAILURES = "tablua_outcome where outcome = 'broken' or passed < total or failing != '[]'"
# What a record must hold for the harness to derive each effect, and where to look for it.
_FACTS = {
    ("More Passing", "Fewer Passing", "All Green"): ("test counts (passed=, total=)", _COUNTS),
    ("Tests First Ran", "Regressed"): ("test results (passed=, total=)", _TESTS),
    ("Same Failure", "Failure Moved On"): ("a failure", _FAILURES),
    ("Same Line Failing", "Line Fixed", "Scenario Turned Green", "Scenario Turned Red"): (
        "the names of failing tests (failing=)",
        _NAMES,
    ),
    ("Page Broke", "Page Fixed"): ("pages_ok=", "tablua_step where pages_ok is not null"),
    ("Undefined Steps",): ("undefined=", "tablua_step where undefined is not null"),
    ("Command Failed",): ("exit codes (exit=)", "tablua_action where exit is not null"),
    ("Check Passed", "Check Failed"): ("a run_check move", "tablua_outcome where verb = 'run_check'"),
    ("Published",): ("a publish move", "tablua_outcome where verb = 'publish'"),
    ("Undone Next",): ("an undo move", "tablua_outcome where verb = 'undo'"),
    ("Stage Became",): ("stages (stage=)", "tablua_state where stage != ''"),
}


class Done(NamedTuple):
    """How a step went. `effects` has only those that were asked for."""

    progress: bool
    new: bool
    called: bool  # False for a step recorded with no call and no output, which is always new
    effects: frozenset[str]


def brought_news(new: bool, called: bool, progress: bool) -> bool:
    """Whether holding a step would have lost a new result. With no call to tell by, its progress decides."""
    return bool(new if called else progress)


Question = Callable[[History, Call, Done], T]


class Answers(NamedTuple, Generic[T]):
    """Step `i` is of the run `runs[run[i]]`, and its answer is `distinct[answer[i]]`."""

    runs: list[tuple[Record, str]]
    distinct: list[T]
    run: NDArray[np.intp]
    answer: NDArray[np.intp]


class Known:
    """Stands in for an object of which only some attributes are known."""

    class UnknownError(BaseException):
        """Not an Exception, which a host's phrase might catch and answer wrongly."""

    def __init__(self, **known: object) -> None:
        self.__dict__.update({name: value for name, value in known.items() if value is not None})

    def __getattr__(self, name: str) -> Any:
        raise Known.UnknownError(name)


class Before(NamedTuple):
    """What the file keeps of a run's history before each step. None is unknown."""

    move: str
    stage: str | None
    stalls: int | None
    last_verb: str | None
    last_outcome: str | None
    failing: bool | None
    rounds: int | None
    repeats: int | None

    def stand_ins(self, facts: Facts | None = None) -> tuple[History, Call]:
        move, stage, stalls, last_verb, last_outcome, failing, rounds, repeats = self
        call = Known(move=move)

        def repeats_of(asked: object) -> int:
            if asked is not call or repeats is None:
                raise Known.UnknownError("repeats")
            return repeats

        state = Known(stage=stage, stalls=stalls, last_verb=last_verb, last_outcome=last_outcome)
        history = Known(state=state, failing=failing, rounds=rounds, repeats=repeats_of, facts=facts)
        return cast(History, history), cast(Call, call)


def ask(record: Record, question: Question[T], effects: Collection[str]) -> Answers[T]:
    """The answer for each step of a record and its attached files, but those denied or cut off."""
    numbers: dict[T, int] = {}
    runs: list[tuple[Record, str]] = []
    columns = [np.zeros((2, 0), np.intp)]
    # Two files may hold the same run, which counts once.
    once = {(source, run.task) for source, run in reading.runs(record)} if record.attached else None

    def numbered(history: History, call: Call, done: Done) -> int:
        return numbers.setdefault(question(history, call, done), len(numbers))

    for source in record.sources:
        tasks, run, answer = _from_rows(source, numbered, effects)
        wanted = np.array([once is None or (source, task) in once for task in tasks], dtype=bool)
        replayed = np.zeros(len(tasks), bool)
        replayed[run[answer == _REPLAY]] = True
        columns.append(np.stack([run + len(runs), answer])[:, (wanted & ~replayed)[run]])
        again = array("q")
        for index in np.flatnonzero(wanted & replayed).tolist():
            for found in _from_replay(source, tasks[index], numbered, frozenset(effects)):
                again.extend((index + len(runs), found))
        columns.append(np.array(again, np.intp).reshape(-1, 2).T)
        runs += [(source, task) for task in tasks]
    run, answer = np.concatenate(columns, axis=1)
    return Answers(runs, list(numbers), run, answer)


def lacking(record: Record, effect: str) -> str | None:
    """The facts behind one of the harness's effects, if this one file never gives them."""
    facts, rows = next((found for group, found in _FACTS.items() if effect in group), (None, ""))
    return facts if facts and not record.db.value(f"select exists (select 1 from {rows})") else None


def _from_rows(
    source: Record, question: Question[int], effects: Collection[str]
) -> tuple[list[str], NDArray[np.intp], NDArray[np.intp]]:
    listed = [effect for effect in effects if effect not in OF_OUTCOME.values()]
    # The row calls store no derived effects, so only a replay shows these in the steps that they wrote.
    derived = any(e in KEYWORDS and e not in LATE and not lacking(source, e) for e in listed)

    @lru_cache(maxsize=100_000)
    def answer_to(look: tuple[Any, ...], facts: FactItems | None = None) -> int:
        move, outcome, progress, *before, new, called = look[:12]
        if derived and new is None:
            return _REPLAY
        had = frozenset([OF_OUTCOME.get(outcome, "Step Broken"), *compress(listed, look[12:])])
        done = Known(progress=bool(progress), new=new, called=called, effects=had.intersection(effects))
        try:
            stand_ins = Before(move, *before).stand_ins(None if facts is None else dict(facts))
            return question(*stand_ins, cast(Done, done))
        except Known.UnknownError as unknown:
            return _NEEDS_FACTS if unknown.args == ("facts",) else _REPLAY

    # Facts make many more steps look different, so they are brought in only for a question that reads them.
    steady_facts = cache(partial(_steady_facts, source))

    def answer_for(row: tuple[Any, ...]) -> int:
        found = answer_to(row[1:])
        if found == _NEEDS_FACTS:
            facts = steady_facts().get(row[0], ())
            return _REPLAY if facts is None else answer_to(row[1:], facts)
        return found

    query = _LOOKS.format(effects=", ".join([_HAS_EFFECT] * len(listed)) or "0")
    tasks: dict[str, int] = {}
    run, answer = array("q"), array("q")
    first = source.db.value("select min(rowid) from tablua_outcome")
    while first is not None:
        rows = source.db.rows(query, (*listed, first, first + _PAGE - 1))
        run.extend([tasks.setdefault(row[0], len(tasks)) for row in rows])
        answer.extend(map(answer_for, rows))
        first = source.db.value("select min(rowid) from tablua_outcome where rowid >= ?", (first + _PAGE,))
    return list(tasks), np.array(run, np.intp), np.array(answer, np.intp)


def _steady_facts(source: Record) -> dict[str, FactItems | None]:
    """Each run's facts, or None if they change as it goes."""
    facts: dict[str, FactItems | None] = {}
    query = "select task, name, value, boolean from tablua_fact where n = 0"
    for task, name, value, boolean in source.db.rows(query):
        facts[task] = (*(facts.get(task) or ()), (name, bool(value) if boolean else value))
    return facts | {
        task: None for (task,) in source.db.rows("select distinct task from tablua_fact where n > 0")
    }


def _from_replay(
    source: Record, task: str, question: Question[int], effects: frozenset[str]
) -> Iterator[int]:
    stored = reading.stored_steps(source, task)
    late = {step.n: [keyword for keyword, _ in step.late] for step in stored if step.late}
    history = reading.start(source, reading.run_row(source, task))
    for step in reading.advance(history, stored):
        if step.outcome not in (None, "denied"):
            had = effects & step.effects.union(late.get(step.n, ()))
            done = Done(bool(step.progress), step.new, step.call.key is not None, had)
            yield question(history, step.call, done)
