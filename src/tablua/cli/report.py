"""`tablua report`."""

from __future__ import annotations

from pathlib import Path

import click

import tablua
from tablua.cli.options import db_option, gates_option, json_option
from tablua.cli.terminal import note, one_line, print_json


@click.command()
@click.option("--out", "-o", metavar="FILE", help="The page to write.  [default: report.html]")
@gates_option
@db_option
@json_option
def report(out: str | None, gates: str | None, db: str, as_json: bool) -> None:
    """Write the record as one page that needs no server or network.

    It shows waste, gates, moves, the learner and each run, with its calls and outputs. Without --gates, it
    measures the gates that the runs ran under, if any. --json prints its data, and writes a page only with --out.

    \b
      tablua report --out report.html
      tablua report --gates draft.feature --db team.sqlite
    """
    from tablua.report import gather, write_report
    from tablua.report.runs import details

    page = out or (None if as_json else "report.html")
    with tablua.open(db, readonly=True) as record:
        found = write_report(record, page, gates) if page else gather(record, gates)
        if as_json:
            shown = list(details(record, found.runs)) if found.runs else []
            print_json({**vars(found), "run_details": shown})
    for part, why in found.failures.items():
        note(one_line(f"The part '{part}' could not be made: {why}"))
    if page:
        note(one_line(f"Wrote {page}. Next, open it in a browser: {Path(page).resolve().as_uri()}"))
