"""Turns a writer's reply into files of the app, each in the place where the app will look for it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from tablua.agent.build.scaffold import STEPS
from tablua.agent.code.changes import applied, refuse_nested, same
from tablua.agent.code.workspace import Workspace
from tablua.agent.protocols import WritingError
from tablua.agent.replies import NO_FILE, Block, read_blocks
from tablua.program.edit import EditError
from tablua.program.syntax import language
from tablua.program.units import spans

_SIGNS = {
    "feature": re.compile(r"^\s*(Feature|Scenario):", re.MULTILINE),
    "python": re.compile(r"^(from \S+ import |import \w|def \w|@\w)", re.MULTILINE),
    "html": re.compile(r"\A\s*(<|\{%)"),
}
_STEP = re.compile(r"^@(given|when|then|step)\(", re.MULTILINE)
_IMPORT = re.compile(r"^(from \S+ )?import \w", re.MULTILINE)
_MAKES_APP = re.compile(r"\bFlask\(")


def place(reply: str, workspace: Workspace, app: Mapping[str, str], wanted: str) -> dict[str, str]:
    """The files that the reply changes. A block with no path is placed by what it holds, or at `wanted`."""
    blocks = read_blocks(reply, [*app, wanted])
    if not blocks and language(wanted) == "feature" and "Feature:" in reply:
        blocks = [Block("", "", reply[reply.index("Feature:") :].rstrip() + "\n")]
    named = {block.path for block in blocks}
    new: dict[str, str] = {}
    for block in blocks:
        path = _home(block, app, wanted)
        if not path or (not block.path and (path in named or path in new)):
            continue  # a shell command, or a piece that is only quoted
        path = workspace.resolve(path)
        old = new.get(path, app.get(path, ""))
        try:
            new[path] = applied(path, old, block, _is_part)
        except EditError as error:
            raise WritingError(str(error)) from error
    if not new:
        raise WritingError(NO_FILE)
    refuse_nested(new)
    return {path: text for path, text in new.items() if not same(text, app.get(path))}


def _home(block: Block, app: Mapping[str, str], wanted: str) -> str:
    path = block.path.removeprefix("./")
    if path.startswith(("/", "~")) or ".." in path:
        return path  # to be refused, not mended
    name = PurePosixPath(path).name
    lang = language(path) if path else next((k for k, sign in _SIGNS.items() if sign.search(block.text)), "")
    if lang == "python" and _STEP.search(block.text):
        return STEPS
    if lang == "python" and (not path or (_MAKES_APP.search(block.text) and path not in app)):
        return wanted if not path and language(wanted) == lang and wanted != STEPS else "app.py"
    if lang and not path:
        return wanted if language(wanted) == lang else "templates/index.html" if lang == "html" else ""
    if lang == "feature" and not path.startswith("features/"):
        return f"features/{name}"
    if lang == "html" and not path.startswith(("templates/", "static/")):
        return f"templates/{name}"
    return path


def _is_part(path: str, old: str, text: str) -> bool:
    """Functions without the imports that they need are meant as changes to those functions alone."""
    lost = any(sign.search(old) and not sign.search(text) for sign in (_MAKES_APP, _IMPORT))
    return language(path) == "python" and lost and bool(spans(path, text))
