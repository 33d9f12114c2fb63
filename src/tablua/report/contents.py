"""Gathers what the page shows, from the functions that the commands print."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tablua import measure
from tablua.errors import TabluaError, described
from tablua.gates import GateSource, load
from tablua.learn.evaluation import Evaluation, evaluate
from tablua.measure import Suggestions
from tablua.measure.waste import Waste, waste
from tablua.record import Record
from tablua.report.rules import Rules, choose, rules
from tablua.report.runs import Runs, chosen_runs

HEADS = ("progress", "gain")  # the one that is shown to a decider, and the one that may overrule it
EVALUATED_STEPS = 20_000
FEW_JUDGED = 200  # the learner's score on fewer steps is shown, but not quoted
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
    failures: dict[str, str] = {}
    spent = ruled = suggested = learner = runs = None
    with failing_alone(record, "waste", failures):
        spent = waste(record)
    with failing_alone(record, "rules", failures):
        ruled = rules(record, choose(record, given))
    with failing_alone(record, "suggestions", failures):
        suggested = measure.suggest(record, choose(record, given).in_use)
    with failing_alone(record, "learner", failures):
        learner = evaluate(record, HEADS, steps=EVALUATED_STEPS)
    with failing_alone(record, "runs", failures):
        runs = chosen_runs(record, _examples(spent, ruled))
    return Report(Path(record.db.name).name, spent, ruled, suggested, learner, runs, failures)


@contextmanager
def failing_alone(record: Record, part: str, failures: dict[str, str]) -> Iterator[None]:
    """Notes one part's fault in `failures`, so that it does not cost the others."""
    try:
        yield
    except Exception as error:
        why = str(error) if isinstance(error, TabluaError) else described(error)
        failures[part] = why.replace(record.db.name, Path(record.db.name).name)


def _examples(spent: Waste | None, ruled: Rules | None) -> Iterator[str]:
    """The runs that the page links to."""
    for loop in spent.loops[:MOST_LOOPS] if spent else ():
        yield loop.longest.task
    for rule in ruled.gates if ruled else ():
        yield from (example.task for example in (*rule.replay.harms, *rule.replay.examples))
