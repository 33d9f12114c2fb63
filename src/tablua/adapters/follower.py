"""What every adapter does with one run: admit or refuse each call, record it, advise, and end."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, wraps
from time import perf_counter
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from tablua.adapters import faults
from tablua.errors import RecordError, TabluaError, described
from tablua.facts import Call, call_facts, read_call, step_facts
from tablua.harness import Hold, Run
from tablua.harness.run import MAX_REFUSALS
from tablua.harness.steering import SETBACKS
from tablua.record import Ending
from tablua.record.checks import MAX_CANDIDATES, MAX_NAME

P = ParamSpec("P")
T = TypeVar("T")

_SAMPLED = 5  # one step in so many is ranked even if all is well, for the learner's track record

# A shell tool's moves are the kinds of its commands. These stand for them in an offer.
_SHELL_MOVES = tuple(Call(kind, "", kind == "edit") for kind in ("read", "search", "edit", "test", "run"))

# By class name, so that no framework is imported for them.
_ENDINGS: dict[str, Ending] = {
    "UsageLimitExceeded": "out of budget",
    "RunTimedOut": "out of budget",
    "MaxTurnsExceeded": "out of budget",
    "GraphRecursionError": "out of budget",
    "ModelCallLimitExceededError": "out of budget",
    "ToolCallLimitExceededError": "out of budget",
    "ToolRetriesExceeded": "stuck",
    "RunCancelled": "interrupted",
    "GraphBubbleUp": "interrupted",
    "Exception": "error",
    "BaseException": "interrupted",
}


class StuckError(TabluaError):
    """The agent went on making refused calls, so its run was stopped. `messages` is its conversation."""

    def __init__(self, text: str, task: str = "", messages: Sequence[Any] = ()) -> None:
        super().__init__(text)
        self.task, self.messages = task, list(messages)


class Paused(BaseException):
    """Never raised. Given to `Follower.end` for a run that hands a call over to a person or another program."""

    def __str__(self) -> str:
        return "the agent is waiting for an approval or an outside result"


class Ticket(NamedTuple):
    """A call that the gates have seen. With a `refusal`, it must not run, and that text is its result."""

    call: Call
    id: str
    refusal: str = ""
    began: float | None = None


def _guarded(
    method: Callable[Concatenate[Follower, P], T],
) -> Callable[Concatenate[Follower, P], T | None]:
    """Runs a method under the follower's lock. A fault is reported, and gives None."""

    @wraps(method)
    def guarded(self: Follower, /, *args: P.args, **kwargs: P.kwargs) -> T | None:
        with self._lock:
            try:
                return method(self, *args, **kwargs) if self._recording else None
            except StuckError:
                raise
            except Exception as error:
                # With a step missing, a gate could refuse good work. And a locked file is waited for once.
                self.gating, self._recording = False, not isinstance(error, RecordError)
                self._foreseen = {}
                self._report(error)
                return None

    return guarded


class Follower:
    """Follows one run of someone else's agent. It raises nothing but `StuckError`."""

    def __init__(
        self,
        start: Callable[[], Run | None],
        override: Callable[[Hold], object] | None = None,
        report: faults.Report = faults.log,
    ) -> None:
        self.run: Run | None = None
        self.gating = True
        self.heard: int | None = None  # refusals in a row when the model last spoke, if replies can be seen
        self.sees_model = False
        self._reply: object = None
        self._foreseen: dict[Call, Hold | None] = {}
        self._override, self._report = override, report
        self._lock = threading.RLock()
        self._recording, self._over = True, False
        self._moves: tuple[str, ...] = ()
        self._under_way: set[str] = set()
        self._ahead: dict[str, Call] = {}  # by id, those under way since the model last spoke
        self._advised: tuple[int, str] = (0, "")
        self._refusal = ""
        self._start(start)
        self._recording = self.run is not None

    @_guarded
    def know(self, tools: Iterable[str]) -> None:
        """Takes the names of the agent's tools, for rankings and for a refusal to name what is still open."""
        self._moves, changes = _moves_of(*tools)
        record = self._run.harness.record
        if not changes <= record.moves.changes:
            record.declare(changes=record.moves.changes | changes)

    @_guarded
    def before_reply(self, messages: Sequence[Any]) -> str:
        """Called before each request to the model. Gives the evidence to show it, or stops a stuck run."""
        self.stop_if_stuck(messages)
        self._ahead.clear()
        self.sees_model, self.heard = True, self._run.history.refusals
        return self.evidence() or ""

    @_guarded
    def in_reply(self, reply: object, calls: Sequence[tuple[str, object]]) -> None:
        """Where the model is not seen, called before each call with a value that the calls of one reply share."""
        if reply != self._reply:
            self._reply, self.heard = reply, self._run.history.refusals
            self.foresee(calls)
        self.evidence()

    @_guarded
    def foresee(self, calls: Sequence[tuple[str, object]]) -> None:
        """Judges the calls of one reply together, so that no verdict depends on which of them ends first."""
        self._foreseen = {}
        for call in [_read(*call) for call in calls] if len(calls) > 1 else ():
            ahead = [other for other, hold in self._foreseen.items() if not hold]
            self._foreseen.setdefault(call, self._hold_after(ahead, call))

    @_guarded
    def stop_if_stuck(self, messages: Sequence[Any] = ()) -> None:
        """A model that has yet to see a refusal is not stuck: it may still change course, or give up."""
        run, refusals = self._run, self._run.history.refusals
        ignored = refusals >= MAX_REFUSALS if self.heard is None else 0 < self.heard < refusals
        if self._refusal and ignored and run.stuck:
            text = f"run {run.task} was stopped after {refusals} refused calls in a row. {self._refusal}"
            raise StuckError(text, run.task, messages)

    @_guarded
    def evidence(self) -> str:
        """Logs the learner's ranking for the coming step. Gives what the mode lets the model see of it."""
        run = self._run
        if self._advised[0] != run.n:
            self._advised = run.n, run.offer(self._moves).evidence if self._moves and _offer_due(run) else ""
        return self._advised[1]

    @_guarded
    def admit(self, tool: str, arguments: object, call_id: str | None = None) -> Ticket:
        """Puts a call to the gates, and notes it as refused or as under way."""
        call = _read(tool, arguments)
        # Ids can be missing or reused.
        key = call_id if call_id and call_id not in self._under_way else f"tablua-{os.urandom(4).hex()}"
        if refusal := self._refuse(call, call_id):
            return Ticket(call, key, refusal)
        self._run.begin(**call_facts(call), call_id=key)
        self._under_way.add(key)
        self._ahead[key] = call
        return Ticket(call, key, began=perf_counter())

    @_guarded
    def settle(
        self, /, ticket: Ticket | None, output: object, failed: bool | None = None, **more: Any
    ) -> None:
        """Records an admitted call's result, which may be an exception. Takes the keywords of `Run.record`."""
        if ticket is None or self._run.ending:
            return
        if ticket.began is not None:
            more["duration_ms"] = round((perf_counter() - ticket.began) * 1000, 3)
        self._run.record(**step_facts(ticket.call, output, failed=failed) | more, call_id=ticket.id)
        self._under_way.discard(ticket.id)
        self._ahead.pop(ticket.id, None)

    @_guarded
    def witness(
        self, /, tool: str, arguments: object, call_id: str | None, output: object, **more: Any
    ) -> None:
        """Records a call that is already over. Takes the keywords of `settle`."""
        self.settle(Ticket(_read(tool, arguments), call_id or ""), output, **more)

    @_guarded
    def reject(self, tool: str, arguments: object, call_id: str | None, error: object) -> str:
        """Records a call that the framework would not run. Gives the refusal, if a gate holds it as well."""
        refusal = self._refuse(_read(tool, arguments), call_id)
        if not refusal:
            self.witness(tool, arguments, call_id, error, failed=True)
        return refusal

    @_guarded
    def hold(self, call: Call) -> Hold | None:
        return self._run.check(**call_facts(call), moves=self._moves) if self.gating else None

    def end(
        self, error: BaseException | None = None, works: Callable[[], bool | None] = lambda: None
    ) -> None:
        """Writes the ending: that of `error` if there is one, and else with the verdict of `works`."""
        with self._lock:
            if self.run and not self.run.ending and not self._over:
                self._recording = True  # the file may be free again
                self._end(error, None if error else self._verdict(works))
            self._recording, self._over = False, True

    @property
    def _run(self) -> Run:
        assert self.run
        return self.run

    @_guarded
    def _start(self, start: Callable[[], Run | None]) -> None:
        self.run = start()

    def _refuse(self, call: Call, call_id: str | None) -> str:
        self._refusal, ahead = "", self._ahead.values()
        hold = self._foreseen[call] if call in self._foreseen else self._hold_after(ahead, call)
        while hold:
            if not (self._override and self._override(hold)):
                self._run.refuse(hold, call_id=call_id)
                self._refusal = hold.reason
                break
            self._run.override(hold)
            hold = self._hold_after(ahead, call)
        return self._refusal

    @_guarded
    def _hold_after(self, ahead: Iterable[Call], call: Call) -> Hold | None:
        """The hold on a call while those `ahead` have no result yet. Behind a change, it is no repeat."""
        hold, run = self.hold(call), self._run
        changes = run.harness.record.moves.changes
        if hold and any(other != call and (other.changing or other.move in changes) for other in ahead):
            as_new = hold.call._replace(key=None)
            return hold if run.gates.objection(run.history, as_new, (), set()) else None
        return hold

    @_guarded
    def _verdict(self, works: Callable[[], bool | None]) -> bool | None:
        verdict = works()
        return None if verdict is None else bool(verdict)

    @_guarded
    def _end(self, error: BaseException | None, works: bool | None) -> None:
        run = self._run
        if error and not (isinstance(error, StuckError) and error.task == run.task):
            ending = next(_ENDINGS[k.__name__] for k in type(error).__mro__ if k.__name__ in _ENDINGS)
            run.end(ending=ending, reason=described(error))
        else:
            # With every move held, an agent that then gives its answer has finished.
            run.end(works, ending=None if run.history.refusals else "finished")


UNFOLLOWED = Follower(lambda: None)  # lets everything through


def _offer_due(run: Run) -> bool:
    """An offer costs as much as all else in a call, so it is made only where something comes of it."""
    mode, history = run.harness.steering.mode, run.history
    if mode == "shadow" or history.refusals:  # the offer tells whether any move is left
        return True
    return mode != "off" and (history.setbacks >= SETBACKS or history.n % _SAMPLED == 0)


def _read(tool: str, arguments: object) -> Call:
    return read_call(tool.strip()[:MAX_NAME] or "malformed", arguments)


@lru_cache(maxsize=256)
def _moves_of(*tools: str) -> tuple[tuple[str, ...], frozenset[str]]:
    """The moves of these tools, and those of them that change the work."""
    probes = (_read(tool, {"command": ""}) for tool in tools)
    calls = [call for probe in probes for call in (_SHELL_MOVES if probe.shell else (probe,))]
    moves = tuple(dict.fromkeys(call.move for call in calls))[:MAX_CANDIDATES]
    return moves, frozenset(call.move for call in calls if call.changing)
