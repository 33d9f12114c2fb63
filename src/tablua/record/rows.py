"""The typed rows that the layers pass between them.

They are NamedTuples, not dataclasses, because a hook process cannot afford to import those.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

Outcome = Literal["complete", "broken", "no_effect", "denied"]
Ending = Literal["finished", "stuck", "stopped", "out of budget", "error", "interrupted"]
Fact = str | int | float | bool
Facts = Mapping[str, Fact]
Effect = tuple[str, str]  # a keyword, and what it is about, such as a test's name

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
ENDINGS: tuple[Ending, ...] = get_args(Ending)


class Failing(NamedTuple):
    """A failing test. `line` is the text of the line that failed, since line numbers shift."""

    name: str
    line: str = ""
    reason: str = ""


class State(NamedTuple):
    """The situation before a step: a row of `tablua_state`."""

    stage: str = ""
    passed: int | None = None
    total: int | None = None
    stalls: int = 0
    last_verb: str = ""
    last_outcome: str = ""
    cause: str = ""
    pages_ok: bool | None = None
    own_checks: int = 0
    ask: str = ""
    versions: str = "{}"


class Call(NamedTuple):
    """A move with its arguments. `key` is their digest, or None for a step with no call and no output."""

    move: str
    key: int | None = None
    changing: bool = False
    waiting: bool = False


class Result(NamedTuple):
    """What a call gave, with its text reduced to digests. Counts are those after the step."""

    key: int = 0
    failure: int | None = None  # the digest of the failure that it shows, if it shows one
    error: str = ""  # the kind of error, such as "KeyError"
    size: int = 0
    exit: int | None = None
    passed: int | None = None
    total: int | None = None
    skipped: int | None = None
    failing: tuple[Failing, ...] = ()
    pages_ok: bool | None = None
    undefined: int | None = None
    cost: float | None = None
    # The host's own word, where it gives one.
    outcome: Outcome | None = None
    progress: int | None = None
    effects: tuple[Effect, ...] = ()

    @property
    def tested(self) -> bool:
        return self.passed is not None or bool(self.failing)


class Step(NamedTuple):
    """A step and what the run's history makes of it. One that was cut off has no outcome or progress."""

    n: int
    stage: str
    call: Call
    result: Result
    outcome: Outcome | None
    progress: int | None
    new: bool
    stalls: int
    rounds: int  # of change and test that ended in the same failure
    failure: int | None  # the run's failure after the step
    details: tuple[Effect, ...]
    effects: frozenset[str]

    @property
    def move(self) -> str:
        return self.call.move


class RunRow(NamedTuple):
    """A run as a whole. `works` is None where success is unknown."""

    task: str
    problem: str
    uid: str  # the same in every file that holds this run
    ended: bool
    ending: Ending | None
    reason: str
    works: bool | None
    shipped: bool | None
    cost: float | None
    gateset: str
    trial: str  # the gate under a live A/B, and this run's arm: "on" or "off"
    arm: str
    facts: Facts


class Moves(NamedTuple):
    """Which of a host's moves change the work, which only wait, and which end it or hand it over."""

    changes: frozenset[str] = frozenset(
        {"write_steps", "write_code", "write_page", "write_feature", "fix_failure", "rewrite", "undo"}
    )
    waits: frozenset[str] = frozenset()
    ends: frozenset[str] = frozenset()
