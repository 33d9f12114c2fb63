"""Cuts a file into units that, joined in order, are the file again."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tablua.program.python import Definition
from tablua.program.scenarios import blocks
from tablua.program.syntax import BOM, ParseError, language, lines_of, parse_gherkin, parse_python


class Span(NamedTuple):
    """Where a named unit stands: `lines_of(text)[start:end]`. A class's span holds its methods'."""

    kind: str
    name: str
    start: int
    end: int


class Unit(NamedTuple):
    """A function, class, method, scenario or page; `text` is what lies between, `file` a file kept whole."""

    kind: str
    name: str
    source: str


def spans(path: str, text: str) -> list[Span]:
    """The named units of a Python or feature file, in order. There are none if it does not parse."""
    try:
        if language(path) == "python":
            return list(_definitions(parse_python(path, text).body, lines_of(text.removeprefix(BOM))))
        if language(path) == "feature":
            return list(_scenarios(path, text))
    except ParseError:
        pass
    return []


def split(path: str, text: str) -> list[Unit]:
    """The file as units. A class's unit stops at its first method, and blank lines go with the unit above."""
    if language(path) == "html":
        return [Unit("page", path, text)]
    found, lines = spans(path, text), lines_of(text)
    if not found:
        return [Unit("file", path, text)]
    cuts = {0: ("text", "")}
    for span in found:
        after = span.end
        while after < len(lines) and not lines[after].strip():
            after += 1
        cuts.setdefault(after, ("text", ""))
        cuts[span.start] = (span.kind, span.name)
    starts = sorted({*cuts, len(lines)})
    return [Unit(*cuts[start], "".join(lines[start:end])) for start, end in pairwise(starts)]


def _definitions(body: list[ast.stmt], lines: list[str], owner: str = "") -> Iterator[Span]:
    for node in body:
        if not isinstance(node, Definition):
            continue
        start = min(part.lineno for part in (node, *node.decorator_list)) - 1
        # A decorator in brackets may start on a line below its @.
        while node.decorator_list and start and not lines[start].lstrip().startswith("@"):
            start -= 1
        name, end = owner + node.name, node.end_lineno or node.lineno
        if isinstance(node, ast.ClassDef):
            yield Span("class", name, start, end)
            yield from _definitions(node.body, lines, f"{name}.")
        else:
            yield Span("method" if owner else "function", name, start, end)


def _scenarios(path: str, text: str) -> Iterator[Span]:
    lines, found = lines_of(text), list(blocks(parse_gherkin(path, text)))
    starts = [
        min(part["location"]["line"] for part in (node, *node.get("tags", ()))) - 1 for _, node in found
    ]
    for (kind, node), (start, end) in zip(found, pairwise([*starts, len(lines)]), strict=True):
        while not lines[end - 1].strip() or lines[end - 1].lstrip().startswith("#"):
            end -= 1
        if kind == "scenario":
            yield Span("scenario", node["name"], start, end)
