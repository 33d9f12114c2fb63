"""`tablua hook`: its help, and the command that installs it."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tablua.cli.options import Command, db_option, phrases_as_given
from tablua.cli.phrases import import_phrases
from tablua.cli.terminal import command, note, say

_OPTIONS: list[Callable[[Any], Any]] = [
    db_option,
    click.option("--gates", metavar="FILE", help="A .feature or .org file. By default, the general set."),
    phrases_as_given(),
    click.option("--mode", type=click.Choice(["off", "shadow", "evidence"]), help="By default, evidence."),
    click.option("--changes", metavar="MOVE", multiple=True, help="A further move that changes the work."),
    click.option("--waits", metavar="MOVE", multiple=True, help="A move that polls, and so may repeat."),
    click.option("--wait-budget", type=click.IntRange(1), metavar="N", help="How many equal polls to allow."),
    click.option("--trial", metavar="GATE", help="A gate to switch on or off at random in each run."),
    click.option("--ask", is_flag=True, help="Ask you about a held call, instead of refusing it."),
]


def _hook_options(function: Command) -> Command:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


@click.group(epilog="Example: tablua hook install")
def hook() -> None:
    """Record and gate Claude Code's tool calls."""


@hook.command("claude-code", epilog="Example: tablua hook claude-code --db agent.sqlite < event.json")
@_hook_options
def claude_code(**options: Any) -> None:
    """Answer one of Claude Code's hook events, read from standard input."""
    from tablua.cli.hook import respond

    respond(_words(options))


@hook.command(epilog="Example: tablua hook install --gates gates.feature")
@_hook_options
@click.option(
    "--settings",
    type=click.Path(dir_okay=False, path_type=Path),
    default=".claude/settings.local.json",
    help="The settings to merge into. For all your projects, give ~/.claude/settings.json.",
)
@click.option("--remove", is_flag=True, help="Take the hook out again.")
def install(settings: Path, remove: bool, **options: Any) -> None:
    """Add the hook to Claude Code's settings, keeping all that they hold."""
    from tablua import gates
    from tablua.adapters.claude_code.settings import install as merge
    from tablua.harness import Harness
    from tablua.record import open as open_record

    settings = settings.expanduser()
    if remove:
        say(f"Took the hook out of {settings}." if merge(settings, None) else f"{settings} has no such hook.")
        return
    # What would fail at every event fails here, once.
    for module in options["phrases"]:
        import_phrases(module)
    Harness(":memory:", options["gates"] or "general", trial=options["trial"]).close()
    open_record(db := options["db"]).close()
    options["db"] = os.path.abspath(db)
    # Whole paths, or the hook would run a module of that name from whichever project is open.
    options["phrases"] = tuple(map(os.path.abspath, options["phrases"]))
    if options["gates"] and options["gates"] not in gates.reader.BUILT_IN:
        options["gates"] = os.path.abspath(options["gates"])
    changed = merge(settings, shlex.join([*_program(), "hook", "claude-code", *_words(options)]))
    say(f"Added the hook to {settings}." if changed else f"{settings} has the hook already.")
    note(f"Start Claude Code, give it some work, and then run: {command('runs', db=db)}")


def _program() -> list[str]:
    """This very Tablua, whatever the PATH and the folder that a hook is run in."""
    script = Path(sys.executable).with_name("tablua")
    return [str(script)] if script.exists() else [sys.executable, "-P", "-m", "tablua"]


def _words(options: dict[str, Any]) -> list[str]:
    words = []
    for name, given in sorted(options.items()):
        flag = f"--{name.replace('_', '-')}"
        for value in filter(None, given if isinstance(given, tuple) else [given]):
            words += [flag] if value is True else [flag, str(value)]
    return words
