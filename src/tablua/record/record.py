"""The record: one SQLite file, and the calls that write it row by row."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

from tablua.errors import InputError, RecordError
from tablua.record import checks, reading, writing
from tablua.record.checks import place
from tablua.record.database import Database, Source
from tablua.record.effects import exceeds
from tablua.record.history import WAIT_BUDGET, progress_of
from tablua.record.observe import FailingTests, failing_tests, host_effects, observe
from tablua.record.rows import OUTCOMES, Call, Facts, Moves, Outcome, State
from tablua.record.text import as_text, call_key, stored


def open(
    source: Source,
    *,
    changes: Iterable[str] | None = None,
    waits: Iterable[str] | None = None,
    ends: Iterable[str] | None = None,
    readonly: bool = False,
    create: bool = True,
    patience: float = 60,
) -> Record:
    """Opens a record: a path, ":memory:", or the host's own `sqlite3.Connection`.

    `changes`, `waits` and `ends` name the host's kinds of move, and the file remembers them. `patience` is how
    many seconds a write waits for another process to finish its own.
    """
    if (readonly or not create) and isinstance(source, str | os.PathLike) and not os.path.isfile(source):
        raise RecordError(
            f"there is no record at {os.fspath(source)}; check the path (the demo's is --db demo.sqlite), "
            "or make one with 'tablua import' or 'tablua demo'"
        )
    record = Record(Database(source, readonly, patience))
    try:
        record.declare(changes=changes, waits=waits, ends=ends)
    except BaseException:
        record.close()
        raise
    return record


class Record:
    """An open record. Each call is one transaction, and is in the file when it returns."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.attached: dict[str, Record] = {}
        kept = dict(
            db.rows(
                "select key, value from tablua_meta where key in ('changes', 'waits', 'ends', 'wait_budget')"
            )
        )
        self.wait_budget = int(kept.pop("wait_budget", WAIT_BUDGET))
        self.moves = Moves(**{kind: frozenset(json.loads(names)) for kind, names in kept.items()})

    def __repr__(self) -> str:
        return f"<Record in {self.db.name}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for source in reversed(self.sources):
            source.db.close()

    @property
    def sources(self) -> list[Record]:
        """This file, then those attached to it."""
        return [self, *self.attached.values()]

    def attach(self, name: str, path: str | os.PathLike[str]) -> None:
        """Lets the learner and the audit read another record too. It is never written."""
        if checks.name("the attached file's name", name) in self.attached:
            raise InputError(f"a file is already attached as {name!r}; give this one another name")
        self.attached[name] = open(path, readonly=True)

    def declare(self, wait_budget: int | None = None, **kinds: Iterable[str] | None) -> None:
        """Remembers the host's `changes`, `waits` and `ends`, and how many equal polls it will wait for."""
        given = {
            kind: frozenset(checks.names(kind, names)) for kind, names in kinds.items() if names is not None
        }
        fresh: dict[str, Any] = {
            k: sorted(names) for k, names in given.items() if names != getattr(self.moves, k)
        }
        if checks.integer("wait_budget", wait_budget, 1) not in (None, self.wait_budget):
            fresh["wait_budget"] = wait_budget
        if fresh and not self.db.readonly:
            with self.db.write() as sql:
                sql.executemany(
                    "replace into tablua_meta values (?, ?)", [(k, json.dumps(v)) for k, v in fresh.items()]
                )
        self.moves, self.wait_budget = self.moves._replace(**given), wait_budget or self.wait_budget

    def call(
        self, move: str, key: int | None = None, changing: bool | None = None, waiting: bool | None = None
    ) -> Call:
        """A call of `move`, of the kind that the file remembers unless told otherwise."""
        return Call(
            move,
            key,
            move in self.moves.changes if changing is None else bool(changing),
            move in self.moves.waits if waiting is None else bool(waiting),
        )

    def state(
        self, task: str, n: int, *, facts: Facts | None = None, at: str | None = None, **state: Any
    ) -> None:
        """The situation before step `n`: the fields of `State`, and the host's further facts."""
        with place(task, n), self.db.write() as sql:
            key = checks.key(task, n)
            writing.state(sql, key, checks.state(State(), state), at or writing.now())
            if facts:
                writing.facts(sql, key, checks.facts(facts))

    def candidates(self, task: str, n: int, moves: writing.Candidates) -> None:
        """The moves that were open, with any model's numbers for them."""
        with place(task, n), self.db.write() as sql:
            writing.replace_candidates(sql, checks.key(task, n), writing.checked_candidates(moves))

    def predictions(self, task: str, n: int, head: str, ranking: Mapping[str, float]) -> None:
        """A model's probability for each move. One that comes after the decision is not logged."""
        with place(task, n), self.db.write() as sql:
            checked = [
                (checks.name("a move", m), checks.probability(f"p of {m!r}", p) or 0.0)
                for m, p in ranking.items()
            ]
            writing.predictions(sql, checks.key(task, n), checks.name("head", head), checked)

    def decision(
        self,
        task: str,
        n: int,
        chosen: str,
        by: str = "host",
        propensity: float | None = None,
        policy: str = "",
        at: str | None = None,
    ) -> None:
        with place(task, n), self.db.write() as sql:
            who = checks.name("chosen", chosen), checks.name("by", by)
            how = checks.probability("propensity", propensity), checks.word("policy", policy)
            writing.DECISION.add(sql, (*checks.key(task, n), *who, *how, at or writing.now()))

    def action(
        self,
        task: str,
        n: int,
        i: int = 1,
        cmd: object = "",
        *,
        output: object = "",
        exit: int | None = None,
        file_kind: str = "",
        op: str = "",
        target: str = "",
        bytes: int | None = None,
        duration_ms: float | None = None,
    ) -> None:
        """The `i`th thing that step `n` did."""
        with place(task, n):
            row = (
                *checks.key(task, n),
                checks.integer("i", i) or 0,
                *(stored(as_text(cmd)), stored(as_text(output)), checks.exit_code(exit)),
                *(checks.word("file_kind", file_kind), checks.word("op", op), stored(as_text(target))),
                *(checks.integer("bytes", bytes), checks.number("duration_ms", duration_ms)),
            )
            with self.db.write() as sql:
                writing.ACTION.add(sql, row)

    def outcome(
        self,
        task: str,
        n: int,
        verb: str,
        outcome: str | None = None,
        *,
        passed: int | None = None,
        total: int | None = None,
        failing: FailingTests | None = None,
        progress: int | None = None,
        regressed: bool | None = None,
        same_failure: bool = False,
        note: str = "",
    ) -> int:
        """How step `n` ended, with the counts after it. Returns its progress, 1 or 0."""
        with place(task, n), self.db.write() as sql:
            key, (passed, total) = checks.key(task, n), checks.counts(passed, total)
            changing = checks.name("verb", verb) in self.moves.changes
            ended = (
                self._outcome_of(key, verb, passed, total)
                if outcome is None
                else checks.one_of("outcome", outcome, OUTCOMES)
            )
            counts = sql.execute(
                "select passed, total from tablua_state where task = ? and n = ?", key
            ).fetchall()
            before = State("", *counts[0]) if counts else State()
            if checks.flag("progress", progress) is None:
                progress = progress_of(ended, changing, before, passed)
            if checks.flag("regressed", regressed) is None:
                regressed = changing and exceeds(before.passed, passed)
            marks = bool(progress), bool(regressed), bool(checks.flag("same_failure", same_failure))
            names = writing.failing_names(failing_tests(failing))
            writing.OUTCOME.add(sql, (*key, verb, ended, *marks, passed, total, names, stored(as_text(note))))
        return int(marks[0])

    def effect(self, task: str, n: int, keyword: str, arg: str = "") -> None:
        with place(task, n), self.db.write() as sql:
            writing.effects(sql, checks.key(task, n), host_effects([(keyword, arg)]))

    def label(self, task: str, n: int, head: str, value: float, source: str) -> None:
        """A judgement of a step, made in hindsight by `source`, from 0 to 1."""
        with place(task, n), self.db.write() as sql:
            row = checks.name("head", head), checks.probability("value", value), checks.name("source", source)
            sql.execute(
                "replace into tablua_label values (?, ?, ?, ?, ?, ?)",
                (*checks.key(task, n), *row, writing.now()),
            )

    def run(
        self,
        task: str,
        *,
        problem: str | None = None,
        facts: Facts | None = None,
        at: str | None = None,
        **ending: Any,
    ) -> None:
        """How a run ended: `works`, `shipped`, `answered`, `right`, `changed`, `steps`, `cost`, `ending`, `reason`.

        Calling it again adds what has been learned since, such as whether the work holds up.
        """
        with place(task), self.db.write() as sql:
            if not self.db.rows("select 1 from tablua_run where task = ?", (checks.name("task", task),)):
                writing.task(sql, task, checks.word("problem", problem) or task)
            writing.run(sql, task, at or writing.now(), **ending)
            if facts:
                writing.facts(sql, (task, 0), checks.facts(facts))
        self.db.settle()

    def _outcome_of(self, key: writing.Key, verb: str, passed: int | None, total: int | None) -> Outcome:
        """The outcome that a step's actions show, where the host gives none."""
        query = f"select {reading.ACTIONS} from tablua_action where task = ? and n = ?"
        [(cmd, output, code)] = self.db.rows(query, key)
        call = self.call(verb, call_key(verb, cmd) if cmd or output else None)
        result = observe(output or "", output or "", exit=code, passed=passed, total=total)
        return reading.history_of(self, *key).assess(call, result).outcome or "complete"
