"""`tablua show`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

import tablua
from tablua.cli.options import db_option, json_option
from tablua.cli.terminal import one_line, print_json, say
from tablua.plurals import counted

if TYPE_CHECKING:
    from tablua.record.views import Held, RunDetail, StepDetail

_STYLES = {"complete": "green", "broken": "red", "no_effect": "yellow", "denied": "magenta"}
_HOLDS = {
    "withheld": "withheld",
    "refused": "refused",
    "watched": "would have held",
    "overridden": "was overridden for",
}
_WIDTH = 100


@click.command(epilog="Example: tablua show ticket-1 --full")
@click.argument("task")
@click.option("--full", is_flag=True, help="Print each command and output as stored, not just a line of it.")
@db_option
@json_option
def show(task: str, full: bool, db: str, as_json: bool) -> None:
    """Show one run, step by step."""
    from tablua.record import views

    with tablua.open(db, readonly=True) as record:
        found = views.detail(record, task)
    if as_json:
        print_json({**found.run._asdict(), **{k: v for k, v in found._asdict().items() if k != "run"}})
        return
    _heading(found)
    stage = ""
    for step in found.steps:
        say()
        if step.stage != stage:
            stage = step.stage
            say(f"stage {one_line(stage)}", "bold")
        _step(step, full)
    _holds(found.last_holds)
    for move, cmd in found.under_way:
        say(f"\n     {one_line(move)} was begun and has no outcome: {one_line(cmd, _WIDTH)}", "yellow")


def _heading(found: RunDetail) -> None:
    run = found.run
    success = {True: "works", False: "does not work", None: "success unknown"}[run.works]
    ending = f"{run.ending} ({run.reason})" if run.reason else run.ending or "no ending yet"
    cost = f", cost {run.cost:.4f}" if run.cost else ""
    say(one_line(f"{run.task}: {counted(run.steps, 'step')}{cost}, {ending}, {success}"), "bold")
    about = {"problem": run.problem, **found.facts} if run.problem != run.task else found.facts
    if about:
        say(one_line(", ".join(f"{name} {value}" for name, value in about.items())), "dim")
    if found.gates:
        say(one_line("gates: " + ", ".join(f"{name} {state}" for name, state in found.gates.items())), "dim")


def _step(step: StepDetail, full: bool) -> None:
    marks = [step.outcome or "cut off before its outcome"]
    if step.passed is not None:
        marks.append(f"{step.passed}/{'?' if step.total is None else step.total} passing")
    if step.progress:
        marks.append("progress")
    if step.stalls:
        marks.append(f"after {counted(step.stalls, 'stall')}")
    if step.by not in ("", "host"):
        marks.append(f"picked by {step.by}")
    say(f"{step.n:>3}  {one_line(step.move + '  ' + ', '.join(marks))}", _STYLES.get(step.outcome or ""))

    for label, text in (("call", step.cmd), ("wrote", ", ".join(step.files)), ("gave", step.output)):
        for index, line in enumerate(text.splitlines() if full else filter(None, [one_line(text, _WIDTH)])):
            _line("" if index else label, line)
    if step.failing:
        _line("failing", one_line(", ".join(test.name for test in step.failing), None if full else _WIDTH))
    if effects := [effect for effect in step.effects if not effect.startswith("Step ")]:
        _line("effects", one_line(", ".join(effects)))
    for source in dict.fromkeys(name for numbers in step.candidates.values() for name in numbers):
        ranked = sorted(
            ((numbers[source], move) for move, numbers in step.candidates.items() if source in numbers),
            reverse=True,
        )
        _line(one_line(source), one_line(", ".join(f"{move} {p:.2f}" for p, move in ranked)))
    _holds(step.holds)


def _holds(holds: list[Held]) -> None:
    moves: dict[tuple[str, str], list[str]] = {}
    for hold in holds:
        moves.setdefault((hold.gate, hold.kind), []).append(hold.move)
    for (gate, kind), held in moves.items():
        _line("gate", one_line(f"{gate} {_HOLDS[kind]} {', '.join(held)}"))


def _line(label: str, text: str) -> None:
    say(f"     {label:<9}{text}")
