"""Plays a world of `fix` or `build` in view of the person, and says how it ended."""

from __future__ import annotations

import signal
import sys
from dataclasses import asdict

import click

from tablua.agent import Ending, ServiceError, Waiting, World, play
from tablua.agent.code.world import ENDS
from tablua.agent.deciders import ChatDecider
from tablua.agent.hindsight import label_steps
from tablua.agent.jev import Jev
from tablua.agent.locking import sole_run
from tablua.agent.sandbox import Sandbox
from tablua.cli.agent_models import Models
from tablua.cli.agents import AgentOptions
from tablua.cli.live import LiveView
from tablua.cli.sources import attach_all
from tablua.cli.terminal import command, note, one_line, print_json
from tablua.escapes import plain
from tablua.harness import Harness, Run
from tablua.plurals import counted

WAITING = 3  # the exit code of a run that waits for a person
INTERRUPTED = 130


def introduce(models: Models, sandbox: Sandbox) -> None:
    note(one_line(f"Writer: {models.writer.model} at {models.writer.host}. Sandbox: {sandbox.confinement}."))


def run_world(
    name: str, world: World, options: AgentOptions, models: Models, off: tuple[str, ...] = ()
) -> int:
    """Returns the exit code, which is 0 only if the run finishes. `off` names gates that do not apply."""
    writer, decider = models
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Harness(options.db, gates=options.gates, mode=options.mode, ends=ENDS) as harness:
        attach_all(harness.record, options.attach)
        off = tuple(gate.name for gate in harness.gates if gate.name in off)
        facts, watch = {"agent": writer.model}, LiveView(options.as_json).turn
        steps, cost = options.max_steps, options.max_cost
        try:
            with sole_run(harness, name, facts=facts, off=off, resume=options.resume) as run:
                end = play(run, world, decider, writer, max_steps=steps, max_cost=cost, watch=watch)
        except KeyboardInterrupt:
            note("Interrupted. Add --resume to go on.")
            return INTERRUPTED
        if options.hindsight and decider and run.ending:
            _label(run, decider)
        return _report(run, end, options)


def confirm(question: str) -> bool | None:
    """The person's answer, or None if nobody is there. `--yes` is the caller's to apply."""
    click.echo(f"{plain(question)} [y/N] ", nl=False, err=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not answer.endswith("\n") or not sys.stdin.isatty():
        click.echo(err=True)
    return answer.strip().lower() in ("y", "yes") if answer else None


def _report(run: Run, end: Ending | Waiting, options: AgentOptions) -> int:
    how = end.ending if isinstance(end, Ending) else "waiting"
    steps, cost = run.history.n, run.history.cost
    if options.as_json:
        print_json({"task": run.task, "ending": how, **asdict(end), "steps": steps, "cost": cost})
    spent = f", ${cost:.4f}" if cost else ""
    note(one_line(f"{how.capitalize()} after {counted(steps, 'step')}{spent}. {end.reason}"))
    if how == "waiting":
        note("Add --resume to go on.")
        return WAITING
    if how == "out of budget":
        note("Add --resume to go on, with a higher limit.")
    else:
        note(f"See its steps: {command('show', run.task, db=options.db)}")
    return 0 if how == "finished" else 1


def _label(run: Run, decider: Jev | ChatDecider) -> None:
    try:
        labels, usage = label_steps(run, decider)
    except ServiceError as error:
        note(one_line(f"No hindsight labels: {error}"))
    else:
        spent = f", for ${usage.cost:.4f}" if usage.cost else ""
        note(f"Labelled {counted(len(labels), 'step')} in hindsight{spent}.")
