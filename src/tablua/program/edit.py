"""Edits to one unit of a file. Text goes in and text comes out, so a refused edit has written nothing."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Collection
from itertools import dropwhile
from typing import NamedTuple

from tablua.errors import InputError, brief
from tablua.program.python import Definition, called
from tablua.program.syntax import (
    BOM,
    ParseError,
    language,
    lines_of,
    parse_gherkin,
    parse_jinja,
    parse_python,
    plain,
)
from tablua.program.units import Span, spans


class EditError(InputError):
    """An edit that is refused."""


def check_syntax(path: str, text: str) -> None:
    """Refuses Python that does not compile, and Gherkin or a Jinja page that does not parse."""
    try:
        if language(path) == "python":
            parse_python(path, text, compiled=True)
        elif language(path) == "feature":
            parse_gherkin(path, text)
        elif language(path) == "html":
            parse_jinja(path, text)
    except ParseError as error:
        raise EditError(str(error)) from error


def edit_unit(path: str, text: str, name: str, source: str) -> str:
    """`text` with `source` as its unit `name`, which is added if it is new. Every other byte is kept.

    A method is `Class.method`, or its bare name if only one has it. A page is one unit, named by its path.
    """
    if language(path) not in ("python", "feature"):
        if name != path:
            raise EditError(f"{path} has no unit {brief(name)}: it is one unit, so give the whole file")
        check_syntax(path, source)
        return source
    found, lines = spans(path, text), lines_of(text.removeprefix(BOM))
    if not found:
        try:
            check_syntax(path, text)
        except EditError as error:
            raise EditError(f"{error}. The file was so before this edit; give the whole file") from error
    new = _read(path, name, source)
    if old := _replaced(path, new, found, lines):
        name, place = old.name, _Place(old.start, old.end, _indent(lines[old.start]))
    else:
        place = _place_for(path, name, found, lines)
    edited = (BOM if text.startswith(BOM) else "") + _spliced(lines, place, new.indented(place.indent))
    check_syntax(path, edited)
    _check_units(path, name, before=found, after=spans(path, edited))
    return edited


class _NewUnit(NamedTuple):
    name: str
    lines: list[str]
    indent: str
    may_be_method: bool = False
    in_strings: Collection[int] = ()  # lines whose indent is part of a string's value

    def indented(self, indent: str) -> str:
        return "".join(
            line if index in self.in_strings or not line.strip() else indent + line.removeprefix(self.indent)
            for index, line in enumerate(self.lines)
        )


class _Place(NamedTuple):
    """The lines that a unit takes the place of, and the blank lines that it needs around it."""

    start: int
    end: int
    indent: str = ""
    above: str = ""
    below: str = ""


def _read(path: str, name: str, source: str) -> _NewUnit:
    lines = list(dropwhile(str.isspace, lines_of(plain(source).rstrip() + "\n")))
    indent = next((_indent(line) for line in lines if line.lstrip()[:1] not in ("", "#")), "")
    if language(path) != "python":
        return _NewUnit(name, lines, indent)
    # One line goes on top, so that an indented unit parses as it is.
    try:
        body = parse_python(path, ("if True:\n" if indent else "\n") + "".join(lines)).body
    except ParseError as error:
        place = f"line {error.line - 1} of the new {name}"
        raise EditError(f"{path}: {place} does not compile: {error.reason}") from error
    nodes = [node for statement in body for node in ast.walk(statement)]
    outermost = ast.iter_child_nodes(body[0]) if indent else body
    own = [node for node in outermost if isinstance(node, Definition) and node.name == _last(name)]
    if not own:
        raise _undefined(path, name)
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    strings = [n for n in nodes if isinstance(n, ast.Constant | ast.JoinedStr) and n not in docstrings]
    in_strings = {index for node in strings for index in range(node.lineno - 1, (node.end_lineno or 0) - 1)}
    return _NewUnit(name, lines, indent, bool(indent) or _suits_a_class(own[0]), in_strings)


def _suits_a_class(node: Definition) -> bool:
    if isinstance(node, ast.ClassDef) or {"staticmethod", "classmethod"} & set(
        map(called, node.decorator_list)
    ):
        return True
    return any(first.arg in ("self", "cls") for first in (node.args.posonlyargs or node.args.args)[:1])


def _replaced(path: str, new: _NewUnit, found: list[Span], lines: list[str]) -> Span | None:
    same = [span for span in found if span.name == new.name]
    if not same and new.may_be_method:
        same = [span for span in found if span.name.endswith(f".{new.name}")]
    if len(same) > 1:  # A property and its setter share a name, and differ in their first line.
        alike = [span for span in same if new.lines and lines[span.start].strip() == new.lines[0].strip()]
        if len(alike) == 1:
            return alike[0]
        places = ", ".join(f"{span.name} at line {span.start + 1}" for span in same)
        raise EditError(f"{path}: {brief(new.name)} could be {places}; give its class, or the whole file")
    return same[0] if same else None


def _place_for(path: str, name: str, found: list[Span], lines: list[str]) -> _Place:
    """Where a new unit goes: after the last of its kind, so above any main block."""
    if language(path) == "feature":
        at, indent = (found[-1].end, _indent(lines[found[-1].start])) if found else (len(lines), "  ")
        return _Place(at, at, indent, above="\n")
    if "." in name:
        return _place_in_class(path, name, found, lines)
    if found:
        at = max(span.end for span in found)
        return _Place(at, at, above="\n\n", below="\n\n" if "".join(lines[at : at + 1]).strip() else "")
    for statement in parse_python(path, "".join(lines)).body:
        if isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test):
            return _Place(statement.lineno - 1, statement.lineno - 1, below="\n\n")
    return _Place(len(lines), len(lines), above="\n\n" if lines else "")


def _place_in_class(path: str, name: str, found: list[Span], lines: list[str]) -> _Place:
    owner = name.rpartition(".")[0]
    holder = next((span for span in found if span.name == owner and span.kind == "class"), None)
    if holder is None:
        raise EditError(f"{path} has no class {brief(owner)} to hold {brief(name)}")
    first = next(
        node.body[0]
        for node in ast.walk(parse_python(path, "".join(lines)))
        if isinstance(node, ast.ClassDef) and (node.name, node.end_lineno) == (_last(owner), holder.end)
    )
    if lines[first.lineno - 1].lstrip().startswith("class ") and not isinstance(first, ast.ClassDef):
        raise EditError(f"{path}: the class {brief(owner)} is on one line; give the whole class")
    return _Place(holder.end, holder.end, _indent(lines[first.lineno - 1]), above="\n")


def _spliced(lines: list[str], place: _Place, unit: str) -> str:
    """The file with `unit` at `place`, in the file's own line ends."""
    newline = next((end for end in ("\r\n", "\r") if lines and lines[0].endswith(end)), "\n")
    new = place.above + unit + place.below
    if lines and place.end == len(lines) and not lines[-1].endswith(("\n", "\r")):
        new = new.removesuffix("\n") if place.start < place.end else "\n" + new
    return "".join([*lines[: place.start], new.replace("\n", newline), *lines[place.end :]])


def _check_units(path: str, name: str, before: list[Span], after: list[Span]) -> None:
    """Refuses an edit that lost its unit, or made a second copy of another, which would hide one of the two."""
    had, has = Counter(span.name for span in before), Counter(span.name for span in after)
    if name not in has:
        raise _undefined(path, name)
    for other in has - had:
        if other in had and not f"{other}.".startswith(f"{name}."):
            raise EditError(
                f"{path}: the new {brief(name)} comes with {brief(other)}, which the file has already; "
                "give each unit by itself"
            )


def _undefined(path: str, name: str) -> EditError:
    return EditError(f"{path}: the new text does not define {brief(name)}; give that unit whole")


def _last(name: str) -> str:
    return name.rpartition(".")[2]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
