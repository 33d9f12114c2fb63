"""`tablua demo`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import click

import tablua
from tablua.cli.options import json_option
from tablua.cli.terminal import command, note, one_line, print_json, progress, say, table

if TYPE_CHECKING:
    from tablua.demo.arms import Interval
    from tablua.demo.tour import Audited, Contest, Files, Learned, Part, Practice


@click.command(epilog="Example: tablua demo --seed 7")
@click.option(
    "--db",
    metavar="FILE",
    default="demo.sqlite",
    help="The record to make. If the name is taken, a number is added to it: no file is ever changed.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, help="Picks the bugs, and the functions held back."
)
@click.option(
    "--size", type=click.IntRange(4, 4000), default=32, help="Problems for each learner, and A/B pairs."
)
@json_option
def demo(db: str, seed: int, size: int, as_json: bool) -> None:
    """Watch a small repair agent be recorded, gated, taught and measured. It needs no model and no key."""
    from tablua.demo import tour

    files, parts = tour.claim_files(db), {}
    if not as_json:
        say("A small agent with no model repairs broken functions. All that follows is happening now.")
    with tablua.open(files.record) as record:
        for part in tour.tour(record, size, seed, progress):
            parts[type(part).__name__.lower()] = part
            if not as_json:
                _show(part)
    if as_json:
        print_json({**{name: str(path) for name, path in files._asdict().items()}, **parts})
    else:
        _next_steps(files, parts["practice"], tour.TRIAL)


def _show(part: Part) -> None:
    from tablua.cli import ab
    from tablua.demo import tour

    match part:
        case tour.Practice():
            _practice(part)
        case tour.Learned():
            _learned(part)
        case tour.Contest():
            _contest(part)
        case tour.Audited():
            _audited(part)
        case _:
            _heading("5. Does a gate earn its place? The same problems, with it and without")
            ab.show(part)


def _practice(part: Practice) -> None:
    _heading("1. Every step is a row")
    say(f"It practised on {part.runs} problems, in {part.steps:,} steps. Here is {part.sample.run.task}.")
    say(f"The bug that was put in: {one_line(part.bug, 70)}\n", "dim")
    rows = [
        (
            step.n,
            step.move,
            step.by,
            "" if step.passed is None else f"{step.passed}/{step.total}",
            one_line(step.cmd, 46),
            " ".join(dict.fromkeys(hold.gate for hold in step.holds if hold.kind == "withheld")),
        )
        for step in part.sample.steps
    ]
    table(("n", "move", "by", "pass", "what it did", "gate"), rows)
    held = ", ".join(f"{gate} at {steps:,}" for gate, steps in part.held.items())
    say(f"\nGates are rules in Gherkin. Steps at which they held moves back: {held or 'none'}.")


def _learned(part: Learned) -> None:
    _heading("2. The rows teach a ranking")
    if not part.gain:
        say("There are too few steps to learn from.")
        return
    say("At step 2 of that run: would a move make any progress, and would it really gain on the bug?\n")
    rows = [(move, _bar(part.progress.get(move, 0)), _bar(p)) for move, p in part.gain.items()]
    table(("move", "progress", "gain"), rows)


def _contest(part: Contest) -> None:
    _heading("3. Does acting on it help?")
    say(
        f"The same {part.arms[0].problems} problems each, on {part.functions} functions that the learner has not seen.\n"
    )
    rows = [
        (
            "no learning" if arm.head == "none" else arm.head,
            _range(arm.repaired, ".0%"),
            _range(arm.steps_per_repair, ".1f"),
            "" if arm.head == "none" else _range(arm.change, "+z.0%"),
            f"{arm.overruled} of {arm.steps}",
        )
        for arm in part.arms
    ]
    table(("acting on", "repaired", "steps per repair", "against no learning", "steps it chose"), rows)
    verdicts = (
        f"{arm.head} {'saves steps' if arm.change.high < 0 else 'costs steps' if arm.change.low > 0 else 'makes no clear difference'}"
        for arm in part.arms[1:]
    )
    say(f"\nBy these 95% intervals, {', and '.join(verdicts)}.")


def _audited(part: Audited) -> None:
    _heading("4. Each gate gives a reason. Does the record bear it out?")
    rows = [
        (
            row.gate + " (@watch)" * (row.state == "watching"),
            row.verdict,
            " ".join(map(str.strip, reversed(row.claim.split("|")[2:]))),
            row.steps,
            "" if row.rate is None else f"{row.rate:.0%} ({row.low:.0%} to {row.high:.0%})",
            "" if row.base_rate is None else f"{row.base_rate:.0%}",
        )
        for row in part.claims
    ]
    table(("gate", "verdict", "it expects", "steps", "rate there", "anywhere"), rows)


def _next_steps(files: Files, practice: Practice, gate: str) -> None:
    db, gates = str(files.record), ("--gates", str(files.gates))
    note(f"\nThe record is {files.record}, and the gates are in {files.gates}. Next:\n")
    for words in (
        ("show", practice.sample.run.task),
        ("rank", "--head", "gain", "--task", practice.sample.run.task, "-n", "2"),
        ("gates", "audit", *gates),
        ("gates", "ab", gate, *gates, "--play", "tablua.demo:play"),
    ):
        note(f"  {command(*words, db=db)}")


def _heading(text: str) -> None:
    say(f"\n{text}", "bold cyan")


def _bar(p: float) -> str:
    return f"{p:.2f} {'#' * round(20 * p)}"


def _range(interval: Interval, form: str) -> str:
    value, low, high = (format(x, form) if math.isfinite(x) else "?" for x in interval)
    return f"{value} ({low} to {high})"
