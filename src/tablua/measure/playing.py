"""Plays one run of an A/B in a record of its own, wherever it is sent, and gives back its rows."""

from __future__ import annotations

import inspect
import sqlite3
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from functools import lru_cache, partial
from importlib import import_module
from typing import Any, NamedTuple

from tablua.errors import described
from tablua.gates import Gate, conditions, load
from tablua.gates.gate import gherkin_of
from tablua.harness import Harness, Run
from tablua.measure.limits import Overdue, within
from tablua.measure.pairs import Played
from tablua.record import Record, copying
from tablua.record import open as open_record
from tablua.record.copying import RunRows
from tablua.record.text import stored

Play = Callable[[Run, Any], object]


class Gates(tuple[Gate, ...]):
    """Gates that cross to another process as their Gherkin, with the modules that register its phrases."""

    def __reduce__(self) -> tuple[Any, ...]:
        modules = {getattr(phrase.test, "__module__", "__main__") for phrase in conditions.PHRASES.values()}
        return _loaded, (gherkin_of(self), tuple(sorted(modules)))


class Setting(NamedTuple):
    """What every run of an experiment is given."""

    play: Play
    gates: Gates
    gate: str
    blank: bytes
    mode: str
    timeout: float
    head: str | None = None


class Job(NamedTuple):
    pair: int
    arm: str
    task: str
    name: str  # of the problem
    problem: object


class Finished(NamedTuple):
    played: Played
    rows: RunRows | None  # None if they were lost with their worker


def blank_copy(record: Record) -> bytes:
    """A record with no runs, that knows the host's kinds of move and what the learner knew until now."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        blank = open_record(connection)
        blank.declare(record.wait_budget, **record.moves._asdict())
        copying.insert(blank, "fit", record.db.dicts("select * from tablua_fit"))
        return zlib.compress(connection.serialize(), 1)


def play_one(setting: Setting, job: Job) -> Finished:
    """No other run's rows are within its reach, so the arms cannot learn from each other."""
    with closing(sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)) as connection:
        connection.deserialize(zlib.decompress(setting.blank))
        with Harness(connection, setting.gates, mode=setting.mode, head=setting.head, frozen=True) as harness:
            on, off = ([setting.gate], []) if job.arm == "on" else ([], [setting.gate])
            run = harness.start(job.task, problem=job.name, on=on, off=off)
            error = _attempt(setting, run, job.problem)
            if not run.ending:
                run.end(ending="error" if error else None, reason=error)
            rows = copying.take(harness.record, run.task)
            if rows.run.works is None:
                error = error or "play did not say whether the run works; end it with run.end(works=...)"
            works, fired = None if error else rows.run.works, setting.gate in run.fired
            steps = rows.tables["run"][0]["steps"] or 0
            return Finished(Played(job.task, works, steps, rows.run.cost, fired, error), rows)


def lost(job: Job, error: BaseException) -> Finished:
    return Finished(Played(job.task, None, 0, None, False, _described(error)), None)


def _attempt(setting: Setting, run: Run, problem: object) -> str:
    """Why the run crashed, if it did."""
    try:
        within(setting.timeout, partial(_call, setting.play, run, problem))
    except Overdue:
        return f"play did not return in {setting.timeout:g} s; raise the timeout if it needs longer"
    except (Exception, SystemExit) as error:
        return _described(error)
    return ""


def _call(play: Play, run: Run, problem: object) -> None:
    if inspect.iscoroutine(playing := play(run, problem)):
        import asyncio

        asyncio.run(playing)


def _described(error: BaseException) -> str:
    return stored(described(error), 500)


@lru_cache(maxsize=8)
def _loaded(gherkin: str, modules: tuple[str, ...]) -> Gates:
    for module in modules:
        with suppress(ImportError):  # if the gates do need it, reading them says so
            import_module(module)
    return Gates(load(gherkin))
