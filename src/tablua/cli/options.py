"""The options that commands share, so that they mean the same everywhere."""

from __future__ import annotations

import click

db_option = click.option(
    "--db", metavar="FILE", envvar="TABLUA_DB", default="agent.sqlite", show_envvar=True, help="The record."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
gates_option = click.option(
    "--gates",
    metavar="FILE",
    help="A .feature or .org file, or a built-in set: 'general' (the default) or 'builder'.",
)
attach_option = click.option(
    "--attach", metavar="FILE", multiple=True, help="Another record to read beside this one. May be repeated."
)
