"""The history before a step, for a caller that names the step and holds no history of its own."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

from tablua.learn.heads import WHOLE_RUN
from tablua.record import Facts, History, Record, checks, reading
from tablua.record.reading import StoredStep

_RUNS = 256
_WATCHED = 4  # steps of a run that are watched for a change


class _Read(NamedTuple):
    history: History
    next: int
    watched: list[tuple[int, StoredStep | None]]  # steps that may yet change, as they were read


class Situations:
    """Keeps the histories of recent runs, so that a step deep in a run reads only the rows that are new."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.lock = threading.RLock()  # held while a history is read, since the next call moves it on
        self._runs: dict[str, _Read] = {}

    def before(
        self, task: str | None, n: int | None, facts: Facts | None, state: Mapping[str, Any]
    ) -> History:
        """State comes from `state`, then from the step's own row, then from the run's earlier rows."""
        history = History(self.record.wait_budget) if task is None else self._history(task, n)
        stage = state.get("stage")
        carried = history.state if stage is None else history.in_stage(checks.word("stage", stage))
        given = checks.state(carried, state) if state else carried
        view = history.assuming(given, dict(checks.facts(facts)) if facts else None)
        if n is not None:
            view.n = max(n - 1, 0)
        return view

    def _history(self, task: str, n: int | None) -> History:
        read = self._runs.pop(task, None)
        if read is None or not self._stands(read, task, n):
            read = _Read(reading.start(self.record, reading.run_row(self.record, task)), 0, [])
        steps = reading.stored_steps(self.record, task, read.next, WHOLE_RUN if n is None else n)
        own = [steps.pop()] if steps and (steps[-1].call is None if n is None else steps[-1].n == n) else []
        list(reading.advance(read.history, steps))
        self._runs[task] = _Read(read.history, steps[-1].n + 1, self._watched(read, steps)) if steps else read
        if len(self._runs) > _RUNS:
            del self._runs[next(iter(self._runs))]
        if not own:
            return read.history

        # The step's own row may still change, so it goes into a view and not into what is kept.
        view = read.history.assuming(read.history.state)
        list(reading.advance(view, own, n))
        return view

    def _stands(self, read: _Read, task: str, n: int | None) -> bool:
        """Whether what was read is still the run's start, and ends before step `n`."""
        if read.next == 0 or (n is not None and n < read.next):
            return False
        return all(
            reading.stored_steps(self.record, task, step, step) == ([was] if was else [])
            for step, was in read.watched
        )

    def _watched(self, read: _Read, steps: list[StoredStep]) -> list[tuple[int, StoredStep | None]]:
        """Steps with no outcome or no rows yet, as parallel calls leave, and the last if a host may roll it back."""
        found, last = {stored.n: stored for stored in steps}, steps[-1]
        skipped = [n for n in range(max(read.next, last.n - _WATCHED, 1), last.n) if n not in found]
        known = [*read.watched, *dict.fromkeys(skipped).items(), *found.items()]
        watched = [(n, stored) for n, stored in known if stored is None or stored.result is None]
        if self.record.db.borrowed and last.result:
            watched.append((last.n, last))
        return watched[-_WATCHED:]
