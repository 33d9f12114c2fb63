"""`tablua share`."""

from __future__ import annotations

import click

import tablua
from tablua.cli.options import db_option, json_option
from tablua.cli.terminal import note, print_json, progress, say
from tablua.plurals import counted


@click.command(epilog="Example: tablua share /team/experience.sqlite")
@click.argument("file", required=False)
@click.option("--to", metavar="FILE", help="The same as FILE.")
@click.option("--text", is_flag=True, help="Copy free text too: commands, outputs, asks, test names.")
@db_option
@json_option
def share(file: str | None, to: str | None, text: bool, db: str, as_json: bool) -> None:
    """Copy finished runs to the shared record FILE, each run once."""
    from tablua.record import reading, sharing

    path = file or to
    if not path or (file and to):
        raise click.UsageError("Name one shared file.")
    with tablua.open(db, readonly=True) as record, tablua.open(path) as shared:
        tasks = reading.tasks(record)
        done = sharing.share(record, shared, text=text, tasks=progress(tasks, "Sharing", len(tasks)))
    if as_json:
        print_json(done)
        return
    say(f"Copied {counted(done.copied, 'run')} to {path}, {'with' if text else 'without'} their text.")
    if done.already or done.unfinished:
        say(f"Passed over {done.already:,} that it had already, and {done.unfinished:,} with no ending.")
    note(f"To learn from it: harness.record.attach('shared', {path!r})")
