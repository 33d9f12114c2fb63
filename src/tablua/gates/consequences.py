"""The phrases of Then lines."""

from __future__ import annotations

from collections.abc import Callable

from tablua.gates import wording
from tablua.gates.gate import Consequence
from tablua.record import Call


def _named(call: Call, moves: frozenset[str]) -> bool:
    return call.move.lower() in moves


def _not_named(call: Call, moves: frozenset[str]) -> bool:
    return not _named(call, moves)


def _changing(call: Call) -> bool:
    return call.changing


def _in_hand(call: Call) -> bool:
    return True


CONSEQUENCES: dict[str, Callable[..., bool]] = {
    "the (same )call (in hand )is refused": _in_hand,
    "this call is refused": _in_hand,
    "refuse the call( in hand)": _in_hand,
    "no changing move( is offered)": _changing,
    "no changing moves( are offered)": _changing,
    "changing moves are not offered": _changing,
    "only {names} is offered": _not_named,
    "only {names} are offered": _not_named,
    "{names} is not offered": _named,
    "{names} are not offered": _named,
}


def consequence(line: str) -> Consequence:
    text = wording.tidy(line)
    for template, covers in CONSEQUENCES.items():
        values = wording.match(template, text)
        if values is not None:
            return Consequence(text, _bound(covers, values), about_call=covers is _in_hand)
    raise wording.unknown("consequence", text, CONSEQUENCES)


def _bound(covers: Callable[..., bool], values: list[object]) -> Callable[[Call], bool]:
    return lambda call: covers(call, *values)
