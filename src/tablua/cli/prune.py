"""`tablua prune`."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

import click

import tablua
from tablua.cli.options import db_option, json_option
from tablua.cli.terminal import note, print_json, say
from tablua.plurals import counted

if TYPE_CHECKING:
    from tablua.record.pruning import Plan


@click.command(epilog="Example: tablua prune --older-than 90")
@click.option(
    "--older-than", type=click.FloatRange(0, 1e6), metavar="DAYS", help="Runs that ended this long ago."
)
@click.option("--keep-last", type=click.IntRange(0), metavar="N", help="All but the latest N runs.")
@click.option("--runs", "whole_runs", is_flag=True, help="Drop those runs whole, not only their text.")
@click.option("--yes", is_flag=True, help="Drop without asking.")
@db_option
@json_option
def prune(
    older_than: float | None, keep_last: int | None, whole_runs: bool, yes: bool, db: str, as_json: bool
) -> None:
    """Drop the text of old runs, or the runs themselves. It says what would go, and then asks."""
    from tablua.record import pruning

    if older_than is None and keep_last is None:
        raise click.UsageError(
            "Say which runs, with --older-than DAYS or --keep-last N; nothing was dropped."
        )
    with tablua.open(db, readonly=True) as record:
        plan = pruning.plan(
            record, older_than_days=older_than or 0, keep_last=keep_last or 0, whole_runs=whole_runs
        )
    tell = note if as_json else say
    tell(_what_goes(plan))

    agreed = bool(plan.tasks) and (
        yes or (sys.stdin.isatty() and click.confirm("Drop them for good?", err=True))
    )
    if agreed:
        before = os.path.getsize(db)
        with tablua.open(db, create=False) as record:
            pruning.prune(record, plan)
        tell(f"Done: {db} went from {before / 1e6:.1f} MB to {os.path.getsize(db) / 1e6:.1f} MB.")
    elif plan.tasks:
        note("Nothing was dropped. Add --yes to go ahead; 'tablua export' keeps a copy first.")
    if as_json:
        print_json({**plan._asdict(), "dropped": agreed})


def _what_goes(plan: Plan) -> str:
    if not plan.tasks:
        return "There is nothing to drop."
    part = "" if plan.whole_runs else "the commands and outputs of "
    size = f"{counted(plan.steps, 'step')}, {plan.characters:,} characters of text"
    return f"This drops {part}{counted(len(plan.tasks), 'run')} ({size})."
