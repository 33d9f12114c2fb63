"""Tests each gate's `because` line against the recorded steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Literal

import numpy as np

from tablua.errors import nearest
from tablua.gates import Claim, Gate, GateSource, GateState, load
from tablua.measure import rates
from tablua.measure.steps import Answers, Done, ask, lacking
from tablua.plurals import counted
from tablua.record import Call, History, Record
from tablua.record.effects import KEYWORDS

Verdict = Literal["holds", "does_not_hold", "too_few", "not_measurable"]
Marks = tuple[tuple[bool, bool, bool], ...]  # for each claim: its move, its situation, its effect


@dataclass(frozen=True)
class Audit:
    """One claim against the record. A rate is the share of steps that had the claim's effect."""

    gate: str
    state: GateState
    claim: str
    verdict: Verdict
    advice: str  # what was found and what to do next, in plain words
    steps: int = 0  # of the claim's move in the claim's situation
    runs: int = 0  # that have such a step
    hits: int = 0
    rate: float | None = None
    low: float | None = None  # the rate's 95% interval, clustered by run
    high: float | None = None
    base_steps: int = 0
    base_rate: float | None = None  # over all steps
    other_steps: int = 0
    other_rate: float | None = None  # for other moves in the same situation
    held: int = 0  # times that the gate kept a move from being made
    misspelt: bool = False  # the effect is unknown, and much like a known one


def audit(record: Record, gates: GateSource = "general") -> list[Audit]:
    """A row for each claim of each gate, and one for each gate that makes none."""
    loaded = load(gates)
    claims = [claim for gate in loaded for claim in gate.claims]
    answers = _marks(record, claims)
    marks = np.array(answers.distinct, dtype=bool).reshape(len(answers.distinct), len(claims), 3)
    held = _holds(record)
    rows = []
    for gate in loaded:
        blank = Audit(gate.name, gate.state, "", "not_measurable", _no_claim(gate), held=held[gate.name])
        for claim in gate.claims:
            move, situation, effect = marks[:, claims.index(claim)].T
            columns = (move & situation, ~move & situation, effect)
            row = _measured(replace(blank, claim=claim.text), claim, answers, *columns)
            rows.append(_explained(record, gate, claim, row))
        if not gate.claims:
            rows.append(blank)
    return rows


def _marks(record: Record, claims: Sequence[Claim]) -> Answers[Marks]:
    def marks(history: History, call: Call, done: Done) -> Marks:
        return tuple(
            (
                claim.move is None or claim.move.lower() == call.move.lower(),
                all(condition.test(history, call) for condition in claim.situation),
                claim.effect in done.effects,
            )
            for claim in claims
        )

    return ask(record, marks, {claim.effect for claim in claims})


def _measured(
    row: Audit,
    claim: Claim,
    answers: Answers[Marks],
    chosen: rates.Flags,
    other: rates.Flags,
    effect: rates.Flags,
) -> Audit:
    runs = rates.by_group(answers.run, chosen[answers.answer], effect[answers.answer])
    steps, hits, base_steps, base_hits = map(int, runs.sum(axis=0))
    others = effect[answers.answer[other[answers.answer]]]
    row = replace(
        row,
        verdict="too_few",
        base_steps=base_steps,
        base_rate=base_hits / base_steps if base_steps else None,
        other_steps=len(others),
        other_rate=float(others.mean()) if len(others) else None,
    )
    if not steps:
        return row
    found = rates.compare(runs)
    return replace(
        row,
        verdict=found.verdict(more=claim.direction == "more"),
        steps=steps,
        runs=int(np.count_nonzero(runs[:, 0])),
        hits=hits,
        rate=found.rate,
        low=found.low,
        high=found.high,
    )


def _explained(record: Record, gate: Gate, claim: Claim, row: Audit) -> Audit:
    if not row.base_rate and (unknown := _unmeasurable(record, gate, claim, row)):
        return unknown
    if row.verdict == "too_few":
        return replace(row, advice=_too_few(record, gate, claim, row))
    found = f"{claim.effect} follows {row.rate:.1%} of these steps and {row.base_rate:.1%} of all"
    trial = f"'tablua gates ab {gate.name}'"
    if row.verdict == "does_not_hold":
        remedy = "Correct the reason." if gate.fixed else f"Correct it, or test the gate with {trial}."
        return replace(row, advice=f"{found}, so the reason is not borne out. {remedy}")
    remedy = {
        "on": "Keep the gate." if gate.fixed else f"Keep the gate; {trial} shows whether holding helps.",
        "watching": "If 'tablua gates replay' shows no harm, remove @watch to enforce the gate.",
        "off": "The gate is retired; remove @retired to bring it back.",
    }[gate.state]
    if row.other_rate is not None and row.rate is not None and abs(row.other_rate - row.rate) < 0.03:
        remedy = f"Other moves fare the same there, so the situation may be the cause, not the move. {remedy}"
    return replace(row, advice=f"{found}, as the reason says. {remedy}")


def _unmeasurable(record: Record, gate: Gate, claim: Claim, row: Audit) -> Audit | None:
    """For an effect that never occurs: whether it could have."""
    effect, misspelt = claim.effect, False
    if effect not in KEYWORDS:
        close = nearest(effect, [*KEYWORDS, *_distinct(record, "keyword from tablua_effect")]) or ""
        misspelt = close != effect and SequenceMatcher(None, effect.lower(), close.lower()).ratio() >= 0.8
        advice = (
            f"{gate.file}:{claim.line}: no step has the effect {effect!r}; the nearest is {close!r}. "
            "Correct it, or have the host record it with effects=."
        )
    elif effect == "Step Blocked":
        advice = "Denied steps are left out of an audit, so none has Step Blocked. Name another effect."
    elif row.base_steps and all(facts := [lacking(source, effect) for source in record.sources]):
        advice = (
            f"{effect} needs {facts[0]}, which this record never gives. Record that, or name another effect."
        )
    else:
        return None
    row = replace(row, rate=None, low=None, high=None, base_rate=None, other_rate=None)
    return replace(row, verdict="not_measurable", advice=advice, misspelt=misspelt)


def _too_few(record: Record, gate: Gate, claim: Claim, row: Audit) -> str:
    if not row.base_steps:
        return "The record has no steps yet. Run the agent, or bring in its logs with 'tablua import'."
    # A host that only calls `check` leaves no row of what was held.
    if row.held or (not row.steps and row.other_steps and _was_enforced(record, gate)):
        cause = f"it held a move {counted(row.held, 'time')}" if row.held else "it was on"
        remedy = (
            "It is @fixed, so mark its reason unmeasured" if gate.fixed else "Tag it @watch for some runs"
        )
        left = counted(row.steps, "step")
        return f"The gate itself hides the evidence: {cause}, leaving {left} to judge by. {remedy}."
    if not row.steps:
        moves = _distinct(record, "verb from tablua_outcome") if claim.move else []
        if claim.move and claim.move.lower() not in map(str.lower, moves):
            return (
                f"The gate never fired: no step made the move {claim.move!r}; the nearest is "
                f"{nearest(claim.move, moves)!r}. Correct the name, or record runs that make it."
            )
        return "The gate never fired on such a step: none is in the record. Record more runs."
    if not row.base_rate:
        every = counted(row.base_steps, "step")
        return f"{claim.effect} never happened in {every}. Record more, or name another effect."
    seen = f"{counted(row.steps, 'step')} in {counted(row.runs, 'run')}"
    return f"{seen} cannot tell either way. Record more runs, or attach some."


def _no_claim(gate: Gate) -> str:
    if gate.unmeasured:
        trial = "" if gate.fixed else f" Only 'tablua gates ab {gate.name}' can test it."
        return f"Its reason is unmeasured: {gate.unmeasured.rstrip('.')}.{trial}"
    return "It gives no reason. Add a line '# because: move | situation | effect | more' (or less)."


def _holds(record: Record) -> Counter[str]:
    query = "select gate, count(*) from tablua_hold where kind in ('withheld', 'refused') group by gate"
    held: Counter[str] = Counter()
    for source in record.sources:
        held.update(dict(source.db.rows(query)))
    return held


def _was_enforced(record: Record, gate: Gate) -> bool:
    query = "select 1 from tablua_gate where name = ? and state = 'on' limit 1"
    return any(source.db.value(query, (gate.name,)) for source in record.sources)


def _distinct(record: Record, column: str) -> list[str]:
    return [value for source in record.sources for (value,) in source.db.rows(f"select distinct {column}")]
