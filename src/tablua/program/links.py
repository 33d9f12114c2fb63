"""The links between a program's parts, each marked with whether its other end exists."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import parse_qs

from tablua.program.dom import fold
from tablua.program.pages import Page, Request, read_page, script_addresses
from tablua.program.routes import Route, find_routes, leads_to
from tablua.program.scenarios import runnable
from tablua.program.scopes import Read, Scope, scopes
from tablua.program.sketch import ENDPOINT, VALUE, fits
from tablua.program.steps import control_named, definitions
from tablua.program.syntax import attempt, language, parse_python

_DECLARES = re.compile(
    r"@[\w.]*(?:\.(?:route|get|post|put|patch|delete)|(?i:given|when|then|step))\(|add_url_rule|[Bb]lueprint"
)


class Link(NamedTuple):
    file: str
    kind: str
    source: str
    target: str
    found: bool
    line: int
    route: str = ""


class Sent(NamedTuple):
    """A page's request, and the routes that it reaches: None if they cannot be known."""

    page: Page
    request: Request
    routes: list[Route] | None

    def carries(self, name: str) -> bool:
        return any(fits(field, name) for field in self.request.fields)

    def asks(self, name: str) -> bool:
        query = parse_qs(self.request.url.partition("?")[2], keep_blank_values=True)
        return any(fits(key, name) for key in query) or (self.request.method == "GET" and self.carries(name))


def find_links(texts: Mapping[str, str]) -> list[Link]:
    """The links of a program's text files, given by path. Nothing is imported or run."""
    app = App(texts)
    links = [*app.request_links(), *app.code_links(), *app.route_links(), *app.scenario_links()]
    # Of several links between the same two things, a broken one is the one to keep.
    kept = {link[:4]: link for link in sorted(links, key=lambda link: (not link.found, -link.line))}
    return sorted(kept.values(), key=lambda link: (link.file, link.line))


class App:
    """A program read as a web app. Where something cannot be known without running it, it is not a break."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        # Parsing is most of the cost, so the other modules are read only if there are routes to use them.
        python = self._paths("python")
        self.modules = self._parsed(path for path in python if _DECLARES.search(texts[path]))
        self.routes = find_routes(self.modules)
        if self.routes:
            self.modules |= self._parsed(path for path in python if path not in self.modules)
        self.scopes = [
            s for path, module in self.modules.items() if self.routes for s in scopes(path, module)
        ]
        self.named: dict[str, list[Scope]] = defaultdict(list)
        for scope in self.scopes:
            self.named[scope.name].append(scope)
        self.templates = [read_page(path, texts[path]) for path in self._paths("html")]
        self.inline = {
            scope: read_page(scope.path, "".join(text for _, text in scope.html), scope.html[0][0])
            for scope in self.scopes
            if scope.html and not _is_test(scope.path)
        }
        self.pages = [*self.templates, *self.inline.values()]
        self.controls = {
            "press": {fold(name) for page in self.pages for name in page.buttons},
            "field": {fold(name) for page in self.pages for name in page.fields},
        }
        self.runs = {route: self._closure(route) for route in self.routes}
        self.shown_by: dict[int, list[Route]] = defaultdict(list)  # by the page's id
        for route in self.routes:
            for page in self._shows(route):
                self.shown_by[id(page)].append(route)
        self.sent = [
            Sent(page, request, leads_to(request.url, self.routes, self.shown_by[id(page)]))
            for page in self.pages
            for request in page.requests
            if self.routes
            and request.method != "DIALOG"
            and not (request.tag == "a" and request.url[0] == "#")
        ]
        scripts = [url for path in self._paths("js") for url in script_addresses(texts[path])]
        self.scripted = self._reached([*scripts, *(url for page in self.pages for url in page.scripted)])

    def request_links(self) -> Iterator[Link]:
        """`post` for a form and `get` for a link, to a route; `sends` for each of a form's fields."""
        for page, request, routes in self.sent:
            taking = [r for r in routes or () if request.method in r.methods or VALUE in request.method]
            url = (taking or routes)[0].rule if routes else _shown(request.url)
            target, kind = f"{request.method} {url}", "post" if request.tag == "form" else "get"
            if routes is not None:
                source = "a form" if request.tag == "form" else "a link"
                yield Link(page.path, kind, source, _shown(target), bool(taking), request.line)
            for name in request.fields - {VALUE}:
                yield Link(page.path, "sends", target, _shown(name), True, request.line, target)

    def code_links(self) -> Iterator[Link]:
        """`reads` from a function to a field, and `renders` to a template."""
        for scope in self.scopes:
            routes = [route for route in self.routes if scope in self.runs[route]]
            for read in scope.reads:
                route = " ".join(["POST" if read.store != "args" else "GET", *(r.rule for r in routes[:1])])
                found = self._is_sent(read, routes, scope)
                yield Link(scope.path, "reads", scope.name, read.name, found, read.line, route)
            for name, line in scope.renders.items():
                found = VALUE in name or any(_is_template(path, name) for path in self.texts)
                yield Link(scope.path, "renders", scope.name, _shown(name), found, line)

    def route_links(self) -> Iterator[Link]:
        """`defines` for each route: found if something other than itself leads to it."""
        reached = {*self.scripted, *(route for route in self.routes if route.rule == "/")}
        for page, _, routes in self.sent:
            own = {route.rule for route in self.shown_by[id(page)]}
            reached.update(route for route in routes or () if own != {route.rule})
        reached |= self._reached(url for page in self.templates for url in page.mentioned if url[:1] == "/")
        for page in self.pages:
            own = {route.rule for route in self.shown_by[id(page)]}
            reached.update(r for r in self._reached(page.mentioned, by_name=True) if own != {r.rule})
        for scope in self.scopes:
            sets_up = not any(scope in run for run in self.runs.values()) and not _is_test(scope.path)
            mentioned = self._reached(scope.strings, by_name=sets_up)
            reached.update(route for route in mentioned if route.view != scope.name)
        quoted = (text for path in self._paths("feature") for text in self.texts[path].split())
        reached |= self._reached(text.strip("\"'") for text in quoted)
        views = {(route.endpoint, route.path) for route in reached} | {(r.rule, "") for r in reached}
        for route in self.routes:
            found = VALUE in route.rule or not views.isdisjoint(
                {(route.endpoint, route.path), (route.rule, "")}
            )
            target = f"{'|'.join(route.methods)} {_shown(route.rule)}"
            yield Link(route.path, "defines", route.view or route.endpoint, target, found, route.line, target)

    def scenario_links(self) -> Iterator[Link]:
        """`line` from a scenario to a step definition; `press` and `field` to a page's control."""
        steps = [step for module in self.modules.values() for step in definitions(module)]
        lines = [
            (path, scenario.name, line, control_named(line))
            for path in self._paths("feature")
            for scenario in attempt(runnable, path, self.texts[path]) or ()
            for line in scenario.lines
        ]
        data = [text for scope in self.scopes if not _is_test(scope.path) for text in scope.strings]
        data += [word for page in self.pages for word in page.words]
        data += [line.text.split('"')[1] for *_, line, control in lines if _gives_data(line.text, control)]
        known, seen = set(map(fold, data)), set()
        for path, scenario, line, control in lines:
            if (path, line) in seen:  # A background's line is reported once.
                continue
            seen.add((path, line))
            yield Link(path, "line", scenario, line.text, any(s.takes(line) for s in steps), line.number)
            if control and (self.routes or self.pages):
                kind, name = control
                yield Link(path, kind, scenario, name, self._has(kind, name, known), line.number)

    def _has(self, kind: str, name: str, known: set[str]) -> bool:
        # A control whose whole name is filled in later counts only if this name is among the app's data.
        if any(
            fits(n, fold(name)) and (n.strip(f"{VALUE} ") or fold(name) in known) for n in self.controls[kind]
        ):
            return True
        return kind == "field" and any(name in sent.request.fields for sent in self.sent)

    def _is_sent(self, read: Read, routes: list[Route], scope: Scope) -> bool:
        if self.scripted.intersection(routes) or any(fits(n, read.name) for p in self.pages for n in p.loose):
            return True
        ours = [sent for sent in self.sent if set(routes).intersection(sent.routes or ())]
        forms = [sent for sent in ours if sent.request.tag == "form"]
        anywhere = [sent for sent in self.sent if sent.routes is None or not forms]
        posted = any(s.carries(read.name) and s.request.method != "GET" for s in (*ours, *anywhere))
        asked = any(sent.asks(read.name) for sent in (*ours, *anywhere))
        if read.store != "args":
            return posted or (read.store == "values" and asked)
        # Anyone may add to an address, so this is a break only beside a field that is sent and never read.
        wanted = {read.name for route in routes for part in self.runs[route] for read in part.reads}
        return asked or not any(s.request.method == "GET" and s.request.fields - wanted for s in forms)

    def _reached(self, urls: Iterable[str], *, by_name: bool = False) -> set[Route]:
        """`by_name` takes an endpoint's bare name too, as in `login_view = "login"` or a macro's argument."""
        texts = set(urls)
        found = {route for route in self.routes if by_name and route.endpoint in texts}
        addresses = (url for url in texts if url.startswith(("/", ENDPOINT)))
        return found.union(*(leads_to(url, self.routes) or () for url in addresses))

    def _closure(self, route: Route) -> set[Scope]:
        """The route's view, and the functions and constants that it uses, however indirectly."""
        found: set[Scope] = set()
        views = {other.view for other in self.routes if other.endpoint == route.endpoint} - {""}
        pending = [(route.path, view) for view in views]
        while pending:
            path, name = pending.pop()
            near = [scope for scope in self.named.get(name, ()) if scope.path == path]
            for scope in set(near or self.named.get(name, [])) - found:
                if name in views or not any(other.view == name for other in self.routes):
                    found.add(scope)
                    pending += [(scope.path, name) for name in scope.names if name]
        return found

    def _shows(self, route: Route) -> list[Page]:
        found = [self.inline[scope] for scope in self.runs[route] if scope in self.inline]
        pending = [name for scope in self.runs[route] for name in scope.renders]
        while pending:
            name = pending.pop()
            for page in self.templates:
                if _is_template(page.path, name) and page not in found:
                    found.append(page)
                    pending += page.uses
        return found

    def _parsed(self, paths: Iterable[str]) -> dict[str, ast.Module]:
        return {path: tree for path in paths if (tree := attempt(parse_python, path, self.texts[path]))}

    def _paths(self, lang: str) -> list[str]:
        return [path for path in self.texts if language(path) == lang]


def _is_template(path: str, name: str) -> bool:
    if VALUE in name:
        return name != VALUE and fits(f"{VALUE}/{name}", f"/{path}")
    return f"/{path}".endswith(f"/{name}")


def _gives_data(text: str, control: tuple[str, str] | None) -> bool:
    return '"' in text and (control is None or text.split('"')[1] != control[1])


def _is_test(path: str) -> bool:
    return any(part.startswith(("test", "conftest")) for part in path.split("/"))


def _shown(text: str) -> str:
    if ENDPOINT in text:
        method, _, rest = text.partition(ENDPOINT)
        text = f"{method}url_for({rest.partition('?')[0]!r})"
    return text.replace(VALUE, "<...>")
