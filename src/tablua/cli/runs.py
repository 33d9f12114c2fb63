"""`tablua runs`."""

from __future__ import annotations

import sys

import click

import tablua
from tablua.cli.options import db_option, json_option
from tablua.cli.terminal import command, note, one_line, print_json, table

_SCREENFUL = 30


@click.command(epilog="Example: tablua runs --last 10")
@click.option(
    "--last", type=click.IntRange(1), metavar="N", help="Only the latest N.  [default: 30 on a terminal]"
)
@db_option
@json_option
def runs(last: int | None, db: str, as_json: bool) -> None:
    """List the recorded runs, oldest first."""
    from tablua.record import reading, views

    if last is None and sys.stdout.isatty() and not as_json:
        last = _SCREENFUL
    with tablua.open(db, readonly=True) as record:
        tasks = reading.tasks(record)
        found = [views.summary(record, reading.run_row(record, task)) for task in tasks[-(last or 0) :]]
    if as_json:
        print_json(found)
    elif not found:
        note(f"{db} has no runs yet. Add some with: {command('import', 'LOGS', db=db)}")
    else:
        table(
            ("task", "agent", "steps", "cost", "works", "ending", "reason"),
            (
                (r.task, r.agent, r.steps, r.cost, r.works, r.ending or "none yet", one_line(r.reason, 50))
                for r in found
            ),
        )
        shown = f"The latest {len(found):,} of {len(tasks):,} runs. " if len(found) < len(tasks) else ""
        note(f"\n{shown}Next: {command('show', found[-1].task, db=db)}")
