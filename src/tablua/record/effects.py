"""The keywords that say what a step did, derived from its facts."""

from __future__ import annotations

from collections.abc import Iterator

from tablua.record.failure import steady
from tablua.record.rows import Effect, Result, Step

OF_OUTCOME = {
    "complete": "Step Complete",
    "broken": "Step Broken",
    "no_effect": "Step No Effect",
    "denied": "Step Blocked",
}
# Known only once the run has gone on, so they are never among a step's features.
LATE = ("Undone Next", "Stage Became")
KEYWORDS = (
    *OF_OUTCOME.values(),
    *LATE,
    "Tests First Ran",
    "More Passing",
    "Fewer Passing",
    "All Green",
    "Regressed",
    "Same Failure",
    "Same Line Failing",
    "Failure Moved On",
    "Line Fixed",
    "Scenario Turned Green",
    "Scenario Turned Red",
    "Undefined Steps",
    "Page Broke",
    "Page Fixed",
    "Check Passed",
    "Check Failed",
    "Command Failed",
    "Published",
)


def of_call(move: str, outcome: str, result: Result, pages_were_ok: bool | None) -> Iterator[Effect]:
    if result.exit:
        yield "Command Failed", ""
    if move == "run_check":
        yield ("Check Failed" if outcome == "broken" else "Check Passed"), ""
    if move == "publish" and outcome == "complete":
        yield "Published", ""
    if result.undefined:
        yield "Undefined Steps", ""
    if result.pages_ok is not None and pages_were_ok is not None and result.pages_ok != pages_were_ok:
        yield ("Page Fixed" if result.pages_ok else "Page Broke"), ""


def of_tests(before: Result | None, after: Result, changed: bool) -> Iterator[Effect]:
    """What one test result shows against the last. `changed`: a changing move came between them."""
    honest = not shrank(before, after)
    if honest and after.total and after.passed == after.total and not after.failing:
        yield "All Green", ""
    if before is None:
        yield "Tests First Ran", ""
        return

    was, now = {test.name: test for test in before.failing}, {test.name: test for test in after.failing}
    # A list cut short, by `| tail` say, does not show that the tests left out of it pass.
    green = sorted(was.keys() - now.keys()) if honest and _names_all(after) else []
    red = sorted(now.keys() - was.keys()) if _names_all(before) and before.passed != 0 else []
    fewer = exceeds(before.passed, after.passed)
    if honest and exceeds(after.passed, before.passed):
        yield "More Passing", ""
    if fewer:
        yield "Fewer Passing", ""
    if changed and (fewer or (red and before.total == after.total)):
        yield "Regressed", ""
    yield from (("Scenario Turned Green", name) for name in green)
    yield from (("Scenario Turned Red", name) for name in red)

    for name in sorted(was.keys() & now.keys()):
        old, new = was[name], now[name]
        if old.line != new.line and steady(old.line) != steady(new.line):
            yield "Line Fixed", name
        elif steady(old.reason) == steady(new.reason) if new.reason else before.failure == after.failure:
            yield "Same Line Failing", name


def late(last: Step, stage: str, move: str = "") -> Iterator[Effect]:
    """What the stage and the move that followed a step add to its effects."""
    if stage != last.stage:
        yield "Stage Became", stage
    if move == "undo":
        yield "Undone Next", ""


def shrank(before: Result | None, after: Result) -> bool:
    """Fewer tests ran, or more were skipped. Only a host that reports `skipped` is held to this."""
    if before is None or after.skipped is None:
        return False
    return exceeds(before.total, after.total) or exceeds(after.skipped, before.skipped)


def exceeds(one: int | None, other: int | None) -> bool:
    """A comparison with a missing count is false."""
    return one is not None and other is not None and one > other


def _names_all(result: Result) -> bool:
    return (
        result.total is None or result.passed is None or len(result.failing) >= result.total - result.passed
    )
