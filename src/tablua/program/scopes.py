"""What each function of a Flask app does with requests and pages, read from its syntax tree."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tablua.program.python import Definition, called
from tablua.program.sketch import VALUE, address

_STORES = {"form", "files", "values", "args"}
_ADDS_RULES = {
    "add_url_rule",
    "add_resource",
    "Blueprint",
    "register_blueprint",
    "APIRouter",
    "include_router",
}
_TAG = re.compile(r"</?(a|form|input|button|select|textarea|label|script)\b", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"%(\(\w+\))?[sd]|(?<!\{)\{[\w.]*\}(?!\})")


class Read(NamedTuple):
    store: str  # the attribute of `request`
    name: str
    line: int


@dataclass(eq=False)
class Scope:
    """A function, a class's own statements, a module's constant, or the rest of a module."""

    path: str
    name: str
    reads: list[Read] = field(default_factory=list)
    renders: dict[str, int] = field(default_factory=dict)  # template: line
    redirects: dict[str, int] = field(default_factory=dict)  # address: line
    strings: list[str] = field(default_factory=list)  # with addresses made by url_for
    names: set[str] = field(default_factory=set)  # what it calls or refers to
    html: list[tuple[int, str]] = field(default_factory=list)  # (line, text) of markup kept in strings
    aliases: dict[str, str] = field(default_factory=dict)  # local names for request.form and its like


def scopes(path: str, module: ast.Module) -> Iterator[Scope]:
    rest = []
    for statement in module.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                yield from _scopes(Scope(path, name), [statement])
            case _:
                rest.append(statement)
    yield from _scopes(Scope(path, ""), rest)


def text_of(node: ast.AST | None) -> str:
    """A string expression's text, with VALUE for the parts that are known only when it runs."""
    match node:
        case None:
            return ""
        case ast.Constant(value=str(text)):
            return text
        case ast.JoinedStr(values=parts):
            return "".join(map(text_of, parts))
        case ast.FormattedValue(value=inner):
            return text_of(inner)
        case ast.BinOp(op=ast.Add()):
            return "".join(map(text_of, _terms(node)))
        case ast.Call(args=[ast.Constant(value=str(endpoint)), *_]) if called(node) == "url_for":
            return address(endpoint, (keyword.arg or VALUE for keyword in node.keywords))
    return VALUE


def _terms(node: ast.AST) -> list[ast.AST]:
    """The terms of a sum. A long one is deeper than recursion may go."""
    later: list[ast.AST] = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        later.append(node.right)
        node = node.left
    return [node, *reversed(later)]


def _scopes(scope: Scope, body: list[ast.stmt], is_class: bool = False) -> Iterator[Scope]:
    yield scope
    pending: list[ast.AST] = [*reversed(body)]
    pieces: set[ast.AST] = set()  # of a string that has been read whole
    while pending:
        match node := pending.pop():
            case ast.Name():
                if isinstance(node.ctx, ast.Load):
                    scope.names.add(node.id)
                continue
            case ast.Constant() | ast.JoinedStr() | ast.BinOp():
                if node not in pieces:
                    _note_text(scope, text_of(node), node.lineno)
                if isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "op", None), ast.Add):
                    pieces.update(ast.iter_child_nodes(node))
            case ast.Call():
                if called(node) in _ADDS_RULES:
                    continue  # A rule is not a use of itself.
                if called(node) == "url_for" and node not in pieces:
                    _note_text(scope, text_of(node), node.lineno)
                _note_call(scope, node)
                _note_read(scope, node)
            case ast.Subscript() | ast.Compare():
                _note_read(scope, node)
            case ast.Assign(targets=[ast.Name(id=name)], value=source):
                scope.aliases[name] = _store(scope, source)
            case ast.Expr(value=ast.Constant()):
                continue  # a docstring
            case _ if isinstance(node, Definition):
                name = f"{scope.name}.{node.name}" if is_class else node.name
                if is_class:
                    scope.names.add(name)
                yield from _scopes(Scope(scope.path, name), node.body, isinstance(node, ast.ClassDef))
                continue
        pending += reversed([*ast.iter_child_nodes(node)])


def _note_call(scope: Scope, call: ast.Call) -> None:
    scope.names.add(called(call))
    match called(call), call.args:
        case "render_template" | "stream_template", [template, *_]:
            ways = [template.body, template.orelse] if isinstance(template, ast.IfExp) else [template]
            scope.renders.update(dict.fromkeys(map(text_of, ways), call.lineno))
        case "redirect", [url] if not call.keywords:  # Given a status, it may keep the request's method.
            scope.redirects.setdefault(text_of(url), call.lineno)


def _note_read(scope: Scope, node: ast.expr) -> None:
    match node:
        case (
            ast.Subscript(value=source, slice=ast.Constant(value=str(name)))
            | ast.Compare(
                left=ast.Constant(value=str(name)), ops=[ast.In() | ast.NotIn()], comparators=[source]
            )
            | ast.Call(
                func=ast.Attribute(value=source, attr="get" | "getlist"),
                args=[ast.Constant(value=str(name)), *_],
            )
        ) if store := _store(scope, source):
            scope.reads.append(Read(store, name, node.lineno))


def _store(scope: Scope, node: ast.AST) -> str:
    """Which of the request's stores of fields `node` is, or ""."""
    if isinstance(node, ast.Attribute) and node.attr in _STORES and called(node.value) == "request":
        return node.attr
    return scope.aliases.get(node.id, "") if isinstance(node, ast.Name) else ""


def _note_text(scope: Scope, text: str, line: int) -> None:
    if _TAG.search(text):
        scope.html.append((line, _PLACEHOLDER.sub(VALUE, text)))
    elif text.strip(VALUE):
        scope.strings.append(_PLACEHOLDER.sub(VALUE, text) if text.startswith("/") else text)
