"""What a page offers: its forms and their fields, its links, and the names of its controls."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import parse_qs

from jinja2 import nodes

from tablua.program import dom
from tablua.program.sketch import ENDPOINT, MARKUP, VALUE, SketchBuilder, choices, fits, sketch, value
from tablua.program.syntax import ParseError, language, parse_jinja

_CONTROLS = ("input", "select", "textarea", "button")
_SCRIPTED = ("hx-", "data-", "on", "@")  # how the attributes that scripts act on start
_QUOTED_ADDRESS = re.compile(rf"""["'`]((?:/|{ENDPOINT})[^"'`\s]*)""")
_TEMPLATE_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}")


class Request(NamedTuple):
    """What a form or a link asks of the server. A field of VALUE may be any field."""

    tag: str
    method: str
    url: str
    line: int
    fields: frozenset[str] = frozenset()
    scripted: bool = False  # a script may take it over, and use another method

    def may_use(self, methods: Collection[str]) -> bool:
        return self.method in methods or self.scripted or VALUE in self.method

    def posts(self, name: str) -> bool:
        return self.method != "GET" and _among(name, self.fields)

    def asks(self, name: str) -> bool:
        """Whether the address that is asked for may have `name` in its query."""
        query = parse_qs(self.url.partition("?")[2], keep_blank_values=True)
        return _among(name, query) or (self.method != "POST" and _among(name, self.fields))


@dataclass(frozen=True, eq=False)
class Page:
    path: str
    requests: list[Request]
    scripted: list[str]  # addresses that scripts use, sending who knows what
    mentioned: list[str]  # texts that may be other addresses
    loose: set[str]  # fields outside any form, which a form elsewhere may take in
    buttons: set[str]  # their names, folded
    fields: set[str]  # their labels, folded
    words: set[str]  # the template's own strings and its controls' ids, from which a macro may make a label
    uses: dict[str, int]  # the templates that it must extend, include or import, each with its line

    def lends(self, name: str) -> bool:
        return _among(name, self.loose)


class _Template(NamedTuple):
    html: str
    words: set[str]
    calls: list[str]
    uses: dict[str, int]


def read_page(path: str, text: str, first_line: int = 1) -> Page:
    template = _read_template(path, text)
    root = SketchBuilder().read("\n" * (first_line - 1) + template.html)
    forms, controls = list(root.find("form")), list(root.find(*_CONTROLS))
    named = [control for control in controls if control.get("name")]
    # A field beside its page's own forms has been left out of them. Python may join its strings in any way.
    is_piece = not forms or language(path) == "python"
    outside = [control for control in named if not dom.form_of(root, control)]
    loose = _ways(control.get("name") for control in outside if is_piece or control.get("form"))
    made = {VALUE} if any(MARKUP in form.text() for form in forms) else set()
    sources = _ways(node.get(name) for node in root.find() if node.tag != "a" for name in ("src", "href"))
    return Page(
        path,
        requests=[*_links(root), *(request for form in forms for request in _submissions(root, form, named))],
        scripted=[url for node in root.find() for url in _scripted(node)],
        mentioned=[*sources, *template.words, *template.calls],
        loose=loose - {VALUE},
        buttons=made | _folded(name for button in dom.buttons(root) for name in dom.button_names(button)),
        fields=made | _folded(name for field in dom.fields(root) for name in dom.field_names(root, field)),
        words=template.words | {control.get("id") for control in controls if control.get("id")},
        uses=template.uses,
    )


def script_addresses(script: str) -> list[str]:
    """The addresses in a script's strings. One that ends in a slash may be about to have more added."""
    found = [re.sub(r"\$\{.*?(\}|$)", VALUE, url) for url in _QUOTED_ADDRESS.findall(script)]
    open_ended = [url for url in found if url.endswith("/") and url != "/"]
    return found + [url + more for url in open_ended for more in (VALUE, f"{VALUE}/{VALUE}")]


def _read_template(path: str, text: str) -> _Template:
    with suppress(ParseError, RecursionError):
        tree = parse_jinja(path, text)
        parts = list(tree.find_all(nodes.Node))
        others = nodes.Extends | nodes.Include | nodes.Import | nodes.FromImport
        used = [p for p in parts if isinstance(p, others) and not getattr(p, "ignore_missing", False)]
        return _Template(
            sketch(tree),
            words={
                part.value for part in parts if isinstance(part, nodes.Const) and isinstance(part.value, str)
            },
            calls=[value(part) for part in parts if isinstance(part, nodes.Call)],
            uses={name: part.lineno for part in used for name in choices(value(part.template))},
        )
    # It is for another engine, or has an extension's tags.
    return _Template(_TEMPLATE_TAG.sub(MARKUP, text), set(), [], {})


def _links(root: dom.Node) -> Iterator[Request]:
    for link in root.find("a"):
        scripted = any(name.startswith(_SCRIPTED) for name in link.attrs)
        for url in choices(link.get("href")):
            if url and not url.startswith("#"):
                yield Request("a", "GET", url, link.line, scripted=scripted)


def _submissions(root: dom.Node, form: dom.Node, named: list[dom.Node]) -> Iterator[Request]:
    """A request for each way that the form can be sent: a button may have an action of its own."""
    # Both branches of an `if` may open a form, which leaves one inside the other.
    own = [control for control in named if form in control.above() or dom.form_of(root, control) is form]
    fields = _ways(control.get("name") for control in own) | ({VALUE} if MARKUP in form.text() else set())
    senders = [
        node for node in form.find("button", "input") if {"formaction", "formmethod"} & set(node.attrs)
    ]
    if not senders or any(button.tag != "a" and button not in senders for button in dom.buttons(form)):
        senders.append(form)
    sent_by_script = any(name.startswith(("hx-", "onsubmit", "@submit")) for name in form.attrs)
    for sender in senders:
        for method in map(str.upper, choices(sender.get("formmethod", form.get("method")))):
            for url in choices(sender.get("formaction", form.get("action"))):
                if method != "DIALOG" and (url or not sent_by_script):
                    # A browser takes any other method, such as PUT, for GET.
                    used = method if method == "POST" or VALUE in method else "GET"
                    yield Request("form", used, url, sender.line, frozenset(fields))


def _scripted(node: dom.Node) -> list[str]:
    if node.tag == "script":
        return script_addresses("".join(child for child in node.children if isinstance(child, str)))
    texts = _ways(text for name, text in node.attrs.items() if name.startswith(_SCRIPTED))
    return [url for text in texts for url in script_addresses(f"'{text}'")]


def _ways(texts: Iterable[str]) -> set[str]:
    """All that these pieces of a sketch may turn out to be."""
    return {way for text in texts if text for way in choices(text)}


def _folded(names: Iterable[str]) -> set[str]:
    # Markup, such as an icon, may add no words, and then the space beside it goes too.
    return set(map(dom.fold, _ways(re.sub(f" ?{MARKUP} ?", MARKUP, name) for name in names)))


def _among(name: str, patterns: Iterable[str]) -> bool:
    return any(fits(pattern, name) for pattern in patterns)
