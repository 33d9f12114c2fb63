"""The closed loop: practise on some functions, then repair others with and without what was learned."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tablua.demo.bugs import broken
from tablua.demo.repairing import GATES, TRIAL, play
from tablua.demo.world import CHANGES, ENDS
from tablua.errors import TabluaError
from tablua.gates import load
from tablua.harness import Harness
from tablua.measure import playing
from tablua.measure.experiments import TIMEOUT
from tablua.measure.rates import Floats
from tablua.record import Record, copying, writing

EXPLORE = 0.3
HEADS = ("progress", "gain")
BASELINE = "no learning"
ARMS = {BASELINE: "", "progress head": "progress", "gain head": "gain"}  # with the head that may overrule
_RESAMPLES = 4000


class Played(NamedTuple):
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

    name: str
    head: str
    repaired: Interval
    steps_per_repair: Interval
    change: Interval
    problems: int
    repairs: int
    steps: int
    overruled: int

    @property
    def verdict(self) -> str:
        if self.change.high < 0:
            return "saves steps"
        return "costs steps" if self.change.low > 0 else "makes no clear difference"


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
        for head in HEADS:
            harness.learner.refit(head)
    for task in tasks:
        label(record, task, "practice")


def compete(record: Record, problems: Sequence[str]) -> Iterator[list[Played]]:
    """Plays each problem once for each arm. Every run has the fits of now, and sees no other run."""
    gates, blank = playing.Gates(load(GATES)), playing.blank_copy(record)
    for name in problems:
        played = []
        for arm, head in ARMS.items():
            mode, task = "decide" if head else "off", f"{name}-{head or 'none'}"
            setting = playing.Setting(play, gates, TRIAL, blank, mode, TIMEOUT, head or None)
            result, rows = playing.play_one(setting, playing.Job(0, "on", task, name, name))
            if result.error or rows is None:
                raise TabluaError(f"the run {task} crashed: {result.error}")
            copying.put(record, rows)
            label(record, task, arm)
            overruled = sum(row["by"] == "learner" for row in rows.tables["decision"])
            played.append(Played(broken(name).function, arm, bool(result.works), result.steps, overruled))
        yield played


def label(record: Record, task: str, agent: str) -> None:
    """Names the agent once its run is over. Any sooner, and the learner would take the name for a column."""
    with record.db.write() as sql:
        writing.facts(sql, (task, 0), {"agent": agent})


def compare(played: Sequence[Played]) -> list[Arm]:
    """Intervals resample whole functions, the same for every arm, since one function's problems are alike."""
    functions = sorted({run.function for run in played})
    size = len(functions)
    draws = np.random.default_rng(0).multinomial(size, [1 / size] * size, _RESAMPLES)
    weights = np.vstack([np.ones(size), draws])  # the first row is the runs as they were
    totals = {arm: np.zeros((size, 4), int) for arm in ARMS}  # by function
    for run in played:
        totals[run.arm][functions.index(run.function)] += 1, run.works, run.steps, run.overruled

    def estimates(arm: str) -> tuple[Floats, Floats]:
        """The share repaired and the steps per repair, for each row of weights."""
        problems, repairs, steps, _ = (weights @ totals[arm]).T
        return repairs / problems, steps / repairs

    arms = []
    with np.errstate(divide="ignore", invalid="ignore"):
        _, baseline = estimates(BASELINE)
        for arm, head in ARMS.items():
            repaired, effort = estimates(arm)
            intervals = _interval(repaired), _interval(effort), _interval(effort / baseline - 1)
            arms.append(Arm(arm, head, *intervals, *totals[arm].sum(axis=0).tolist()))
    return arms


def _interval(estimates: Floats) -> Interval:
    draws = estimates[1:]  # one in which neither arm repaired anything could speak for either
    low = np.quantile(np.where(np.isnan(draws), -np.inf, draws), 0.025, method="nearest")
    high = np.quantile(np.where(np.isnan(draws), np.inf, draws), 0.975, method="nearest")
    return Interval(float(estimates[0]), float(low), float(high))
