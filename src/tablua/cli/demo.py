"""`tablua demo`."""

from __future__ import annotations

import math
import os
from typing import TYPE_CHECKING

import click

import tablua
from tablua.cli.options import json_option
from tablua.cli.terminal import command, note, one_line, print_json, progress, say, table
from tablua.errors import TabluaError

if TYPE_CHECKING:
    from tablua.demo.arms import Arm, Interval
    from tablua.demo.tour import Audited, Files, Learned, Part, Practice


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
    "--size", type=click.IntRange(4, 4000), default=24, help="Problems for each arm, and A/B pairs."
)
@json_option
def demo(db: str, seed: int, size: int, as_json: bool) -> None:
    """Watch a small repair agent be recorded, gated, taught and measured. It needs no model and no key."""
    if not hasattr(os, "fork"):
        raise TabluaError("the demo tests its repairs in forked processes; run it on Linux, macOS or WSL")
    from tablua.demo import tour
    from tablua.demo.repairing import TRIAL
    from tablua.report import write_report

    files, parts = tour.claim_files(db), []
    if not as_json:
        say("A small agent, with no model, is about to repair broken functions. Nothing is scripted.")
    with tablua.open(files.record) as record:
        for part in tour.tour(record, size, seed, progress):
            parts.append(part)
            if not as_json:
                _show(part)
        for name, why in write_report(record, files.report, files.gates).failures.items():
            note(one_line(f"The report's part '{name}' could not be made: {why}"))
    if as_json:
        named = {type(part).__name__.lower(): part for part in parts}
        print_json({name: str(path) for name, path in files._asdict().items()} | named)
    else:
        [task] = [part.task for part in parts if isinstance(part, tour.Learned)]
        _next_steps(files, task, TRIAL)


def show_arms(arms: list[Arm]) -> None:
    rows = [
        (
            arm.name,
            _range(arm.repaired, ".0%"),
            _range(arm.steps_per_repair, ".1f"),
            _range(arm.change, "+z.1%") if arm.head else "",
            f"{arm.overruled / arm.steps:.0%}" if arm.head else "",
        )
        for arm in arms
    ]
    table(("", "repaired", "steps per repair", "change in steps", "overruled"), rows)
    verdicts = "; ".join(f"{arm.head} {arm.verdict}" for arm in arms if arm.head)
    say(f"\nBy these 95% intervals: {verdicts}.")


def _show(part: Part) -> None:
    from tablua.cli import ab
    from tablua.demo import tour
    from tablua.harness.steering import LEAD

    match part:
        case tour.Practice():
            _heading("1. Every step is a row, and rules are gates")
            _practice(part)
        case tour.Learned():
            _heading("2. The rows teach a ranking")
            _learned(part)
        case tour.Contest(functions, arms):
            _heading("3. Does it help to let the learner overrule the agent?")
            say(f"The same {arms[0].problems} problems each, in {functions} functions that it has not seen.")
            say(f"It overrules only with a move that it rates {LEAD} higher.\n")
            show_arms(arms)
            say("A larger --size gives more practice and narrower intervals.", "dim")
        case tour.Audited():
            _heading("4. Each gate gives a reason. Does the record bear it out?")
            _audited(part)
        case _:
            _heading("5. Does a gate earn its place? The same problems, with it and without")
            ab.show(part)


def _practice(part: Practice) -> None:
    task = part.sample.run.task
    say(f"It practised on {part.runs} problems, in {part.steps:,} steps. Here is {task}, with this bug:\n")
    for line in part.bug.splitlines():
        say(f"  {line[0]} {line[1:].strip()}", "green" if line[0] == "+" else "red")
    say()
    rows = [
        (
            step.n,
            step.move,
            step.by,
            "" if step.passed is None else f"{step.passed}/{step.total}",
            one_line(step.cmd.rpartition("\n")[2], 50),
            " ".join(dict.fromkeys(hold.gate for hold in step.holds if hold.kind == "withheld")),
        )
        for step in part.sample.steps
    ]
    table(("n", "move", "by", "pass", "what it did", "gate"), rows)
    held = ", ".join(f"{gate} {steps:,}" for gate, steps in part.held.items())
    say(f"\nSteps at which a gate held a move back: {held or 'none'}.")


def _learned(part: Learned) -> None:
    if not part.gain:
        say("There are too few steps to learn from.")
        return
    say("At step 2 of that run: will a move go well (progress), and will more cases pass (gain)?\n")
    rows = [(move, _bar(part.progress.get(move, 0)), _bar(p)) for move, p in part.gain.items()]
    table(("move", "progress", "gain"), rows)


def _audited(part: Audited) -> None:
    rows = [
        (
            row.gate + " @watch" * (row.state == "watching"),
            row.verdict,
            _expectation(row.claim),
            row.steps,
            "" if row.rate is None else f"{row.rate:.0%} ({row.low:.0%} to {row.high:.0%})",
            "" if row.base_rate is None else f"{row.base_rate:.0%}",
        )
        for row in part.claims
    ]
    table(("gate", "verdict", "it expects", "steps", "rate", "usual"), rows)


def _expectation(claim: str) -> str:
    *_, effect, direction = claim.split(" | ")
    return f"{direction}: {effect}"


def _next_steps(files: Files, task: str, gate: str) -> None:
    db, gates = str(files.record), ("--gates", str(files.gates))
    note(f"\nThe report: {files.report.resolve().as_uri()}")
    note(f"The record is {files.record}, and the gates are in {files.gates}. Try next:\n")
    for words in (
        ("show", task),
        ("eval",),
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
