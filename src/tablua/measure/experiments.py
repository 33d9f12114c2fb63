"""A/B experiments as the record keeps them: paired ones by their own rows, live ones by their runs' arms."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import count, takewhile
from typing import Any, NamedTuple

from tablua.errors import GateError, InputError
from tablua.gates import Gate, GateSource, find, load
from tablua.harness.gateset import switchable
from tablua.measure.pairs import MARGIN, Evidence, Experiment, Pair, Played, checked_margin
from tablua.measure.playing import Finished, Job
from tablua.plurals import counted
from tablua.record import Record, copying, reading, writing

TIMEOUT = 3600.0

_LIVE = """
select t.arm, g.predicate, t.at, r.task is not null, t.task, r.works, coalesce(r.steps, 0), r.cost,
  exists (select 1 from tablua_hold where task = t.task and gate = ?1 and kind != 'watched'),
  r.ending, r.reason
from tablua_task t join tablua_gate g on g.gateset = t.gateset and g.name = ?1
left join tablua_run r on r.task = t.task
where t.trial = ?1 order by t.id
"""


class Stored(NamedTuple):
    """A row of `tablua_experiment`."""

    id: int
    predicate: str
    problems: str  # their digest, then the name of the `play`
    margin: float
    seed: int

    def pairs(self, record: Record) -> dict[int, Pair]:
        query = (
            "select pair, arm, task, works, steps, cost, fired, error from tablua_arm where experiment = ?"
        )
        runs = {(pair, arm): _played(*rest) for pair, arm, *rest in record.db.rows(query, (self.id,))}
        return {pair: Pair(on, runs[pair, "off"]) for (pair, arm), on in runs.items() if arm == "on"}

    def evidence(self, record: Record, margin: float | None = None) -> Evidence:
        evidence = Evidence(margin or self.margin)
        take_in(evidence, self.pairs(record))
        return evidence


def take_in(evidence: Evidence, pairs: dict[int, Pair]) -> bool:
    """Adds pairs up to the first that is missing, and says if there were any.

    Taking them as they finish would put the quick ones first, and those are not a fair sample.
    """
    ready = list(takewhile(pairs.__contains__, count(len(evidence.pairs) + 1)))
    for number in ready:
        evidence.add(pairs[number])
    return bool(ready)


def begin(
    record: Record, gate: Gate, problems: str, play: str, margin: float, seed: int, restart: bool
) -> Stored:
    """The experiment on this gate and these problems that can be gone on with, or else a new one."""
    with record.db.write() as sql:
        last = next((e for e in _stored(record, gate) if e.problems.split()[0] == problems), None)
        if last and not restart:
            evidence, same_gate = last.evidence(record), _is_text_of(gate, last.predicate)
            decided = evidence.decide()
            if same_gate and (not decided or last.problems == f"{problems} {play}"):
                update = "update tablua_experiment set problems = ?, margin = ?, at = ? where id = ?"
                sql.execute(update, (f"{problems} {play}", margin, writing.now(), last.id))
                return last._replace(margin=margin)
            if evidence.pairs and not decided:
                raise _changed(
                    gate,
                    f"{counted(len(evidence.pairs), 'pair')}",
                    "start afresh with --restart (restart=True)",
                )
        row = (gate.text, f"{problems} {play}", margin, seed)
        sql.execute(
            "insert into tablua_experiment values (null, ?, ?, ?, ?, ?, ?)", (gate.name, *row, writing.now())
        )
        return Stored(sql.lastrowid or 0, *row)


def keep_pair(record: Record, experiment: Stored, runs: Iterable[tuple[Job, Finished]]) -> Pair:
    """Writes both runs of a pair, and what they count as, in one transaction."""
    arms = {}
    with record.db.write() as sql:
        for job, (played, rows) in runs:
            key = (experiment.id, job.pair, job.arm)
            if sql.execute(
                "select 1 from tablua_arm where (experiment, pair, arm) = (?, ?, ?)", key
            ).fetchall():
                raise InputError("another process is playing this experiment; let it finish, and use --jobs")
            task = next(name for name in _names(job.task) if not reading.exists(record, name))
            if rows:
                copying.put(record, rows, task)
            else:
                record.run(task, problem=job.name, ending="error", reason=played.error)
            arms[job.arm] = played._replace(task=task)
            sql.execute("insert into tablua_arm values (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*key, *arms[job.arm]))
    return Pair(**arms)


def require_unchanged(gate: Gate) -> None:
    """A verdict on a gate that has been edited since it was loaded would be taken for one on the new text."""
    if os.path.isfile(gate.file) and find(load(gate.file), gate.name).digest != gate.digest:
        raise _changed(gate, "pairs", "start afresh with --restart (restart=True)")


def verdict(
    record: Record, gates: GateSource, gate: str, margin: float | None = None, timeout: float = TIMEOUT
) -> Experiment:
    """What a gate's latest paired experiment, or its live trial, says so far. It plays nothing.

    Where there are both, "keep" from either comes first, then "retire".
    """
    tried = switchable(load(gates), gate)
    found = list(_results(record, tried, None if margin is None else checked_margin(margin), timeout))
    if found:
        return min(found, key=lambda e: (("keep", "retire", "undecided").index(e.verdict), -e.pairs))
    if _stored(record, tried) or record.db.value("select 1 from tablua_task where trial = ?", (gate,)):
        raise _changed(tried, "runs", "try the new text with --play and --restart, or in more live runs")
    raise InputError(
        f"{record.db.name} has no A/B of the gate {gate!r}; play one with 'tablua gates ab {gate} --play "
        f"module:function', or run your agent with Harness(trial={gate!r})"
    )


def verdicts(record: Record, gates: GateSource) -> list[Experiment]:
    """Every gate's latest paired experiment and its live trial, where it has one under its present text."""
    return [found for gate in load(gates) for found in _results(record, gate, None, TIMEOUT)]


def _results(record: Record, gate: Gate, margin: float | None, timeout: float) -> Iterator[Experiment]:
    if last := next((e for e in _stored(record, gate) if _is_text_of(gate, e.predicate)), None):
        yield last.evidence(record, margin).experiment(gate.name)
    current = cache(partial(_is_text_of, gate))
    every = record.db.rows(_LIVE, (gate.name,))
    if runs := [row for row in every if current(row[1])]:
        result = Evidence(margin or MARGIN, _live_pairs(runs, timeout)).experiment(gate.name, live=True)
        left_out = f" The gate's text changed, so {len(every) - len(runs):,} runs under another are left out."
        yield replace(result, why=result.why + left_out) if len(runs) < len(every) else result


def _live_pairs(rows: list[Any], timeout: float) -> list[Pair]:
    """The first run to start in one arm with the first in the other, and so on.

    They stop short of a run that is still going, since the slow ones may be those that differ.
    """
    overdue = (datetime.now(UTC) - timedelta(seconds=timeout)).strftime("%Y-%m-%dT%H:%M:%SZ")
    arms: dict[str, list[Played]] = {"on": [], "off": []}
    for arm, _, started, ended, task, works, steps, cost, fired, ending, reason in rows:
        if not ended and started > overdue:
            break
        error = (
            "it never ended"
            if not ended
            else reason or f"it ended ({ending}) without saying whether it works"
        )
        arms[arm].append(_played(task, works, steps, cost, fired, error if works is None else ""))
    return list(map(Pair, arms["on"], arms["off"]))


def _stored(record: Record, gate: Gate) -> list[Stored]:
    """The latest first."""
    columns = ", ".join(Stored._fields)
    query = f"select {columns} from tablua_experiment where gate = ? order by at desc, id desc"
    return [Stored(*row) for row in record.db.rows(query, (gate.name,))]


def _played(task: str, works: int | None, steps: int, cost: float | None, fired: int, error: str) -> Played:
    return Played(task, None if works is None else bool(works), steps, cost, bool(fired), error)


def _is_text_of(gate: Gate, text: str) -> bool:
    """Whether `text` does what the gate does now. Its title and reason may differ."""
    try:
        return text == gate.text or [old.digest for old in load(f"{text}\n")] == [gate.digest]
    except GateError:
        return False


def _changed(gate: Gate, kept: str, remedy: str) -> GateError:
    return GateError(
        f"{gate.file}: the text of the gate {gate.name!r} changed during its A/B, so the {kept} in the record "
        f"are kept but say nothing of it; restore the text, or {remedy}"
    )


def _names(task: str) -> Iterator[str]:
    yield task
    yield from (f"{task}#{attempt}" for attempt in count(2))
