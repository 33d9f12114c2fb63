"""How well the learner does on a record, judged on problems that it was not fitted on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from tablua.learn import censoring, examples, heads, metrics, stopping
from tablua.learn.examples import Example
from tablua.learn.heads import STOP, Question
from tablua.learn.metrics import Bin, Score
from tablua.learn.models import Local
from tablua.learn.refit import train
from tablua.learn.stopping import Savings
from tablua.plurals import counted
from tablua.record import Record, RunRow, checks, reading
from tablua.record.text import digest

HELD_OUT = 0.25
STEPS = 60_000
RISKS = (0.01, 0.05)

_DECIDER = """
select n, jev_p from tablua_candidate join tablua_outcome using (task, n)
where task = ? and move = verb and jev_p is not null
"""


class Point(NamedTuple):
    """A point of a learning curve: the score on the held-out steps, after learning from `steps`."""

    steps: int
    score: Score


class Versus(NamedTuple):
    """Scores on the held-out steps for which the decider gave a probability."""

    decider: Score
    learner: Score
    curve: list[Point]
    calibration: list[Bin]  # the decider's


class HeadResult(NamedTuple):
    """`why` says why there are no figures, if so. `base` always predicts the rate in the fitted steps."""

    head: str
    fitted_steps: int
    why: str = ""
    learner: Score | None = None
    base: Score | None = None
    calibration: Sequence[Bin] = ()
    curve: Sequence[Point] = ()
    versus: Versus | None = None


class Evaluation(NamedTuple):
    """`note` says in a sentence how the steps were chosen and split."""

    steps: int
    steps_read: int
    problems: int
    held_out_problems: int
    note: str
    heads: list[HeadResult]
    stopping: list[Savings]


Runs = list[tuple[Record, RunRow]]


def evaluate(
    record: Record,
    asked: Iterable[str] = heads.HEADS,
    *,
    steps: int = STEPS,
    risks: Sequence[float] = RISKS,
    curves: Iterable[str] = ("progress",),
) -> Evaluation:
    """Judges the local model's heads, and stopping. Reads about `steps` steps at most, and writes nothing."""
    names, drawn = [heads.checked(head) for head in asked], set(curves)
    risks = [stopping.checked_risk(risk) for risk in risks]
    total = sum(source.db.value("select count(*) from tablua_outcome") for source in record.sources)
    problems, read = _sample(record, checks.integer("steps", steps, 1) or STEPS)
    # Taken in turn from a shuffled list, so that even two problems are split.
    unseen = [runs for i, runs in enumerate(problems) if i % round(1 / HELD_OUT) == 1]
    known = [runs for i, runs in enumerate(problems) if i % round(1 / HELD_OUT) != 1]
    sides = [sorted(chain(*side), key=lambda found: digest(found[1].task)) for side in (known, unseen)]

    questions = [Question(head) for head in (*names, *([STOP] if risks else []))]
    fitted, tested = (_read(runs, questions, steps) for runs in sides)
    given = {(run.task, n): p for source, run in sides[1] for n, p in source.db.rows(_DECIDER, (run.task,))}
    results = [_judge(head, fitted[head], tested[head], given, head in drawn) for head in names]
    fit = stopping.calibrated(fitted[STOP]) if risks else None
    savings = [stopping.savings(fit, tested[STOP], risk) for risk in risks if fit]

    sampled = (
        f"a random sample of {read:,} of the {total:,} steps" if read >= steps else f"all {read:,} steps"
    )
    note = f"From {sampled}: fitted on {counted(len(known), 'problem')}, and judged on {len(unseen):,} more."
    return Evaluation(total, read, len(problems), len(unseen), note, results, savings)


def _sample(record: Record, steps: int) -> tuple[list[Runs], int]:
    """Whole runs in a fixed random order until there are enough steps, by problem."""
    listed = [
        (digest(task), i, task, count)
        for i, source in enumerate(record.sources)
        for task, count in source.db.rows("select task, count(*) from tablua_outcome group by task")
    ]
    problems: dict[str, Runs] = {}
    read, seen = 0, set()
    for _, i, task, count in sorted(listed):
        if read >= steps:
            break
        run = reading.run_row(record.sources[i], task)
        if run.uid not in seen:
            seen.add(run.uid)
            problems.setdefault(run.problem, []).append((record.sources[i], run))
            read += min(count, _longest(steps))
    return [problems[problem] for problem in sorted(problems, key=digest)], read


def _longest(steps: int) -> int:
    """Of a longer run only the end is read, so that a few long runs cannot crowd out the rest."""
    return max(steps // 8, 1000)


def _read(runs: Runs, questions: list[Question], steps: int) -> dict[str, list[Example]]:
    found: dict[str, list[Example]] = {question.head: [] for question in questions}
    weights = {source: censoring.Weights(source) for source in dict(runs)}
    for source, run in runs:
        last = source.db.value("select max(n) from tablua_outcome where task = ?", (run.task,))
        trail = examples.Trail(source, run, first=max(last - _longest(steps), 0))
        trail.read()
        for question in questions:
            found[question.head] += examples.of_run(trail, question, weights[source])
    return found


def _judge(
    head: str, known: list[Example], unseen: list[Example], given: dict[tuple[str, int], float], curve: bool
) -> HeadResult:
    fit = train(Local(), Question(head), known)
    if fit.lacks or not unseen:
        return HeadResult(
            head, len(known), fit.lacks or "no other problem has a labelled step to judge it on"
        )
    labels = [example.label for example in unseen]
    sizes = [size for size in (25, 100, 400, 1600, 6400) if curve and size < len(known) / 2]
    fits = [(size, train(Local(), Question(head), known[:size])) for size in sizes] + [(len(known), fit)]
    stages = [(size, list(zip(f.chances(unseen), labels, strict=True))) for size, f in fits if not f.lacks]
    points, pairs = [Point(size, metrics.score(found)) for size, found in stages], stages[-1][1]

    versus = None
    if shared := [i for i, e in enumerate(unseen) if (e.task, e.n) in given]:
        decider = [(given[unseen[i].task, unseen[i].n], labels[i]) for i in shared]
        beside = [Point(size, metrics.score([found[i] for i in shared])) for size, found in stages]
        versus = Versus(
            metrics.score(decider), beside[-1].score, beside if curve else [], metrics.calibration(decider)
        )
    rate = sum(example.label for example in known) / len(known)
    return HeadResult(
        head=head,
        fitted_steps=len(known),
        learner=points[-1].score,
        base=metrics.score([(rate, label) for label in labels]),
        calibration=metrics.calibration(pairs),
        curve=points if curve else [],
        versus=versus,
    )
