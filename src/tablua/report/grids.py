"""Lays out moves against situations as a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from math import sqrt
from typing import NamedTuple

from tablua.measure.waste import Fared

FEW = 20  # a rate from fewer steps is shown, but not shaded or quoted
MOST_MOVES, MOST_SITUATIONS = 15, 8

_CLEAR = 3  # standard errors: more than the usual two, since the widest of many gaps is quoted


class Grid(NamedTuple):
    moves: list[str]
    situations: list[str | int]
    cells: dict[tuple[str, str | int], Fared]
    moves_left_out: int
    situations_left_out: int


class Contrast(NamedTuple):
    better: Fared
    worse: Fared

    @property
    def gap(self) -> float:
        return self.better.progressed / self.better.steps - self.worse.progressed / self.worse.steps

    @property
    def clear(self) -> bool:
        """Whether the gap is more than chance would give."""
        better, worse = self
        rate = (better.progressed + worse.progressed) / (better.steps + worse.steps)
        return self.gap > _CLEAR * sqrt(rate * (1 - rate) * (1 / better.steps + 1 / worse.steps))


def grid(rows: Sequence[Fared]) -> Grid:
    """The commonest moves and situations."""
    moves, situations = Counter[str](), Counter[str | int]()
    for row in rows:
        moves[row.move] += row.steps
        situations[row.situation] += row.steps
    return Grid(
        moves=sorted(moves, key=lambda move: (-moves[move], move))[:MOST_MOVES],
        situations=[situation for situation, _ in situations.most_common(MOST_SITUATIONS)],
        cells={(row.move, row.situation): row for row in rows},
        moves_left_out=max(len(moves) - MOST_MOVES, 0),
        situations_left_out=max(len(situations) - MOST_SITUATIONS, 0),
    )


def contrast(rows: Sequence[Fared]) -> Contrast | None:
    """The two situations in which one move fares most differently, weighed by the steps behind them."""
    solid = [row for row in rows if row.steps >= FEW][: MOST_MOVES * MOST_SITUATIONS]
    pairs = [Contrast(one, other) for one, other in permutations(solid, 2) if one.move == other.move]
    clear = [pair for pair in pairs if pair.clear]
    return max(clear, key=lambda pair: pair.gap * min(pair.better.steps, pair.worse.steps), default=None)
