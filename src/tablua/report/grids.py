"""Lays out moves against situations as a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tablua.measure.waste import Fared

FEW = 20  # a rate from fewer steps is shown, but not shaded or quoted
MOST_MOVES, MOST_SITUATIONS = 15, 8


class Grid(NamedTuple):
    moves: list[str]
    situations: list[str | int]
    cells: dict[tuple[str, str | int], Fared]
    moves_left_out: int
    situations_left_out: int


class Contrast(NamedTuple):
    better: Fared
    worse: Fared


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

    def gap(pair: Contrast) -> float:
        better, worse = pair
        return (better.progressed / better.steps - worse.progressed / worse.steps) * min(
            better.steps, worse.steps
        )

    solid = [row for row in rows if row.steps >= FEW][: MOST_MOVES * MOST_SITUATIONS]
    pairs = [Contrast(one, other) for one in solid for other in solid if one.move == other.move]
    return max((pair for pair in pairs if gap(pair) > 0), key=gap, default=None)
