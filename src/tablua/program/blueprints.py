"""An app's blueprints, or FastAPI's routers, and the prefixes under which each is mounted."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tablua.program.python import argument, called, imports, statements
from tablua.program.scopes import text_of
from tablua.program.sketch import VALUE


class Mount(NamedTuple):
    """What a blueprint puts before its rules, and before its endpoints' names."""

    prefix: str = ""
    name: str = ""

    def rule(self, rule: str) -> str:
        return (
            f"{self.prefix.rstrip('/')}/{rule.lstrip('/')}" if self.prefix and rule else self.prefix or rule
        )

    def endpoint(self, name: str) -> str:
        return ".".join(filter(None, [self.name, name]))


@dataclass(eq=False)
class _Blueprint:
    own: Mount
    registered: list[tuple[_Blueprint | None, Mount]] = field(default_factory=list)  # (on which, as what)


class Blueprints:
    def __init__(self, modules: Mapping[str, ast.Module]) -> None:
        self._imports = {path: dict(imports(module, path)) for path, module in modules.items()}
        self._known: dict[str, _Blueprint] = {}  # by the dotted name of the variable that holds each
        self._stray_prefix = False  # whether a prefix is given to some blueprint that cannot be traced
        nodes = [(path, node) for path, module in modules.items() for node in statements(module)]
        for path, node in nodes:
            self._note_made(path, node)
        for path, node in nodes:
            self._note_registered(path, node)

    def mounts(self, path: str, variable: ast.expr) -> list[Mount]:
        """Each place where a rule that is added to `variable` answers."""
        return self._mounts(self._find(path, variable), [])

    def _mounts(self, blueprint: _Blueprint | None, inside: list[_Blueprint]) -> list[Mount]:
        if blueprint is None or blueprint in inside:
            return [Mount()]
        if not blueprint.registered:
            return [blueprint.own._replace(prefix=VALUE) if self._stray_prefix else blueprint.own]
        return [
            Mount(outer.rule(mount.prefix), outer.endpoint(mount.name))
            for parent, mount in blueprint.registered
            for outer in self._mounts(parent, [*inside, blueprint])
        ]

    def _note_made(self, path: str, node: ast.AST) -> None:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=variable)], value=ast.Call() as call)
                | ast.AnnAssign(target=ast.Name(id=variable), value=ast.Call() as call)
            ) if called(call).endswith(("Blueprint", "APIRouter")):
                own = Mount(_prefix(call), text_of(argument(call, 0, "name")))
                self._known[f"{_dotted(path)}.{variable}"] = _Blueprint(own)

    def _note_registered(self, path: str, node: ast.AST) -> None:
        match node:
            case ast.Expr(
                value=ast.Call(
                    func=ast.Attribute(value=owner, attr="register_blueprint" | "include_router"),
                    args=[child, *_],
                ) as call
            ):
                if blueprint := self._find(path, child):
                    blueprint.registered.append((self._find(path, owner), _mounted(blueprint.own, call)))
                elif _prefix(call):
                    self._stray_prefix = True

    def _find(self, path: str, variable: ast.expr) -> _Blueprint | None:
        first, dot, rest = ast.unparse(variable).partition(".")
        if local := self._known.get(f"{_dotted(path)}.{first}{dot}{rest}"):
            return local
        if first not in self._imports[path]:
            return None
        package, _, name = f"{self._imports[path][first]}{dot}{rest}".rpartition(".")
        # The app may lie below the program's folder, and a package may pass on its module's blueprint.
        near = [key for key in self._known if key.endswith(f".{name}") and f".{package}." in f".{key}"]
        return self._known[min(near, key=len)] if near else None


def _mounted(own: Mount, call: ast.Call) -> Mount:
    """FastAPI puts the registering call's prefix before the router's own, and Flask in its place."""
    if called(call) == "include_router":
        return Mount(_prefix(call) + own.prefix)
    return Mount(_prefix(call) or own.prefix, text_of(argument(call, None, "name")) or own.name)


def _prefix(call: ast.Call) -> str:
    return text_of(argument(call, None, "url_prefix", "prefix"))


def _dotted(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
