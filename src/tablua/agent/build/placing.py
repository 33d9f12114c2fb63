"""Finds the files in a writer's reply, and the place where the app will look for each."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from itertools import count
from pathlib import PurePosixPath

from tablua.agent.build.scaffold import CODE, PAGE, STEPS
from tablua.agent.code.changes import same
from tablua.agent.protocols import Reply, WritingError
from tablua.agent.replies import NO_FILE, Block, is_python, read_blocks, without_thinking
from tablua.program.syntax import language
from tablua.program.units import spans

MAKES_APP = re.compile(r"\bFlask\(")
_SIGNS = {
    "feature": re.compile(r"^\s*(Feature|Scenario):", re.MULTILINE),
    "python": re.compile(r"^(from \S+ import |import \w|def \w|@\w+[.(])", re.MULTILINE),
    "html": re.compile(r"\A\s*(<|\{[%#])"),
}
_STEP = re.compile(r"^@(given|when|then|step)\(", re.MULTILINE)
_TEMPLATE = re.compile(r"[\w/-]+\.html\b")
# From the heading to the last step or row of examples.
_BARE_FEATURE = re.compile(r"Feature:(?s:.*)\n *(?:Given |When |Then |And |But |\|).*")
_BARE_PAGE = re.compile(r"^(?:<|\{%)(?s:.*)(?:>|%\})", re.MULTILINE)


def place(reply: Reply, app: Mapping[str, str], wanted: str, shipped: Collection[str]) -> list[Block]:
    """The blocks that would change the app, each with its path. `shipped` are the files as the person has them."""
    known = [*app, wanted, *_TEMPLATE.findall(reply.text)]
    blocks = read_blocks(reply.text, known, reply.cut_off) or _unfenced(without_thinking(reply.text), wanted)
    blocks = [
        block._replace(path=path, headed=block.headed and bool(block.path))
        for block in blocks
        if (path := _home(block, app, wanted, shipped))
        and (block.text.strip() or path.endswith("__init__.py"))
    ]
    if not blocks:
        raise WritingError(NO_FILE)
    changing = [block for block in blocks if not _is_quoted(block, app.get(block.path))]
    # Beside a file that has its own heading, other blocks of it only explain.
    headed = {block.path for block in changing if block.headed}
    return [block for block in changing if block.headed or block.path not in headed]


def _unfenced(reply: str, wanted: str) -> list[Block]:
    if language(wanted) == "python":
        text = reply.strip().removeprefix(wanted).strip()
        return [Block("", "", f"{text}\n")] if is_python(text) else []
    found = (_BARE_FEATURE if language(wanted) == "feature" else _BARE_PAGE).search(reply)
    return [Block("", "", f"{found[0]}\n")] if found else []


def _is_quoted(block: Block, old: str | None) -> bool:
    return same(block.text, old) if block.headed else block.text.strip() in (old or "")


def _home(block: Block, app: Mapping[str, str], wanted: str, shipped: Collection[str]) -> str:
    """Empty for a block that is no file, such as a shell command."""
    path = block.path.removeprefix("./")
    if path.startswith(("/", "~")) or ".." in path:
        return path  # to be refused, not mended
    holds = next((lang for lang, sign in _SIGNS.items() if sign.search(block.text)), "")
    extended = re.search(rf"""extends +['"]{re.escape(PurePosixPath(path).name)}""", block.text)
    if not block.headed and language(path) in _SIGNS and (language(path) != holds or extended):
        path = ""  # the sentence before it was about another file
    match language(path) if path else holds:
        case "python" if _STEP.search(block.text):
            return STEPS
        case "python" if not path:
            return wanted if language(wanted) == "python" and wanted != STEPS else CODE
        case "python" if MAKES_APP.search(block.text) and path not in app:
            return CODE
        case "html" if not path:
            return wanted if language(wanted) == "html" else PAGE
        case "html" if not path.startswith(("templates/", "static/")):
            return f"templates/{PurePosixPath(path).name}"
        case "feature" if path or language(wanted) == "feature":
            return _feature_home(path or wanted, block, app, wanted, shipped)
    return path


def _feature_home(
    path: str, block: Block, app: Mapping[str, str], wanted: str, shipped: Collection[str]
) -> str:
    path = path if path.startswith("features/") else f"features/{PurePosixPath(path).name}"
    if path not in app and wanted in app and wanted not in shipped and language(wanted) == "feature":
        return wanted  # the same draft, under another name
    if path in shipped and not block.unit and _all_new(path, app[path], block.text):
        return next(name for n in count(1) if (name := f"features/change_{n}.feature") not in app)
    return path


def _all_new(path: str, old: str, new: str) -> bool:
    """A reply with none of the shipped scenarios adds to them. It does not mean that all should go."""
    had = {span.name for span in spans(path, old)}
    return had.isdisjoint(span.name for span in spans(path, new))
