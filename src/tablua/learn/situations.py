"""The history before a step, for a caller that names the step and holds no history of its own."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

from tablua.record import Facts, History, Record, checks, reading

_RUNS = 256


class Situations:
    """Keeps the histories of recent runs, so that a step deep in a run reads only the rows that are new."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.lock = threading.RLock()  # held while a history is read, since the next call moves it on
        self._runs: dict[str, tuple[History, int]] = {}

    def before(
        self, task: str | None, n: int | None, facts: Facts | None, state: Mapping[str, Any]
    ) -> History:
        """State comes from `state`, then from the step's own row, then from the run's earlier rows."""
        history = History(self.record.wait_budget) if task is None else self._history(task, n)
        stage = state.get("stage")
        carried = history.state if stage is None else history.in_stage(checks.word("stage", stage))
        view = history.assuming(checks.state(carried, state), dict(checks.facts(facts or {})))
        if n is not None:
            view.n = max(n - 1, 0)
        return view

    def _history(self, task: str, n: int | None) -> History:
        history, first = self._runs.pop(task, (None, 0))
        if history is None or (n is not None and n < first) or not first:
            history, first = reading.start(self.record, reading.run_row(self.record, task)), 0
        steps = [s for s in reading.stored_steps(self.record, task, first) if n is None or s.n <= n]

        # Only steps whose rows can no longer change are kept for the next call.
        settled = 0
        while settled < len(steps) and steps[settled].result and steps[settled].n != n:
            settled += 1
        for step in reading.advance(history, steps[:settled]):
            first = step.n + 1
        rest = steps[settled:]
        if not any(stored.result and stored.n != n for stored in rest):
            self._runs[task] = history, first
            history = history.assuming(history.state)
            if len(self._runs) > _RUNS:
                del self._runs[next(iter(self._runs))]
        elif len(rest) > _RUNS:  # that step was cut off for good
            for step in reading.advance(history, rest[:-1]):
                first = step.n + 1
            self._runs[task] = history, first
            return self._history(task, n)
        for _ in reading.advance(history, rest, n):
            pass
        return history
