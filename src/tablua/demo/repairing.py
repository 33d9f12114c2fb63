"""Repairs one function: the harness, the loop and the world, put together."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import unified_diff
from importlib.resources import files

from tablua import agent
from tablua.demo.bugs import broken
from tablua.demo.cases import Case, Problem, checked
from tablua.demo.tester import Tester, passed
from tablua.demo.world import CHANGES, ENDS, InOrder, Repairer
from tablua.harness import Harness, Run
from tablua.record import checks
from tablua.record.database import Source

GATES = files("tablua.demo").joinpath("gates.feature").read_text("utf-8")
TRIAL = "patience"  # the gate that the demo puts to an A/B
MAX_STEPS = 30  # for one of the demo's own problems


@dataclass(frozen=True)
class Repair:
    """`source` is the repair if it `works`, and else the source as it was given."""

    works: bool
    source: str
    diff: str
    passed: int
    total: int
    steps: int
    edits_tested: int
    reason: str
    task: str  # the run's name in the record


def repair(
    source: str,
    cases: Iterable[Case],
    function: str | None = None,
    *,
    db: Source = ":memory:",
    mode: str = "off",
    max_steps: int = 1000,
    timeout: float = Problem.timeout,
) -> Repair:
    """Searches for small edits to `source` that make every case pass.

    A case is `([argument, ...], expected)`, or a test that is handed the function. `function` names the one to
    call, where that is not plain. The run is recorded in `db`, whose learner has the say that `mode` gives it.
    `timeout` is the CPU seconds for one case.
    """
    problem = checked(source, cases, function, timeout)
    if checks.integer("max_steps", max_steps, 1) is None:
        checks.refuse("max_steps", max_steps, "give a whole number, 1 or more")
    with Harness(db, GATES, changes=CHANGES, ends=ENDS, mode=mode) as harness:
        return solve(harness.start(problem.name), problem, max_steps, thorough=True)


def play(run: Run, name: str) -> None:
    """Plays one of the demo's problems, as `ab_test` asks."""
    solve(run, broken(name), MAX_STEPS, thorough=False)


def solve(run: Run, problem: Problem, max_steps: int, thorough: bool) -> Repair:
    with Tester(problem) as tester:
        world = Repairer(tester, thorough)
        ending = agent.play(run, world, InOrder(), max_steps=max_steps)
    assert world.now and isinstance(ending, agent.Ending)  # it has tested, and never waits for a person
    if ending.works is None:  # the loop cannot know that a run out of steps has failed, but the cases say so
        run.end(False, reason=ending.reason)
    final = world.now if ending.works else world.versions[problem.source]
    lines = problem.source.splitlines(), final.source.splitlines()
    return Repair(
        works=final.works,
        source=final.source,
        diff="\n".join(unified_diff(*lines, "before", "after", lineterm="")),
        passed=passed(final.results),
        total=len(problem.cases),
        steps=run.history.n,
        edits_tested=world.tested,
        reason=ending.reason,
        task=run.task,
    )
