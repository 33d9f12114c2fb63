"""Step definitions of pytest-bdd and behave, found without importing them, and the lines that they take."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import parse

from tablua.program.scenarios import Line
from tablua.program.scopes import argument, called

_KINDS = ("given", "when", "then", "step")
_PARSERS = ("string", "parse", "cfparse", "re", "compile")
_QUOTED = r"""(?:"(?P<a>[^"]+)"|'(?P<b>[^']+)')"""
_ANY_QUOTED = r"""(?:"[^"]*"|'[^']*'|\w+)"""
_CONTROLS = [
    ("press", rf"\b(?:press|click|tap|follow)\w*(?: on)?(?: the)?(?: button| link)? {_QUOTED}"),
    ("field", rf"\bfill\w*(?: in| out)?(?: the)?(?: field)? {_QUOTED}(?: field)? with"),
    (
        "field",
        rf"\b(?:type|enter|fill)\w*(?: in)? {_ANY_QUOTED} (?:into|in|as)(?: the)?(?: field)? {_QUOTED}",
    ),
    ("field", rf"\b(?:choose|select)\w* {_ANY_QUOTED} (?:from|in|as)(?: the)? {_QUOTED}"),
    ("field", rf"\b(?:un)?tick\w*(?: the)? {_QUOTED}"),
]


class Step(NamedTuple):
    kind: str  # given, when, then, or step for any
    pattern: str
    matches: Callable[[str], object]
    function: ast.FunctionDef | ast.AsyncFunctionDef

    def takes(self, line: Line) -> bool:
        return (self.kind in ("step", line.kind) or not line.kind) and bool(self.matches(line.text))


def definitions(module: ast.Module) -> Iterator[Step]:
    behave = any(isinstance(node, ast.ImportFrom) and node.module == "behave" for node in module.body)
    switched = any(isinstance(n, ast.Expr) and called(n.value) == "use_step_matcher" for n in module.body)
    default = "re" if switched else "parse" if behave else "string"
    for function in module.body:
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            for call in function.decorator_list:
                if isinstance(call, ast.Call) and (step := _step(call, default, function)):
                    yield step


def control_named(line: Line) -> tuple[str, str] | None:
    """("press", a button's name) or ("field", a field's name), if the line names one."""
    for kind, pattern in _CONTROLS:
        found = re.search(pattern, line.text, re.IGNORECASE)
        # The verb must be the line's own, and not a word of a text that it quotes.
        if found and '"' not in line.text[: found.start()]:
            return kind, found["a"] or found["b"]
    return None


def _step(call: ast.Call, parser: str, function: ast.FunctionDef | ast.AsyncFunctionDef) -> Step | None:
    kind, pattern = called(call).lower(), argument(call, 0, "name")
    if isinstance(pattern, ast.Call):
        parser, pattern = called(pattern), argument(pattern, 0, "name")
    if kind not in _KINDS or parser not in _PARSERS:  # Hypothesis has a `given` too.
        return None
    if isinstance(pattern, ast.Constant) and isinstance(pattern.value, str):
        return Step(kind, pattern.value, _matcher(parser, pattern.value), function)
    # A pattern that is made when the module runs may take any line.
    return Step(kind, ast.unparse(pattern), bool, function) if pattern else None


def _matcher(parser: str, pattern: str) -> Callable[[str], object]:
    if parser == "string":
        return pattern.__eq__
    if parser in ("re", "compile"):
        try:
            return re.compile(pattern).fullmatch
        except re.error:
            return pattern.__eq__
    for attempt in (pattern, re.sub(r":[^{}]*\}", "}", pattern)):  # A type of the app's own takes any text.
        try:
            compiled = parse.compile(attempt)
            compiled.parse("")
        except (ValueError, KeyError, NotImplementedError):
            continue
        return lambda text: compiled.parse(text, evaluate_result=False)
    return pattern.__eq__
