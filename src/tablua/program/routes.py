"""A Flask app's routes, found without importing it, and the routes that an address leads to."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote, urljoin

from tablua.program.scopes import Definition, argument, called, text_of
from tablua.program.sketch import ENDPOINT, VALUE, fits

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)


class Route(NamedTuple):
    rule: str
    methods: tuple[str, ...]
    endpoint: str
    view: str  # the function or class that answers, or "" for an endpoint's further rule
    path: str
    line: int


@dataclass
class Blueprint:
    name: str
    prefix: str
    parent: Blueprint | None = None

    def rule(self, rule: str) -> str:
        joined = f"{self.prefix.rstrip('/')}/{rule.lstrip('/')}" if rule else self.prefix or "/"
        return self.parent.rule(joined) if self.parent else joined

    def endpoint(self, name: str) -> str:
        return self.parent.endpoint(f"{self.name}.{name}") if self.parent else f"{self.name}.{name}"


class Blueprints:
    """The app's blueprints, by the dotted name of the variable that holds each."""

    def __init__(self, modules: Mapping[str, ast.Module]) -> None:
        self.imports = {path: dict(_imports(path, module)) for path, module in modules.items()}
        self.known: dict[str, Blueprint] = {}
        nodes = [(path, node) for path, module in modules.items() for node in _statements(module)]
        for path, node in nodes:
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call() as call):
                    if called(call).endswith("Blueprint"):
                        made = Blueprint(text_of(argument(call, 0, "name")), _prefix(call))
                        self.known[f"{_dotted(path)}.{name}"] = made
        for path, node in nodes:
            match node:
                case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner), args=[child, *_]) as call):
                    if called(call) == "register_blueprint" and (found := self.find(path, child)):
                        found.prefix = _prefix(call) or found.prefix
                        parent = self.find(path, owner)
                        found.parent = (
                            parent if parent and not parent.parent and parent is not found else None
                        )

    def find(self, path: str, variable: ast.expr) -> Blueprint | None:
        first, dot, rest = ast.unparse(variable).partition(".")
        if local := self.known.get(f"{_dotted(path)}.{first}{dot}{rest}"):
            return local
        if first not in self.imports[path]:
            return None
        package, _, name = f"{self.imports[path][first]}{dot}{rest}".rpartition(".")
        # The app may lie below the program's folder, and a package may pass on its module's blueprint.
        near = [key for key in self.known if key.endswith(f".{name}") and f".{package}." in f".{key}"]
        return self.known[min(near, key=len)] if near else None


def find_routes(modules: Mapping[str, ast.Module]) -> list[Route]:
    blueprints, routes = Blueprints(modules), []
    statements = [(path, node) for path, module in modules.items() for node in _statements(module)]
    for path, node in statements:
        for call, view, name in _registrations(node):
            assert isinstance(call.func, ast.Attribute)
            rule = text_of(argument(call, 0, "rule"))
            endpoint = text_of(argument(call, 1, "endpoint")) or name
            if blueprint := blueprints.find(path, call.func.value):
                rule, endpoint = blueprint.rule(rule), blueprint.endpoint(endpoint)
            if rule.startswith(("/", VALUE)):
                routes.append(Route(rule, _methods(call, view), endpoint, view.name, path, call.lineno))
    return routes


class _View(NamedTuple):
    name: str
    is_class: bool = False


def _registrations(node: ast.stmt) -> Iterator[tuple[ast.Call, _View, str]]:
    """Each call that adds a rule, with its view and the endpoint that it would have by default."""
    if isinstance(node, Definition):
        for call in node.decorator_list:
            match call:
                case ast.Call(func=ast.Attribute(attr=verb)) if verb.upper() in ("ROUTE", *METHODS):
                    # `mock.patch("a.b")` is no route.
                    if verb == "route" or text_of(argument(call, 0, "rule"))[:1] in ("/", ""):
                        yield call, _View(node.name, isinstance(node, ast.ClassDef)), node.name
    match node:
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr="add_url_rule")) as call):
            match argument(call, 2, "view_func"):
                case ast.Call(func=ast.Attribute(value=owner, attr="as_view")) as made:
                    yield call, _View(called(owner), True), text_of(argument(made, 0, "name"))
                case view:
                    name = called(view) if view else ""
                    yield call, _View(name), name


def _methods(call: ast.Call, view: _View) -> tuple[str, ...]:
    if called(call).upper() in METHODS:
        return (called(call).upper(),)
    match argument(call, None, "methods"):
        case ast.List(elts=names) | ast.Tuple(elts=names) | ast.Set(elts=names):
            return tuple(text_of(name).upper() for name in names)
        case None if not view.is_class:
            return ("GET",)
    return METHODS


def leads_to(url: str, routes: Sequence[Route], shown_by: Sequence[Route] = ()) -> list[Route] | None:
    """The routes that `url` may mean on a page of `shown_by`, or None if that is not for this app to say."""
    target = re.split("[?#]", url, maxsplit=1)[0]
    if target.startswith(ENDPOINT):
        return _by_endpoint(target.removeprefix(ENDPOINT), routes)
    if not target:
        return list(shown_by) or None
    if _SCHEME.match(target) or target.startswith((VALUE, "/static/")):
        return None
    bases = {re.sub("<[^>]*>", VALUE, route.rule) for route in shown_by} or {"/"}
    paths = {unquote(urljoin(base, target)) for base in bases}
    for loosely in (False, True):
        if found := [route for route in routes if any(_takes(route.rule, path, loosely) for path in paths)]:
            return found
    # A rule made as the app starts, or a file that something else serves, may be what is meant.
    return None if any(VALUE in route.rule for route in routes) or "." in target.rpartition("/")[2] else []


def _by_endpoint(name: str, routes: Sequence[Route]) -> list[Route] | None:
    relative = name.startswith(".")
    found = [r for r in routes if r.endpoint == name or (relative and f".{r.endpoint}".endswith(name))]
    owner, _, last = name.rpartition(".")
    ours = not owner or any(route.endpoint.startswith(f"{owner}.") for route in routes)
    certain = ours and last != "static" and not any(VALUE in route.endpoint for route in routes)
    return found or ([] if certain else None)


def _takes(rule: str, path: str, loosely: bool) -> bool:
    """`loosely` lets an unknown part of the path stand for a fixed part of the rule."""
    wanted, given = rule.split("/"), path.split("/")
    if rule.endswith("/") and not path.endswith("/"):
        given.append("")  # Flask redirects to the slash.
    for index, (part, piece) in enumerate(zip(wanted, given, strict=False)):
        if part == piece:
            continue
        if "<path:" in part:
            return any(given[index:])
        if part.startswith("<int:") and part.endswith(">"):
            same = piece.isdigit() or piece == VALUE
        else:
            pattern = re.sub("<[^>]*>", VALUE, part) if "<" in part else part
            same = bool(piece and fits(pattern, piece)) or (loosely and fits(piece, part))
        if not same:
            return False
    return len(wanted) == len(given)


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Every statement at any depth, without walking through the expressions."""
    for name in ("body", "orelse", "finalbody", "handlers"):
        for child in getattr(node, name, ()):
            if isinstance(child, ast.stmt):
                yield child
            yield from _statements(child)


def _prefix(call: ast.Call) -> str:
    return text_of(argument(call, None, "url_prefix"))


def _dotted(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _imports(path: str, module: ast.Module) -> Iterator[tuple[str, str]]:
    """(name in the module, dotted name that it stands for)"""
    for node in _statements(module):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (top, top)
        elif isinstance(node, ast.ImportFrom):
            package = path.split("/")[: -node.level] if node.level else []
            for alias in node.names:
                yield alias.asname or alias.name, ".".join(filter(None, [*package, node.module, alias.name]))
