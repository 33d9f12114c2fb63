"""`tablua eval`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from tablua.cli.options import attach_option, db_option, json_option
from tablua.cli.sources import reading
from tablua.cli.terminal import command, note, one_line, print_json, say, table

if TYPE_CHECKING:
    from tablua.learn.evaluation import Evaluation, HeadResult
    from tablua.learn.stopping import Savings


@click.command("eval", epilog="Example: tablua eval --head progress --head 'effect:Regressed'")
@click.option("--head", "heads", multiple=True, help="A head to judge. May be repeated.  [default: all four]")
@click.option(
    "--risk", "risks", type=float, multiple=True, default=(0.01, 0.05), help="A risk to try stopping at."
)
@click.option("--steps", type=click.IntRange(1), default=60_000, help="Sample about this many steps at most.")
@attach_option
@db_option
@json_option
def evaluate(
    heads: tuple[str, ...],
    risks: tuple[float, ...],
    steps: int,
    attach: tuple[str, ...],
    db: str,
    as_json: bool,
) -> None:
    """Measure the learner on problems that it has not seen, and what stopping would have saved."""
    from tablua.learn import evaluation
    from tablua.learn.heads import HEADS

    with reading(db, attach) as record:
        found = evaluation.evaluate(record, heads or HEADS, steps=steps, risks=risks)
    if as_json:
        print_json(found)
    elif not found.steps:
        note(f"{db} has no steps yet. Add some with: {command('import', 'LOGS', db=db)}")
    else:
        _show(found)
        note(f"\nNext, the same as charts: {command('report', db=db)}")


def _show(found: Evaluation) -> None:
    say(f"{found.note}\n")
    if rows := [row for head in found.heads for row in _scores(head)]:
        table(("head", "by", "steps", "log loss", "Brier", "AUROC", "calibration error"), rows)
        say("Lower is better, but for AUROC, where a guess gets 0.5.")
    for head in found.heads:
        if head.why:
            say(one_line(f"{head.head}: {head.why}."), "dim")
    for head in found.heads[:1]:
        if head.calibration:
            say(f"\nCalibration of {one_line(head.head)}", "bold")
            bins = ((f"{b.low:.1f} to {b.high:.1f}", b.n, b.predicted, b.observed) for b in head.calibration)
            table(("p", "steps", "predicted", "observed"), bins)
    say("\nStopping lost runs", "bold")
    for line in dict.fromkeys(map(_saved, found.stopping)):
        say(line)


def _scores(head: HeadResult) -> Iterator[tuple[object, ...]]:
    scores = [("learner", head.learner), ("base rate", head.base)]
    if head.versus:
        scores += [("decider", head.versus.decider), ("learner, on those", head.versus.learner)]
    for by, score in scores:
        if score:
            yield head.head, by, score.n, score.log_loss, score.brier, score.auroc, score.calibration_error


def _saved(s: Savings) -> str:
    if s.why:
        return f"It would stop no run: {s.why}."
    return (
        f"At risk {s.risk:g}: {s.runs_stopped:,} of {s.runs:,} runs stopped, {s.steps_saved / max(s.steps, 1):.0%} "
        f"of all {s.steps:,} steps saved, and {s.successes_lost:,} of {s.successes:,} successes lost."
    )
