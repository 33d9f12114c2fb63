"""A function's source as text to be edited in place, so that its comments and layout survive."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

Node = ast.expr | ast.stmt

_ATOMS = (ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Call, ast.List, ast.Dict)
_NOT_LOGIC = ("annotation", "returns", "decorator_list", "pattern")


class Edit(NamedTuple):
    """Puts `text` in place of a span of the source's UTF-8 bytes. `line` is where its statement begins."""

    line: int
    start: int
    end: int
    text: str
    expression: bool

    def apply(self, source: str) -> str:
        return self._splice(source, f"({self.text})" if self.expression else self.text)

    def apply_neatly(self, source: str) -> str:
        """Slower than `apply`: it leaves out the brackets that make no difference."""
        safe = self.apply(source)
        if self.expression:
            neat = ast.unparse(ast.parse(f"({self.text})"))
            bare = neat.removeprefix("(").removesuffix(")")
            for text in (bare, neat, f"({neat})"):
                if meaning(edited := self._splice(source, text)) == meaning(safe):
                    return edited
        return safe

    def _splice(self, source: str, text: str) -> str:
        data = source.encode()
        return (data[: self.start] + text.encode() + data[self.end :]).decode()


class Site(NamedTuple):
    """A node that could be edited, with what an edit needs to know of its surroundings."""

    node: Node
    parent: ast.AST
    field: str  # of the parent, that holds the node
    line: int
    names: tuple[str, ...]  # the variables in scope, those met nearest to this line first


class Code:
    def __init__(self, source: str) -> None:
        self.tree, self._data = ast.parse(source), source.encode()
        self._starts = [0, *accumulate(map(len, self._data.splitlines(keepends=True)))]
        self.attributes = sorted({n.attr for n in ast.walk(self.tree) if isinstance(n, ast.Attribute)})
        self.collections = dict(_collections(self.tree))
        self.sites = list(self._sites(self.tree, 1, {}))

    def text(self, node: Node) -> str:
        start, end = self._span(node)
        return self._data[start:end].decode()

    def operand(self, node: ast.expr) -> str:
        """Its text, in a form that can stand beside any operator."""
        return self.text(node) if isinstance(node, _ATOMS) else f"({self.text(node)})"

    def indent(self, node: ast.stmt) -> str:
        return self._data[self._starts[node.lineno - 1] : self._span(node)[0]].decode()

    def swapped(self, whole: Node, one: Node, other: Node) -> str:
        """The text of `whole`, with two of its parts changing places."""
        (start, end), data = self._span(whole), self._data
        (a, b), (c, d) = sorted([self._span(one), self._span(other)])
        return (data[start:a] + data[c:d] + data[b:c] + data[a:b] + data[d:end]).decode()

    def edit(self, site: Site, text: str, through: Node | None = None) -> Edit:
        """Replaces the site's node, or all from there `through` a later one."""
        start, end = self._span(site.node)[0], self._span(through or site.node)[1]
        if b"\r\n" in self._data:
            text = text.replace("\r\n", "\n").replace("\n", "\r\n")
        return Edit(site.line, start, end, text, isinstance(site.node, ast.expr))

    def _span(self, node: Node) -> tuple[int, int]:
        assert node.end_lineno is not None and node.end_col_offset is not None
        start, end = self._starts[node.lineno - 1], self._starts[node.end_lineno - 1]
        return start + node.col_offset, end + node.end_col_offset

    def _sites(self, parent: ast.AST, line: int, scope: dict[str, list[int]]) -> Iterator[Site]:
        if isinstance(parent, ast.FunctionDef | ast.Lambda):
            scope = scope | _variables(parent)
        for field, value in ast.iter_fields(parent):
            for node in value if isinstance(value, list) else [value]:
                if not isinstance(node, ast.AST) or field in _NOT_LOGIC or _is_prose(node):
                    continue
                at = node.lineno if isinstance(node, ast.stmt) else line
                if isinstance(node, Node):
                    nearest = sorted(scope, key=lambda name: min(abs(at - n) for n in scope[name]))
                    yield Site(node, parent, field, at, tuple(nearest))
                yield from self._sites(node, at, scope)


def meaning(source: str) -> str | None:
    """The same for sources that differ only in layout, and None for one that does not parse."""
    try:
        return ast.dump(ast.parse(source))
    except SyntaxError:
        return None


def _variables(function: ast.AST) -> dict[str, list[int]]:
    """The lines on which each of a function's variables appears."""
    lines: dict[str, list[int]] = {}
    bound = set()
    for node in ast.walk(function):
        if isinstance(node, ast.arg | ast.Name):
            name = node.arg if isinstance(node, ast.arg) else node.id
            lines.setdefault(name, []).append(node.lineno)
            if isinstance(node, ast.arg) or isinstance(node.ctx, ast.Store):
                bound.add(name)
    return {name: found for name, found in lines.items() if name in bound}


def _collections(tree: ast.AST) -> Iterator[tuple[str, str]]:
    """The variables that start as an empty list or set, each with the method that adds to it."""
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Name(name)], ast.List([])):
                yield name, "append"
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("set"), [])):
                yield name, "add"


def _is_prose(node: ast.AST) -> bool:
    """A docstring, or an f-string, whose parts have no reliable position before Python 3.12."""
    docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return docstring or isinstance(node, ast.JoinedStr)
