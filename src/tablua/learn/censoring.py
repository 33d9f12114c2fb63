"""Keeps stopped runs from biasing what is learned about success.

Nobody knows how a stopped run would have ended. Counting it as failed would prove every stop right, and
leaving it out would hide the successes that stopping loses. So a few runs, drawn by lot, are spared, and
each run that went on past the advice stands in for its share of those that did not.
"""

from __future__ import annotations

from tablua.learn.heads import STOP
from tablua.record import Record, RunRow
from tablua.record.text import digest

SPARE_ONE_IN = 20
_HEAVIEST = 3 * SPARE_ONE_IN  # room for a lot that spares few, without letting one run outweigh the record

# Each finished run that was to be stopped, and whether it went on to its own end.
_ADVISED = """
select task, ending is not 'stopped'
  and (works is 1 or exists (select 1 from tablua_outcome o where o.task = r.task and o.n >= first))
from (select task, min(n) as first from tablua_label where head = 'stop' group by task)
join tablua_run r using (task)
"""


class Weights:
    """How many runs each finished run of a file stands for."""

    def __init__(self, source: Record) -> None:
        self._source = source
        self._advised: dict[str, bool] | None = None

    def of(self, run: RunRow) -> float:
        query = "select 1 from tablua_label where task = ? and head = ?"
        if run.ending == "stopped" or not self._source.db.value(query, (run.task, STOP)):
            return float(run.ending != "stopped")
        if self._advised is None:
            self._advised = dict(self._source.db.rows(_ADVISED))
        went_on = self._advised.get(run.task)
        return min(len(self._advised) / sum(self._advised.values()), _HEAVIEST) if went_on else 0.0


def advise(record: Record, task: str, n: int) -> bool:
    """Notes that a run is to be stopped before step `n`. False if it is spared instead."""
    if record.db.readonly or record.db.value("select 1 from tablua_run where task = ?", (task,)):
        return True
    query = "select value from tablua_label where task = ? and head = ?"
    noted = record.db.value(query, (task, STOP))
    if noted is None:
        drawn = digest(task) % SPARE_ONE_IN == 0
        # The lot begins once enough runs have been stopped for one to stand in for them.
        noted = not (drawn and sum(not on for _, on in record.db.rows(_ADVISED)) >= SPARE_ONE_IN)
        record.label(task, n, STOP, float(noted), "learner")
    return bool(noted)
