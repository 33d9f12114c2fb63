"""Uses the app's real pages as a person would: by their labels, their buttons and the text that they show."""

from datetime import date
from urllib.parse import urlencode, urljoin, urlsplit

import dom
from werkzeug.datastructures import MultiDict

ROWS = ("tr", "li", "article")
BOXES = ("div", "p", "section", "fieldset", "form")
FORMATS = {"date": date.fromisoformat, "number": float}


class Browser:
    """One tab, without JavaScript. It starts on the home page."""

    def __init__(self, client):
        self.client = client
        self.url = "/"
        self.remark = ""  # why the last press sent nothing
        self.typed = {}  # each new text, with the page that it was typed on and how often it showed there
        self._page = None

    @property
    def page(self):
        if self._page is None:
            self.open("/")
        return self._page

    @property
    def text(self):
        return self.page.text()

    def open(self, url, method="GET", data=None):
        url = urljoin(self.url, url)
        answer = self.client.open(url, method=method, data=data, follow_redirects=True)
        # A page that refuses what was typed is still a page.
        assert answer.status_code < 500 and answer.status_code not in (404, 405), (
            f"{method} {url} answers {answer.status}"
        )
        self.url, self.remark = answer.request.full_path.removesuffix("?"), ""
        self._page = dom.TreeBuilder().read(answer.get_data().decode(errors="replace"))

    def type(self, label, text):
        field = self.field(label)
        if field.tag == "select":
            return self.choose(label, text)
        if text and field.type in FORMATS:
            try:
                FORMATS[field.type](text)
            except ValueError:
                raise AssertionError(f'the {field.type} field "{label}" cannot take "{text}"') from None
        if len(text) > 2 and not any(text in earlier for earlier in self.typed):
            self.typed[text] = self.url, self.text.count(text)
        field.attrs["value"] = text
        return None

    def choose(self, label, text):
        options = list(self.field(label).find("option"))
        chosen = named(options, text, lambda option: [option.text()], f'choice in "{label}"')
        for option in options:
            option.attrs.pop("selected", None)
        chosen.attrs["selected"] = ""

    def tick(self, label, on=True):
        box = self.field(label)
        for other in dom.fields(self.page):
            if other is box or (box.type == "radio" and other.get("name") == box.get("name")):
                other.attrs.pop("checked", None)
        if on:
            box.attrs["checked"] = ""

    def field(self, label):
        fields = [field for field in dom.fields(self.page) if usable(field) and field.type != "hidden"]
        by_name = [field for field in fields if field.get("name") == label]
        return (
            by_name[0] if by_name else named(fields, label, lambda f: dom.field_names(self.page, f), "field")
        )

    def press(self, name, row=None):
        within, what = (self.row(row), f'button in the row "{row}"') if row else (self.page, "button")
        button = named(list(filter(usable, dom.buttons(within))), name, dom.button_names, what)
        if button.tag == "a":
            return self.open(button.get("href"))
        form = dom.form_of(self.page, button)
        assert form and button.type in ("submit", "image"), f'the button "{name}" submits no form'
        fields = [field for field in dom.fields(self.page) if dom.form_of(self.page, field) is form]
        missing = [field for field in fields if "required" in field.attrs and not any(values(field))]
        if missing and "novalidate" not in form.attrs and "formnovalidate" not in button.attrs:
            self.remark = f' (the form was not sent: its required field "{missing[0].get("name")}" is empty)'
            return None
        data = [(f.get("name"), value) for f in (*fields, button) if f.get("name") for value in values(f)]
        method, url = self.target(form, button)
        if method == "post":
            return self.open(url, "POST", MultiDict(data))
        return self.open(f"{urlsplit(url).path}?{urlencode(data)}")

    def target(self, form, button):
        """The method and the address with which a button sends its form."""
        action = button.get("formaction", form.get("action"))
        return button.get("formmethod", form.get("method")).lower(), urljoin(self.url, action)

    def row(self, text):
        """The table row, list item or box that shows `text`. One that shows just that text comes first."""
        showing = [node for node in self.page.find() if text in node.text() and usable(node)]
        innermost = [node for node in showing if not any(other.parent is node for other in showing)]
        chains = [[node, *node.above()] for node in sorted(innermost, key=lambda node: node.text() != text)]
        rows = [node for chain in chains for node in chain if node.tag in ROWS]
        boxes = [node for chain in chains for node in chain if node.tag in BOXES]
        found = rows or [box for box in boxes if dom.buttons(box)] or boxes
        assert found, f'no row shows "{text}". {self.shows()}'
        return found[0]

    def sees(self, text, row=None):
        return " ".join(text.split()) in (self.row(row) if row else self.page).text()

    def shows(self, row=None):
        where, node = (f'The row "{row}"', self.row(row)) if row else (f"The page {self.url}", self.page)
        return f'{where} shows: "{node.text()[:300]}"{self.remark}'

    def showed_already(self, text):
        """Whether this page showed a typed text just as often before it was typed, so that seeing it proves nothing."""
        url, times = self.typed.get(text, ("", 0))
        return url == self.url and self.text.count(text) <= times


def named(nodes, name, names_of, what):
    found = [node for node in nodes if dom.fold(name) in map(dom.fold, names_of(node))]
    others = ", ".join(dict.fromkeys(f'"{other}"' for node in nodes for other in names_of(node)[:1]))
    assert found, f'the page has no {what} called "{name}". It has: {others or "none"}'
    return found[0]


def usable(node):
    return "disabled" not in node.attrs and not any(part.hidden for part in (node, *node.above()))


def values(control):
    """What a browser sends for a field or a pressed button."""
    if "disabled" in control.attrs:
        return []
    if control.tag == "select":
        options = list(control.find("option"))
        chosen = [option for option in options if "selected" in option.attrs]
        chosen = chosen if "multiple" in control.attrs else chosen[-1:] or options[:1]
        return [option.get("value", option.text()) for option in chosen]
    if control.type in ("checkbox", "radio"):
        return [control.get("value", "on")] if "checked" in control.attrs else []
    written = "".join(child for child in control.children if isinstance(child, str))
    return [control.get("value", written if control.tag == "textarea" else "")]
