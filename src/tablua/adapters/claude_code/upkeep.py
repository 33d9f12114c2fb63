"""What follows a turn: the fit is brought up to date, and the turn's snapshots are dropped.

Claude Code waits for its hook, so whatever would take long is left to a process of its own.
"""

from __future__ import annotations

import gc
import os
import signal
import time

from tablua import learn
from tablua.record import Record, snapshots
from tablua.record import open as open_record

_QUICK = 200  # steps whose snapshots are dropped in no time
_LIMIT = 300  # seconds, after which that process is ended and another may take its place

# The claim belongs to no run. It is had by writing the time, if no recent time is there.
_CLAIM = f"""
insert into tablua_kept values ('', 'claude-code upkeep', ?1)
on conflict do update set value = ?1 where abs(?1 - value) > {_LIMIT}
"""
_RELEASE = "delete from tablua_kept where task = '' and key = 'claude-code upkeep'"


def after_turn(record: Record, learns: bool) -> None:
    """The last thing done with `record`, which it may close."""
    path = record.db.path if hasattr(os, "fork") else None
    if _keep_up(record, learns, patient=not path) or not path:
        return
    record.close()
    if os.fork() == 0:
        try:
            _detach()
            with open_record(path) as own:
                _keep_up_alone(own, learns)
        finally:
            os._exit(0)


def _keep_up(record: Record, learns: bool, patient: bool) -> bool:
    """Tells whether all is done. Unless `patient`, it does only what is quick."""
    if tidy := patient or sum(snapshots.spent(record).values()) <= _QUICK:
        snapshots.drop_spent(record)
    return (not learns or learn.Learner(record, deferred=True).run_ended(patient)) and tidy


def _keep_up_alone(record: Record, learns: bool) -> None:
    """One process at a time. What comes up meanwhile is left to the end of the next turn."""
    with record.db.write() as sql:
        if not sql.execute(_CLAIM, (int(time.time()),)).rowcount:
            return
    try:
        _keep_up(record, learns, patient=True)
    finally:
        with record.db.write() as sql:
            sql.execute(_RELEASE)


def _detach() -> None:
    """Lets go of Claude Code's pipes and signals, and gives way to its work."""
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    os.nice(10)
    signal.alarm(_LIMIT)
    gc.enable()
