"""A problem to repair, and what it means for one of its cases to pass."""

from __future__ import annotations

import ast
import math
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from tablua.errors import InputError, brief, nearest

# Arguments and the value that they should give, or a test that is handed the function.
Case = tuple[Sequence[Any], Any] | Callable[[Callable[..., Any]], object]


@dataclass(frozen=True)
class Problem:
    """`timeout` is the CPU seconds for a case. If the cases are known to be `short`, a long one has hung."""

    name: str
    source: str
    function: str
    cases: tuple[Case, ...]
    timeout: float = 0.5
    short: bool = False


def checked(source: str, cases: Iterable[Any], function: str | None, timeout: float) -> Problem:
    if not isinstance(source, str):
        raise InputError(f"source is {brief(source)}; give the text of the function, with all that it uses")
    source = source.removeprefix("\ufeff")
    try:
        compile(source, "source", "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"the source does not compile: {error}; mend that by hand first") from error
    given = tuple(cases) if isinstance(cases, Iterable) else ()
    if not given:
        raise InputError(f"cases is {brief(cases)}; give a list of (arguments, expected) pairs")
    for number, case in enumerate(given, 1):
        _check_case(number, case)
    if not (isinstance(timeout, int | float) and 0 < timeout <= 3600):
        raise InputError(f"timeout is {brief(timeout)}; give the seconds that one case may take, up to 3600")
    tree = ast.parse(source)
    name = _entry(tree, function)
    _import_all(tree)
    return Problem(name, source, name, given, timeout)


def title(function: str, case: Case) -> str:
    if callable(case):
        return str(getattr(case, "__name__", "test"))
    return f"{function}({', '.join(map(reprlib.repr, case[0]))})"


def fault(function: Callable[..., Any], case: Case) -> str:
    """What is wrong with the function's answer, or "" if nothing is."""
    if callable(case):
        return "the test returned False" if _plain(case(function)) is False else ""
    arguments, expected = case
    welcome = (expected,) if isinstance(expected, type) and issubclass(expected, Exception) else ()
    try:
        got = call(function, arguments)
    except welcome:
        return ""
    return "" if _same(got, expected) else f"gave {reprlib.repr(got)}, not {reprlib.repr(expected)}"


def call(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Calls it on a copy of the arguments, which it may change. What a generator yields is made a list."""
    got = function(*deepcopy(arguments))
    return list(got) if isinstance(got, Iterator) else got


def _same(got: Any, expected: Any) -> bool:
    """Equal, but for rounding. A tuple will do for a list, since cases kept as JSON have no tuples."""
    got, expected = _plain(got), _plain(expected)
    if isinstance(expected, list | tuple) and isinstance(got, type(expected) | tuple):
        return len(got) == len(expected) and all(map(_same, got, expected))
    if isinstance(expected, dict) and isinstance(got, dict):
        return got.keys() == expected.keys() and all(_same(got[key], expected[key]) for key in got)
    if isinstance(expected, float) and isinstance(got, int | float):
        return math.isnan(got) if math.isnan(expected) else math.isclose(got, expected, abs_tol=1e-12)
    return bool(got == expected)


def _plain(value: Any) -> Any:
    """NumPy's arrays, numbers and truth values as Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value


def _check_case(number: int, case: Any) -> None:
    if callable(case):
        return
    if not (isinstance(case, tuple | list) and len(case) == 2 and isinstance(case[0], tuple | list)):
        raise InputError(f"case {number} is {brief(case)}; write it as ([argument, ...], expected)")
    try:
        deepcopy(case[0])
    except TypeError as error:
        raise InputError(
            f"case {number}'s arguments cannot be copied ({error}); write it as a test"
        ) from error


def _import_all(tree: ast.Module) -> None:
    """Imports what the source does, once, so that no case is timed for it."""
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            try:
                exec(ast.unparse(node), {"__package__": ""})
            except ImportError as error:
                raise InputError(f"line {node.lineno} of the source: {error}; put it on sys.path") from error


def _entry(tree: ast.Module, wanted: str | None) -> str:
    """The function to call: the one named, or else the only one that no other uses."""
    defined = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    if not defined:
        raise InputError("the source defines no function at its top level; give a plain def, not a method")
    if wanted is not None:
        if wanted not in defined:
            raise InputError(
                f"the source has no {brief(wanted)}; the nearest is {nearest(str(wanted), defined)!r}"
            )
        return wanted
    used = {
        node.id
        for name, function in defined.items()
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and node.id != name
    }
    outermost = [name for name in defined if name not in used]
    if len(outermost) != 1:
        raise InputError(f"the source defines {', '.join(defined)}; say which to call, with function=")
    return outermost[0]
