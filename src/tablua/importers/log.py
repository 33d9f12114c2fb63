"""What every reader works with: a log's entries coming in, and calls paired with results going out."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tablua.errors import brief
from tablua.facts import Call, call_facts, read_call, step_facts
from tablua.importers.source import Entry

Json = dict[str, Any]
MAX_REASONS = 20  # told apart for one file; the rest are counted together


# A log can hold anything anywhere. These give a field as the type expected, or else that type's empty value.
def obj(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objs(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    return value if isinstance(value, str) else str(value) if type(value) is int else ""


def amount(value: object) -> float | None:
    return (
        value
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 2**53
        else None
    )


class Found(NamedTuple):
    """A run in the JSON Lines form, and where it came from."""

    line: int
    run: Json
    session: str = ""  # the log's own name for what the run is part of, by which a label may name it


@dataclass
class Log:
    """One file being read. It keeps count of what is passed over, and why."""

    name: str
    entries: Iterable[Entry]
    line: int = 0
    passed_over: dict[str, tuple[int, int]] = field(default_factory=dict)  # reason: first line, times

    def values(self) -> Iterator[Any]:
        for entry in self.entries:
            self.line = entry.line
            if entry.fault:
                self.pass_over(entry.fault)
            else:
                yield entry.value

    def records(self) -> Iterator[Json]:
        """The objects in the file, whether each is on its own or they are in a list."""
        for value in self.values():
            for record in value if isinstance(value, list) else [value]:
                if isinstance(record, dict):
                    yield record
                else:
                    self.pass_over("a value that is not a JSON object")

    def pass_over(self, reason: str, line: int | None = None) -> None:
        if reason not in self.passed_over and len(self.passed_over) >= MAX_REASONS:
            reason = "more entries that could not be used"
        first, times = self.passed_over.get(reason, (line or self.line, 0))
        self.passed_over[reason] = first, times + 1

    def unknown(self, kind: object) -> None:
        self.pass_over(f"a record of unknown type {brief(kind)}")


class Transcript:
    """One run's steps, in the order of the calls. Ids may be missing or reused, and results missing."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.earlier: Transcript | None = None  # the run before, while a call of its own may yet be answered
        self.line = log.line
        self.steps: list[Json] = []
        self._open: dict[str, deque[tuple[Call, Json]]] = {}  # by id, the calls that await a result
        self._reply: dict[str, None] = {}  # the open ids of the model's latest reply, in order
        self._reply_id: object = None

    @property
    def waiting(self) -> bool:
        return bool(self._open)

    def next_reply(self, id: object = None) -> None:
        """The model speaks again, so an id that comes again means a new call and not one left unanswered."""
        if id is None or id != self._reply_id:
            self._reply, self._reply_id = {}, id

    def call(self, tool: object, arguments: object, id: object = None, cost: object = None) -> None:
        call, key = read_call(text(tool).strip() or "malformed", arguments), text(id)
        step = call_facts(call) | {"outcome": None}
        if key:
            step["call_id"] = key
        if amount(cost) is not None:
            step["cost"] = cost
        self.steps.append(step)
        if key not in self._reply:
            self._reply[key], self._open[key] = None, deque()
        self._open[key].append((call, step))

    def result(
        self,
        output: object,
        id: object = None,
        *,
        exit: object = None,
        failed: bool | None = None,
        denied: bool = False,
    ) -> None:
        """Gives the result to the open call with that id; where either has no id, to the next in order."""
        key = text(id)
        if key not in self._open and self.earlier and key and key in self.earlier._open:
            self.earlier.result(output, id, exit=exit, failed=failed, denied=denied)
            return
        if key not in self._open:
            key = "" if key else next(iter(self._reply), "")
        if key not in self._open:
            self.log.pass_over("a result that answers no call")
            return
        call, step = self._open[key].popleft()
        if not self._open[key]:
            del self._open[key]
            self._reply.pop(key, None)
        del step["outcome"]
        code = exit if type(exit) is int and abs(exit) < 2**32 else None
        step |= step_facts(call, output, exit=code, failed=failed)
        if denied:
            step["outcome"] = "denied"

    def add(self, tool: object, arguments: object, output: object, *, failed: bool | None = None) -> None:
        """A call that the log gives together with its result."""
        self.next_reply()
        self.call(tool, arguments)
        self.result(output, failed=failed)

    def found(self, task: str, session: str = "", **about: object) -> Found:
        """The run. Of `problem`, `agent`, `works` and the like, what the log does not say is left out."""
        known = {key: value for key, value in about.items() if value not in (None, "")}
        return Found(self.line, {"task": task, **known, "steps": self.steps}, session)


class Session:
    """A conversation, cut into one run for each turn of the user's in which the agent called a tool."""

    def __init__(self, log: Log, id: str, thread: str = "") -> None:
        self.id = id
        self.name = f"{id}/{thread}" if thread else id
        self.agent = ""
        self.turn = Transcript(log)
        self._turns = 0
        self._ended: list[Found] = []

    def end_turn(self) -> Iterator[Found]:
        """The user may speak while a call runs, so a turn that awaits a result is kept back for one more."""
        turn, self.turn = self.turn, Transcript(self.turn.log)
        if not turn.steps:
            self.turn.earlier = turn.earlier
            return
        yield from self._release()
        self._turns += 1
        self._ended = [turn.found(f"{self.name}/{self._turns}", self.id, problem=self.id, agent=self.agent)]
        if turn.waiting:
            self.turn.earlier, turn.earlier = turn, None
        else:
            yield from self._release()

    def end(self) -> Iterator[Found]:
        yield from self.end_turn()
        yield from self._release()

    def _release(self) -> list[Found]:
        ended, self._ended = self._ended, []
        return ended
