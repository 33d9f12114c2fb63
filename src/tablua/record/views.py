"""The record as a person reads it: a line for each run, and everything about one run's steps."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

from tablua.record import reading
from tablua.record.record import Record
from tablua.record.rows import Ending, Facts, Failing, RunRow, Step

Candidates = dict[str, dict[str, float]]  # each move's numbers: the decider's, then each head's


class RunSummary(NamedTuple):
    task: str
    problem: str
    agent: str
    steps: int
    cost: float | None
    ending: Ending | None  # None while the run goes on, or if it was killed
    reason: str
    works: bool | None


class Held(NamedTuple):
    move: str
    gate: str
    kind: str  # withheld from an offer, refused, watched, or overridden by a person


class StepDetail(NamedTuple):
    """`stalls` is the count before the step, as in `tablua_state`; `passed` and `total` are those after it."""

    n: int
    stage: str
    stalls: int
    move: str
    by: str
    propensity: float | None
    cmd: str
    output: str
    exit: int | None
    files: list[str]
    outcome: str | None
    progress: int | None
    passed: int | None
    total: int | None
    failing: tuple[Failing, ...]
    cost: float | None
    effects: list[str]
    holds: list[Held]
    candidates: Candidates


class RunDetail(NamedTuple):
    run: RunSummary
    facts: Facts
    gates: dict[str, str]  # on, off or watching
    steps: list[StepDetail]
    last_holds: list[Held]  # of an offer that no step followed
    under_way: list[tuple[str, str]]  # the move and command of each call that has not ended


_GATES = "select name, state from tablua_gate where gateset = ? order by rowid"
_TOTALS = """
select max((select count(*) from tablua_decision where task = ?1),
           (select count(*) from tablua_outcome where task = ?1)),
       (select sum(cost) from tablua_step where task = ?1)
"""


def summary(record: Record, run: RunRow) -> RunSummary:
    [(steps, cost)] = record.db.rows(_TOTALS, (run.task,))
    agent = str(run.facts.get("agent", ""))
    cost = cost if run.cost is None else run.cost
    return RunSummary(run.task, run.problem, agent, steps, cost, run.ending, run.reason, run.works)


def detail(record: Record, task: str) -> RunDetail:
    reading.require(record, task)
    with record.db.snapshot():
        run = reading.run_row(record, task)
        by_step: dict[int, dict[str, list[dict[str, Any]]]] = defaultdict(dict)
        for table in ("decision", "action", "effect", "hold"):
            for row in record.db.dicts(f"select * from tablua_{table} where task = ?", (task,)):
                by_step[row["n"]].setdefault(table, []).append(row)
        candidates = _candidates(record, task)
        steps = [
            _step(step, history.state.stalls, by_step[step.n], candidates[step.n])
            for history, step in reading.replay(record, run)
        ]
        after = steps[-1].n + 1 if steps else 1
        return RunDetail(
            run=summary(record, run),
            facts=run.facts,
            gates=dict(record.db.rows(_GATES, (run.gateset,))) if run.gateset else {},
            steps=steps,
            last_holds=_holds(by_step[after]),
            under_way=record.db.rows(
                "select move, cmd from tablua_pending where task = ? order by rowid", (task,)
            ),
        )


def _candidates(record: Record, task: str) -> defaultdict[int, Candidates]:
    """By step. These are most of a run's rows, so only the columns that are shown are read."""
    found: defaultdict[int, Candidates] = defaultdict(dict)
    query = "select n, move, jev_p, p_progress, p_ship from tablua_candidate where task = ?"
    for n, move, decider, progress, ship in record.db.rows(query, (task,)):
        numbers = (("decider", decider), ("progress", progress), ("ship", ship))
        found[n][move] = {name: p for name, p in numbers if p is not None}
    query = "select n, move, head, p from tablua_prediction where task = ?"
    for n, move, head, p in record.db.rows(query, (task,)):
        found[n].setdefault(move, {})[head] = p
    return found


def _step(
    step: Step, stalls: int, rows: dict[str, list[dict[str, Any]]], candidates: Candidates
) -> StepDetail:
    [decision], actions = rows.get("decision", [{}]), rows.get("action", [])
    recorded = [row["keyword"] for row in rows.get("effect", []) if row["keyword"]]
    return StepDetail(
        n=step.n,
        stage=step.stage,
        stalls=stalls,
        move=step.move,
        by=decision.get("by", ""),
        propensity=decision.get("propensity"),
        cmd="\n".join(action["cmd"] for action in actions if action["cmd"]),
        output="\n".join(action["output"] for action in actions if action["output"]),
        exit=step.result.exit,
        files=[action["target"] for action in actions if action["target"]],
        outcome=step.outcome,
        progress=step.progress,
        passed=step.result.passed,
        total=step.result.total,
        failing=step.result.failing,
        cost=step.result.cost,
        effects=sorted({*recorded, *step.effects}),
        holds=_holds(rows),
        candidates=candidates,
    )


def _holds(rows: dict[str, list[dict[str, Any]]]) -> list[Held]:
    return [Held(row["move"], row["gate"], row["kind"]) for row in rows.get("hold", [])]
