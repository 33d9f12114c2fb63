"""Turns what a host says of a call into the `Result` that a run's history reads."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from tablua.record import checks
from tablua.record.failure import error_kind, failure_key, steady
from tablua.record.rows import OUTCOMES, Effect, Failing, Result
from tablua.record.text import as_text, digest, stored

MAX_FAILING = 500

FailingTests = Iterable[str | Sequence[str]] | Mapping[str, str]


class Reported(TypedDict, total=False):
    """What a host may say of a call's result. Counts are those after the step."""

    exit: int | None
    passed: int | None
    total: int | None  # passed and failed; skipped tests are counted apart
    skipped: int | None
    failing: FailingTests | None  # names, `Failing` rows, or a mapping of names to reasons
    pages_ok: bool | None
    undefined: int | None  # scenario lines with no step definition
    cost: float | None
    outcome: str | None
    progress: int | None
    effects: Iterable[str | Sequence[str]] | None  # keywords, or (keyword, arg) pairs


def observe(output: str, kept: str, waiting: bool = False, **said: Unpack[Reported]) -> Result:
    """The result of a call that gave `output`, of which `kept` is the stored form."""
    for unknown in said.keys() - Reported.__optional_keys__:
        checks.one_of("a keyword", unknown, tuple(Reported.__annotations__))
    passed, total = checks.counts(said.get("passed"), said.get("total"))
    code = checks.exit_code(said.get("exit"))
    failing = failing_tests(said.get("failing"))
    outcome = said.get("outcome")
    outcome = None if outcome is None else checks.one_of("outcome", outcome, OUTCOMES)
    progress = checks.flag("progress", said.get("progress"))

    failed = total - passed if total and passed is not None else None
    broken = outcome == "broken" or (outcome is None and bool(code))
    fails = bool(failing) or (broken if failed is None else failed > 0)
    # A poll that differs only in how long it has waited has brought nothing new.
    shown = steady(kept) if waiting else kept
    return Result(
        key=digest(f"{code or 0} {passed} {total} {failing}\0{shown}"),
        failure=failure_key(failing, output if len(output) > len(kept) else kept, failed) if fails else None,
        error=error_kind(kept) if fails or broken else "",
        size=len(output),
        exit=code,
        passed=passed,
        total=total,
        skipped=checks.integer("skipped", said.get("skipped")),
        failing=failing,
        pages_ok=checks.flag("pages_ok", said.get("pages_ok")),
        undefined=checks.integer("undefined", said.get("undefined")),
        cost=checks.number("cost", said.get("cost")),
        outcome=outcome,
        progress=None if progress is None else int(progress),
        effects=host_effects(said.get("effects")),
    )


def failing_tests(given: Any) -> tuple[Failing, ...]:
    """Failing tests in one order, whatever order the runner gave."""
    if not given:
        return ()
    if isinstance(given, Mapping):
        given = [(name, "", reason) for name, reason in given.items()]
    tests = sorted({tuple(map(as_text, parts)) for parts in _entries("failing", given, 3)})
    return tuple(Failing(*(stored(part, 500) for part in parts)) for parts in tests[:MAX_FAILING])


def host_effects(given: Any) -> tuple[Effect, ...]:
    if not given:
        return ()
    return tuple(
        (checks.name("an effect", parts[0]), stored(as_text(parts[1]), 500) if parts[1:] else "")
        for parts in _entries("effects", given, 2)
    )


def _entries(field: str, given: Any, width: int) -> list[Sequence[Any]]:
    """Each entry as its parts, a bare name being an entry of one."""
    entries = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for entry in entries:
        if not (isinstance(entry, str) or (isinstance(entry, list | tuple) and 0 < len(entry) <= width)):
            checks.refuse(f"one of {field}", entry, f"give a name, or a list of up to {width} texts")
    return [(entry,) if isinstance(entry, str) else entry for entry in entries]
