"""`tablua sql`."""

from __future__ import annotations

import click

import tablua
from tablua.cli.options import db_option, json_option
from tablua.cli.terminal import print_json, table


@click.command(epilog='Example: tablua sql "select verb, avg(progress) from tablua_outcome group by verb"')
@click.argument("statement", metavar="QUERY")
@db_option
@json_option
def sql(statement: str, db: str, as_json: bool) -> None:
    """Run one read-only query on the record."""
    from tablua.record.query import query

    with tablua.open(db, readonly=True) as record:
        columns, rows = query(record, statement)
    if as_json:
        # A join can give two columns one name, and an object would keep only the second.
        names = [
            f"{name}:{columns[:i].count(name)}" if name in columns[:i] else name
            for i, name in enumerate(columns)
        ]
        print_json([dict(zip(names, row, strict=True)) for row in rows])
    else:
        table(columns, rows, rounded=False)
