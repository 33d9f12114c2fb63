"""`tablua gates retire`."""

from __future__ import annotations

import os
from contextlib import nullcontext

import click

from tablua.cli.options import db_option, gates_option, json_option
from tablua.cli.terminal import note, print_json, say


@click.command()
@click.argument("gate")
@click.option("--force", is_flag=True, help="Retire it without a 'retire' verdict.")
@gates_option
@db_option
@json_option
def retire(gate: str, force: bool, gates: str | None, db: str, as_json: bool) -> None:
    """Mark a gate @retired in its file, with the evidence.

    It needs a "retire" verdict from 'tablua gates ab'. The rest of the file is left as it was.

    \b
      tablua gates retire stuck_fix --gates gates.feature
    """
    from tablua import measure
    from tablua.record import open as open_record

    with nullcontext() if force and not os.path.exists(db) else open_record(db, readonly=True) as record:
        done = measure.retire(record, gates or "general", gate, force)
    if as_json:
        print_json(done)
    else:
        say(f"Retired {done.gate} at {done.file}:{done.line}: {done.evidence}.")
        note("Runs that start from now on go without it. To bring it back, remove its @retired tag.")
