"""A file's text after a block of a reply, which may be the whole of it or only a piece."""

from __future__ import annotations

import ast
import re
import textwrap

from tablua.agent.build.placing import MAKES_APP
from tablua.agent.code.changes import applied, drops_units, has_gap
from tablua.agent.protocols import WritingError
from tablua.agent.replies import Block, is_python
from tablua.program.edit import EditError
from tablua.program.syntax import language, parse_python

_IMPORT = re.compile(r"^(from \S+ )?import \w", re.MULTILINE)
_WHOLE_PAGE = re.compile(r"\{%-? *extends|<html", re.IGNORECASE)


def text_after(block: Block, old: str) -> str:
    """Functions take the place of their namesakes. Any other piece is refused, since the rest would be lost."""
    piece = bool(old) and not block.unit and _is_piece(block.path, old, block.text)
    if piece and not _only_functions(block.path, old, block.text):
        raise WritingError(
            f"{block.path}: that is only a piece of the file; give all of it, from its first line."
        )
    try:
        return applied(old, block, piece)
    except EditError as error:
        raise WritingError(str(error)) from error


def _is_piece(path: str, old: str, text: str) -> bool:
    def lacks(sign: re.Pattern[str]) -> bool:
        return bool(sign.search(old)) and not sign.search(text)

    if language(path) == "python" and is_python(textwrap.dedent(text)):
        return lacks(MAKES_APP) or lacks(_IMPORT) or (has_gap(text, old) and drops_units(path, old, text))
    if language(path) == "html":
        return has_gap(text, old) or (lacks(_WHOLE_PAGE) and len(text) < len(old) / 2)
    return False


def _only_functions(path: str, old: str, text: str) -> bool:
    """Whether all that is new in it can be merged: functions, classes and their imports."""
    if language(path) != "python" or not is_python(old):
        return False
    had = {"...", *map(ast.unparse, parse_python(path, old).body)}
    body = parse_python(path, textwrap.dedent(text)).body
    units = [s for s in body if isinstance(s, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)]
    others = [
        ast.unparse(s) for s in body if s not in units and not isinstance(s, ast.Import | ast.ImportFrom)
    ]
    return bool(units) and all(line in had or line.startswith("if __name__") for line in others)
