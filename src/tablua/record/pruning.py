"""Drops the text of old runs, or the runs themselves. Nothing is dropped unless this is called."""

from __future__ import annotations

import time
from sqlite3 import Cursor
from typing import NamedTuple

from tablua.record import checks, copying, reading
from tablua.record.record import Record


class Plan(NamedTuple):
    """What a pruning would drop."""

    whole_runs: bool
    tasks: list[str]
    steps: int
    characters: int


_OTHERS = "select 1 from sqlite_master where tbl_name not like 'tablua%' and tbl_name not like 'sqlite%'"
_ENDED = """
select task, at, (select count(*) from tablua_outcome o where o.task = r.task),
  (select total(length(cmd) + length(output)) from tablua_action a where a.task = r.task)
  + (select total(length(note)) from tablua_outcome o where o.task = r.task)
from tablua_run r order by rowid
"""


def plan(record: Record, *, older_than_days: float = 0, keep_last: int = 0, whole_runs: bool = False) -> Plan:
    """The runs that ended at least that long ago, less the latest `keep_last`. One with no ending is kept."""
    checks.number("the age in days", older_than_days)
    cutoff = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(max(time.time() - older_than_days * 86400, 0)))
    ended = record.db.rows(_ENDED)
    old = [
        (task, steps, int(characters))
        for task, at, steps, characters in ended[: max(len(ended) - keep_last, 0)]
        if (not older_than_days or (at and at <= cutoff)) and (whole_runs or characters)
    ]
    return Plan(whole_runs, [run[0] for run in old], sum(run[1] for run in old), sum(run[2] for run in old))


def prune(record: Record, plan: Plan) -> None:
    """Carries out a plan, and gives the space back. Without its text a step still serves gates and the learner."""
    if not record.db.borrowed:
        record.db.rows("pragma secure_delete = on")
    for start in range(0, len(plan.tasks), 100):
        with record.db.write() as sql:
            for task in plan.tasks[start : start + 100]:
                if not record.db.rows("select 1 from tablua_run where task = ?", (task,)):
                    continue  # resumed since the plan was made
                if plan.whole_runs:
                    copying.delete(sql, task)
                else:
                    _drop_text(record, sql, task)
    with record.db.write() as sql:
        sql.execute("delete from tablua_fit")  # a fit marks its place by rowids, which a vacuum may renumber
    # In a file that has the host's tables too, a vacuum would renumber their rows.
    if not record.db.rows(_OTHERS):
        record.db.rows("vacuum")
    record.db.settle()


def _drop_text(record: Record, sql: Cursor, task: str) -> None:
    copying.insert(record, "step", copying.missing_digests(record, reading.run_row(record, task)))
    sql.execute("update tablua_action set cmd = '', output = '' where task = ?", (task,))
    sql.execute("update tablua_outcome set note = '' where task = ?", (task,))
