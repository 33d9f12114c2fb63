"""`tablua gates suggest`."""

from __future__ import annotations

import click

from tablua.cli.options import attach_option, db_option, gates_option, json_option
from tablua.cli.sources import reading
from tablua.cli.terminal import command, note, print_json, say


@click.command()
@gates_option
@db_option
@attach_option
@json_option
def suggest(gates: str | None, db: str, attach: tuple[str, ...], as_json: bool) -> None:
    """Propose gates that would have held wasted steps and spared useful ones.

    They are found on half of the record's problems and confirmed on the rest, and printed as @watch Gherkin.
    With --gates, only those that add to the ones in that file are proposed.

    \b
      tablua gates suggest > suggested.feature
      tablua gates replay --gates suggested.feature
    """
    from tablua import measure

    with reading(db, attach) as record:
        found = measure.suggest(record, gates)
    if as_json:
        print_json(found.gates)
    elif found.gates:
        say(found.gherkin.rstrip())
    if not found.gates:
        note(f"Nothing to suggest. {found.why}")
    elif not as_json:
        again = command("gates", "replay", gates="suggested.feature", db=db)
        note(f"{found.why}\nNext: save them as suggested.feature; '{again}' shows what they hold.")
