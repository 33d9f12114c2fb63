"""`tablua fix`: make a project's tests pass."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from tablua.cli.agents import AgentOptions, agent_options, pairs
from tablua.cli.live import LiveView
from tablua.cli.terminal import note, one_line


@click.command(
    epilog="Example: tablua fix . --writer-url http://localhost:11434/v1 --writer-model qwen3-coder"
)
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("pytest_args", metavar="[-- PYTEST_ARGS]", nargs=-1)
@click.option(
    "--test-command", metavar="CMD", help="In place of pytest: one that writes JUnit XML to {junit}."
)
@click.option("--check", metavar="CMD", help="A linter or type checker, for the move run_check.")
@click.option(
    "--python", metavar="PATH", help="The Python for the tests. By default DIR's .venv, if it has one."
)
@click.option("--protect", metavar="GLOB", multiple=True, help="More paths that must not change.")
@click.option(
    "--env", metavar="NAME=VALUE", multiple=True, help="A variable for the tests, which get none of yours."
)
@click.option(
    "--allow-read",
    metavar="PATH",
    multiple=True,
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="A path outside DIR that the tests need, such as a toolchain.",
)
@click.option(
    "--prompt-size",
    metavar="CHARS",
    type=click.IntRange(1000),
    default=24_000,
    help="The most in one prompt.",
)
@agent_options
def fix(
    folder: Path,
    pytest_args: tuple[str, ...],
    test_command: str | None,
    check: str | None,
    python: str | None,
    protect: tuple[str, ...],
    env: tuple[str, ...],
    allow_read: tuple[Path, ...],
    prompt_size: int,
    options: AgentOptions,
) -> None:
    """Make the tests in DIR pass, without changing them.

    The agent works in a sandboxed copy. Your files change only once you have seen the diff and said yes.
    """
    from tablua.agent.code import CodeWorld, Project
    from tablua.agent.interpreter import find_interpreter
    from tablua.agent.sandbox import scratch
    from tablua.cli.agent_models import models_of
    from tablua.cli.agent_run import confirm, introduce, run_world
    from tablua.program.transfer import record_files

    def person(diff: str) -> bool | None:
        LiveView(options.as_json).diff(diff)
        return options.yes or confirm(f"Apply this to {folder}?")

    models = models_of(options)
    interpreter = find_interpreter(folder, python)
    sandbox = options.sandbox(folder, python=interpreter, readable=allow_read, env=pairs("--env", env))
    name, record = folder.resolve().name, record_files(Path(options.db))
    introduce(models, sandbox)
    with scratch() as temporary:
        project = Project(
            sandbox, temporary / name, command=test_command, args=pytest_args, protect=protect, skip=record
        )
        for link in sorted(project.workspace.cut_links):
            note(one_line(f"Left out {link}, a link out of the project. To keep it, add --allow-read."))
        world = CodeWorld(project, person, check=check, prompt_size=prompt_size)
        sys.exit(run_world(f"fix-{name}", world, options, models, off=("publish_looked",)))
