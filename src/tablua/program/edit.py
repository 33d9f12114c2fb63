"""Edits to one unit of a file. Text goes in and text comes out, so a refused edit has written nothing."""

from __future__ import annotations

import ast

from tablua.errors import InputError, brief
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
    found = spans(path, text)
    if not found:
        check_syntax(path, text)
    lines, source = lines_of(text.removeprefix(BOM)), plain(source).strip("\n").rstrip() + "\n"
    newline = next((end for end in ("\r\n", "\r") if lines and lines[0].endswith(end)), "\n")
    if old := _named(path, found, name, lines, source):
        name, start, end, indent, gap = old.name, old.start, old.end, _indent(lines[old.start]), ""
    else:
        start, indent, gap = _place_for(path, name, found, lines)
        end = start
    new = gap + _indented(path, name, source, indent)
    if not old and not indent and end < len(lines):
        new += "\n\n" if lines[end].strip() else ""
    before = "".join(lines[:start])
    if lines and end == len(lines) and not lines[-1].endswith(("\n", "\r")):
        new = new.removesuffix("\n") if old else "\n" + new
    mark = BOM if text.startswith(BOM) else ""
    edited = mark + before + new.replace("\n", newline) + "".join(lines[end:])
    check_syntax(path, edited)
    if name not in (span.name for span in spans(path, edited)) or not _defines(path, source, name):
        raise EditError(f"{path}: the new text does not define {brief(name)}; give that unit whole")
    return edited


def _named(path: str, found: list[Span], name: str, lines: list[str], source: str) -> Span | None:
    same = [s for s in found if s.name == name] or [s for s in found if s.name.endswith(f".{name}")]
    if len(same) > 1:  # A property and its setter share a name, and differ in their first line.
        first = source.partition("\n")[0].strip()
        if len(alike := [span for span in same if lines[span.start].strip() == first]) == 1:
            return alike[0]
        places = ", ".join(f"{span.name} at line {span.start + 1}" for span in same)
        raise EditError(f"{path}: {brief(name)} could be {places}; give its class, or the whole file")
    return same[0] if same else None


def _place_for(path: str, name: str, found: list[Span], lines: list[str]) -> tuple[int, str, str]:
    """The line, indent and blank lines of a new unit: after the last of its kind, so above any main block."""
    if language(path) == "feature":
        return (found[-1].end, _indent(lines[found[-1].start]), "\n") if found else (len(lines), "  ", "\n")
    owner = name.rpartition(".")[0]
    if not owner:
        if found:
            return max(span.end for span in found), "", "\n\n"
        statements = parse_python(path, "".join(lines)).body
        mains = [s for s in statements if isinstance(s, ast.If) and "__name__" in ast.unparse(s.test)]
        return (mains[0].lineno - 1, "", "") if mains else (len(lines), "", "\n\n" if lines else "")
    holder = next((span for span in found if span.name == owner and span.kind == "class"), None)
    if holder is None:
        raise EditError(f"{path} has no class {brief(owner)} to hold {brief(name)}")
    outer = _indent(lines[holder.start])
    inner = (_indent(lines[span.start]) for span in found if span.name.startswith(f"{owner}."))
    return holder.end, next(inner, outer + "    "), "\n"


def _defines(path: str, source: str, name: str) -> bool:
    if language(path) != "python":
        return True
    return any(
        getattr(node, "name", None) == name.rpartition(".")[2] for node in _statements(path, name, source)
    )


def _statements(path: str, name: str, source: str) -> list[ast.stmt]:
    """A unit parsed alone, however far it is indented. Its line numbers are one too high."""
    try:
        if _indent(source):
            return parse_python(path, f"if True:\n{source}").body[0].body  # type: ignore[attr-defined,no-any-return]
        return parse_python(path, f"\n{source}").body
    except ParseError as error:
        place = f"line {error.line - 1} of the new {name}"
        raise EditError(f"{path}: {place} does not compile: {error.reason}") from error


def _indented(path: str, name: str, source: str, indent: str) -> str:
    """`source` moved to `indent`, but for the insides of strings, whose value that would change."""
    kept: set[int] = set()
    if language(path) == "python":
        nodes = [node for statement in _statements(path, name, source) for node in ast.walk(statement)]
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant | ast.JoinedStr) and node not in docstrings:
                kept.update(range(node.lineno + 1, (node.end_lineno or 0) + 1))
    given = _indent(source)
    return "".join(
        line if number in kept or not line.strip() else indent + line.removeprefix(given)
        for number, line in enumerate(lines_of(source), 2)
    )


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
