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
    advance: float


def checked(head: object) -> str:
    name = checks.name("head", head)
    if not name.startswith(EFFECT) or name == EFFECT:
        return checks.one_of("head", name, (*HEADS, f"{EFFECT}<Keyword>"))
    keyword = name.removeprefix(EFFECT).strip()
    return EFFECT + next((k for k in effects.KEYWORDS if k.casefold() == keyword.casefold()), keyword)


def advance(history: History, step: Step) -> float:
    """1 if every test now passes, and from a half upwards if more do than ever before, since that can mislead.

    Running the tests for the first time, and winning back what a change broke, are no advance. With no tests
    to say, a change that went through counts.
    """
    passed, total, before, tests = step.result.passed, step.result.total, history.state.passed, history.tests
    if not step.progress:
        return 0
    if passed is None:
        return step.call.changing and tests is None and before is None
    if before is None and not (step.call.changing or history.untested):
        return 0
    recounted = tests is None or tests.passed != before  # by the host, so the run's best no longer applies
    best = max(before or 0, 0 if recounted else history.best_passed)
    return 0.5 + 0.5 * (passed - best) / ((total or passed) - best) if passed > best else 0


def label(head: str, ahead: Sequence[Seen], works: bool | None) -> float | None:
    """The label of the first of these steps. `works` is given if the last of them ended the run."""
    step = ahead[0].step
    if head == "progress":
        return step.progress
    if head == "gain":
        # Halved for each step of delay, or a harmless move would share the credit of the move after it.
        gains = [1 if works and seen is ahead[-1] else seen.advance for seen in ahead]
        return max([gain * 0.5**delay for delay, gain in enumerate(gains)])
    if head in ("ship", STOP):
        return works
    keyword = head.removeprefix(EFFECT)
    late = [found for then in ahead[1:2] for found, _ in effects.late(step, then.step.stage, then.step.move)]
    return keyword in ahead[0].effects or keyword in late
