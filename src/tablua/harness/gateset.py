"""The gates that one run is under, what they hold, and their rows."""

from __future__ import annotations

import json
from collections.abc import Container, Iterable, Sequence
from functools import lru_cache
from sqlite3 import Cursor
from typing import NamedTuple

from tablua.errors import GateError
from tablua.gates import Gate, GateState, Scenario, find, syntax
from tablua.record import Call, History, Record
from tablua.record.text import digest

Waived = Container[tuple[str, str]]  # the gates and moves that a person has let through


class Hold(NamedTuple):
    """A gate's objection to a move. `reason` is written for the model, and names the moves still open."""

    gate: str
    reason: str
    call: Call
    cmd: str = ""
    open: tuple[str, ...] = ()
    title: str = ""  # of the scenario that holds it

    @property
    def move(self) -> str:
        return self.call.move


class GateSet:
    """Gates, each on, off or watching. Runs under the same set share its `tablua_gate` rows, by `id`."""

    def __init__(self, gates: Sequence[Gate], off: Iterable[str] = (), on: Iterable[str] = ()) -> None:
        states: dict[str, GateState] = {gate.name: gate.state for gate in gates}
        states.update({find(gates, name).name: "on" for name in on})
        states.update({switchable(gates, name).name: "off" for name in off})
        self.states = [(gate, states[gate.name]) for gate in gates]
        # Hosts offer and make the same moves again and again.
        self._covering, self._concerned = lru_cache(64)(self._cover), lru_cache(256)(self._concern)
        whole = [(gate.text, gate.fixed, state) for gate, state in self.states]
        self.id = f"{digest(str(whole)):012x}" if gates else ""

    def write(self, sql: Cursor) -> None:
        if not self.id or sql.execute("select 1 from tablua_gate where gateset = ?", (self.id,)).fetchall():
            return
        for gate, state in self.states:
            versions = dict(
                sql.execute("select predicate, version from tablua_gate where name = ?", (gate.name,))
            )
            version = versions.get(gate.text) or max(versions.values(), default=0) + 1
            retired_by = "@retired" if "retired" in gate.tags else None
            row = (gate.name, gate.text, version, retired_by, state, self.id, gate.fixed)
            sql.execute("insert into tablua_gate values (?, ?, ?, ?, ?, ?, ?)", row)

    def sift(self, history: History, calls: Sequence[Call], waived: Waived) -> tuple[list[Call], list[Hold]]:
        """The moves that stay open, and every hold on the rest that can be told without their arguments."""
        found = [
            (gate, scenario, call)
            for gate, scenario, covered in self._covering(tuple(calls))
            if scenario.applies(history, covered[0])
            for call in covered
            if (gate.name, call.move) not in waived
        ]
        closed = {call for _, _, call in found}
        still_open = [call for call in calls if call not in closed]
        return still_open, [_hold(gate, scenario, call, still_open) for gate, scenario, call in found]

    def objection(self, history: History, call: Call, others: Iterable[Call], waived: Waived) -> Hold | None:
        """The first hold on a call. It names those of the `others` that are open."""
        for gate in self._concerned("on", call.move, call.changing):
            if (scenario := gate.holds(history, call)) and (gate.name, call.move) not in waived:
                return _hold(gate, scenario, call, self.sift(history, list(others), waived)[0])
        return None

    def watchers(self, history: History, call: Call) -> list[str]:
        """The watching gates that would have held this call."""
        concerned = self._concerned("watching", call.move, call.changing)
        return [gate.name for gate in concerned if gate.holds(history, call)]

    def _concern(self, state: GateState, move: str, changing: bool) -> list[Gate]:
        """The gates in this state that could ever hold such a move."""
        call, gates = Call(move, changing=changing), [gate for gate, its in self.states if its == state]
        return [gate for gate in gates if any(scenario.covers(call) for scenario in gate.scenarios)]

    def _cover(self, calls: tuple[Call, ...]) -> list[tuple[Gate, Scenario, list[Call]]]:
        found = [
            (gate, scenario, [call for call in calls if scenario.withholds(call)])
            for gate, state in self.states
            if state == "on"
            for scenario in gate.scenarios
        ]
        return [entry for entry in found if entry[2]]


def _hold(gate: Gate, scenario: Scenario, call: Call, still_open: Sequence[Call]) -> Hold:
    moves = tuple([other.move for other in still_open])
    reason = f"The gate {gate.name} holds {call.move}: {scenario.title.rstrip('.')}."
    if moves:
        reason += f" Still open: {', '.join(moves)}."
    return Hold(gate.name, reason, call, "", moves, scenario.title)


def switchable(gates: Sequence[Gate], name: str) -> Gate:
    gate = find(gates, name)
    if gate.fixed:
        raise GateError(
            f"{gate.file}: the gate {name!r} is @fixed, so it is never switched off; pick another"
        )
    return gate


def parse_once(record: Record, text: str, file: str) -> list[syntax.Parsed]:
    """Parses Gherkin, or reads from the record what an earlier process made of the same text."""
    key = f"gherkin {digest(text + file[-4:]):012x}"
    if kept := record.db.value("select value from tablua_meta where key = ?", (key,)):
        parsed: list[syntax.Parsed] = json.loads(kept)
        return parsed
    parsed = syntax.parse(text, file)
    with record.db.write() as sql:
        sql.execute("replace into tablua_meta values (?, ?)", (key, json.dumps(parsed)))
    return parsed
