"""Mines gates from the record: found on half of its problems, and confirmed on the other half."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tablua.gates import Gate, GateSource, load
from tablua.gates.conditions import condition
from tablua.gates.wording import QUOTES, tidy
from tablua.measure import rates
from tablua.measure.rates import Flags
from tablua.measure.sampling import stride_of
from tablua.measure.steps import Before, Done, ask, brought_news
from tablua.plurals import counted
from tablua.record import Call, History, Record, reading
from tablua.record.text import digest

MOST_GATES = 5
FALSE_DISCOVERIES = 0.05
MOST_HARM = 0.02  # the share of successful runs in which the gates may hold a call that brings a new result
LEAST_WASTE = 0.8  # the share of the steps that a gate holds which must have made no progress
LEAST_STEPS = 10
_LEAST_GAIN = 0.02  # the share of all wasted steps that a gate must add to those before it
_MOST_NAMES, _MOST_CANDIDATES = 40, 200

_COUNTS = (1, 2, 3, 4, 6, 8)
_REASONS = (
    ("Step No Effect", "more"),
    ("Step Broken", "more"),
    ("Step Complete", "less"),
    ("More Passing", "less"),
)


@dataclass(frozen=True)
class Suggestion:
    """A gate, with its figures on the problems that it was not found on."""

    gate: str
    gherkin: str
    steps: int
    wasted: int
    problems: int  # in which it would have held a step
    harmed: int  # runs that may have worked in which it would have held a call that brought a new result
    successes: int  # all runs that may have worked
    p_value: float  # of its reason, corrected for every candidate that was tested


@dataclass(frozen=True)
class Suggestions:
    gates: tuple[Suggestion, ...]
    why: str  # how they were found, or why there are none

    @property
    def gherkin(self) -> str:
        """A `.feature` file, which is valid even with no gates in it."""
        return (
            "\n\n".join(["Feature: gates suggested by the record", *(g.gherkin for g in self.gates)]) + "\n"
        )


class _Line(NamedTuple):
    given: str
    name: str
    about_call: bool = False


class _Kind(NamedTuple):
    """Steps that no candidate can tell apart, and that went the same way."""

    before: Before
    wasted: bool
    new: bool
    effects: frozenset[str]
    held: bool  # by one of the gates that the host already has


class _Candidate(NamedTuple):
    move: str | None
    lines: tuple[_Line, ...]
    holds: Flags  # by kind of step
    reason: tuple[str, str] = ("", "")


class _Steps:
    """Some of the record's steps, as arrays. `counts` and the flags passed in are by kind."""

    def __init__(self, kinds: list[_Kind], columns: np.typing.NDArray[np.intp]) -> None:
        self.kinds, self.columns = kinds, columns
        self.kind, self.run, self.problem, hopeful = columns
        self.counts = np.bincount(self.kind, minlength=len(kinds))
        self.wasted = np.array([kind.wasted for kind in kinds], dtype=bool)
        self.new = np.array([kind.new for kind in kinds], dtype=bool)
        self.at_risk = columns[:, (hopeful == 1) & self.new[self.kind]]
        _, first = np.unique(self.run, return_index=True)
        self.runs = len(first)
        self.successes = np.bincount(self.problem[first], hopeful[first])  # by problem

    def half(self, which: int) -> _Steps:
        return _Steps(self.kinds, self.columns[:, self.problem % 2 == which])

    def wasteful(self, holds: Flags, least: float = LEAST_STEPS) -> bool:
        wasted = self.counts[holds & self.wasted].sum()
        return bool(wasted >= max(least, LEAST_WASTE * self.counts[holds].sum()))

    def harmed(self, holds: Flags) -> rates.Floats:
        """By problem, the runs that may have worked in which a held call brought a new result."""
        _, run, problem, _ = self.at_risk[:, holds[self.at_risk[0]]]
        _, first = np.unique(run, return_index=True)
        return np.bincount(problem[first], minlength=len(self.successes)).astype(float)

    def safe(self, holds: Flags) -> bool:
        """Harm seen is far under the limit, and there are runs enough to trust that."""
        harmed, successes = self.harmed(holds), self.successes.sum()
        if harmed.sum() > MOST_HARM / 4 * successes or successes < 20:
            return False
        if not self.counts[holds & self.new].any():  # then failed runs vouch for it too
            return rates.upper_bound(0, self.runs, 0.1) <= MOST_HARM
        # Harm comes in clumps, since the runs of one problem are alike.
        clump = (harmed**2).sum() / harmed.sum() if harmed.any() else 1
        return rates.upper_bound(harmed.sum() / clump, successes / clump, 0.1) <= MOST_HARM

    def compare(self, holds: Flags, effect: str) -> rates.Comparison:
        had = np.array([effect in kind.effects for kind in self.kinds], dtype=bool)
        return rates.compare(rates.by_group(self.problem, holds[self.kind], had[self.kind]))


def suggest(record: Record, gates: GateSource = None) -> Suggestions:
    """Up to five safe gates that hold wasted steps. Each adds to `gates`, the ones that the host has."""
    existing, stride = load(gates), stride_of(record)
    # Seeing what the host's gates hold may take a replay, and can only take suggestions away.
    found = _mined(record, (), stride)
    return _mined(record, existing, stride) if existing and found.gates else found


def _mined(record: Record, existing: Sequence[Gate], stride: int) -> Suggestions:
    steps = _read(record, existing, stride)
    problems = len(np.unique(steps.problem))
    if problems < 2 * rates.MIN_RUNS:
        size = f"steps of only {counted(problems, 'problem')}" if problems else "no steps"
        return Suggestions(
            (), f"The record has {size}, too few to find a gate on some and confirm it on others."
        )
    finding, confirming = steps.half(0), steps.half(1)
    candidates = list(_with_reasons(finding, _candidates(finding)))

    # Bonferroni's correction, since unlike Benjamini and Hochberg's it still holds for the few picked.
    confirmed = []
    for candidate in (c for c in candidates if confirming.wasteful(c.holds)):
        effect, direction = candidate.reason
        found = confirming.compare(candidate.holds, effect)
        p_value = found.p_value(direction == "more") * len(candidates)
        if p_value <= FALSE_DISCOVERIES and found.verdict(direction == "more") == "holds":
            confirmed.append((candidate, p_value))

    names = [gate.name for gate in existing]
    picked = tuple(_suggestion(*found, confirming, names) for found in _picked(steps, confirmed))
    sample = f" (from a sample of about one run in {stride})" if stride > 1 else ""
    tested = (
        f"Of {counted(len(candidates), 'rule')} found on half of {problems:,} problems{sample}, "
        f"{len(confirmed)} held on the rest"
    )
    if picked:
        return Suggestions(picked, f"{tested}. Those that are redundant or unsafe are left out.")
    if confirmed:
        return Suggestions((), f"{tested}, but none adds enough and is shown to be safe by this many runs.")
    return Suggestions(
        (), f"{tested}." if candidates else "No rule holds wasted steps and spares useful ones."
    )


def _read(record: Record, gates: Sequence[Gate], stride: int) -> _Steps:
    enforced = [gate for gate in gates if gate.state != "off"]

    def kind(history: History, call: Call, done: Done) -> _Kind:
        state, most = history.state, _COUNTS[-1]
        before = Before(
            *(call.move, state.stage, min(state.stalls, most), state.last_verb, state.last_outcome),
            *(bool(history.failing), min(history.rounds, most), min(history.repeats(call), most)),
        )
        new = brought_news(done.called and done.new, done.called, done.progress)
        held = any(gate.holds(history, call) for gate in enforced)
        return _Kind(before, not done.progress, new, done.effects, held)

    answers = ask(record, kind, [effect for effect, _ in _REASONS], stride)
    runs = [reading.run_row(source, task) for source, task in answers.runs]
    # Problems are dealt into halves in an order that has nothing to do with the record's.
    order = {name: number for number, name in enumerate(sorted({run.problem for run in runs}, key=digest))}
    by_run = np.array([(order[run.problem], run.works is not False) for run in runs], np.intp).reshape(-1, 2)
    return _Steps(answers.distinct, np.vstack([answers.answer, answers.run, by_run[answers.run].T]))


def _candidates(steps: _Steps) -> list[_Candidate]:
    """Rules of up to two lines that hold waste and little else. None has a line that it can do without."""
    lines = _lines(steps)
    stand_ins = [kind.before.stand_ins() for kind in steps.kinds]
    tests = [condition(line.given).test for line in lines]
    true = np.array([[test(*stand_in) for stand_in in stand_ins] for test in tests], dtype=bool)
    moves = np.array([kind.before.move.lower() for kind in steps.kinds])
    most_harmed = MOST_HARM / 4 * steps.successes.sum()
    found: dict[bytes, _Candidate] = {}
    for move in (None, *_common(steps, "move")):
        made = np.ones(len(moves), bool) if move is None else moves == move.lower()
        # Every pair of lines at once: how many steps both are true of, and how many of those were wasted.
        rows, counts = true[:, made].astype(float), steps.counts[made]
        held, wasted = (rows * counts) @ rows.T, (rows * counts * steps.wasted[made]) @ rows.T
        promising = np.argwhere(np.triu(wasted >= np.maximum(LEAST_STEPS, LEAST_WASTE * held))).tolist()
        enough: set[int] = set()
        for chosen in sorted((sorted(set(pair)) for pair in promising), key=len):
            # A gate on every move that is not about the call in hand would leave nothing to do.
            if enough.intersection(chosen) or not (move or any(lines[i].about_call for i in chosen)):
                continue
            holds = made & true[chosen].all(axis=0)
            if steps.harmed(holds).sum() <= most_harmed:
                enough.update(chosen if len(chosen) == 1 else ())
                candidate = _Candidate(move, tuple(lines[i] for i in chosen), holds)
                found.setdefault(holds[steps.counts > 0].tobytes(), candidate)
    return sorted(found.values(), key=lambda c: -_worth(steps, c, c.holds))[:_MOST_CANDIDATES]


def _lines(steps: _Steps) -> list[_Line]:
    lines = []
    for n in _COUNTS[:3]:
        given = f"the same call has given the same result {counted(n, 'time')}, with nothing new since"
        lines.append(_Line(given, f"repeat_{n}", about_call=True))
    lines += [
        _Line(f"the last move was {_written(move)}", f"after_{move}") for move in _common(steps, "last_verb")
    ]
    lines += [
        _Line(f"the last step was {outcome}", f"after_{outcome}") for outcome in ("broken", "no_effect")
    ]
    lines += [_Line(f"Same Failure after {n} changes running", f"same_failure_{n}") for n in _COUNTS[1:]]
    lines += [_Line(f"{n} or more stalls", f"stalls_{n}") for n in _COUNTS[1:]]
    lines += [_Line(f"the stage is {_written(stage)}", f"in_{stage}") for stage in _common(steps, "stage")]
    return [*lines, _Line("something is failing", "failing"), _Line("nothing is failing", "not_failing")]


def _common(steps: _Steps, field: str) -> list[str]:
    """The most common moves or stages, of those whose names can be written in Gherkin."""
    names: Counter[str] = Counter()
    for kind, count in zip(steps.kinds, steps.counts.tolist(), strict=True):
        names[getattr(kind.before, field)] += count
    return [name for name, n in names.most_common() if n >= LEAST_STEPS and _written(name)][:_MOST_NAMES]


def _written(name: str) -> str | None:
    """A name as both a step and a `because` line read it back, in quotes if need be. None if they cannot."""
    if re.fullmatch(r"(?i)(?!(any|and|or|not|is|was)\Z)\w([\w.:/-]{0,80}\w)?", name):
        return name
    quoted = next((quote + name + quote for quote in QUOTES if quote not in name), "")
    return (
        quoted if 0 < len(name) <= 80 and name.isprintable() and quoted and tidy(quoted) == quoted else None
    )


def _with_reasons(steps: _Steps, candidates: Sequence[_Candidate]) -> Iterator[_Candidate]:
    """Those for which some reason would pass an audit, each with its clearest."""
    for candidate in candidates:
        sound = {}
        for effect, direction in _REASONS:
            found = steps.compare(candidate.holds, effect)
            if found.verdict(direction == "more") == "holds":
                sound[effect, direction] = abs(found.rate - found.base_rate)
        if sound:
            yield candidate._replace(reason=max(sound, key=sound.__getitem__))


def _picked(steps: _Steps, confirmed: list[tuple[_Candidate, float]]) -> Iterator[tuple[_Candidate, float]]:
    """One at a time, the candidate that adds most to those before it, while they are safe together.

    One that mostly holds what is held already is redundant.
    """
    suggested = np.zeros(len(steps.kinds), bool)
    covered = np.array([kind.held for kind in steps.kinds], dtype=bool)
    least = max(LEAST_STEPS, _LEAST_GAIN * steps.counts[steps.wasted].sum())
    for _ in range(MOST_GATES):
        useful = [
            (_worth(steps, candidate, candidate.holds & ~covered), -number)
            for number, (candidate, _) in enumerate(confirmed)
            if steps.wasteful(candidate.holds & ~covered, max(least, steps.counts[candidate.holds].sum() / 3))
            and steps.safe(candidate.holds | suggested)
        ]
        if not useful:
            return
        best = confirmed[-max(useful)[1]]
        suggested, covered = suggested | best[0].holds, covered | best[0].holds
        yield best


def _worth(steps: _Steps, candidate: _Candidate, holds: Flags) -> float:
    """The wasted steps held, less a fifth for each line, and half for those that did bring something new."""
    wasted = (steps.counts * np.where(steps.new, 0.5, 1))[holds & steps.wasted].sum()
    return float(wasted * 0.8 ** len(candidate.lines))


def _suggestion(candidate: _Candidate, p_value: float, steps: _Steps, names: list[str]) -> Suggestion:
    """Takes a name that is not in `names`, and adds it to them."""
    move, lines, holds, (effect, direction) = candidate
    name = re.sub(r"[^\w.-]", "_", "_".join(filter(None, ["no", move, *(line.name for line in lines)])))
    while name in names:
        name += "_2"
    names.append(name)
    held, wasted = int(steps.counts[holds].sum()), int(steps.counts[holds & steps.wasted].sum())
    harmed, successes = int(steps.harmed(holds).sum()), int(steps.successes.sum())
    givens, move = [line.given for line in lines], move and _written(move)
    gherkin = [
        "  @watch",
        f"  Scenario: {move or 'a call'} is wasted when {' and '.join(givens)}",
        f"    # gate: {name}",
        *(f"    {'And' if number else 'Given'} {given}" for number, given in enumerate(givens)),
        f"    Then {move} is not offered" if move else "    Then the call is refused",
        f"    # because: {move or 'any'} | {', '.join(givens)} | {effect} | {direction}",
        f"    # On other problems, {wasted:,} of the {held:,} steps that it holds made no progress.",
        f"    # It holds a new result in {harmed:,} of {successes:,} runs that may have worked.",
    ]
    problems = len(np.unique(steps.problem[holds[steps.kind]]))
    return Suggestion(name, "\n".join(gherkin), held, wasted, problems, harmed, successes, p_value)
