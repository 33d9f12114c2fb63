"""What pairs of runs, one with a gate and one without, say of that gate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from tablua.errors import InputError, brief
from tablua.measure.betting import Series
from tablua.plurals import counted

Verdict = Literal["retire", "keep", "undecided"]

MARGIN = 0.10
EFFORT_MARGIN = 0.05  # of (off - on) / (off + on), which is about a tenth more effort
RISK = 0.05


class Played(NamedTuple):
    """One run of a pair. `works` is None if it crashed, hung or did not say, and `error` says which."""

    task: str
    works: bool | None
    steps: int
    cost: float | None
    fired: bool  # the gate held something
    error: str = ""


class Pair(NamedTuple):
    on: Played
    off: Played


class Estimate(NamedTuple):
    """A mean difference, with bounds that each hold at 95% or better, whenever one looks."""

    mean: float | None
    low: float
    high: float


class Arm(NamedTuple):
    """The runs on one side. A crashed run counts as one that does not work."""

    works: float | None
    steps: float | None
    cost: float | None
    crashed: int


@dataclass(frozen=True)
class Experiment:
    """An A/B as it stands. In `success_lost` and `effort_added`, more than 0 speaks for the gate."""

    gate: str
    verdict: Verdict
    why: str
    pairs: int
    margin: float
    on: Arm
    off: Arm
    success_lost: Estimate  # on - off
    effort_added: Estimate  # (off - on) / (off + on)
    fired: int  # pairs in which the gate held something
    error: str  # that of the last run to crash
    live: bool = False
    halted: bool = False  # it could not go on, for the reason in `why`

    @property
    def crashed(self) -> int:
        return self.on.crashed + self.off.crashed

    @property
    def success_change(self) -> Estimate:
        """What going without the gate does to success: off - on."""
        mean, low, high = self.success_lost
        return Estimate(None if mean is None else -mean, -high, -low)

    @property
    def effort_change(self) -> Estimate:
        """What going without the gate does to effort: off / on - 1. It has no ceiling, so it may be inf."""
        mean, low, high = self.effort_added
        return Estimate(None if mean is None else _rise(mean), _rise(low), _rise(high))


def checked_margin(margin: float) -> float:
    if isinstance(margin, bool) or not isinstance(margin, int | float) or not 0 < margin < 1:
        raise InputError(
            f"margin is {brief(margin)}; give a share between 0 and 1, such as 0.1 for 10 points"
        )
    return float(margin)


class Evidence:
    """The differences within pairs, taken in the order in which the pairs were planned.

    A crashed run is a failure. It is also no evidence that the arms are alike, or crashes would retire any
    gate: it takes half the weight from its pair's success, and all of it from its pair's effort.
    """

    def __init__(self, margin: float, pairs: Sequence[Pair] = ()) -> None:
        self.margin = margin
        self.pairs: list[Pair] = []
        self._rows: list[tuple[float, float, float, float]] = []
        self._first_fired: int | None = None
        for pair in pairs:
            self.add(pair)

    def add(self, pair: Pair) -> None:
        on, off = pair
        known = (on.works is not None) + (off.works is not None)
        lost = bool(on.works) - bool(off.works)
        self._rows.append((lost, known / 2, _effort_added(pair) if known == 2 else 0, known == 2))
        self.pairs.append(pair)
        if on.fired and not self._first_fired:
            self._first_fired = len(self.pairs)

    def decide(self) -> tuple[Verdict, int] | None:
        """The first verdict that was reached, and after how many pairs. None while more pairs could help.

        "undecided" means that the arms are alike, but only because the gate never held anything.
        """
        success, effort = self._series(len(self.pairs))
        # Retiring needs both of its tests, so each may take the whole risk. Keeping needs either.
        small = success.below(self.margin, RISK), effort.below(EFFORT_MARGIN, RISK)
        worse = success.above(0, RISK / 2), effort.above(0, RISK / 2)
        retire = max(small[0], small[1]) if small[0] and small[1] else None
        keep = min(filter(None, worse), default=None)
        if not self._first_fired:
            return ("undecided", retire) if retire else None
        if keep and (not retire or keep <= max(retire, self._first_fired)):
            return "keep", max(keep, self._first_fired)
        return ("retire", max(retire, self._first_fired)) if retire else None

    def experiment(self, gate: str, live: bool = False) -> Experiment:
        """The verdict, with the figures of the pairs that it rests on."""
        verdict, count = self.decide() or ("undecided", len(self.pairs))
        pairs = self.pairs[: len(self.pairs) if verdict == "undecided" else count]
        success, effort = self._series(len(pairs))
        lost, added = _estimate(success), _estimate(effort)
        fired = sum(pair.on.fired for pair in pairs)
        return Experiment(
            gate=gate,
            verdict=verdict,
            why=_why(verdict, len(pairs), fired, self.margin, lost, added),
            pairs=len(pairs),
            margin=self.margin,
            on=_arm([pair.on for pair in pairs]),
            off=_arm([pair.off for pair in pairs]),
            success_lost=lost,
            effort_added=added,
            fired=fired,
            error=next((run.error for pair in reversed(pairs) for run in pair if run.error), ""),
            live=live,
        )

    def _series(self, count: int) -> tuple[Series, Series]:
        lost, known, added, whole = np.array(self._rows[:count], dtype=float).reshape(-1, 4).T
        return Series(lost, known, self.margin), Series(added, whole, EFFORT_MARGIN)


def _effort_added(pair: Pair) -> float:
    on, off = pair.on.cost, pair.off.cost
    if on is None or off is None or min(on, off) < 0 or on + off == 0:
        on, off = pair.on.steps, pair.off.steps
    return (off - on) / (off + on) if on + off else 0.0


def _rise(added: float) -> float:
    return 2 * added / (1 - added) if added < 0.999 else np.inf


def _estimate(series: Series) -> Estimate:
    weight = series.weights.sum()
    mean = float(np.clip(series.values.sum() / weight, -1, 1)) if weight else None
    return Estimate(mean, series.floor(RISK / 2), series.ceiling(RISK))


def _arm(runs: list[Played]) -> Arm:
    costs = [run.cost for run in runs if run.cost is not None]
    return Arm(
        works=sum(bool(run.works) for run in runs) / len(runs) if runs else None,
        steps=sum(run.steps for run in runs) / len(runs) if runs else None,
        cost=sum(costs) / len(costs) if costs else None,
        crashed=sum(run.works is None for run in runs),
    )


def _why(verdict: Verdict, pairs: int, fired: int, margin: float, lost: Estimate, added: Estimate) -> str:
    if verdict == "retire":
        return (
            f"Without the gate, success falls by less than {100 * margin:g} points "
            "and effort rises by less than about a tenth."
        )
    if verdict == "keep":
        worse = {"fewer runs work": lost.low >= 0, "runs take more effort": added.low >= 0}
        return f"Without the gate, {' and '.join(what for what, shown in worse.items() if shown)}."
    if not pairs:
        return "No pair of runs has finished yet."
    if added.mean is None:
        return (
            "Every pair has a run that crashed or did not say whether it works. "
            "Mend that, and end each run with run.end(works=...)."
        )
    if not fired:
        return (
            f"The gate never fired in {counted(pairs, 'pair')}, so they say nothing of it. "
            "Try it on problems where it would hold a move, with an agent that asks it and records its holds."
        )
    unsure = {
        f"a fall in success of {100 * margin:g} points": lost.high >= margin,
        "a tenth more effort": added.high >= EFFORT_MARGIN,
    }
    return (
        f"{pairs} pairs neither show that the gate helps nor rule out "
        f"{' or '.join([what for what, still in unsure.items() if still] or unsure)} without it. Play more pairs."
    )
