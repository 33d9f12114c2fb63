"""Finds the run that an event belongs to: one for each turn of the user's, and one for each subagent."""

from __future__ import annotations

from typing import NamedTuple

from tablua.harness import Harness, Run
from tablua.record import Record

# A run keeps its prompt's id under this key for as long as its turn lasts.
_PROMPT = "claude-code prompt"

_LASTING = f"""
select name, task, value, (select ending from tablua_run r where r.task = t.task)
from tablua_task t cross join tablua_kept using (task)
where key = '{_PROMPT}' and (name = ?1 or name between ?1 || '/' and ?1 || '0')
"""
_FORGET = "delete from tablua_kept where task = ? and key glob 'claude-code *'"


class Turn(NamedTuple):
    """A turn that is not over. Its run may have an `ending` already: stuck or interrupted."""

    name: str
    task: str
    prompt: str
    ending: str | None


def lasting(record: Record, session: str) -> list[Turn]:
    """Those of the session's own agent, which has the session's name, and of its subagents."""
    found = [Turn(*row) for row in record.db.rows(_LASTING, (session,))]
    return [turn for turn in found if turn.name == session or turn.name.startswith(f"{session}/")]


def join(harness: Harness, session: str, name: str, prompt: str, model: str) -> Run:
    """The run of the turn that lasts, or else a new one. Of processes that start together, one makes it."""
    with harness.record.db.write() as sql:
        for turn in lasting(harness.record, session):
            if turn.name == name:
                sql.execute("delete from tablua_run where task = ?", (turn.task,))  # it goes on after all
                return harness.start(name, resume=True)
        run = harness.start(name, problem=session, facts={"agent": model} if model else {})
        run.keep(_PROMPT, prompt)
        return run


def close(record: Record, turn: Turn, ending: str | None, reason: str) -> None:
    """Ends a turn, and its run unless that has an ending. With no `ending`, it is the run's own."""
    with record.db.write() as sql:
        mine = sql.execute(_FORGET, (turn.task,)).rowcount  # none if another process has ended it
        if mine and not turn.ending:
            harness = Harness(record, None, mode="off", short_lived=True)
            harness.start(turn.name, resume=True).end(ending=ending, reason=reason)
