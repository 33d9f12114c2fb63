"""What each function of a Flask app does with requests and pages, read from its syntax tree."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tablua.program.sketch import VALUE, address

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

_STORES = {"form", "files", "values", "args"}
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
    node: ast.AST
    reads: list[Read] = field(default_factory=list)
    renders: dict[str, int] = field(default_factory=dict)  # template: line
    strings: list[str] = field(default_factory=list)  # with addresses made by url_for
    names: set[str] = field(default_factory=set)  # what it calls or refers to
    html: list[tuple[int, str]] = field(default_factory=list)  # (line, text) of markup kept in strings


def scopes(path: str, module: ast.Module) -> Iterator[Scope]:
    rest = []
    for statement in module.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                yield from _scopes(Scope(path, name, statement), [statement])
            case _:
                rest.append(statement)
    yield from _scopes(Scope(path, "", module), rest)


def called(node: ast.AST) -> str:
    """The last name of what is called or referred to: `route` for `app.route(...)`."""
    node = node.func if isinstance(node, ast.Call) else node
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def argument(call: ast.Call, position: int | None, name: str) -> ast.expr | None:
    if position is not None and len(call.args) > position:
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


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
        case ast.BinOp(op=ast.Add(), left=left, right=right):
            return text_of(left) + text_of(right)
        case ast.Call(args=[ast.Constant(value=str(endpoint)), *_]) if called(node) == "url_for":
            return address(endpoint, (keyword.arg or VALUE for keyword in node.keywords))
    return VALUE


def _scopes(scope: Scope, body: list[ast.stmt]) -> Iterator[Scope]:
    yield scope
    pending: list[ast.AST] = [*reversed(body)]
    stores: dict[str, str] = {}  # local names for request.form and its like
    joined: set[ast.AST] = set()  # pieces of a string that has been read whole
    while pending:
        node = pending.pop()
        if isinstance(node, Definition):
            if isinstance(scope.node, ast.ClassDef):
                scope.names.add(f"{scope.name}.{node.name}")
            name = f"{scope.name}.{node.name}" if isinstance(scope.node, ast.ClassDef) else node.name
            yield from _scopes(Scope(scope.path, name, node), node.body)
            continue
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue  # a docstring
        children = [*ast.iter_child_nodes(node)]
        if isinstance(node, ast.Call) and called(node) in ("add_url_rule", "Blueprint", "register_blueprint"):
            continue  # A rule is not a use of itself.
        _note(scope, node, stores)
        if isinstance(node, ast.JoinedStr | ast.BinOp | ast.Constant) or called(node) == "url_for":
            if node not in joined:
                _note_text(scope, text_of(node), getattr(node, "lineno", 1))
            if isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "op", None), ast.Add):
                joined.update(children)
        pending += reversed(children)


def _note(scope: Scope, node: ast.AST, stores: dict[str, str]) -> None:
    def store(of: ast.AST) -> str | None:
        if isinstance(of, ast.Attribute) and of.attr in _STORES and called(of.value) == "request":
            return of.attr
        return stores.get(of.id) if isinstance(of, ast.Name) else None

    match node:
        case ast.Assign(targets=[ast.Name(id=name)], value=source) if kind := store(source):
            stores[name] = kind
        case (
            ast.Subscript(value=source, slice=ast.Constant(value=str(name)))
            | ast.Call(
                func=ast.Attribute(value=source, attr="get" | "getlist"),
                args=[ast.Constant(value=str(name)), *_],
            )
        ) if kind := store(source):
            scope.reads.append(Read(kind, name, node.lineno))
        case ast.Call(args=[template, *_]) if called(node) in ("render_template", "stream_template"):
            ways = [template.body, template.orelse] if isinstance(template, ast.IfExp) else [template]
            scope.renders.update(dict.fromkeys(map(text_of, ways), node.lineno))
        case ast.Call() | ast.Name(ctx=ast.Load()):
            scope.names.add(called(node))


def _note_text(scope: Scope, text: str, line: int) -> None:
    if _TAG.search(text):
        scope.html.append((line, _PLACEHOLDER.sub(VALUE, text)))
    elif text.strip(VALUE):
        scope.strings.append(_PLACEHOLDER.sub(VALUE, text) if text.startswith("/") else text)
