"""The links between a program's parts. What cannot be known without running it counts as found."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tablua.program.app import App
from tablua.program.dom import fold
from tablua.program.pages import Request
from tablua.program.routes import Route
from tablua.program.scenarios import Line, is_gates, runnable
from tablua.program.scopes import Read
from tablua.program.sketch import ENDPOINT, VALUE, fits
from tablua.program.steps import control_named
from tablua.program.syntax import attempt

# Browsers and crawlers ask for these unbidden.
_ENTRANCES = ("/", "/favicon.ico", "/robots.txt", "/sitemap.xml")


class Link(NamedTuple):
    """A row of `tablua_link`."""

    file: str
    kind: str
    source: str
    target: str
    found: bool
    line: int
    route: str = ""


def find_links(texts: Mapping[str, str]) -> list[Link]:
    """The links of a program's files, given by path. Nothing is imported or run."""
    app = App(texts)
    finders = (_page_links, _template_links, _code_links, _route_links, _scenario_links)
    links = [link for find in finders for link in find(app)]
    # Of several links between the same two things, the first broken one is the one to keep.
    links.sort(key=lambda link: (not link.found, -link.line))
    kept = {link[:4]: link for link in map(_readable, links)}
    return sorted(kept.values(), key=lambda link: (link.file, link.line, link))


def _page_links(app: App) -> Iterator[Link]:
    """`post` from a form and `get` from a link, to a route; `sends` for each of a form's fields."""
    for page, request, routes in app.sent:
        target, found = _answer(request, routes)
        if routes is not None and app.serves(page):
            kind, source = ("post", "a form") if request.tag == "form" else ("get", "a link")
            yield Link(page.path, kind, source, target, found, request.line)
        for name in request.fields - {VALUE}:
            yield Link(page.path, "sends", target, name, True, request.line, target)


def _template_links(app: App) -> Iterator[Link]:
    """`renders` from a page that is shown to each template that it is made from."""
    for page in app.pages:
        for name, line in page.uses.items():
            if app.shown_by[page]:
                # An extension may bring it, as Bootstrap's brings bootstrap/base.html.
                found = "/" in name or app.may_have_template(name)
                yield Link(page.path, "renders", "the page", name, found, line)


def _answer(request: Request, routes: list[Route] | None) -> tuple[str, bool]:
    """The request as a link's target, and whether one of `routes` takes it."""
    taking = [route for route in routes or () if request.may_use(route.methods)]
    rules = (route.rule for route in taking or routes or () if VALUE not in route.rule)
    return f"{request.method} {next(rules, request.url)}", bool(taking)


def _code_links(app: App) -> Iterator[Link]:
    """From a function: `reads` to a field, `renders` to a template, and `get` to where it redirects."""
    for scope in app.scopes:
        routes = app.run_by[scope]
        for read in scope.reads:
            route = " ".join(["GET" if read.store == "args" else "POST", *(r.rule for r in routes[:1])])
            found = _is_sent(app, read, routes)
            yield Link(scope.path, "reads", scope.name, read.name, found, read.line, route)
        for name, line in scope.renders.items():
            yield Link(scope.path, "renders", scope.name, name, app.may_have_template(name), line)
        for url, line in scope.redirects.items():
            if url.startswith(("/", ENDPOINT)) and (led_to := app.router.leads_to(url)) is not None:
                target, found = _answer(Request("a", "GET", url, line), led_to)
                yield Link(scope.path, "get", "a redirect", target, found, line)


def _is_sent(app: App, read: Read, routes: list[Route]) -> bool:
    """Whether something may send the field that `routes` read."""
    if app.scripted.intersection(routes) or any(page.lends(read.name) for page in app.pages):
        return True
    ours = [request for route in routes for request in app.sent_to[route]]
    forms = [request for request in ours if request.tag == "form"]
    requests = ours + [sent.request for sent in app.sent if sent.routes is None or not forms]
    posted = any(request.posts(read.name) for request in requests)
    if read.store in ("form", "files"):
        return posted
    asked = any(request.asks(read.name) for request in requests)
    if read.store == "values":
        return posted or asked
    # Anyone may add to an address, so this is a break only beside a field that is sent and never read.
    wanted = {other.name for route in routes for scope in app.runs[route] for other in scope.reads}
    return asked or not any(form.method == "GET" and form.fields - wanted for form in forms)


def _route_links(app: App) -> Iterator[Link]:
    """`defines` for each route: found if something other than itself leads to it."""
    if not app.routes:
        return
    reached = {*app.scripted, *_reached_from_pages(app), *_reached_from_code(app)}
    reached.update(route for route in app.routes if route.rule in _ENTRANCES)
    words = (word.strip("\"'") for path in app.paths("feature") for word in app.texts[path].split())
    reached |= app.router.reached(words)
    # A view's other rules, and a rule's other views, are reached along with it.
    views = {(route.endpoint, route.path) for route in reached}
    rules = {route.rule for route in reached}
    for route in app.routes:
        found = VALUE in route.rule or route.rule in rules or (route.endpoint, route.path) in views
        target = f"{'|'.join(route.methods)} {route.rule}"
        yield Link(route.path, "defines", route.view or route.endpoint, target, found, route.line, target)


def _reached_from_pages(app: App) -> Iterator[Route]:
    by_page = {page: app.router.reached(page.mentioned) for page in app.pages}
    for page, _, routes in app.sent:
        by_page[page].update(routes or ())
    for page, reached in by_page.items():
        reached.update(route for route in app.routes if route.endpoint in page.words)  # as a macro's argument
        own = {route.rule for route in app.shown_by[page]}
        yield from (route for route in reached if own != {route.rule})


def _reached_from_code(app: App) -> Iterator[Route]:
    yield from app.router.reached(text for scope in app.test_scopes for text in scope.strings)
    for scope in app.scopes:
        # An endpoint's bare name counts in settings, as in `login_view = "login"`; elsewhere it is just a word.
        names = {text for text in scope.strings if "." in text or not app.run_by[scope]}
        named = {route for route in app.routes if route.endpoint in names} if names else set()
        yield from (route for route in named | app.router.reached(scope.strings) if route.view != scope.name)


def _scenario_links(app: App) -> Iterator[Link]:
    """`line` from a scenario to a step definition; `press` and `field` to a page's control."""
    scenario_of: dict[tuple[str, Line], str] = {}  # A background's line goes with its first scenario.
    for path in app.paths("feature"):
        if not is_gates(app.texts[path]):
            for scenario in attempt(runnable, path, app.texts[path]) or ():
                for line in scenario.lines:
                    scenario_of.setdefault((path, line), scenario.name)
    if not scenario_of:
        return
    data = {
        *(fold(text) for scope in app.scopes for text in scope.strings),
        *(fold(word) for page in app.pages for word in page.words),
        *(fold(text) for _, line in scenario_of for text in _data_in(line)),
    }
    for (path, line), name in scenario_of.items():
        yield Link(path, "line", name, line.text, any(step.takes(line) for step in app.steps), line.number)
        if (control := control_named(line)) and (app.routes or app.pages):
            kind, label = control
            yield Link(path, kind, name, label, _has_control(app, kind, label, data), line.number)


def _data_in(line: Line) -> list[str]:
    """The first text that the line quotes, unless it is a control's name."""
    control = control_named(line)
    return [text for text in line.text.split('"')[1:2] if not control or text != control[1]]


def _has_control(app: App, kind: str, label: str, data: set[str]) -> bool:
    names = (name for page in app.pages for name in (page.buttons if kind == "press" else page.fields))
    wanted = fold(label)
    # A control whose whole name is filled in later counts only if this name is among the app's data.
    if any(fits(name, wanted) and (name.strip(f"{VALUE} ") or wanted in data) for name in names):
        return True
    return kind == "field" and any(label in sent.request.fields for sent in app.sent)


def _readable(link: Link) -> Link:
    return link._replace(source=_shown(link.source), target=_shown(link.target), route=_shown(link.route))


def _shown(text: str) -> str:
    """`text` for people and for SQLite: with none of a sketch's marks, and no lone surrogate."""
    text = re.sub(f"{ENDPOINT}([^?]*).*", r"url_for('\1')", text)
    return text.replace(VALUE, "<...>").encode(errors="backslashreplace").decode()
