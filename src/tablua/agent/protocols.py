"""The three parts of an agent, and the rows that pass between them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from tablua.errors import TabluaError

if TYPE_CHECKING:
    from tablua.harness import Offer, Run
    from tablua.record import Failing


# The faults of a reply that a world can answer.
PROMPT_TOO_LONG = "The prompt is too long for the model."
CUT_OFF = "The reply was cut off at the model's limit. Write less."


class ServiceError(TabluaError):
    """A model cannot be reached or paid for, even after retries. It ends the run, which can be resumed."""


class WritingError(TabluaError):
    """What a writer wrote cannot be used. Raised from `World.perform`, it makes a broken step."""


@dataclass(frozen=True)
class Usage:
    """What calls to a model took. `cost` is in dollars, and None where no price is known."""

    tokens_in: int = 0
    tokens_out: int = 0
    cost: float | None = None

    def __add__(self, other: Usage) -> Usage:
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.tokens_in + other.tokens_in,
            self.tokens_out + other.tokens_out,
            sum(costs) if costs else None,
        )


@dataclass(frozen=True)
class Situation:
    """Where the work stands. `moves` says what each allowed move does, the world's own favourite first."""

    stage: str
    moves: Mapping[str, str]
    facts: Mapping[str, str | float | bool] = field(default_factory=dict)
    brief: str = ""  # the goal and the trouble in words, for a decider that reads


@dataclass(frozen=True)
class Ending:
    """The run is over. `ending` is one of the harness's: finished, stuck, stopped and so on."""

    ending: str
    reason: str
    works: bool | None = None
    shipped: bool | None = None


@dataclass(frozen=True)
class Waiting:
    """Only a person can take the work further. The loop returns, and the run stays open."""

    reason: str


@dataclass(frozen=True)
class Result:
    """What the host saw of a move, in the terms of `Run.record`. The harness derives what is left out."""

    output: str = ""
    cmd: str = ""
    exit: int | None = None
    outcome: str | None = None
    passed: int | None = None
    total: int | None = None
    failing: Sequence[Failing] | None = None
    pages_ok: bool | None = None
    undefined: int | None = None
    effects: Sequence[str] = ()
    files: Mapping[str, int] = field(default_factory=dict)  # the size in bytes of each file written


@dataclass(frozen=True)
class Choice:
    """A probability for each offered move, and who gave them. The likeliest move is the pick."""

    probabilities: Mapping[str, float]
    by: str
    confidence: float | None = None
    opinions: Mapping[str, str | float] = field(default_factory=dict)
    usage: Usage = Usage()


@dataclass(frozen=True)
class Prompt:
    """`fixed` is the same from call to call and is sent first, so that a server can cache it."""

    fixed: str
    changing: str
    attempt: int = 0  # earlier tries at the same thing: a writer may vary more as it grows
    takes_cut_off: bool = False  # the world can use a reply that was cut off, and is given it with its fault


@dataclass(frozen=True)
class Reply:
    """What a writer wrote. `fault` says why it is not to be used: it was cut off, or refused."""

    text: str
    usage: Usage = Usage()
    fault: str = ""

    @property
    def cut_off(self) -> bool:
        return self.fault == CUT_OFF


class Writer(Protocol):
    """Fills in a move, and never chooses one."""

    def write(self, prompt: Prompt) -> Reply: ...


class Decider(Protocol):
    """Picks among `offer.moves`: those of the situation's moves that no gate holds."""

    def decide(self, run: Run, situation: Situation, offer: Offer) -> Choice: ...


class World(Protocol):
    """The work. To be resumable it keeps its state with `run.keep`, not in itself."""

    def look(self, run: Run) -> Situation | Waiting | Ending: ...

    def perform(self, run: Run, move: str, writer: Writer) -> Result: ...
