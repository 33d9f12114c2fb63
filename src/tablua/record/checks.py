"""Checks on the values that hosts and files give, made before anything is written."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, TypeVar

from tablua.errors import InputError, brief, nearest
from tablua.record.rows import Fact, Facts, State
from tablua.record.text import as_text, stored

T = TypeVar("T", bound=str)

MAX_NAME = 1000
MAX_CANDIDATES = 1000
MAX_FACTS = 1000


class place:
    """Puts the run and step in front of any InputError raised inside it."""

    __slots__ = ("n", "task")

    def __init__(self, task: object, n: object = None) -> None:
        self.task, self.n = task, n

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if kind is InputError and not str(error).startswith("run "):
            step = "" if self.n is None else f", step {self.n}"
            raise InputError(f"run {brief(self.task)}{step}: {error}") from None


def refuse(field: str, value: object, remedy: str) -> NoReturn:
    raise InputError(f"{field} is {brief(value)}; {remedy}")


def name(field: str, value: Any) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_NAME:
        refuse(field, value, f"give a name, as text of 1 to {MAX_NAME} characters")
    return value


def word(field: str, value: Any) -> str:
    """A name that may be empty."""
    return "" if value is None or value == "" else name(field, value)


def names(field: str, values: Any) -> tuple[str, ...]:
    """Distinct names in their order. One name alone is a list of one, not a list of its letters."""
    if not isinstance(values, Iterable):
        refuse(field, values, "give a list of names")
    given = [values] if isinstance(values, str) else list(values)
    if len(given) > MAX_CANDIDATES:
        raise InputError(f"{field} has {len(given)} names; give at most {MAX_CANDIDATES}")
    each = f"one of {field}"
    return tuple({name(each, value): None for value in given})


def integer(field: str, value: Any, least: int = 0) -> int | None:
    if value is None or (type(value) is int and least <= value < 2**63):
        return value
    if isinstance(value, bool) or not _finite(value) or value != int(value) or not least <= value < 2**63:
        refuse(field, value, "give a whole number" + (f", {least} or more" if least >= 0 else ""))
    return int(value)


def exit_code(value: Any) -> int | None:
    return integer("exit", value, -(2**63))


def key(task: Any, n: Any) -> tuple[str, int]:
    number = integer("n", n)
    return name("task", task), refuse("n", n, "give the step's number") if number is None else number


def counts(passed: Any, total: Any) -> tuple[int | None, int | None]:
    some, every = integer("passed", passed), integer("total", total)
    if some is not None and every is not None and some > every:
        refuse("passed", some, f"that is above total ({every}), so check that the two are not swapped")
    return some, every


def number(field: str, value: Any) -> float | None:
    if value is not None and not _finite(value):
        refuse(field, value, "give a finite number, or leave it out")
    return None if value is None else float(value)


def probability(field: str, value: Any) -> float | None:
    if value is not None and not (_finite(value) and 0 <= value <= 1):
        refuse(field, value, "give a probability from 0 to 1, or leave it out")
    return None if value is None else float(value)


def flag(field: str, value: Any) -> bool | None:
    if value not in (None, True, False):
        refuse(field, value, "give true or false (1 or 0), or leave it out")
    return None if value is None else bool(value)


def one_of(field: str, value: Any, known: tuple[T, ...]) -> T:
    if value not in known:
        refuse(field, value, f"use one of {', '.join(known)} (nearest: {nearest(str(value), known)})")
    return known[known.index(value)]


def state(base: State, given: Mapping[str, Any]) -> State:
    """`base` with the fields that a host gives. None leaves a field as it is."""
    fields: dict[str, Any] = {}
    for field, value in given.items():
        check = _STATE.get(field) or _STATE[one_of("a state's field", field, State._fields)]
        if value is not None:
            fields[field] = check(field, value)
    merged = base._replace(**fields)
    counts(merged.passed, merged.total)
    return merged


def text(field: str, value: Any) -> str:
    return stored(as_text(value))


def facts(given: Any) -> Facts:
    """A host's facts as they are stored. One whose value is None is left out."""
    if not isinstance(given, Mapping) or len(given) > MAX_FACTS:
        refuse("facts", given, f"give a mapping of up to {MAX_FACTS} names to text, numbers or booleans")
    return {name("a fact's name", k): _fact(k, value) for k, value in given.items() if value is not None}


def _fact(called: str, value: Any) -> Fact:
    if getattr(value, "shape", None) == ():  # NumPy's booleans and integers are not Python's
        value = value.item()
    if isinstance(value, str):
        # Masked beside its name, which may be all that marks it as a secret.
        return stored(f"{called}={value}").partition("=")[2] if "=" not in called else stored(value)
    if isinstance(value, int) and abs(value) < 2**63:
        return value
    if not _finite(value):
        refuse(f"the fact {called!r}", value, "give text, a finite number or a boolean")
    return float(value)


def _finite(value: Any) -> bool:
    try:
        return math.isfinite(value)
    except (TypeError, OverflowError):
        return False


_STATE: dict[str, Callable[[str, Any], object]] = {
    **dict.fromkeys(("stage", "last_verb", "last_outcome"), word),
    **dict.fromkeys(("passed", "total", "stalls", "own_checks"), integer),
    **dict.fromkeys(("cause", "ask", "versions"), text),
    "pages_ok": flag,
}
