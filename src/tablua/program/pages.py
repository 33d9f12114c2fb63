"""What a page offers: its forms and their fields, its links, and the names of its controls."""

from __future__ import annotations

import re
from typing import NamedTuple

from jinja2 import nodes

from tablua.program import dom
from tablua.program.sketch import ENDPOINT, MARKUP, VALUE, choices, sketch, tree, value
from tablua.program.syntax import attempt, parse_jinja

_QUOTED_ADDRESS = re.compile(rf"""["'`]((?:/|{ENDPOINT})[^"'`\s]*)""")


class Request(NamedTuple):
    """What a form or a link asks of the server. A field of VALUE may be any field."""

    tag: str
    method: str
    url: str
    line: int
    fields: frozenset[str] = frozenset()


class Page(NamedTuple):
    path: str
    requests: list[Request]
    scripted: list[str]  # addresses that scripts use, sending who knows what
    mentioned: list[str]  # every other address
    loose: set[str]  # fields outside any form, which a form on another page may take in
    buttons: set[str]
    fields: set[str]
    words: set[str]  # the template's own strings, from which a macro may make a label
    uses: list[str]  # the templates that it extends, includes or imports


def read_page(path: str, text: str, first_line: int = 1) -> Page:
    template = attempt(parse_jinja, path, text)
    html = sketch(template) if template else re.sub(r"\{\{.*?\}\}|\{%.*?%\}", MARKUP, text)
    root, template = tree("\n" * (first_line - 1) + html), template or nodes.Template([])
    named = [node for node in root.find("input", "select", "textarea", "button") if node.get("name")]
    words = {node.value for node in template.find_all(nodes.Const) if isinstance(node.value, str)}
    others = template.find_all((nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport))
    made = [VALUE] if any(MARKUP in form.text() for form in root.find("form")) else []
    return Page(
        path,
        requests=[request for node in root.find("form", "a") for request in _requests(root, node, named)],
        scripted=[url for node in root.find() for url in _scripted(node)],
        mentioned=[*_mentioned(root), *words, *map(value, template.find_all(nodes.Call))],
        loose={name for node in named if not dom.form_of(root, node) for name in choices(node.get("name"))},
        buttons={
            *made,
            *(c for b in dom.buttons(root) for name in dom.button_names(b) for c in choices(name)),
        },
        fields={
            *made,
            *(c for f in dom.fields(root) for name in dom.field_names(root, f) for c in choices(name)),
        },
        words=words | {node.get("id") for node in root.find("input", "select", "textarea", "button")},
        uses=[value(other.template) for other in others],  # type: ignore[attr-defined]
    )


def script_addresses(script: str) -> list[str]:
    """The addresses in a script's strings. One that ends in a slash may be about to have more added."""
    found = [re.sub(r"\$\{.*?(\}|$)", VALUE, url) for url in _QUOTED_ADDRESS.findall(script)]
    return found + [url + VALUE for url in found if url.endswith("/") and url != "/"]


def _requests(root: dom.Node, node: dom.Node, named: list[dom.Node]) -> list[Request]:
    if node.tag == "a":
        return [Request("a", "GET", url, node.line) for url in choices(node.get("href")) if url]
    # Both branches of an `if` may open a form, which leaves one inside the other.
    own = [control for control in named if node in control.above() or dom.form_of(root, control) is node]
    sent = {name for control in own for name in choices(control.get("name"))}
    sent |= {VALUE} if MARKUP in node.text() else set()
    senders = [b for b in node.find("button", "input") if {"formaction", "formmethod"} & set(b.attrs)]
    pressed = [b for b in dom.buttons(node) if b.tag != "a" and b not in senders]
    return [
        Request("form", method.upper() or "GET", url, sender.line, frozenset(sent))
        for sender in (*senders, *([node] if pressed or not senders else []))
        for method in choices(sender.get("formmethod", node.get("method")))
        for url in choices(sender.get("formaction", node.get("action")))
        if url or not _scripted_form(node)
    ]


def _scripted_form(form: dom.Node) -> bool:
    return any(name.startswith(("hx-", "onsubmit", "@submit")) for name in form.attrs)


def _scripted(node: dom.Node) -> list[str]:
    if node.tag == "script":
        return script_addresses("".join(child for child in node.children if isinstance(child, str)))
    texts = [text for name, text in node.attrs.items() if name.startswith(("hx-", "data-", "on", "@"))]
    return [url for text in texts for way in choices(text) for url in script_addresses(f"'{way}'")]


def _mentioned(root: dom.Node) -> list[str]:
    texts = (node.get(name) for node in root.find() if node.tag != "a" for name in ("src", "href"))
    return [url for text in texts if text for url in choices(text)]
