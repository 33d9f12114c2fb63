"""A fit: logistic weights on top of a base model. It ranks, learns and is stored, all in plain Python."""

from __future__ import annotations

import json
import os
import zlib
from array import array
from collections.abc import Callable, Sequence
from math import exp
from operator import itemgetter
from typing import Any, Protocol

from tablua.learn.cells import BIAS, Cells
from tablua.learn.examples import Example, Position
from tablua.learn.features import Row

MIN_ROWS = 12
MIN_OF_EACH = 3
MAX_MOVES = 128  # further moves have no weights of their own

_SETTLED = 2e-4  # no variance falls below this, so a fit can always follow a change in its agent
ALL = ""  # stands for every move


class Base(Protocol):
    """What a full fit leaves beside the weights: trees, or someone else's classifier."""

    def logits(self, shared: Sequence[int], each: Sequence[Sequence[int]]) -> list[float]:
        """The log odds of rows that have the `shared` cells in common."""

    def plain(self) -> Any:
        """What to store, as JSON can hold it."""


class Fit:
    """A row's log odds are the base's, plus a weight for each of its cells and one for that cell under its move."""

    def __init__(self, cells: Cells | None = None, base: Base | None = None) -> None:
        self.cells, self.base = cells or Cells(), base
        self.id = os.urandom(8).hex()
        self.weights: dict[str, array[float]] = {}
        self.variances: dict[str, array[float]] = {}
        self.notes: dict[str, Any] = {}  # what else the full fit found, such as where to stop
        self.position: Position = []
        self.rows = self.positive = 0  # the examples taken in
        self.fitted = 0  # how many of them the full fit had
        self.passed_over = 0  # outcomes too old for it
        self.owed = 0  # newer ones that are left for the next, where updates would do harm
        self.verdicts = 0  # labels given in hindsight, when they were last counted
        self._layout = b""
        self.add_move(ALL)

    @property
    def lacks(self) -> str:
        """Why there is too little to rank by, if there is."""
        if self.rows < MIN_ROWS:
            return f"only {self.rows} labelled steps so far; a ranking needs {MIN_ROWS}"
        if min(self.positive, self.rows - self.positive) < MIN_OF_EACH:
            return (
                f"{self.positive} of {self.rows} labelled steps are positive; "
                f"a ranking needs {MIN_OF_EACH} of each label"
            )
        return ""

    def count(self, examples: Sequence[Example]) -> None:
        self.rows += len(examples)
        self.positive += sum([example.label > 0 for example in examples])

    def predict(self, state: Row, calls: Sequence[Row]) -> list[float]:
        shared, each = [BIAS, *self.cells.of(state)], [self.cells.of(row) for row in calls]
        logits = self.base.logits(shared, each) if self.base else [0.0] * len(each)
        weights, in_common = self.weights, itemgetter(BIAS, *shared)  # with two or more, it gives a tuple
        for_all = weights[ALL].__getitem__
        common, found = sum(map(for_all, shared)), []
        for row, cells, logit in zip(calls, each, logits, strict=True):
            logit += common + sum(map(for_all, cells))
            if (move := row.get("move")) and (own := weights.get(str(move))):
                logit += sum(in_common(own)) - own[BIAS] + sum(map(own.__getitem__, cells))
            found.append(sigmoid(logit))
        return found

    def chances(self, examples: Sequence[Example]) -> list[float]:
        return self.predict({}, [example.row for example in examples])

    def update(self, examples: Sequence[Example]) -> None:
        """One step of Bayesian logistic regression for each example: a weight moves as far as it is uncertain."""
        each = [self._admit(example.row) for example in examples]
        logits = self.base.logits((), each) if self.base and each else [0.0] * len(each)
        for example, cells, logit in zip(examples, each, logits, strict=True):
            moves = [move for move in (ALL, example.row.get("move")) if move in self.weights]
            tables = [(self.weights[str(move)], self.variances[str(move)]) for move in moves]
            spread = 0.0
            for weights, variances in tables:
                logit += sum(map(weights.__getitem__, cells))
                spread += sum(map(variances.__getitem__, cells))
            # The loss is never more curved than 1/4. Assuming so keeps one surprise from throwing the weights.
            step = example.weight / (1 + example.weight * spread / 4)
            pull, shrink = step * (example.label - sigmoid(logit)), step / 4
            for weights, variances in tables:
                for cell in cells:
                    variance = variances[cell]
                    weights[cell] += variance * pull
                    if variance > _SETTLED:
                        variances[cell] = variance - variance * variance * shrink
        self.count(examples)

    def add_move(self, move: str) -> None:
        self.variances[move] = array("f", self.cells.priors(move != ALL))
        self.weights[move] = array("f", [0.0] * self.cells.size)
        self._layout = b""

    def _admit(self, row: Row) -> list[int]:
        """The row's cells, after making room for what is new in it."""
        cells = self.cells.of(row)
        if len(cells) < len(row) and (missing := self.cells.missing(row)):
            grown = Cells(*self.cells.plain())
            for column, value in missing.items():
                grown.add_word(column, value) if isinstance(value, str) else grown.add_range(column)
            priors = grown.priors(False), grown.priors(True)
            for move, weights in self.weights.items():
                self.variances[move].extend(priors[move != ALL][len(weights) :])
                weights.extend([0.0] * (grown.size - len(weights)))
            # Swapped in last, since other threads go on ranking meanwhile.
            self.cells, self._layout, cells = grown, b"", grown.of(row)
        if (move := str(row.get("move", ALL))) not in self.weights and len(self.weights) <= MAX_MOVES:
            self.add_move(move)
        return [BIAS, *cells]

    def pack(self) -> bytes:
        """Counts, layout and weights, with a checksum. An update keeps the length, so SQLite rewrites few pages."""
        if not self._layout:
            layout = [self.cells.plain(), list(self.weights), self.base and self.base.plain(), self.notes]
            self._layout = zlib.compress(json.dumps(layout, separators=(",", ":")).encode(), 1)
        counts = {name: getattr(self, name) for name in _COUNTS}
        head = json.dumps([counts, len(self._layout)]).ljust(300).encode() + b"\n"
        tables = [
            table.tobytes() for move in self.weights for table in (self.weights[move], self.variances[move])
        ]
        body = b"".join([head, self._layout, *tables])
        return body + zlib.crc32(body).to_bytes(4)

    @classmethod
    def unpack(cls, packed: bytes, restore: Callable[[Any, Cells], Base]) -> Fit:
        """Raises an exception for a damaged fit."""
        if zlib.crc32(packed[:-4]).to_bytes(4) != packed[-4:]:
            raise ValueError("its checksum is wrong")
        head, _, body = packed[:-4].partition(b"\n")
        counts, length = json.loads(head)
        cells, moves, base, notes = json.loads(zlib.decompressobj().decompress(body[:length], 1 << 26))
        fit = cls(Cells(*cells))
        fit.base = None if base is None else restore(base, fit.cells)
        numbers, size = array("f", body[length:]), fit.cells.size
        if len(numbers) != 2 * size * len(moves):
            raise ValueError("its weights do not match its columns")
        for i, move in enumerate(moves):
            fit.weights[move] = numbers[2 * i * size : (2 * i + 1) * size]
            fit.variances[move] = numbers[(2 * i + 1) * size : (2 * i + 2) * size]
        for name in _COUNTS:
            setattr(fit, name, counts[name])
        fit.position = [(outcome, ending) for outcome, ending in fit.position]
        fit.notes, fit._layout = notes, body[:length]
        return fit


_COUNTS = ("id", "position", "rows", "positive", "fitted", "passed_over", "owed", "verdicts")


def sigmoid(logit: float) -> float:
    """Never quite 0 or 1: no record proves that much."""
    return 1 / (1 + exp(-9.0 if logit > 9 else 9.0 if logit < -9 else -logit))
