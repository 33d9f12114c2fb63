"""The questions that a learner answers, and how a step is labelled for each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tablua.learn.features import Row
from tablua.record import History, Step, checks, effects

HEADS = ("progress", "gain", "ship", "contrib")
EFFECT = "effect:"
STOP = "stop"  # `ship` asked of the state alone, for `should_stop`

GAIN_STEPS = 3
WHOLE_RUN = 1 << 62


class Question(NamedTuple):
    """A head, asked of moves or, if `concrete`, of calls whose arguments are known."""

    head: str
    concrete: bool = False

    @property
    def horizon(self) -> int:
        """How many later steps a label waits for, unless the run ends first."""
        if self.head in ("ship", STOP):
            return WHOLE_RUN
        if self.head == "gain":
            return GAIN_STEPS - 1
        return int(self.head.removeprefix(EFFECT) in effects.LATE)


class Seen(NamedTuple):
    """A step, with the columns of the state before it, those and its call's, and what came of it."""

    step: Step
    state: Row
    row: Row
    effects: frozenset[str]
    advanced: bool


def checked(head: object) -> str:
    name = checks.name("head", head)
    if not name.startswith(EFFECT) or name == EFFECT:
        return checks.one_of("head", name, (*HEADS, f"{EFFECT}<Keyword>"))
    keyword = name.removeprefix(EFFECT).strip()
    return EFFECT + next((k for k in effects.KEYWORDS if k.casefold() == keyword.casefold()), keyword)


def advances(history: History, step: Step) -> bool:
    """Whether more tests pass than ever before. With no tests to say, a change that went through counts.

    Running the tests for the first time, and winning back what a change broke, are no advance.
    """
    passed, before, tests = step.result.passed, history.state.passed, history.tests
    if not step.progress:
        return False
    if passed is None:
        return step.call.changing and tests is None and before is None
    if before is None:
        return passed > 0 and (step.call.changing or history.untested)
    recounted = tests is None or tests.passed != before  # by the host, so the run's best no longer applies
    return passed > (before if recounted else max(before, history.best_passed))


def label(head: str, ahead: Sequence[Seen], works: bool | None) -> float | None:
    """The label of the first of these steps. `works` is given if the last of them ended the run."""
    step = ahead[0].step
    if head == "progress":
        return step.progress
    if head == "gain":
        # Halved for each step of delay, or a harmless move would share the credit of the move after it.
        for delay, seen in enumerate(ahead):
            if seen.advanced or (works and seen is ahead[-1]):
                return 0.5**delay
        return 0
    if head in ("ship", STOP):
        return works
    keyword = head.removeprefix(EFFECT)
    late = [found for then in ahead[1:2] for found, _ in effects.late(step, then.step.stage, then.step.move)]
    return keyword in ahead[0].effects or keyword in late
