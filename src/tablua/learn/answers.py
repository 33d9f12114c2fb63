"""What a learner answers. An answer that is false says why."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class Ranked(NamedTuple):
    move: str
    p: float


class Ranking(tuple[Ranked, ...]):
    """Pairs of a move and its probability, best first. `rows` is how many labelled steps it rests on."""

    head: str
    why: str
    rows: int

    def __new__(
        cls, pairs: Iterable[tuple[str, float]] = (), head: str = "progress", why: str = "", rows: int = 0
    ) -> Ranking:
        self = super().__new__(cls, sorted(map(Ranked._make, pairs), key=lambda pair: -pair[1]))
        self.head, self.why, self.rows = head, why, rows
        return self

    def __repr__(self) -> str:
        shown = ", ".join(f"{move} {p:.2f}" for move, p in self) or f"none: {self.why}"
        return f"<Ranking by {self.head}: {shown}>"


class StopAdvice(NamedTuple):
    """True if the run should stop. Its `promise`, from 0 to 1, sets its chance of success against the steps left."""

    stop: bool
    why: str
    promise: float | None = None

    def __bool__(self) -> bool:
        return self.stop
