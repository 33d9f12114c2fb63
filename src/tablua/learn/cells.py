"""Numbers the values of every column, so that a row is a short list of integers."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

from tablua.learn.features import Row, prior

BIAS = 0  # the cell that every row has
MAX_CELLS = 1200

# For a column first met between full fits, which would have chosen edges from its values.
_EDGES = [0, 0.2, 0.4, 0.6, 0.8, 1, 2, 3, 5, 10, 30, 100, 1000]


class _Found(dict[tuple[str, str | float], int | None]):
    """The cell of each value met lately. Most values recur, and then take one look-up."""

    def __init__(self, words: dict[tuple[str, str], int], ranges: dict[str, tuple[int, list[float]]]) -> None:
        self._words, self._ranges = words, ranges

    def __missing__(self, key: tuple[str, str | float]) -> int | None:
        column, value = key
        if isinstance(value, str):
            cell = self._words.get((column, value))
        elif column in self._ranges:
            first, edges = self._ranges[column]
            cell = first + bisect_right(edges, value)
        else:
            cell = None
        if len(self) > 5000:
            self.clear()
        if cell:
            self[key] = cell
        return cell


class Cells:
    """Each category is a cell, and so is each range of a numeric column. No cell's number ever changes."""

    def __init__(self, words: Iterable[Any] = (), ranges: Iterable[Any] = ()) -> None:
        self.words: dict[tuple[str, str], int] = {(column, word): cell for column, word, cell in words}
        self.ranges: dict[str, tuple[int, list[float]]] = {c: (first, edges) for c, first, edges in ranges}
        self.size = 1 + len(self.words) + sum([len(edges) + 1 for _, edges in self.ranges.values()])
        self._found = _Found(self.words, self.ranges)

    def of(self, row: Row) -> list[int]:
        """The row's cells. A value that has none is left out."""
        return list(filter(None, map(self._found.__getitem__, row.items())))

    def missing(self, row: Row) -> Row:
        """The values that have no cell and may get one."""
        return {
            column: value
            for column, value in row.items()
            if ((column, value) not in self.words if isinstance(value, str) else column not in self.ranges)
            # A fact that is new in every run, such as an id, must leave room for new moves and stages.
            and self.size < (MAX_CELLS * 0.75 if column.startswith(("fact ", "cause")) else MAX_CELLS)
        }

    def add_word(self, column: str, word: str) -> None:
        self.words[column, word] = self.size
        self.size += 1

    def add_range(self, column: str, edges: list[float] = _EDGES) -> None:
        self.ranges[column] = (self.size, edges)
        self.size += len(edges) + 1

    def plain(self) -> list[Any]:
        """What `Cells(*plain)` takes, as JSON can hold it."""
        return [[(*key, cell) for key, cell in self.words.items()], [(c, *r) for c, r in self.ranges.items()]]

    def columns(self) -> list[str]:
        """The column of each cell."""
        names = [""] * self.size
        for (column, _), cell in self.words.items():
            names[cell] = column
        for column, (first, edges) in self.ranges.items():
            names[first : first + len(edges) + 1] = [column] * (len(edges) + 1)
        return names

    def priors(self, crossed: bool) -> list[float]:
        """The variance of each cell's weight, before any example."""
        return [prior(column)[crossed] for column in self.columns()]

    def inputs(self) -> dict[int, tuple[int, int]]:
        """Each cell as a value of one input of a numeric model: 1 for a category, and its rank for a range."""
        inputs = {cell: (i, 1) for i, cell in enumerate(self.words.values())}
        for i, (first, edges) in enumerate(self.ranges.values(), len(self.words)):
            inputs.update({first + rank: (i, rank + 1) for rank in range(len(edges) + 1)})
        return inputs
