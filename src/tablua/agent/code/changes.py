"""Turns a writer's reply into the new text of files."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Collection, Sequence

from tablua.agent.code.locate import Excerpt
from tablua.agent.code.workspace import Workspace
from tablua.agent.protocols import WritingError
from tablua.agent.replies import NO_FILE, Block, is_python, read_blocks
from tablua.program.edit import EditError, check_syntax, edit_unit
from tablua.program.syntax import BOM, lines_of, parse_python, plain
from tablua.program.units import spans

# How a model marks the code that it has not written out again.
_GAP = re.compile(
    r"^(?:\.\.\. *$| *(?:#|<!--|\{#).*(?:\.\.\.|…|\b(?:rest of|unchanged|existing code)\b))", re.I | re.M
)


def read_changes(
    reply: str, workspace: Workspace, shown: Sequence[Excerpt], cut_off: bool = False
) -> dict[str, str]:
    """The files that the reply would change. Where it gives one twice, the later text stands."""
    blocks = read_blocks(reply, workspace.paths, cut_off)
    # A file given back as it is has only been quoted, often just before its correction.
    named = [block for block in blocks if block.path and not same(block.text, workspace.read(block.path))]
    placed = _placed([block for block in blocks if not block.path], shown)
    if {block.path for block in named} & {excerpt.path for excerpt in shown}:
        placed = []  # the rest is only quoted
    in_part = {excerpt.path for excerpt in shown if excerpt.unit} | {block.path for block in placed}
    in_part |= {b.path for b in named if cut_off or not b.headed or has_gap(b.text, workspace.read(b.path))}
    new: dict[str, str] = {}
    try:
        for block in (*placed, *named):
            path = workspace.resolve(block.path)
            old = new.get(path, workspace.read(path) or "")
            is_part = path in in_part and drops_units(path, old, block.text)
            new[path] = applied(old, block._replace(path=path), is_part)
        for path, text in new.items():
            # A file that never parsed here may be for a newer Python: then the tests are the judge.
            if path.endswith(".py") and is_python(workspace.read(path) or ""):
                check_syntax(path, text)
    except EditError as error:
        raise WritingError(str(error)) from error
    if not new and not any(block.path for block in blocks):
        raise WritingError(NO_FILE)
    refuse_nested(new)
    return {path: text for path, text in new.items() if not same(text, workspace.read(path))}


def applied(old: str, block: Block, is_part: bool) -> str:
    """A file's text after a block, which is one unit of it, a part of it, or the whole."""
    if block.unit:
        return edit_unit(block.path, old, block.unit, block.text)
    return _merged(block.path, old, block.text) if is_part else like(old, block.text)


def refuse_nested(paths: Collection[str]) -> None:
    if nested := [path for path in paths if any(other.startswith(f"{path}/") for other in paths)]:
        raise WritingError(f"{nested[0]} is given both as a file and as a folder")


def has_gap(new: str, old: str | None) -> bool:
    return bool({*_GAP.findall(new)} - {*_GAP.findall(plain(old or ""))})


def _placed(blocks: list[Block], shown: Sequence[Excerpt]) -> list[Block]:
    """Small models forget the path. A block belongs to the file that already defines what it defines."""
    placed = []
    for block in blocks:
        if names := _names(".py", block.text):
            homes = [
                e.path for e in shown if any(f"{w} {n}" in e.text for n in names for w in ("def", "class"))
            ]
            files = list(dict.fromkeys(homes or [excerpt.path for excerpt in shown]))
            if (homes or len(files) == 1) and not all(name.lower().startswith("test") for name in names):
                placed.append(block._replace(path=files[0]))
    return placed


def _merged(path: str, old: str, part: str) -> str:
    """`old` with the functions, methods and imports of `part`."""
    part = textwrap.dedent(part)
    check_syntax(path, part)
    given, had = spans(path, part), {span.name for span in spans(path, old)}
    if not given:
        raise EditError(f"{path} was shown in part: give each function that you change as {path}::name")
    for span in given:
        owner = span.name.rpartition(".")[0]
        by_methods = span.name in had and any(other.name.startswith(f"{span.name}.") for other in given)
        if not by_methods and (not owner or owner in had):
            old = edit_unit(path, old, span.name, "".join(lines_of(part)[span.start : span.end]))
    body, lines = parse_python(path, old).body, lines_of(plain(old))
    imports = [
        ast.unparse(s) for s in parse_python(path, part).body if isinstance(s, ast.Import | ast.ImportFrom)
    ]
    missing = [f"{line}\n" for line in imports if line not in map(ast.unparse, body)]
    head = [s for s in body[:2] if isinstance(s, ast.Expr) or getattr(s, "module", "") == "__future__"]
    at = head[-1].end_lineno if head and head[0] is body[0] else int(old.startswith("#!"))
    return like(old, "".join([*lines[:at], *missing, *lines[at:]])) if missing else old


def drops_units(path: str, old: str, new: str) -> bool:
    return not _names(path, old) <= _names(path, new)


def _names(path: str, text: str) -> set[str]:
    return {span.name for span in spans(path, textwrap.dedent(text))}


def like(old: str, new: str) -> str:
    """`new` with the line ends and byte order mark of `old`, which a model cannot be asked to keep."""
    new = plain(new).replace("\n", "\r\n" if "\r\n" in old else "\n")
    return BOM + new if old.startswith(BOM) else new


def same(new: str, old: str | None) -> bool:
    return old is not None and new.rstrip() == old.rstrip()
