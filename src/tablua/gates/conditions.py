"""The phrases of Given and When lines. Each reads a run's history, and each has its negation."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from tablua.errors import GateError, brief, misspelling_of, nearest
from tablua.gates import wording
from tablua.gates.gate import Condition
from tablua.record import Call, Fact, History
from tablua.record.effects import KEYWORDS
from tablua.record.rows import OUTCOMES

Test = TypeVar("Test", bound=Callable[..., object])


class Phrase(NamedTuple):
    test: Callable[..., object]
    truth: bool  # False for a negation
    about_call: bool
    convert: Callable[[Any], Any] | None


# Later entries are tried first, so that a host's phrase wins over a built-in one.
PHRASES: dict[str, Phrase] = {}


def phrase(
    *templates: str,
    negated: str | tuple[str, ...] = (),
    about_call: bool = False,
    convert: Callable[[Any], Any] | None = None,
) -> Callable[[Test], Test]:
    """Registers a condition: `test(history, *values)`, with a value for each slot of its template.

    The slots are {n}, {number}, {name}, {names} and {text}. With `about_call`, the test gets the `Call` after
    the history. `convert` checks each value once, when a gate is read.
    """
    negations = (negated,) if isinstance(negated, str) else negated

    def register(test: Test) -> Test:
        for template in (*templates, *negations):
            wording.check_template(template)
            PHRASES.pop(template, None)
            PHRASES[template] = Phrase(test, template not in negations, about_call, convert)
        return test

    return register


def condition(line: str) -> Condition:
    """The condition that a line states. "not" in front negates any phrase."""
    text = wording.tidy(line)
    prefix = next((p for p in ("not ", "it is not true that ") if text.lower().startswith(p)), "")
    for template, found in reversed(PHRASES.items()):
        values = wording.match(template, text[len(prefix) :])
        if values is not None:
            values = [found.convert(value) for value in values] if found.convert else values
            return Condition(text, _bound(found, values, found.truth != bool(prefix)), found.about_call)
    raise wording.unknown("condition", text, PHRASES)


def _bound(found: Phrase, values: list[Any], truth: bool) -> Callable[[History, Call], bool]:
    test = found.test
    if found.about_call:
        return lambda history, call: bool(test(history, call, *values)) is truth
    return lambda history, call: bool(test(history, *values)) is truth


def _outcomes(text: str) -> frozenset[str]:
    named = frozenset(word.replace(" ", "_") for word in re.split(r",? or |, ?", text.lower()))
    for word in named - set(OUTCOMES):
        raise GateError(f"{brief(word)} is not an outcome; the nearest is {nearest(word, OUTCOMES)!r}")
    return named


def keyword(text: str) -> str:
    """An effect's keyword in its own letter case. A host's own effect is taken as written."""
    return next((known for known in KEYWORDS if known.lower() == text.lower()), text)


def _effects(text: str) -> frozenset[str]:
    named = frozenset(keyword(word.strip("\"'")) for word in re.split(r",? or |, ?", text))
    for own in named.difference(KEYWORDS):
        if meant := misspelling_of(own, KEYWORDS):
            raise GateError(f"{brief(own)} is not an effect; the nearest is {meant!r}")
    return named


def _number(history: History, name: str) -> float:
    """A fact as a number. Every comparison with one that is missing, or is text, is false."""
    value = _fact(history, name)
    return float("nan") if value is None or isinstance(value, str) else value


def _fact(history: History, name: str) -> Fact | None:
    if name in history.facts:
        return history.facts[name]
    return next((value for known, value in history.facts.items() if known.lower() == name.lower()), None)


@phrase(
    "(the )fact {name} is {names}",
    "(the )fact {name} equals {names}",
    negated=("(the )fact {name} is not {names}", "(the )fact {name} does not equal {names}"),
)
def _fact_equals(history: History, name: str, texts: frozenset[str]) -> bool:
    value = _fact(history, name)
    if isinstance(value, bool):
        return not texts.isdisjoint(("true", "yes", "1") if value else ("false", "no", "0"))
    if isinstance(value, int | float):
        return any(re.fullmatch(r"-?\d+(\.\d+)?", text) and value == float(text) for text in texts)
    return value is not None and value.lower() in texts


@phrase(
    "(the )fact {name} exceeds {number}",
    "(the )fact {name} is more than {number}",
    "(the )fact {name} is greater than {number}",
    "(the )fact {name} is above {number}",
    "(the )fact {name} is over {number}",
    negated=("(the )fact {name} does not exceed {number}", "(the )fact {name} is not more than {number}"),
)
def _fact_exceeds(history: History, name: str, value: float) -> bool:
    return _number(history, name) > value


@phrase("(the )fact {name} is at least {number}", "(the )fact {name} is {number} or more")
def _fact_reaches(history: History, name: str, value: float) -> bool:
    return _number(history, name) >= value


@phrase("(the )fact {name} is at most {number}", "(the )fact {name} is {number} or less")
def _fact_is_within(history: History, name: str, value: float) -> bool:
    return _number(history, name) <= value


@phrase("(the )fact {name} is less than {number}", "(the )fact {name} is below {number}")
def _fact_is_below(history: History, name: str, value: float) -> bool:
    return _number(history, name) < value


@phrase(
    "(the )stage is {names}", "stage {names}", negated=("(the )stage is not {names}", "stage not {names}")
)
def _stage(history: History, stages: frozenset[str]) -> bool:
    return history.state.stage.lower() in stages


@phrase(
    "(the )last move was {names}",
    "last move {names}",
    negated=("(the )last move was not {names}", "last move not {names}"),
)
def _last_move(history: History, moves: frozenset[str]) -> bool:
    return history.state.last_verb.lower() in moves


@phrase(
    "(the )last step('s outcome) (was ){text}",
    "(the )last outcome (was ){text}",
    negated=("(the )last step('s outcome) (was )not {text}", "(the )last outcome (was )not {text}"),
    convert=_outcomes,
)
def _last_outcome(history: History, outcomes: frozenset[str]) -> bool:
    return history.state.last_outcome in outcomes


@phrase("(the )last step showed the failure", negated="(the )last step did not show the failure")
def _showed_failure(history: History) -> bool:
    last = history.last
    return last is not None and last.failure is not None and last.result.failure == last.failure


@phrase(
    "(there are ){n} or more stalls",
    "{n}+ stalls",
    "(there are )at least {n} stall(s)",
    negated=("(there are )fewer than {n} stall(s)", "(there are )less than {n} stall(s)"),
)
def _stalls(history: History, count: int) -> bool:
    return history.state.stalls >= count


@phrase(
    "(the )Same Failure after {n} change(s)( running)",
    negated="no Same Failure after {n} change(s)( running)",
)
def _same_failure(history: History, changes: int) -> bool:
    return history.rounds >= changes


@phrase("something is failing", negated="nothing is failing")
def _failing(history: History) -> bool:
    return history.failing


@phrase("a change is untested", negated="no change is untested")
def _untested(history: History) -> bool:
    return history.untested


@phrase(
    "(the move ){names} was made since the last change",
    "(the move ){names} has been made since the last change",
    negated=(
        "(the move ){names} was not made since the last change",
        "(the move ){names} has not been made since the last change",
        "no {names} was made since the last change",
    ),
)
def _made_since_change(history: History, moves: frozenset[str]) -> bool:
    return any(move.lower() in moves for move in history.since_change)


@phrase("a move was made since the last change", negated="no move was made since the last change")
def _any_since_change(history: History) -> bool:
    return bool(history.since_change)


@phrase(
    "the last change had the effect {text}",
    negated="the last change did not have the effect {text}",
    convert=_effects,
)
def _change_had(history: History, effects: frozenset[str]) -> bool:
    return not effects.isdisjoint(history.change_effects)


@phrase("the last change had an effect", negated="the last change had no effect")
def _change_mattered(history: History) -> bool:
    effects = history.change_effects
    if effects & {"More Passing", "Fewer Passing", "Failure Moved On"}:
        return True
    return "Step Complete" in effects and "Same Failure" not in effects


_SINCE = "(,)( with nothing new since)( the first of them)"


@phrase(
    f"the same call has given the same result {{n}} time(s){_SINCE}",
    negated=f"the same call has not given the same result {{n}} time(s){_SINCE}",
    about_call=True,
)
def _same_call(history: History, call: Call, times: int) -> bool:
    return history.repeats(call) >= times


@phrase(f"the same call has given the same result twice{_SINCE}", about_call=True)
def _same_call_twice(history: History, call: Call) -> bool:
    return _same_call(history, call, 2)
