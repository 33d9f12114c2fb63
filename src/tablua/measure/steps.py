"""Puts one question to every recorded step, and gives the answers as arrays.

Steps that look alike in the file get the same answer, so the question is asked once for each look. It is
written for a `History`, and gets a stand-in with what the rows hold. If it reads anything else, the run is
replayed and it gets the real thing: slower, with the same answer.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import lru_cache
from itertools import compress
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from tablua.measure.sampling import is_sampled
from tablua.record import Call, Fact, Facts, History, Record, reading
from tablua.record.effects import KEYWORDS, LATE, OF_OUTCOME

T = TypeVar("T", bound=Hashable)
FactItems = tuple[tuple[str, Fact], ...]

_REPLAY, _NEEDS_FACTS = -1, -2
_LOOKS = """
select o.verb, o.outcome, o.progress, s.stage, s.stalls,
  iif(s.last_verb = '' and x.n is null and o.n > 1, null, s.last_verb),
  iif(s.last_outcome = '' and x.n is null and o.n > 1, null, s.last_outcome),
  x.was_failing, x.rounds, x.repeats, x.new, x.call is not null, {effects}
from tablua_outcome o
left join tablua_state s on s.task = o.task and s.n = o.n
left join tablua_step x on x.task = o.task and x.n = o.n
where o.task = ? and o.outcome != 'denied'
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


def ask(record: Record, question: Question[T], effects: Collection[str], stride: int = 1) -> Answers[T]:
    """The answer for each step of a record and its attached files, but those denied or cut off.

    With a `stride`, it reads a sample of about one run in so many.
    """
    numbers: dict[T, int] = {}

    def numbered(history: History, call: Call, done: Done) -> int:
        return numbers.setdefault(question(history, call, done), len(numbers))

    askers = {source: _Asker(source, numbered, effects) for source in record.sources}
    runs: list[tuple[Record, str]] = []
    lengths, answers = array("q"), array("q")
    for source, task in _tasks(record):
        if is_sampled(task, stride) and (found := askers[source].answers(task)):
            runs.append((source, task))
            lengths.append(len(found))
            answers.extend(found)
    return Answers(runs, list(numbers), np.repeat(np.arange(len(runs)), lengths), np.array(answers, np.intp))


def lacking(record: Record, effect: str) -> str | None:
    """The facts behind one of the harness's effects, if this one file never gives them."""
    facts, rows = next((found for group, found in _FACTS.items() if effect in group), (None, ""))
    return facts if facts and not record.db.value(f"select exists (select 1 from {rows})") else None


def _tasks(record: Record) -> list[tuple[Record, str]]:
    if record.attached:  # two files may hold the same run, and only its row tells
        return [(source, run.task) for source, run in reading.runs(record)]
    return [(record, task) for task in reading.tasks(record)]


class _Asker:
    """Puts the question to the steps of one file."""

    def __init__(self, source: Record, question: Question[int], effects: Collection[str]) -> None:
        self.source, self.question, self.effects = source, question, frozenset(effects)
        self.listed = [effect for effect in effects if effect not in OF_OUTCOME.values()]
        self.query = _LOOKS.format(effects=", ".join([_HAS_EFFECT] * len(self.listed)) or "0")
        # The row calls store no derived effects, so only a replay shows these in the steps that they wrote.
        self.derived = any(e in KEYWORDS and e not in LATE and not lacking(source, e) for e in self.listed)
        self.answer_to = lru_cache(maxsize=100_000)(self._from_look)

    def answers(self, task: str) -> list[int]:
        """For each step of a run, in the cheapest way that will do."""
        looks = self.source.db.rows(self.query, (*self.listed, task))
        found = list(map(self.answer_to, looks))
        # Facts make many more steps look different, so they are brought in only for a question that reads them.
        if _NEEDS_FACTS in found and (facts := self._steady_facts(task)) is not None:
            found = [self.answer_to(look, facts) for look in looks]
        return list(self._from_replay(task)) if _REPLAY in found or _NEEDS_FACTS in found else found

    def _from_look(self, look: tuple[Any, ...], facts: FactItems | None = None) -> int:
        move, outcome, progress, *before, new, called = look[:12]
        if self.derived and new is None:
            return _REPLAY
        had = self.effects & {OF_OUTCOME.get(outcome, "Step Broken"), *compress(self.listed, look[12:])}
        done = Known(progress=bool(progress), new=new, called=called, effects=had)
        try:
            stand_ins = Before(move, *before).stand_ins(None if facts is None else dict(facts))
            return self.question(*stand_ins, cast(Done, done))
        except Known.UnknownError as unknown:
            return _NEEDS_FACTS if unknown.args == ("facts",) else _REPLAY

    def _steady_facts(self, task: str) -> FactItems | None:
        """A run's facts, or None if they change as it goes."""
        rows = self.source.db.rows("select n, name, value, boolean from tablua_fact where task = ?", (task,))
        if any(n for n, *_ in rows):
            return None
        return tuple((name, bool(value) if boolean else value) for _, name, value, boolean in rows)

    def _from_replay(self, task: str) -> Iterator[int]:
        stored = reading.stored_steps(self.source, task)
        late = {step.n: [keyword for keyword, _ in step.late] for step in stored if step.late}
        history = reading.start(self.source, reading.run_row(self.source, task))
        for step in reading.advance(history, stored):
            if step.outcome not in (None, "denied"):
                had = self.effects & step.effects.union(late.get(step.n, ()))
                done = Done(bool(step.progress), step.new, step.call.key is not None, had)
                yield self.question(history, step.call, done)
