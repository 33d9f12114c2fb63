"""The three languages of an app, each read by its own parser, with one kind of error."""

from __future__ import annotations

import ast
import io
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from tablua.errors import InputError

if TYPE_CHECKING:
    from jinja2.nodes import Template

T = TypeVar("T")

BOM = "\ufeff"
LANGUAGES = {
    "py": "python",
    "feature": "feature",
    **dict.fromkeys(["html", "htm", "jinja", "jinja2", "j2"], "html"),
    **dict.fromkeys(["js", "mjs", "jsx", "ts", "tsx", "vue"], "js"),
}


class ParseError(InputError):
    """A text that its language's parser refuses."""

    def __init__(self, path: str, line: int | None, reason: str) -> None:
        super().__init__(path, line, reason)
        self.path, self.line, self.reason = path, line or 1, reason

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}: {self.reason}"


def language(path: str) -> str:
    _, dot, suffix = path.rpartition(".")
    return LANGUAGES.get(suffix.lower(), "") if dot else ""


def lines_of(text: str) -> list[str]:
    """The lines with their ends, counted as Python counts them: a form feed does not end one."""
    return io.StringIO(text, newline="").readlines()


def plain(text: str) -> str:
    """`text` with no byte order mark, and LF for every line end."""
    return io.StringIO(text.removeprefix(BOM), newline=None).read()


def parse_python(path: str, text: str | bytes, *, compiled: bool = False) -> ast.Module:
    """The tree. `compiled` also finds what only the compiler refuses, such as a stray `return`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(plain(text) if isinstance(text, str) else text, path)
            if compiled:
                compile(tree, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise ParseError(path, error.lineno, error.msg) from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise ParseError(path, None, str(error) or "it is nested too deeply") from error
    return tree


def parse_gherkin(path: str, text: str) -> Any:
    from gherkin.errors import CompositeParserException
    from gherkin.parser import Parser

    try:
        return Parser().parse(plain(text) + "\n")
    except CompositeParserException as errors:
        line, lines = errors.errors[0].location["line"], plain(text).split("\n")
        reason = str(errors.errors[0]).partition(": ")[2]
        if reason.startswith("expected"):  # The parser's list of token names helps nobody.
            reason = (
                f"{lines[line - 1].strip()!r} does not belong here. A feature starts with 'Feature:', and "
                "under each 'Scenario:' every line starts with Given, When, Then or And"
            )
        raise ParseError(path, line, reason) from errors


def parse_jinja(path: str, text: str) -> Template:
    import jinja2

    extensions = ["jinja2.ext.do", "jinja2.ext.i18n", "jinja2.ext.loopcontrols"]
    try:
        return jinja2.Environment(extensions=extensions).parse(plain(text))
    except jinja2.TemplateSyntaxError as error:
        raise ParseError(path, error.lineno, str(error.message)) from error
    except RecursionError as error:
        raise ParseError(path, None, "it is nested too deeply") from error
    except ValueError as error:  # A number of thousands of digits.
        raise ParseError(path, None, str(error)) from error


def attempt(parse: Callable[[str, str], T], path: str, text: str) -> T | None:
    """What `parse` gives, or None for a text that it refuses."""
    try:
        return parse(path, text)
    except ParseError:
        return None
