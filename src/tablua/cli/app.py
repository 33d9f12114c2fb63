"""The table of commands. Each is loaded only when it is run."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from tablua.cli.terminal import one_line
from tablua.errors import TabluaError

# Claude Code takes exit code 2 for "deny this call", so a mistyped hook command must not give it.
click.UsageError.exit_code = 1


class Commands(click.Group):
    """A group whose commands are named as `module:function`, and whose errors are one line."""

    def __init__(self, name: str, *, paths: dict[str, str], **options: Any) -> None:
        super().__init__(name, **options)
        self.paths = paths

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.paths)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        path = self.paths.get(cmd_name)
        return pkgutil.resolve_name(f"tablua.cli.{path}") if path else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each command's first sentence, wrapped where Click would cut it short."""
        commands = [(name, self.get_command(ctx, name)) for name in self.paths]
        with formatter.section("Commands"):
            formatter.write_dl(
                [(name, command.get_short_help_str(200)) for name, command in commands if command]
            )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _one_line_errors(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _one_line_errors(ctx):
            return super().invoke(ctx)


@contextmanager
def _one_line_errors(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except (BrokenPipeError, click.exceptions.NoArgsIsHelpError):
        raise
    except click.UsageError as error:
        path = (error.ctx or ctx).command_path
        raise click.ClickException(one_line(f"{error.format_message()} See '{path} --help'.")) from error
    except (TabluaError, OSError) as error:
        raise click.ClickException(one_line(str(error))) from error


gates = Commands(
    "gates",
    help="List, check, measure and retire gates.",
    paths={
        "list": "gates:list_gates",
        "check": "gates:check",
        "audit": "audit:audit",
        "replay": "replay:replay",
        "suggest": "suggest:suggest",
        "ab": "ab:ab",
        "retire": "retire:retire",
    },
)

app = Commands(
    "tablua",
    help="Record an agent's steps as rows, gate its moves, and learn which move helps.",
    epilog="New here? Run 'tablua demo'.",
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    paths={
        "demo": "demo:demo",
        "import": "load:load",
        "export": "export:export",
        "runs": "runs:runs",
        "show": "show:show",
        "sql": "sql:sql",
        "gates": "app:gates",
        "rank": "rank:rank",
        "eval": "evaluate:evaluate",
        "report": "report:report",
        "share": "share:share",
        "prune": "prune:prune",
        "hook": "hook_setup:hook",
        "fix": "fix:fix",
        "build": "build:build",
        "program": "program:program",
    },
)
click.version_option(package_name="tablua")(app)
