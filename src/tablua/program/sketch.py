"""A Jinja template as plain HTML, without running it: every branch is there, and marks stand for the rest."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from jinja2 import nodes

from tablua.program.dom import TreeBuilder

# Characters from Unicode's private use area, which HTML parsers pass through.
VALUE = "\ue000"  # text known only when the page is shown
MARKUP = "\ue001"  # the same, but it may hold fields and buttons: a macro, or a form object
EITHER, OR, END = "\ue002", "\ue003", "\ue004"
ENDPOINT = "\ue005"  # starts an address made by url_for

_BRANCH_MARKS = dict.fromkeys(map(ord, (EITHER, OR, END)))
_INNERMOST = re.compile(f"{EITHER}([^{EITHER}{END}]*){END}")
_TRANSLATE = {"_", "gettext"}
_VALUE_METHODS = {"title", "capitalize", "upper", "lower", "strip", "get", "strftime", "isoformat"}


def address(endpoint: str, keywords: Iterable[str]) -> str:
    return f"{ENDPOINT}{endpoint}?" + "&amp;".join(f"{keyword}=" for keyword in keywords)


def sketch(template: nodes.Template) -> str:
    """The HTML, with each piece on the line where the template has it."""
    parts: list[str] = []
    line = 1

    def walk(node: nodes.Node) -> None:
        nonlocal line
        if isinstance(node, nodes.Output):
            for piece in node.nodes:
                gap = piece.lineno - line if isinstance(piece, nodes.TemplateData) else 0
                parts.append("\n" * gap + value(piece))
                line += parts[-1].count("\n")
        elif isinstance(node, nodes.If):
            for index, body in enumerate([node.body, *(other.body for other in node.elif_), node.else_]):
                parts.append(OR if index else EITHER)
                for child in body:
                    walk(child)
            parts.append(END)
        else:
            if isinstance(node, nodes.Include | nodes.Block):  # Another template may fill it.
                parts.append(MARKUP)
            for child in node.iter_child_nodes():
                walk(child)

    walk(template)
    return "".join(parts)


def value(node: nodes.Node | None) -> str:
    """What an expression puts on the page, as far as that can be known."""
    match node:
        case None:
            return ""
        case nodes.TemplateData(data=text) | nodes.Const(value=str(text)):
            return str(text)
        case nodes.CondExpr(expr1=yes, expr2=no):
            return EITHER + value(yes) + OR + value(no) + END
        case nodes.Concat(nodes=pieces):
            return "".join(map(value, pieces))
        case nodes.Call(node=nodes.Name(name="url_for"), args=[nodes.Const(value=str(endpoint)), *_]):
            return address(endpoint, (keyword.key for keyword in node.kwargs))
        case nodes.Filter(
            name="tojson" | "safe" | "e", node=nodes.Call(node=nodes.Name(name="url_for")) as url
        ):
            return f'"{value(url)}"' if node.name == "tojson" else value(url)
        case nodes.Call(node=nodes.Name(name=name), args=[text, *_]) if name in _TRANSLATE:
            return value(text)
        case nodes.Getattr(
            node=nodes.Name(name="request"), attr="path" | "url" | "full_path" | "script_root"
        ):
            return ""
    return MARKUP if _makes_markup(node) else VALUE


def _makes_markup(node: nodes.Node) -> bool:
    match node:
        case nodes.Call(node=nodes.Name()) | nodes.Filter(name="safe"):
            return True
        case nodes.Call(node=nodes.Getattr(node=nodes.Name(), attr=method)) if method not in _VALUE_METHODS:
            return True
    names = [name.name.lower() for name in (node, *node.find_all(nodes.Name)) if isinstance(name, nodes.Name)]
    return any(name.endswith(("form", "field")) for name in names)


def choices(text: str) -> list[str]:
    """The texts that a piece of a sketch may turn out to be, with VALUE for all that is unknown."""
    found: list[str] = []
    pending = [text.replace(MARKUP, VALUE)]
    while pending and len(found) < 64:
        text = pending.pop()
        if branch := _INNERMOST.search(text):
            pending += [text[: branch.start()] + way + text[branch.end() :] for way in branch[1].split(OR)]
        else:
            found.append(text.translate(_BRANCH_MARKS).strip())
    return list(dict.fromkeys(reversed(found)))


def fits(pattern: str, text: str) -> bool:
    """Whether `text` is `pattern` with its unknown parts filled in."""
    if VALUE not in pattern:
        return pattern == text
    return fnmatchcase(text, "*".join(map(glob.escape, pattern.split(VALUE))))


class SketchBuilder(TreeBuilder):
    """Reads a sketch, in which a branch may begin or end in the middle of a tag."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        cleaned = [(name.translate(_BRANCH_MARKS), text) for name, text in attrs]
        super().handle_starttag(tag.translate(_BRANCH_MARKS), cleaned)
