"""Gathers what the page shows, from the functions that the commands print."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tablua import measure
from tablua.errors import TabluaError, described
from tablua.gates import GateSource, load
from tablua.learn.evaluation import Evaluation, evaluate
from tablua.measure import Suggestions
from tablua.measure.waste import Waste, waste
from tablua.record import Record
from tablua.report.rules import Rules, choose, rules
from tablua.report.runs import Runs, chosen_runs

T = TypeVar("T")

HEADS = ("progress", "gain")  # the one that is shown to a decider, and the one that may overrule it
EVALUATED_STEPS = 20_000
MOST_LOOPS = 8


@dataclass(frozen=True)
class Report:
    """A part that could not be made is None, and `failures` says why, under the part's name."""

    name: str  # the record's, without its folder
    waste: Waste | None
    rules: Rules | None
    suggestions: Suggestions | None
    learner: Evaluation | None
    runs: Runs | None
    failures: dict[str, str]


def gather(record: Record, gates: GateSource = None) -> Report:
    """With no `gates`, it measures those that the runs ran under, or else the general set."""
    given = None if gates is None else load(gates)  # the caller's mistake is an error, and no section's
    name, failures = Path(record.db.name).name, {}

    def part(title: str, make: Callable[[], T]) -> T | None:
        try:
            return make()
        except Exception as error:  # one part's fault must not cost the others
            why = str(error) if isinstance(error, TabluaError) else described(error)
            failures[title] = why.replace(record.db.name, name)
            return None

    spent = part("waste", lambda: waste(record))
    ruled = part("rules", lambda: rules(record, choose(record, given)))
    suggested = part("suggestions", lambda: measure.suggest(record, choose(record, given).in_use))
    learner = part("learner", lambda: evaluate(record, HEADS, steps=EVALUATED_STEPS))
    runs = part("runs", lambda: chosen_runs(record, _examples(spent, ruled)))
    return Report(name, spent, ruled, suggested, learner, runs, failures)


def _examples(spent: Waste | None, ruled: Rules | None) -> Iterator[str]:
    """The runs that the page links to."""
    for loop in spent.loops[:MOST_LOOPS] if spent else ():
        yield loop.longest.task
    for rule in ruled.gates if ruled else ():
        yield from (example.task for example in (*rule.replay.harms, *rule.replay.examples))
