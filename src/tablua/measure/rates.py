"""Compares an effect's rate in some steps with its rate in all, though a run's steps are not independent."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

REAL_POINTS = 0.10
MIN_RUNS = 5
_TAIL = 0.025


class Comparison(NamedTuple):
    """`low` and `high` bound the rate at 95%. They allow for the base rate being an estimate too."""

    rate: float
    base_rate: float
    low: float
    high: float
    size: float  # how many independent steps would say as much

    def verdict(self, more: bool) -> Literal["holds", "does_not_hold", "too_few"]:
        """On the claim that the rate is really more than the base rate, or really less."""
        rate, base, low, high, _ = self
        if more:
            real = min(base + REAL_POINTS, 2 * base)
            shown, ruled_out = _at_least(rate, real) and low > base, high < real
        else:
            real = max(base - REAL_POINTS, base / 2)
            shown, ruled_out = _at_least(real, rate) and high < base, low > real
        return "holds" if shown else "does_not_hold" if ruled_out else "too_few"

    def p_value(self, more: bool) -> float:
        """One-sided, against there being no difference in that direction."""
        rate, base = (self.rate, self.base_rate) if more else (1 - self.rate, 1 - self.base_rate)
        hits = rate * self.size
        return float(special.betainc(hits, self.size - hits + 1, base)) if hits else 1.0


def by_group(group: NDArray[np.intp], chosen: Flags, effect: Flags) -> NDArray[np.intp]:
    """A row for each group of steps: the chosen ones, those with the effect, all, and all with the effect."""
    size = int(group.max(initial=-1)) + 1
    parts = (group[chosen], group[chosen & effect], group, group[effect])
    counts = np.stack([np.bincount(part, minlength=size) for part in parts], axis=1)
    return counts[np.flatnonzero(counts[:, 2])]


def compare(runs: ArrayLike) -> Comparison:
    """From the rows of `by_group`, where a group is a run.

    This is Korn and Graubard's interval: an exact binomial one, on the number of independent steps that
    would be as precise as these clustered ones. At least one step must be chosen.
    """
    steps, hits, all_steps, all_hits = np.asarray(runs, dtype=float).T
    rate, base = float(hits.sum() / steps.sum()), float(all_hits.sum() / all_steps.sum())
    size = 0.0
    if np.count_nonzero(steps) >= MIN_RUNS:
        # With few runs, either estimate alone can be far too hopeful.
        size = min(_size_seen(steps, hits, all_steps, all_hits), _size_expected(steps, all_steps, all_hits))
        even_runs = steps.sum() ** 2 / (steps**2).sum()
        size *= float(special.ndtri(_TAIL) / special.stdtrit(max(even_runs - 1, 0.5), _TAIL)) ** 2
    return Comparison(
        rate, base, lower_bound(rate * size, size, _TAIL), upper_bound(rate * size, size, _TAIL), size
    )


def lower_bound(hits: float, tries: float, risk: float) -> float:
    """Clopper and Pearson's, for counts that need not be whole."""
    return float(special.betaincinv(hits, tries - hits + 1, risk)) if hits > 1e-9 else 0.0


def upper_bound(hits: float, tries: float, risk: float) -> float:
    return 1 - lower_bound(tries - hits, tries, risk)


def _size_seen(steps: Floats, hits: Floats, all_steps: Floats, all_hits: Floats) -> float:
    """By how much the difference moves when one run at a time is left out."""
    rate, base = hits.sum() / steps.sum(), all_hits.sum() / all_steps.sum()
    rates_without = (hits.sum() - hits) / (steps.sum() - steps)
    bases_without = (all_hits.sum() - all_hits) / (all_steps.sum() - all_steps)
    own, difference = (
        (len(steps) - 1) * left.var() for left in (rates_without, rates_without - bases_without)
    )
    spread, widest = rate * (1 - rate), max(rate * (1 - rate), base * (1 - base))
    # Near a rate of 0 or 1 it is mostly the base rate that moves, and its own spread is the measure of that.
    sizes = ((spread, min(own, difference)), (widest, difference))
    return min((float(one / variance) for one, variance in sizes if one and variance > 1e-20), default=np.inf)


def _size_expected(steps: Floats, all_steps: Floats, all_hits: Floats) -> float:
    """By how alike the steps of one run are in the whole record, were the chosen steps like any others."""
    alike = _correlation(all_steps, all_hits)
    between = ((steps / steps.sum() - all_steps / all_steps.sum()) ** 2).sum()
    within = 1 / steps.sum() - 1 / all_steps.sum()
    return float(1 / max(alike * between + (1 - alike) * within, 0.1 / steps.sum()))


def _correlation(steps: Floats, hits: Floats) -> float:
    """Between two steps of one run."""
    rate = hits.sum() / steps.sum()
    pairs = (steps * (steps - 1)).sum() * rate * (1 - rate)
    products = (hits - rate * steps) ** 2 - hits * (1 - rate) ** 2 - (steps - hits) * rate**2
    return float(np.clip(products.sum() / pairs, 0, 1)) if pairs else 0.0


def _at_least(one: float, other: float) -> bool:
    return one >= other - 1e-12  # 0.3 is ten points more than 0.2, whatever floats say
