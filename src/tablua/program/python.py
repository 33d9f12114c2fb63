"""Small questions about a Python syntax tree."""

from __future__ import annotations

import ast
from collections.abc import Iterator

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def called(node: ast.AST) -> str:
    """The last name of what is called or referred to: `route` for `app.route(...)`."""
    node = node.func if isinstance(node, ast.Call) else node
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def argument(call: ast.Call, position: int | None, *names: str) -> ast.expr | None:
    if position is not None and len(call.args) > position:
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg in names), None)


def statements(module: ast.Module) -> Iterator[ast.AST]:
    """Every statement at any depth, in order, without walking through the expressions."""
    pending: list[ast.AST] = [module]
    while pending:
        yield (node := pending.pop())
        for block in ("finalbody", "orelse", "handlers", "cases", "body"):
            pending += reversed(getattr(node, block, ()))


def imports(module: ast.Module, path: str = "") -> Iterator[tuple[str, str]]:
    """Each imported name, with the dotted name that it stands for. `path` places the relative ones."""
    for node in statements(module):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (top, top)
        elif isinstance(node, ast.ImportFrom):
            package = path.split("/")[: -node.level] if node.level else []
            for alias in node.names:
                yield alias.asname or alias.name, ".".join(filter(None, [*package, node.module, alias.name]))
