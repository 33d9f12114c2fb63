"""`tablua gates list` and `tablua gates check`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

import tablua
from tablua.cli.options import db_option, gates_option, json_option
from tablua.cli.terminal import command, note, print_json, say, table
from tablua.plurals import counted

if TYPE_CHECKING:
    from tablua.gates import Gate

_HOLDS = "select gate, count(*) from tablua_hold where kind != 'overridden' group by gate"


@click.command("list", epilog="Example: tablua gates list --gates builder --text")
@click.option("--text", is_flag=True, help="Print the Gherkin, to copy and change.")
@gates_option
@db_option
@json_option
def list_gates(text: bool, gates: str | None, db: str, as_json: bool) -> None:
    """List the gates of a file or a built-in set, and how often each has held a move in the record."""
    from tablua.gates import load
    from tablua.gates.gate import gherkin_of

    loaded = load(gates or "general")
    holds: dict[str, int] = {}
    if os.path.exists(db):
        with tablua.open(db, readonly=True) as record:
            holds = dict(record.db.rows(_HOLDS))
    if as_json:
        print_json([{**_described(gate), "holds": holds.get(gate.name, 0)} for gate in loaded])
    elif text:
        say(gherkin_of(loaded))
    else:
        rows = (
            (g.name, "fixed" if g.fixed else g.state, holds.get(g.name, 0), g.scenarios[0].title)
            for g in loaded
        )
        table(("gate", "state", "holds", "rule"), rows)
        note(f"\nNext: {command('gates', 'audit', gates=gates, db=db)}")


@click.command(epilog="Example: tablua gates check gates.feature")
@click.argument("files", metavar="[FILE]...", nargs=-1)
@gates_option
@click.option("--db", hidden=True, expose_value=False)  # so that one set of options serves every command
@json_option
def check(files: tuple[str, ...], gates: str | None, as_json: bool) -> None:
    """Check that gate files can be read. The first fault is named with its line."""
    from tablua.gates import load

    checked: list[Gate] = []
    for source in (*files, *([gates] if gates else [])) or ("general",):
        loaded = load(source)
        checked += loaded
        if not as_json:
            names = (
                ", ".join(gate.name for gate in loaded) or "write a 'Scenario:' with a '# gate: name' line"
            )
            say(f"{source}: {counted(len(loaded), 'sound gate')}: {names}")
    if as_json:
        print_json([_described(gate) for gate in checked])


def _described(gate: Gate) -> dict[str, object]:
    return {"gate": gate.name, "state": gate.state, "fixed": gate.fixed, "text": gate.text}
