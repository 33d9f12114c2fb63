"""`tablua gates audit`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tablua.cli.options import attach_option, db_option, gates_option, json_option
from tablua.cli.sources import chosen_gates, reading
from tablua.cli.terminal import command, note, one_line, print_json, say
from tablua.errors import GateError
from tablua.plurals import counted

if TYPE_CHECKING:
    from tablua.measure import Audit

_STYLES = {"holds": "bold green", "does_not_hold": "bold red"}


@click.command()
@click.argument("names", metavar="[GATE]...", nargs=-1)
@gates_option
@db_option
@attach_option
@json_option
def audit(names: tuple[str, ...], gates: str | None, db: str, attach: tuple[str, ...], as_json: bool) -> None:
    """Test each gate's reason against the recorded steps.

    A gate's "# because:" line says that an effect is more, or less, common after a move in some situation.
    The verdict is holds, does_not_hold, too_few or not_measurable.

    \b
      tablua gates audit --gates gates.feature
      tablua gates audit stuck_fix --gates builder --attach team.sqlite
    """
    from tablua import measure

    chosen = chosen_gates(gates, names)
    with reading(db, attach) as record:
        rows = measure.audit(record, chosen)
    if as_json:
        print_json(rows)
    else:
        for row in rows:
            show(row)
    if misspelt := [row.advice for row in rows if row.misspelt]:
        raise GateError(misspelt[0])
    if not rows:
        note(f"{gates} has no gates; '{command('gates', 'suggest', db=db)}' proposes some.")
    elif not as_json:
        again = command("gates", "replay", *names, gates=gates, db=db)
        note(f"Next: '{again}' shows what they would have held.")


def show(row: Audit) -> None:
    state = {"on": "", "watching": " (@watch)", "off": " (@retired)"}[row.state]
    say(f"{row.gate}{state}: {row.verdict}", _STYLES.get(row.verdict, "bold"))
    if row.claim:
        say(f"  because      {one_line(row.claim)}")
    if row.rate is not None:
        interval = f"95% interval {row.low:.1%} to {row.high:.1%}"
        say(f"  these steps  {row.rate:6.1%} of {row.steps:,}, in {counted(row.runs, 'run')} ({interval})")
    if row.other_rate is not None:
        say(f"  other moves  {row.other_rate:6.1%} of {row.other_steps:,} in the same situation")
    if row.base_rate is not None:
        say(f"  all steps    {row.base_rate:6.1%} of {row.base_steps:,}")
    say(f"  {one_line(row.advice)}\n")
