"""The options that commands share, so that they mean the same everywhere."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import click

from tablua.cli.phrases import import_phrases

Command = TypeVar("Command", bound=Callable[..., object])

db_option = click.option(
    "--db", metavar="FILE", envvar="TABLUA_DB", default="agent.sqlite", show_envvar=True, help="The record."
)
phrases_as_given = partial(
    click.option, "--phrases", metavar="MODULE", multiple=True, help="A module with your own gate phrases."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
attach_option = click.option(
    "--attach", metavar="FILE", multiple=True, help="Another record to read beside this one. May be repeated."
)


def gates_option(command: Command) -> Command:
    """--gates, and --phrases for a file that uses a host's own conditions."""
    sets = "A .feature or .org file, or a built-in set: 'general' (the usual default) or 'builder'."
    return click.option("--gates", metavar="FILE", help=sets)(phrases_option(command))


def phrases_option(command: Command) -> Command:
    return phrases_as_given(expose_value=False, callback=_import_phrases)(command)


def _import_phrases(ctx: click.Context, param: click.Parameter, modules: tuple[str, ...]) -> None:
    for module in modules:
        import_phrases(module)
