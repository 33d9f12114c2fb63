"""The harness: a record, its gates and its learner, from which runs are started."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import partial
from sqlite3 import Cursor
from typing import TYPE_CHECKING, Any, Self

from tablua.gates import GateSource, load
from tablua.harness import pending
from tablua.harness.gateset import GateSet, parse_once, switchable
from tablua.harness.journal import Journal
from tablua.harness.run import Run
from tablua.harness.steering import Steering
from tablua.record import Facts, History, Record, checks, reading, snapshots, writing
from tablua.record import open as open_record
from tablua.record.database import Source

if TYPE_CHECKING:
    from tablua.learn import Learner

Names = tuple[str, ...]

_RESUMABLE = (None, "interrupted", "error", "out of budget")
_GATESET = """
select coalesce((select gateset from tablua_switch where task = ?1 order by n desc limit 1),
                (select gateset from tablua_task where task = ?1), '')
"""
_SWITCHES = "select name, state from tablua_gate where gateset = ?1 and ?1 != '' and retired_by is null"


class Harness:
    """Gates, ranks and records the runs of an agent. One harness serves any number of runs and threads.

    `gates` is a file, a built-in set's name, Gherkin text, a list of those, or None. `changes`, `waits` and
    `ends` name the host's kinds of move. `trial` names a gate to switch on or off at random in each run.
    A `frozen` harness ranks by the stored fit and learns nothing more.
    `short_lived` is for a process that handles one event: it never fits while deciding, and leaves runs open.
    """

    def __init__(
        self,
        record: Source | Record = "agent.sqlite",
        gates: GateSource = "general",
        *,
        changes: Iterable[str] | None = None,
        waits: Iterable[str] | None = None,
        ends: Iterable[str] | None = None,
        wait_budget: int | None = None,
        mode: str = "evidence",
        model: Any = "local",
        head: str | None = None,
        explore: float = 0.0,
        seed: int | None = None,
        trial: str | None = None,
        frozen: bool = False,
        short_lived: bool = False,
    ) -> None:
        # Before the file is made, so that a bad gate leaves none.
        self.gates = () if short_lived else load(gates)
        self._owns_record = not isinstance(record, Record)
        self.record = record if isinstance(record, Record) else open_record(record)
        self._short_lived = short_lived
        self.open_runs: dict[Run, None] = {}  # until they end or pause
        self._gatesets: dict[tuple[Names, Names], GateSet] = {}
        try:
            if short_lived:
                self.gates = load(gates, partial(parse_once, self.record))
            self.trial = switchable(self.gates, trial).name if trial else ""
            self.steering = Steering(
                self.record,
                mode=mode,
                model=model,
                head=head,
                explore=explore,
                seed=seed,
                deferred=short_lived,
                frozen=frozen,
            )
            self.record.declare(wait_budget, changes=changes, waits=waits, ends=ends)
        except BaseException:
            if self._owns_record:
                self.record.close()
            raise

    @property
    def learner(self) -> Learner:
        return self.steering.learner

    def start(
        self,
        name: str,
        *,
        problem: str | None = None,
        facts: Facts | None = None,
        off: Iterable[str] = (),
        on: Iterable[str] = (),
        resume: bool = False,
    ) -> Run:
        """Starts a run. A name that has been used gives a new run of the same problem: "name#2", and so on.

        `resume` goes on with the latest run of that name, if it is unfinished. `off` and `on` switch gates
        for this run alone.
        """
        with checks.place(name), self.record.db.write() as sql:
            off, on, known = checks.names("off", off), checks.names("on", on), checks.facts(facts or {})
            if resume and (task := self.unfinished(name)):
                run = self._resumed(task, known, off, on)
            else:
                run = self._fresh(sql, name, checks.word("problem", problem), known, off, on)
            run.gates.write(sql)
        self.open_runs[run] = None
        return run

    def unfinished(self, name: str) -> str | None:
        """The task that `resume=True` would go on with: one with no ending, or one that was cut short."""
        task = self._latest(name)[0]
        row = reading.run_row(self.record, task)
        return (
            task if reading.exists(self.record, task) and row.ending in _RESUMABLE and not row.works else None
        )

    def close(self) -> None:
        """Ends the runs that are still open as interrupted, and closes the record if the harness opened it."""
        try:
            for run in [] if self._short_lived else list(self.open_runs):
                run.end(ending="interrupted", reason="the harness was closed")
            self.steering.close()
        finally:
            if self._owns_record:
                self.record.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        for run in list(self.open_runs) if error and not self._short_lived else []:
            run.__exit__(kind, error, trace)
        self.close()

    def _fresh(self, sql: Cursor, name: str, problem: str, facts: Facts, off: Names, on: Names) -> Run:
        trial = self.trial if self.trial not in off + on else ""
        arm = trial and ("on" if os.urandom(1)[0] & 1 else "off")
        gates = self._gateset((*off, trial) if arm == "off" else off, (*on, trial) if arm == "on" else on)
        task, attempt = self._unused(name)
        earlier = "select problem from tablua_task where name = ? order by attempt limit 1"
        problem = problem or self.record.db.value(earlier, (name,)) or name
        writing.task(sql, task, problem, "", gates.id, trial, arm, writing.now(), (name, attempt))
        writing.facts(sql, (task, 0), facts)
        history = History(self.record.wait_budget)
        history.facts.update(facts)
        return Run(self, Journal(self.record, task, history), gates)

    def _resumed(self, task: str, facts: Facts, off: Names, on: Names) -> Run:
        # It keeps the switches that it was started with, and so its arm in a trial.
        gateset = self.record.db.value(_GATESET, (task,))
        was = dict(self.record.db.rows(_SWITCHES, (gateset,)))
        free = [gate for gate in self.gates if not gate.fixed and gate.name not in off + on]
        off += tuple(gate.name for gate in free if was.get(gate.name) == "off")
        on += tuple(gate.name for gate in free if was.get(gate.name) == "on" and gate.state == "watching")

        read = snapshots.history_of if self._short_lived else reading.history_of
        journal, gates = Journal(self.record, task, read=read), self._gateset(off, on)
        with journal.write() as sql:
            sql.execute("delete from tablua_run where task = ?", (task,))
            if not self._short_lived:  # there, another process may be about to end these calls
                pending.cut_off(sql, journal)
            if journal.news(facts):
                journal.note(sql, facts)
            if gates.id != gateset:
                sql.execute("replace into tablua_switch values (?, ?, ?)", (*journal.key, gates.id))
        return Run(self, journal, gates)

    def _gateset(self, off: Names, on: Names) -> GateSet:
        if (off, on) not in self._gatesets:
            self._gatesets[off, on] = GateSet(self.gates, off, on)
        return self._gatesets[off, on]

    def _latest(self, name: str) -> tuple[str, int]:
        query = "select task, attempt from tablua_task where name = ? order by attempt desc limit 1"
        rows = self.record.db.rows(query, (checks.name("the run's name", name),))
        return rows[0] if rows else (name, 1)

    def _unused(self, name: str) -> tuple[str, int]:
        task, attempt = self._latest(name)
        while reading.exists(self.record, task):
            attempt += 1
            task = f"{name}#{attempt}"
        return task, attempt
