"""A page as a tree, and what a person would call its fields and buttons. It needs only Python itself."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser

VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
INLINE = {"a", "abbr", "b", "code", "del", "em", "i", "mark", "s", "small", "span", "strong", "time", "u"}
UNSEEN = {"script", "style", "template", "title", "datalist"}
PRESSED = {"submit", "button", "image", "reset"}
# HTML lets these end tags be left out: each start tag here closes the open elements beside it.
CLOSES = {
    "li": {"li"},
    "option": {"option"},
    "td": {"td", "th"},
    "th": {"td", "th"},
    "tr": {"td", "th", "tr"},
}


@dataclass(eq=False)
class Node:
    tag: str
    attrs: dict[str, str] = field(default_factory=dict)
    line: int = 1
    parent: Node | None = field(default=None, repr=False)
    children: list[Node | str] = field(default_factory=list, repr=False)
    form: Node | None = field(default=None, repr=False)  # the form whose end tag is yet to come

    def get(self, name: str, default: str = "") -> str:
        return self.attrs.get(name, default)

    def find(self, *tags: str) -> Iterator[Node]:
        """The elements below this one, in the page's order: all of them, or those with one of `tags`."""
        pending = self.children[::-1]
        while pending:
            if isinstance(node := pending.pop(), Node):
                if not tags or node.tag in tags:
                    yield node
                pending += node.children[::-1]

    def above(self) -> Iterator[Node]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    @property
    def type(self) -> str:
        return self.get("type", "submit" if self.tag == "button" else "text").lower()

    @property
    def hidden(self) -> bool:
        return (
            self.tag in UNSEEN
            or "hidden" in self.attrs
            or "display:none" in self.get("style").replace(" ", "")
        )

    def text(self, without: tuple[str, ...] = ()) -> str:
        """What a person reads here, on one line."""
        words, pending = [], self.children[::-1]
        while pending:
            if isinstance(node := pending.pop(), str):
                words.append(node)
            elif not node.hidden and node.tag not in without:
                gap = "" if node.tag in INLINE else " "
                value = node.get("value") if node.tag == "input" and node.type in PRESSED else ""
                pending += [gap, *node.children[::-1], value, gap]
        return " ".join("".join(words).split())


class TreeBuilder(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.root = self.open = Node("")
        self.form: Node | None = None  # It outlasts a `</td>` or a `</div>` that closes its element.

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        while self.open.parent and self.open.tag in CLOSES.get(tag, ()):
            self.open = self.open.parent
        node = Node(tag, {name: value or "" for name, value in reversed(attrs)}, self.getpos()[0], self.open)
        self.open.children.append(node)
        node.form = self.form = node if tag == "form" else self.form
        if tag not in VOID:
            self.open = node

    def handle_endtag(self, tag: str) -> None:
        if tag == "form":
            self.form = None
        closed = next((node for node in (self.open, *self.open.above()) if node.tag == tag), None)
        if closed and closed.parent:
            self.open = closed.parent

    def handle_data(self, data: str) -> None:
        self.open.children.append(data)

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        """Browsers take `<![...>` for a comment, where the standard library may raise."""
        return self.parse_bogus_comment(i)

    def read(self, html: str) -> Node:
        self.feed(html)
        self.close()
        return self.root


def fields(page: Node) -> list[Node]:
    return [node for node in page.find("input", "select", "textarea") if node.type not in PRESSED]


def buttons(page: Node) -> list[Node]:
    """What can be pressed: the buttons, then the links."""
    return [*(node for node in page.find("button", "input") if node.type in PRESSED), *page.find("a")]


def form_of(page: Node, control: Node) -> Node | None:
    if "form" in control.attrs:
        return next((form for form in page.find("form") if form.get("id") == control.get("form")), None)
    return control.form or next((node for node in control.above() if node.tag == "form"), None)


def button_names(button: Node) -> list[str]:
    shown = button.get("value", "Submit") if button.tag == "input" else button.text()
    pictures = (node.get("alt") for node in (button, *button.find("img")))
    return [name for name in (shown, button.get("aria-label"), button.get("title"), *pictures) if name]


def field_names(page: Node, control: Node) -> list[str]:
    """Its labels; failing those, the words beside it; and its placeholder."""
    labels = [node for node in page.find("label") if node.get("for", "\0") == control.get("id")]
    labels += [node for node in control.above() if node.tag == "label"]
    names = [label.text(without=("select", "textarea")) for label in labels] or [_beside(control)]
    return [name for name in (*names, control.get("aria-label"), control.get("placeholder")) if name]


def _beside(control: Node) -> str:
    siblings = control.parent.children if control.parent else [control]
    at = siblings.index(control)
    for node in siblings[at + 1 :] if control.type in ("checkbox", "radio") else reversed(siblings[:at]):
        if isinstance(node, str):
            if node.strip():
                return " ".join(node.split())
        elif node.tag != "br":
            return node.text() if node.tag == "label" or node.tag in INLINE else ""
    return ""


def fold(name: str) -> str:
    """A name without what a person would not say aloud: its case, its spacing, a colon or a star."""
    return " ".join(name.split()).rstrip(":* ").casefold()
