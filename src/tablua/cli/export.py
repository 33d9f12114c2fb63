"""`tablua export`."""

from __future__ import annotations

import gzip
import json
import lzma
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import click

import tablua
from tablua.cli.options import db_option, json_option
from tablua.cli.terminal import note, print_json, progress
from tablua.errors import InputError
from tablua.plurals import counted

_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": partial(gzip.open, compresslevel=4),
    ".xz": partial(lzma.open, preset=1),
}


@click.command(epilog="Example: tablua export runs.jsonl.xz")
@click.argument("file", required=False)
@click.option("--out", "-o", metavar="FILE", help="The same as FILE.")
@click.option("--task", "tasks", metavar="TASK", multiple=True, help="Only this run. May be repeated.")
@db_option
@json_option
def export(file: str | None, out: str | None, tasks: tuple[str, ...], db: str, as_json: bool) -> None:
    """Write runs as JSON Lines, to FILE (.jsonl, .gz or .xz) or to standard output."""
    from tablua.harness.exported import export_runs
    from tablua.record import reading

    if file and out:
        raise click.UsageError("Give FILE or --out, not both.")
    path = file or out or "-"
    if os.path.isfile(path):
        with open(path, "rb") as existing:
            if existing.read(15) == b"SQLite format 3":
                raise InputError(
                    f"{path} is a SQLite file, which exporting would overwrite; did you mean --db {path}?"
                )
    with tablua.open(db, readonly=True) as record:
        for task in tasks:
            reading.require(record, task)
        names = list(dict.fromkeys(tasks)) or reading.tasks(record)
        runs = export_runs(record, names)
        lines = (
            json.dumps(run, separators=(",", ":")).encode() + b"\n"
            for run in (runs if path == "-" else progress(runs, "Exporting", len(names)))
        )
        if path == "-":
            sys.stdout.buffer.writelines(lines)
            return
        _write(path, lines)
    if as_json:
        print_json({"file": path, "runs": len(names)})
    else:
        note(f"Wrote {counted(len(names), 'run')} to {path}. 'tablua import' reads them back.")


def _write(path: str, lines: Iterable[bytes]) -> None:
    from tablua.drafts import drafted

    opener = _OPENERS.get(os.path.splitext(path)[1].lower(), open)
    try:
        with drafted(path) as draft, opener(draft, "wb") as file:
            file.writelines(lines)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; choose a place that can be written") from error
