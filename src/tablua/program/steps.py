"""Step definitions of pytest-bdd and behave, found without importing them, and the lines that they take."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import parse

from tablua.program.python import argument, called, imports, statements
from tablua.program.scenarios import Line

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
    libraries = {source.partition(".")[0] for _, source in imports(module)}
    switched = any(isinstance(n, ast.Expr) and called(n.value) == "use_step_matcher" for n in module.body)
    default = "re" if switched else "parse" if "behave" in libraries else "string"
    for function in statements(module):
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            for call in function.decorator_list:
                if isinstance(call, ast.Call) and called(call).lower() in _KINDS:
                    kind, given = called(call).lower(), argument(call, 0, "name")
                    if known := _pattern(given, default):
                        yield Step(kind, known[1], _matcher(*known), function)
                    elif given and "hypothesis" not in libraries:  # which has a `given` too
                        # A pattern that is made when the module runs may take any line.
                        yield Step(kind, ast.unparse(given), bool, function)


def control_named(line: Line) -> tuple[str, str] | None:
    """("press", a button's name) or ("field", a field's name), if the line names one."""
    for kind, pattern in _CONTROLS:
        found = re.search(pattern, line.text, re.IGNORECASE)
        # The verb must be the line's own, and not a word of a text that it quotes.
        if found and '"' not in line.text[: found.start()]:
            return kind, found["a"] or found["b"]
    return None


def _pattern(given: ast.expr | None, default: str) -> tuple[str, str] | None:
    """(parser, pattern), if both can be known without running the module."""
    match given:
        case ast.Constant(value=str(text)):
            return default, text
        case ast.Call(args=[ast.Constant(value=str(text))]) if called(given) in _PARSERS:
            has_flags = argument(given, None, "flags")
            return None if has_flags else (called(given), text)
    return None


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
