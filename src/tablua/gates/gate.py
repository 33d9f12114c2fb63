"""A gate, as read from its Gherkin, and the one test of whether it holds a call."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from tablua.record import Call, History
from tablua.record.text import digest

GateState = Literal["on", "off", "watching"]


class Condition(NamedTuple):
    """A Given or When line. One `about_call` needs the call's arguments, which an offer does not have."""

    text: str
    test: Callable[[History, Call], bool]
    about_call: bool = False


class Consequence(NamedTuple):
    """A Then line: which calls it covers."""

    text: str
    covers: Callable[[Call], bool]
    about_call: bool = False


class Claim(NamedTuple):
    """A `# because:` line: after `move` (None for any) in `situation`, `effect` is more or less common."""

    text: str
    move: str | None
    situation: tuple[Condition, ...]
    effect: str
    direction: Literal["more", "less"]
    line: int


class Scenario(NamedTuple):
    title: str
    conditions: tuple[Condition, ...]
    consequences: tuple[Consequence, ...]
    text: str
    line: int  # of the `Scenario:` keyword

    def applies(self, history: History, call: Call) -> bool:
        for condition in self.conditions:  # noqa: SIM110 (twice as quick as `all`, and run for every call)
            if not condition.test(history, call):
                return False
        return True

    def covers(self, call: Call) -> bool:
        return any(consequence.covers(call) for consequence in self.consequences)

    def withholds(self, call: Call) -> bool:
        """Whether it covers the move whatever its arguments, and so can take it out of an offer."""
        if any(condition.about_call for condition in self.conditions):
            return False
        return any(then.covers(call) and not then.about_call for then in self.consequences)


class Gate(NamedTuple):
    name: str
    scenarios: tuple[Scenario, ...]
    claims: tuple[Claim, ...]
    unmeasured: str  # why it makes no claim, if it says
    tags: frozenset[str]  # in lower case, without the @
    file: str

    @property
    def fixed(self) -> bool:
        return "fixed" in self.tags

    @property
    def state(self) -> GateState:
        """What it does unless a run says otherwise."""
        return "off" if "retired" in self.tags else "watching" if "watch" in self.tags else "on"

    @property
    def text(self) -> str:
        """Its Gherkin in one layout, without tags."""
        return "\n\n".join(scenario.text for scenario in self.scenarios)

    @property
    def digest(self) -> str:
        """Changes when what the gate does changes, and not with its title, tags, reason or layout."""
        lines = [[line.text for line in s.conditions + s.consequences] for s in self.scenarios]
        return f"{digest(str(lines).casefold()):012x}"

    def holds(self, history: History, call: Call) -> Scenario | None:
        """The scenario that holds this call after this history, if one does."""
        for scenario in self.scenarios:
            if scenario.applies(history, call) and scenario.covers(call):
                return scenario
        return None


def gherkin_of(gates: Iterable[Gate]) -> str:
    """Gherkin that loads as these gates, tags and all."""
    return "\n\n".join("".join(f"@{tag}\n" for tag in sorted(gate.tags)) + gate.text for gate in gates)
