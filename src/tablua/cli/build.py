"""`tablua build`: from an ask to a working web app."""

from __future__ import annotations

import shlex
import sys
from contextlib import suppress
from pathlib import Path

import click

from tablua.cli.agents import AgentOptions, agent_options
from tablua.cli.live import LiveView
from tablua.cli.terminal import command, note, one_line
from tablua.errors import InputError, MissingExtraError

DEFAULT_FOLDER = Path("app")


@click.command(epilog='Example: tablua build "a page that lists my plants and when I watered them"')
@click.argument("request", metavar="[ASK]", default="")
@click.option(
    "--dir",
    "folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="A new or empty folder, by default 'app'; or a shipped app's, to change it.",
)
@agent_options
def build(request: str, folder: Path | None, options: AgentOptions) -> None:
    """Build a small Flask app that does what ASK says, or change one that was built before.

    You agree to its scenarios before any code is written, and say yes before it is written to DIR. --yes
    gives both, for the first feature only. If nobody answers, it exits with 3, and --resume goes on.
    """
    from importlib.util import find_spec

    from tablua.agent.build.scaffold import TEST_SETTINGS, is_app
    from tablua.agent.build.world import BuildWorld
    from tablua.agent.code import Project
    from tablua.agent.sandbox import scratch
    from tablua.cli.agent_models import models_of
    from tablua.cli.agent_run import confirm, introduce, run_world
    from tablua.program.files import check_empty
    from tablua.program.transfer import record_files

    def person(shown: str, question: str, in_advance: bool) -> bool | None:
        LiveView(options.as_json).diff(shown)
        if in_advance:
            note(f"{one_line(question)} Yes, by --yes.")
        return in_advance or confirm(question)

    if not (find_spec("flask") and find_spec("pytest_bdd")):
        raise MissingExtraError("tablua build", "build")
    if not request.strip() and not options.resume:
        raise InputError('Say what to build, such as: tablua build "a page that lists my plants"')
    target, record = folder or DEFAULT_FOLDER, record_files(Path(options.db))
    if not is_app(target):
        check_empty(target, but=record)
    elif not (folder or options.resume):
        raise InputError(f"{target} holds an app. Add --dir {target} to change it, or name a new folder.")
    models = models_of(options)
    sandbox, made = options.sandbox(target, env=TEST_SETTINGS), not target.exists()
    introduce(models, sandbox)
    target.mkdir(parents=True, exist_ok=True)
    try:
        with scratch() as temporary:
            project = Project(sandbox, temporary / "app", skip=record)
            world = BuildWorld(project, request, person, yes=options.yes)
            code = run_world(f"build-{target.resolve().name}", world, options, models)
    finally:
        with suppress(OSError):
            if made:
                target.rmdir()  # which goes only if nothing was shipped
    if code == 0:
        note(f"Run it: cd {shlex.quote(str(target))} && flask run")
    elif code == 1 and project.workspace.edits:
        note(f"Get its draft: {command('program', 'write', 'draft', db=options.db)}")
    sys.exit(code)
