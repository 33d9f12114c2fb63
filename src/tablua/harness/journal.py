"""Writes one run's steps as rows, and keeps its history in step with the file."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from sqlite3 import Cursor
from typing import Any, NamedTuple

from tablua.record import Call, Facts, History, Record, Result, State, Step, checks, effects, reading, writing
from tablua.record.text import as_text, stored

_LATEST = """
select max(coalesce((select max(n) from tablua_decision where task = ?1), 0),
           coalesce((select max(n) from tablua_outcome where task = ?1), 0))
"""


class Entry(NamedTuple):
    """What is written of a step beside its call and result. Texts are in their stored form."""

    cmd: str = ""
    output: str = ""
    by: str = "host"
    propensity: float | None = 1.0
    policy: str = ""
    tokens_in: int | None = None
    tokens_out: int | None = None
    duration_ms: float | None = None
    call_id: str | None = None
    at: str | None = None

    def checked(self) -> Entry:
        return self._replace(
            by=checks.name("by", self.by),
            propensity=checks.probability("propensity", self.propensity),
            tokens_in=checks.integer("tokens_in", self.tokens_in),
            tokens_out=checks.integer("tokens_out", self.tokens_out),
            duration_ms=checks.number("duration_ms", self.duration_ms),
            policy=checks.word("policy", self.policy),
            at=checks.word("at", self.at) or None,
            call_id=checks.word("call_id", self.call_id) or None,
        )


class Journal:
    """`with journal.write() as sql:` is a transaction, in which `history` is that of the file."""

    def __init__(
        self,
        record: Record,
        task: str,
        history: History | None = None,
        clock: Callable[[], str | None] = writing.now,
        read: Callable[[Record, str], History] = reading.history_of,
    ) -> None:
        self.record, self.task, self._clock, self._read = record, task, clock, read
        self._history = history
        self._written: State | None = None  # the state row of the coming step, if that is known to be there

    @property
    def history(self) -> History:
        if self._history is None:
            self._history, self._written = self._read(self.record, self.task), None
        return self._history

    @property
    def key(self) -> writing.Key:
        """That of the coming step."""
        return self.task, self.history.n + 1

    def write(self) -> Journal:
        return self

    def __enter__(self) -> Cursor:
        sql = self.record.db.write().__enter__()
        try:
            # Another process may have added to this run, or a transaction around ours been rolled back.
            if self._history and self._history.n != self.record.db.value(_LATEST, (self.task,)):
                self._history = None
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return sql

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        history, self._history = self._history, None  # read again, unless the rows do go in
        self.record.db.__exit__(kind, error, trace)
        if error is None:
            self._history = history

    def preview(self, facts: Facts | None, state: Mapping[str, Any]) -> History:
        """The history as `note` would leave it."""
        history, coming = self.history, self._state_with(state)
        if coming == history.state and not facts:
            return history
        return history.assuming(coming, dict(checks.facts(facts or {})))

    def note(self, sql: Cursor, facts: Facts | None = None, at: str | None = None, **state: Any) -> None:
        """Writes the state before the coming step, with what the host adds to it."""
        history = self.history
        history.state = self._state_with(state)
        if history.state is not self._written:
            writing.state(sql, self.key, history.state, at or self._clock())
            self._written = history.state
        if fresh := self.news(facts):
            writing.facts(sql, self.key, fresh)
            history.facts.update(fresh)

    def news(self, facts: Facts | None) -> Facts:
        """Those of `facts` that the run does not have already."""
        known = self.history.facts
        return (
            {k: value for k, value in checks.facts(facts).items() if known.get(k) != value} if facts else {}
        )

    def append(self, sql: Cursor, call: Call, result: Result | None, entry: Entry) -> Step:
        """Writes the coming step. With no result, it is a step that was cut off."""
        history, key = self.history, self.key
        step = history.assess(call, result)
        at = entry.at or self._clock()
        self.note(sql, at=at)
        self.look_back(sql, call.move if step.outcome != "denied" else "")
        writing.DECISION.add(sql, (*key, call.move, entry.by, entry.propensity, entry.policy, at))
        if entry.cmd or entry.output or step.result.exit is not None or entry.duration_ms is not None:
            action = (entry.cmd, entry.output, step.result.exit, "", "", "", None, entry.duration_ms)
            writing.ACTION.add(sql, (*key, 1, *action))
        if step.outcome:
            writing.OUTCOME.add(sql, (*key, *_outcome_row(step), ""))
            writing.effects(sql, key, step.details)
        extras = entry.tokens_in, entry.tokens_out, entry.call_id
        writing.STEP.add(sql, (*key, *writing.step_columns(history, step), *extras))
        history.add(step)
        return step

    def look_back(self, sql: Cursor, move: str = "") -> None:
        """Gives the last step the effects that only the coming stage and move show."""
        history = self.history
        if history.last and (late := list(effects.late(history.last, history.state.stage, move))):
            writing.effects(sql, (self.task, history.last.n), late)

    def files(self, sql: Cursor, n: int, sizes: Mapping[str, int]) -> None:
        """An action for each file that step `n` wrote."""
        for i, (path, size) in enumerate(sizes.items(), 2):
            target = stored(checks.name("a file's path", as_text(path)))
            kind = target.rpartition(".")[2] if "." in target.rpartition("/")[2] else ""
            row = ("", "", None, kind, "write_file", target, checks.integer("a file's size", size), None)
            writing.ACTION.add(sql, (self.task, n, i, *row))

    def opinions(self, sql: Cursor, opinions: Mapping[str, str | float]) -> None:
        """A model's answers about the coming step: `cause` has a column, and any other a row."""
        for name, answer in opinions.items():
            if name == "cause":
                self.note(sql, cause=answer)
            else:
                value = (
                    (None, stored(answer)) if isinstance(answer, str) else (checks.number(name, answer), "")
                )
                row = (*self.key, checks.name("an opinion's name", name), *value)
                sql.execute("replace into tablua_feature values (?, ?, ?, ?, ?)", row)

    def _state_with(self, given: Mapping[str, Any]) -> State:
        fields = dict(given)
        stage = fields.pop("stage", None)
        state = self.history.state if stage is None else self.history.in_stage(checks.word("stage", stage))
        return checks.state(state, fields) if fields else state


def _outcome_row(step: Step) -> tuple[object, ...]:
    result = step.result
    marks = ("Regressed" in step.effects, "Same Failure" in step.effects)
    names = writing.failing_names(result.failing)
    return (step.move, step.outcome, step.progress, *marks, result.passed, result.total, names)
