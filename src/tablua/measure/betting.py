"""Tests of a bounded mean that stay valid however often one looks, by betting against it.

A gambler stakes part of their wealth on each value being below some mean. If the true mean is that or more,
the game is at best fair, and by Ville's inequality the chance of ever multiplying that wealth by 1 / risk is
at most risk. The method is Waudby-Smith and Ramdas's confidence sequence by betting.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tablua.measure.rates import Floats

# These size the stakes. They decide how soon a test ends, and never whether it is valid.
_MOST_STAKED = 0.9
_BOLDNESS = 1.15  # over Kelly's stake, which gives the best mean time but not the best median
_FIRST_VARIANCE, _FIRST_WEIGHT = 2.5, 16  # what is assumed at the start: variance per unit of gap, and values
_PATIENCE = 400  # values after which the stakes shrink, to tell ever smaller gaps apart


class Series(NamedTuple):
    """Values from -1 to 1, in the order that was fixed before they were seen.

    The mean in question is that of the values per unit of weight, so a 0 of weight 0 is no evidence.
    """

    values: Floats
    weights: Floats
    gap: float  # the distance from the true mean that the stakes are sized for

    def __neg__(self) -> Series:
        return self._replace(values=-self.values)

    def below(self, mean: float, risk: float) -> int | None:
        """After how many values the true mean was first shown to be below `mean`, if it was."""
        won = np.flatnonzero(self._log_wealth(mean) >= -np.log(risk))
        return int(won[0]) + 1 if won.size else None

    def above(self, mean: float, risk: float) -> int | None:
        return (-self).below(-mean, risk)

    def ceiling(self, risk: float) -> float:
        """The least mean that the true one has been shown to be below."""
        low, high = -1.0, 1.0
        while high - low > 1e-4:
            middle = (low + high) / 2
            low, high = (low, middle) if self.below(middle, risk) else (middle, high)
        return high

    def floor(self, risk: float) -> float:
        return -(-self).ceiling(risk)

    def _log_wealth(self, mean: float) -> Floats:
        values, weights, gap = self
        seen = _before(weights) + _FIRST_WEIGHT
        centre = _before(values) / seen
        square = (_before(values**2) + _FIRST_VARIANCE * gap * _FIRST_WEIGHT) / seen
        variance = np.abs(square - centre**2)
        # The gap that was planned for, unless the values so far clearly show a wider one.
        planned = _BOLDNESS * gap * np.minimum(1, np.sqrt(_PATIENCE / seen))
        edge = np.maximum(planned, mean - centre - 1.5 * np.sqrt(variance / seen))
        stakes = np.minimum(edge / (variance + edge**2), _MOST_STAKED / (1 + max(0, -mean)))
        return np.cumsum(np.log1p(stakes * (mean * weights - values)))


def _before(values: Floats) -> Floats:
    """The sum of the values before each one: a stake must not depend on what it is staked on."""
    return np.cumsum(values) - values
