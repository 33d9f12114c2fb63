"""`tablua import`: logs and run files into the record."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from tablua.cli.options import db_option, json_option
from tablua.cli.terminal import note, one_line, print_json, progress, say
from tablua.errors import InputError
from tablua.plurals import counted

if TYPE_CHECKING:
    from tablua.importers import FileReport, Imported, PassedOver

_SHOWN = 5  # places named for one reason


@click.command("import")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--format",
    metavar="NAME",
    help="tablua, claude-code, codex, openai, anthropic, mini-swe-agent, swe-agent, atif or otel. "
    "By default each file's format is recognised.",
)
@click.option("--labels", metavar="CSV", help="Which runs worked: a run and true or false on each line.")
@click.option(
    "--changes", metavar="MOVE", multiple=True, help="A move that changes the work. May be repeated."
)
@db_option
@json_option
def load(
    paths: tuple[str, ...],
    format: str | None,
    labels: str | None,
    changes: tuple[str, ...],
    db: str,
    as_json: bool,
) -> None:
    """Import agents' logs, or runs in JSON Lines.

    Give files or folders; .gz and .xz are read as they are. Importing again adds only what is new.

    \b
      tablua import ~/.claude/projects ~/.codex/sessions
      tablua import trajectories/ --labels results.csv
      tablua import runs.jsonl.xz --changes attempt
    """
    from tablua.importers import import_logs

    moves = [move.strip() for given in changes for move in given.split(",")]
    done = import_logs(db, paths, format=format, labels=labels, changes=moves, watch=progress)
    for remark in _remarks(done, labels):
        note(one_line(remark))
    read_any = any(file.format for file in done.files)
    if as_json:
        print_json(done)
    elif read_any and (done.runs or done.known or not done.failed):
        say(_summary(done, db))
    if done.failed:
        raise click.exceptions.Exit(1)
    if not read_any:
        raise InputError(f"found no logs in {', '.join(paths)}; 'tablua import --help' lists the formats")
    if done.runs and not as_json:
        where = "" if db == "agent.sqlite" else f" --db {shlex.quote(db)}"
        note(f"Next: 'tablua runs{where}' lists them, and 'tablua gates suggest{where}' proposes gates.")


def _summary(done: Imported, db: str) -> str:
    formats = Counter(file.format for file in done.files if file.format)
    read = ", ".join(counted(number, f"{format} file") for format, number in formats.items())
    parts = [f"Imported {counted(done.steps, 'step')} in {counted(done.runs, 'run')} from {read} into {db}."]
    if done.known:
        parts.append(f"It already held {counted(done.known, 'run')}.")
    if done.labelled:
        parts.append(f"Labelled {counted(done.labelled, 'run')}.")
    if not done.runs and not done.known:
        parts.append("There were no tool calls to import.")
    return " ".join(parts)


def _remarks(done: Imported, labels: str | None) -> Iterator[str]:
    """Errors one by one, and the rest once for each reason, since a folder may hold thousands of files."""
    by_reason: dict[str, list[str]] = {}
    for file in done.files:
        for passed in file.passed_over:
            if file.failed:
                yield f"Error: {_place(file, passed)}: {passed.reason}"
            else:
                by_reason.setdefault(passed.reason, []).append(_place(file, passed))
    for reason, places in by_reason.items():
        yield f"Passed over {_some(places)}: {reason}"
    if done.unused_labels:
        unused = [f"{run!r} (line {line})" for run, line in done.unused_labels.items()]
        yield f"In {labels}, no imported run is named {_some(unused)}. 'tablua runs' shows the names."


def _place(file: FileReport, passed: PassedOver) -> str:
    again = f" and {passed.times - 1:,} after it" if passed.times > 1 else ""
    return f"{file.path}, line {passed.line}{again}" if passed.line else file.path


def _some(items: list[str]) -> str:
    more = len(items) - _SHOWN
    return "; ".join(items[:_SHOWN]) + (f" and {more:,} more (--json lists all)" if more > 0 else "")
