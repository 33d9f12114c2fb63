"""The routes that an address leads to, though parts of either may be known only when the app runs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache
from urllib.parse import unquote, urljoin

from tablua.program.routes import Route
from tablua.program.sketch import ENDPOINT, VALUE, fits

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_VARIABLE = re.compile("<[^>]*>")


class Router:
    def __init__(self, routes: Sequence[Route]) -> None:
        self.routes = routes
        self._unknown_rules = any(VALUE in route.rule for route in routes)
        self._at = cache(self._at_path)

    def leads_to(self, url: str, shown_by: Sequence[Route] = ()) -> list[Route] | None:
        """The routes that `url` may mean on a page of `shown_by`, or None if that is not for this app to say."""
        target = re.split("[?#]", url, maxsplit=1)[0]
        if target.startswith(ENDPOINT):
            return self._named(target.removeprefix(ENDPOINT))
        if not target:
            return self._beside(shown_by) or None
        if _SCHEME.match(target) or target.startswith((VALUE, "/static/")):
            return None
        bases = [_VARIABLE.sub(VALUE, route.rule) for route in shown_by] or ["/"]
        paths = [target] if target.startswith("/") else [urljoin(base, f"./{target}") for base in bases]
        if found := [route for path in dict.fromkeys(paths) for route in self._at(unquote(path))]:
            return found
        is_file = "." in target.rpartition("/")[2]  # which something else may serve
        return None if is_file or (VALUE in target and self._unknown_rules) else []

    def reached(self, texts: Iterable[str]) -> set[Route]:
        """The routes that those of `texts` which look like addresses lead to."""
        addresses = {text for text in texts if text.startswith(("/", ENDPOINT))}
        return {route for url in addresses for route in self.leads_to(url) or ()}

    def _at_path(self, path: str) -> list[Route]:
        exact = [route for route in self.routes if _takes(route.rule, path, loosely=False)]
        if exact or VALUE not in path:
            return exact
        return [route for route in self.routes if _takes(route.rule, path, loosely=True)]

    def _named(self, name: str) -> list[Route] | None:
        relative = name.startswith(".")
        found = [
            r for r in self.routes if r.endpoint == name or (relative and f".{r.endpoint}".endswith(name))
        ]
        if found:
            return self._beside(found)
        owner, _, last = name.rpartition(".")
        ours = not owner or any(route.endpoint.startswith(f"{owner}.") for route in self.routes)
        certain = ours and last != "static" and not any(VALUE in route.endpoint for route in self.routes)
        return [] if certain else None

    def _beside(self, routes: Sequence[Route]) -> list[Route]:
        """`routes`, and any that takes another method at the same address."""
        rules = {route.rule for route in routes}
        return list(dict.fromkeys([*routes, *(route for route in self.routes if route.rule in rules)]))


def _takes(rule: str, path: str, loosely: bool) -> bool:
    """`loosely` lets an unknown part of the path stand for a fixed part of the rule."""
    if rule.endswith("/") and not path.endswith("/"):
        path += "/"  # Flask redirects to the slash.
    if VALUE in rule:
        return fits(_VARIABLE.sub(VALUE, rule), path)
    wanted, given = rule.split("/"), path.split("/")
    for index, (part, piece) in enumerate(zip(wanted, given, strict=False)):
        if "<path:" in part:
            return any(given[index:])
        if not (part == piece or _fills(piece, part) or (loosely and "<" not in part and fits(piece, part))):
            return False
    return len(wanted) == len(given)


def _fills(piece: str, part: str) -> bool:
    """Whether a piece of a path is a value for a part of a rule, such as `<int:id>` or `<name>.csv`."""
    if part.startswith("<int:") and part.endswith(">"):
        return piece.replace(VALUE, "0").isdigit()
    return "<" in part and bool(piece) and fits(_VARIABLE.sub(VALUE, part), piece)
