"""The closed loop: practise on some functions, then repair others with and without what was learned."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tablua.demo.repairing import GATES, play
from tablua.demo.world import CHANGES, ENDS
from tablua.errors import TabluaError
from tablua.gates import load
from tablua.harness import Harness, Run
from tablua.measure import playing
from tablua.record import Record, copying, writing

EXPLORE = 0.3
ARMS = {"none": "off", "progress": "decide", "gain": "decide"}  # the head that acts, and the mode
_RESAMPLES = 4000


class Played(NamedTuple):
    task: str
    function: str
    arm: str
    works: bool
    steps: int
    overruled: int  # steps that the learner took from the decider


class Interval(NamedTuple):
    """An estimate and its 95% interval. One that is not finite means that there were too few repairs."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Arm:
    """`steps_per_repair` counts the steps of failed runs too. `change` is in that, as a share of no learning's."""

    head: str
    problems: int
    repairs: int
    repaired: Interval
    steps_per_repair: Interval
    change: Interval
    steps: int
    overruled: int


def practise(record: Record, problems: Sequence[str], seed: int) -> Iterator[str]:
    """Plays each problem with some moves made at random, and then fits both heads. Yields each run's name."""
    tasks = []
    with Harness(
        record, GATES, changes=CHANGES, ends=ENDS, mode="off", explore=EXPLORE, seed=seed
    ) as harness:
        for name in problems:
            with harness.start(name) as run:
                play(run, name)
            tasks.append(run.task)
            yield run.task
        harness.learner.refit("progress")
        harness.learner.refit("gain")
    for task in tasks:
        label(record, task, "practice")


def compete(record: Record, problems: Sequence[str]) -> Iterator[list[Played]]:
    """Plays each problem once for each arm. Every run has the fits of now, and sees no other run."""
    gates, blank = playing.Gates(load(GATES)), playing.blank_copy(record)
    for name in problems:
        played = []
        for head, mode in ARMS.items():

            def steered(run: Run, name: str, head: str = head) -> None:
                run.harness.steering.head = head if head != "none" else "progress"
                play(run, name)

            setting = playing.Setting(steered, gates, gates[0].name, blank, mode, 600)
            result, rows = playing.play_one(setting, playing.Job(0, "on", f"{name}-{head}", name, name))
            if result.error or rows is None:
                raise TabluaError(f"the run {result.task} crashed: {result.error}")
            copying.put(record, rows)
            label(record, result.task, "no learning" if head == "none" else f"{head} head")
            overruled = sum(row["by"] == "learner" for row in rows.tables["decision"])
            function = name.partition("-")[0]
            played.append(Played(result.task, function, head, bool(result.works), result.steps, overruled))
        yield played


def label(record: Record, task: str, agent: str) -> None:
    """Names the agent once its run is over. Any sooner, and the learner would take the name for a column."""
    with record.db.write() as sql:
        writing.facts(sql, (task, 0), {"agent": agent})


def compare(played: Sequence[Played]) -> list[Arm]:
    """Intervals resample whole functions, the same for every arm, since one function's problems are alike."""
    functions = sorted({run.function for run in played})
    draws = np.random.default_rng(0).multinomial(
        len(functions), [1 / len(functions)] * len(functions), _RESAMPLES
    )
    weights = np.vstack([np.ones(len(functions)), draws])  # the first row is the runs as they were
    arms, baseline = [], None
    for head in ARMS:
        totals = np.zeros((len(functions), 4))
        for run in played:
            if run.arm == head:
                totals[functions.index(run.function)] += 1, run.works, run.steps, run.overruled
        problems, repairs, steps, overruled = (weights @ totals).T
        with np.errstate(divide="ignore", invalid="ignore"):
            effort = steps / repairs
            baseline = effort if baseline is None else baseline
            figures = map(_interval, (repairs / problems, effort, effort / baseline - 1))
        counts = int(problems[0]), int(repairs[0])
        arms.append(Arm(head, *counts, *figures, int(steps[0]), int(overruled[0])))  # type: ignore[call-arg]
    return arms


def _interval(estimates: NDArray[np.float64]) -> Interval:
    low, high = np.quantile(estimates[1:], [0.025, 0.975], method="nearest")
    return Interval(float(estimates[0]), float(low), float(high))
