"""The two moves that gather facts with no model: reading documentation, and a static check."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tablua.agent.code.locate import Excerpt
from tablua.agent.code.project import Project
from tablua.agent.code.standing import Standing
from tablua.agent.protocols import Result

_TOPICS = 4
_IMPORTED = re.compile(
    r"^ *(?:from ([\w.]+) import \(?([\w\s,]+?)\)?$|import ([\w.]+)(?: as (\w+))?)", re.MULTILINE
)
_HELP = """
import pydoc, sys
for name in sys.argv[1:]:
    thing = pydoc.locate(name)
    if thing is not None:
        print(pydoc.render_doc(thing, "%s", renderer=pydoc.plaintext)[:700].strip())
    elif owner := pydoc.locate(name.rpartition(".")[0]):
        print(name, "does not exist. There are:", ", ".join(n for n in dir(owner) if n[0] != "_")[:700])
"""
_COMPILE = """
import pathlib, sys, traceback
faults = 0
for path in pathlib.Path().rglob("*.py"):
    try:
        compile(path.read_bytes(), str(path), "exec")
    except (SyntaxError, ValueError) as error:
        faults += 1
        print(*traceback.format_exception_only(type(error), error))
sys.exit(faults > 0)
"""


def read_help(project: Project, standing: Standing, code: Sequence[Excerpt]) -> Result:
    """The docstrings of the library names that `code` uses, those in the failure first."""
    failure = " ".join(case.detail for case in standing.failing)
    names: dict[str, None] = {}
    for piece in code:
        for source, members, module, alias in _IMPORTED.findall(project.workspace.read(piece.path) or ""):
            if (source or module).partition(".")[0] not in project.sandbox.python.modules:
                continue
            used = re.findall(rf"\b{re.escape(alias or module)}\.(\w+)", piece.text) if module else []
            used += [member for member in re.findall(r"\w+", members) if member in piece.text]
            names |= dict.fromkeys(f"{source or module}.{name}" for name in used)
    topics = sorted(names, key=lambda name: name.rpartition(".")[2] not in failure)[:_TOPICS]
    if not topics:
        return Result(cmd="help", outcome="no_effect")
    ran = project.run([str(project.sandbox.python.executable), "-c", _HELP, *topics])
    return Result(ran.output.strip(), f"help {' '.join(topics)}", ran.exit)


def run_check(project: Project, command: str | None) -> Result:
    """The person's own check, such as a linter; else whether every Python file compiles."""
    python = str(project.sandbox.python.executable)
    ran = project.run(["sh", "-c", command] if command else [python, "-I", "-c", _COMPILE])
    return Result(ran.output.strip(), command or "compile every Python file", ran.exit)
