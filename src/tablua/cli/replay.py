"""`tablua gates replay`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import click

from tablua.cli.options import attach_option, db_option, gates_option, json_option
from tablua.cli.sources import chosen_gates, reading
from tablua.cli.terminal import command, note, one_line, print_json, progress, say
from tablua.plurals import counted

if TYPE_CHECKING:
    from tablua.measure import Replay


@click.command()
@click.argument("names", metavar="[GATE]...", nargs=-1)
@click.option("--together", is_flag=True, help="Add a row for all of the gates at once.")
@gates_option
@db_option
@attach_option
@json_option
def replay(
    names: tuple[str, ...], together: bool, gates: str | None, db: str, attach: tuple[str, ...], as_json: bool
) -> None:
    """Show what gates would have held in the recorded runs.

    Each is taken as enforced, whatever its tags, and need never have been used.

    \b
      tablua gates replay --gates draft.feature
      tablua gates replay same_call
    """
    from tablua import measure

    chosen = chosen_gates(gates, names)
    with reading(db, attach) as record:
        rows = measure.replay(record, chosen, together=together, track=partial(progress, label="Replaying"))
    if as_json:
        print_json(rows)
    elif rows and rows[0].all_steps:
        for row in rows:
            _show(row)
    if not rows:
        note(f"{gates} has no gates; '{command('gates', 'suggest', db=db)}' proposes some.")
    elif not rows[0].all_steps:
        note(f"{db} has no steps yet. Run the agent, or bring in its logs with 'tablua import'.")
    elif not as_json:
        note("Next: 'tablua gates ab GATE --play module:function' shows whether holding these steps helps.")


def _show(row: Replay) -> None:
    if row.steps:
        held = f"{row.steps:,} of {counted(row.all_steps, 'step')}, in {row.runs:,} of {counted(row.all_runs, 'run')}"
        say(f"{row.gate} would have held {held}", "bold")
        say(f"  wasted      {row.wasted:,} made no progress, and {row.progressed:,} did")
        say(f"  repeats     {_share(row.repeats, row.all_repeats)} calls that brought nothing new")
        if row.cost is not None:
            say(f"  cost        {row.cost:,.4g}" if row.cost < 1000 else f"  cost        {row.cost:,.0f}")
        if row.all_successes:
            say(f"  touched     {_share(row.successes, row.all_successes)} successful runs")
            say(f"  harmed      {_share(row.harmed, row.all_successes)}, by holding a call with a new result")
        else:
            say("  harmed      unknown, since no run is known to have worked")
    else:
        say(f"{row.gate} never fired on any of the {counted(row.all_steps, 'step')} that were made", "bold")
    if row.refused:
        say(f"  refused     {row.refused:,} more at the time, so what they would have done is unknown")
    for label, examples in (("harmful", row.harms), ("wasted", row.examples)):
        for example in examples:
            opens = command("show", example.task, db=example.file)
            say(f"  e.g. {label} {one_line(example.move, 40)} at step {example.n}: {opens}")
    say()


def _share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.1%}) of {whole:,}" if whole else "0 of 0"
