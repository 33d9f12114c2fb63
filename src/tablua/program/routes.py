"""A Flask or FastAPI app's routes, found without importing it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tablua.program.blueprints import Blueprints
from tablua.program.python import Definition, argument, called, statements
from tablua.program.scopes import text_of
from tablua.program.sketch import VALUE

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


class Route(NamedTuple):
    rule: str
    methods: tuple[str, ...]
    endpoint: str
    view: str  # the function or class that answers, or "" for an endpoint's further rule
    path: str
    line: int


class _Added(NamedTuple):
    """A rule as a call adds it to an app or a blueprint."""

    call: ast.Call
    rule: str
    endpoint: str
    view: str
    is_class: bool = False


def find_routes(modules: Mapping[str, ast.Module]) -> list[Route]:
    blueprints, routes = Blueprints(modules), []
    for path, module in modules.items():
        for added in (added for node in statements(module) for added in _added_by(node)):
            call = added.call
            for mount in blueprints.mounts(path, getattr(call.func, "value", call.func)):
                rule, endpoint = _in_flasks_form(mount.rule(added.rule)), mount.endpoint(added.endpoint)
                if rule.startswith(("/", VALUE)):
                    routes.append(Route(rule, _methods(added), endpoint, added.view, path, call.lineno))
    return routes


def _added_by(node: ast.AST) -> Iterator[_Added]:
    if isinstance(node, Definition):
        for call in node.decorator_list:
            if isinstance(call, ast.Call) and _is_route_decorator(call):
                yield _added(call, node.name, node.name, isinstance(node, ast.ClassDef))
    match node:
        case ast.Expr(value=ast.Call(func=ast.Call() as call, args=[view])) if _is_route_decorator(call):
            yield _added(call, called(view), called(view))
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr="add_url_rule")) as call):
            match argument(call, 2, "view_func"):
                case ast.Call(func=ast.Attribute(value=owner, attr="as_view")) as made:
                    yield _added(call, text_of(argument(made, 0, "name")), called(owner), is_class=True)
                case function:
                    name = called(function) if function else ""
                    yield _added(call, name, name)
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr="add_resource"), args=[view, *rules]) as call):
            endpoint = text_of(argument(call, None, "endpoint")) or called(view).lower()
            for rule in rules:  # Flask-RESTful's Api may have a prefix, or be on a blueprint.
                yield _Added(call, VALUE + text_of(rule), endpoint, called(view), is_class=True)


def _is_route_decorator(call: ast.Call) -> bool:
    if not isinstance(call.func, ast.Attribute) or call.func.attr.upper() not in ("ROUTE", *METHODS):
        return False
    return call.func.attr != "patch" or _rule(call).startswith("/")  # `mock.patch(target)` is no route.


def _added(call: ast.Call, usual_endpoint: str, view: str, is_class: bool = False) -> _Added:
    return _Added(call, _rule(call), text_of(argument(call, 1, "endpoint")) or usual_endpoint, view, is_class)


def _rule(call: ast.Call) -> str:
    return text_of(argument(call, 0, "rule", "path"))


def _in_flasks_form(rule: str) -> str:
    """FastAPI's `{name}` and `{name:path}` as `<name>` and `<path:name>`."""
    rule = re.sub(r"\{(\w+):(\w+)\}", r"<\2:\1>", rule)
    return re.sub(r"\{(\w+)\}", r"<\1>", rule)


def _methods(added: _Added) -> tuple[str, ...]:
    """All of them, where they are settled only when the app runs."""
    if (verb := called(added.call).upper()) in METHODS:
        return (verb,)
    match argument(added.call, None, "methods", "method"):
        case ast.List(elts=names) | ast.Tuple(elts=names) | ast.Set(elts=names):
            given = tuple(text_of(name).upper() for name in names)
            return METHODS if VALUE in given else given
        case None if not added.is_class:
            return ("GET",)
    return METHODS
