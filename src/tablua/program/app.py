"""A program read as a web app: its routes, the code and the pages behind each, and what the pages send."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from typing import NamedTuple, TypeVar

from tablua.program.pages import Page, Request, read_page, script_addresses
from tablua.program.router import Router
from tablua.program.routes import Route, find_routes
from tablua.program.scopes import Scope, scopes
from tablua.program.sketch import VALUE, fits
from tablua.program.steps import Step, definitions
from tablua.program.syntax import attempt, language, parse_python

T = TypeVar("T")
U = TypeVar("U")

# Parsing is most of the cost, so these pick the modules that are worth it.
_MAY_ADD_ROUTES = re.compile(
    r"\.route\(|@[\w.]+\.(get|post|put|patch|delete)\(|add_url_rule|add_resource|[Bb]lueprint|APIRouter|include_router"
)
_MAY_DEFINE_STEPS = re.compile(r"@[\w.]*(given|when|then|step)\(", re.IGNORECASE)
_MOVES_TEMPLATES = re.compile(
    r"template_folder|jinja_loader|jinja_env\.loader|FileSystemLoader|PackageLoader"
)
_TEST = re.compile(r"(^|/)(tests?/|(tests?|conftest|test_[^/]*|[^/]*_test)\.py$)")


class Sent(NamedTuple):
    """A page's request, and the routes that it reaches: None if they cannot be known."""

    page: Page
    request: Request
    routes: list[Route] | None


class App:
    """Each part is worked out when it is first asked for. Nothing is imported or run."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self._tests = [path for path in self.paths("python") if _TEST.search(path)]
        self._code = [path for path in self.paths("python") if not _TEST.search(path)]
        self.routes = find_routes(self._modules(self._code, _MAY_ADD_ROUTES))
        self.router = Router(self.routes)
        self._templates_named = cache(self._find_templates)

    @cached_property
    def steps(self) -> list[Step]:
        modules = self._modules(self.paths("python"), _MAY_DEFINE_STEPS)
        return [step for module in modules.values() for step in definitions(module)]

    @cached_property
    def scopes(self) -> list[Scope]:
        return self._scopes(self._code)

    @cached_property
    def test_scopes(self) -> list[Scope]:
        return self._scopes(self._tests)

    @cached_property
    def pages(self) -> list[Page]:
        return [*self._templates.values(), *self._inline.values()]

    @cached_property
    def runs(self) -> dict[Route, set[Scope]]:
        return _code_run_by(self.routes, self.scopes)

    @cached_property
    def run_by(self) -> dict[Scope, list[Route]]:
        return _inverted(self.runs.items())

    @cached_property
    def shown_by(self) -> dict[Page, list[Route]]:
        return _inverted((route, self._pages_of(code)) for route, code in self.runs.items())

    @cached_property
    def sent(self) -> list[Sent]:
        return [
            Sent(page, request, self.router.leads_to(request.url, self.shown_by[page]))
            for page in (self.pages if self.routes else ())
            for request in page.requests
        ]

    @cached_property
    def sent_to(self) -> dict[Route, list[Request]]:
        return _inverted((sent.request, sent.routes or ()) for sent in self.sent)

    @cached_property
    def scripted(self) -> set[Route]:
        """The routes that scripts name."""
        in_files = [url for path in self.paths("js") for url in script_addresses(self.texts[path])]
        return self.router.reached([*in_files, *(url for page in self.pages for url in page.scripted)])

    def paths(self, lang: str) -> list[str]:
        return [path for path in self.texts if language(path) == lang]

    def may_have_template(self, name: str) -> bool:
        return VALUE in name or bool(self._templates_named(name)) or self._has_templates_in_code

    def serves(self, page: Page) -> bool:
        """False for a page that only lies beside the app, such as its built manual or a coverage report."""
        folders = page.path.split("/")[:-1]
        in_place = not folders or "templates" in folders or "static" in folders
        return in_place or language(page.path) == "python" or bool(self.shown_by[page])

    @cached_property
    def _templates(self) -> dict[str, Page]:
        return {path: read_page(path, self.texts[path]) for path in self.paths("html")}

    @cached_property
    def _inline(self) -> dict[Scope, Page]:
        """The pages that are kept in Python's strings."""
        return {
            scope: read_page(scope.path, "".join(text for _, text in scope.html), first_line=scope.html[0][0])
            for scope in self.scopes
            if scope.html
        }

    @cached_property
    def _has_templates_in_code(self) -> bool:
        return any("DictLoader" in self.texts[path] for path in self._code)

    @cached_property
    def _template_folder(self) -> str:
        """Any folder will do, if the app has its own idea of where templates are."""
        return "" if any(_MOVES_TEMPLATES.search(self.texts[path]) for path in self._code) else "/templates"

    def _module(self, path: str) -> ast.Module:
        # No tree is kept for later: collecting garbage among them all costs more than parsing a few twice.
        return attempt(parse_python, path, self.texts[path]) or ast.Module([], [])

    def _modules(self, paths: list[str], sign: re.Pattern[str]) -> dict[str, ast.Module]:
        return {path: self._module(path) for path in paths if sign.search(self.texts[path])}

    def _scopes(self, paths: list[str]) -> list[Scope]:
        return [scope for path in paths for scope in scopes(path, self._module(path))] if self.routes else []

    def _find_templates(self, name: str) -> list[str]:
        """The files that Jinja may load for `name`."""
        if name == VALUE:
            return []
        ending = f"{self._template_folder}/{name.removeprefix('./').lstrip('/')}"
        if VALUE in name:
            return [path for path in self.texts if fits(VALUE + ending, f"/{path}")]
        return [path for path in self.texts if f"/{path}".endswith(ending)]

    def _pages_of(self, code: set[Scope]) -> set[Page]:
        """The pages that `code` holds or renders, and those that they are made from."""

        def named(names: Iterable[str]) -> list[Page]:
            paths = (path for name in names for path in self._templates_named(name))
            return [self._templates[path] for path in paths if path in self._templates]

        held = [self._inline[scope] for scope in code if scope in self._inline]
        rendered = named(name for scope in code for name in scope.renders)
        return _reachable([*held, *rendered], lambda page: named(page.uses))


def _code_run_by(routes: list[Route], code: list[Scope]) -> dict[Route, set[Scope]]:
    """For each route, its view and the functions and constants that this uses, however indirectly."""
    by_name = _inverted((scope, [scope.name]) for scope in code if scope.name)
    views = {route.view for route in routes}

    def meant(path: str, name: str) -> list[Scope]:
        return [scope for scope in by_name[name] if scope.path == path] or by_name[name]

    @cache
    def uses(scope: Scope) -> list[Scope]:
        return [used for name in scope.names - views for used in meant(scope.path, name)]

    by_endpoint = _inverted((route, [route.endpoint]) for route in routes)
    return {
        route: _reachable(
            (view for same in by_endpoint[route.endpoint] for view in meant(route.path, same.view)), uses
        )
        for route in routes
    }


def _reachable(starts: Iterable[T], beyond: Callable[[T], Iterable[T]]) -> set[T]:
    found: set[T] = set()
    new = set(starts)
    while new:
        found |= new
        new = set().union(*map(beyond, new)) - found
    return found


def _inverted(groups: Iterable[tuple[T, Iterable[U]]]) -> dict[U, list[T]]:
    """For each member, the keys whose group has it: none, for what is in no group."""
    keys = defaultdict(list)
    for key, members in groups:
        for member in members:
            keys[member].append(key)
    return keys
