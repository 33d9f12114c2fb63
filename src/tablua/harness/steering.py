"""How far the learner has a say in a run: the four modes, the evidence text and exploration."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from tablua.record import Call, History, Record, checks

if TYPE_CHECKING:
    from tablua.learn import Learner, Ranking

Mode = Literal["off", "shadow", "evidence", "decide"]

LEAD = 0.15  # by which the learner's move must beat the decider's pick to take the step
SURE = 0.9  # a pick that the decider is this sure of stands
SETBACKS = 2  # failed steps in a row before the evidence is shown


class Advice(NamedTuple):
    """The learner's view of a step. `logged` has every ranking that was made for it."""

    ranking: Ranking
    evidence: str
    logged: tuple[Ranking, ...]


class Pick(NamedTuple):
    """The move to make, who chose it, and the chance that it had of being chosen."""

    move: str
    by: str
    propensity: float
    policy: str = ""


class Steering:
    def __init__(
        self,
        record: Record,
        *,
        mode: str,
        model: Any,
        head: str | None,
        explore: float,
        seed: int | None,
        deferred: bool,
    ) -> None:
        self.mode = checks.one_of("mode", mode, get_args(Mode))
        self.head = head or ("gain" if mode == "decide" else "progress")
        self.explore = checks.probability("explore", explore) or 0.0
        self._record, self._model, self._deferred = record, model, deferred
        self._learner: Learner | None = None
        if self.explore:
            from random import Random

            self._random = Random(seed)

    @property
    def learner(self) -> Learner:
        if self._learner is None:
            from tablua.learn import Learner

            self._learner = Learner(self._record, self._model, deferred=self._deferred)
        return self._learner

    def advise(self, history: History, calls: Sequence[Call]) -> Advice:
        if self.mode == "off":
            from tablua.learn import Ranking

            return Advice(Ranking(why="the mode is off", head=self.head), "", ())
        ranking = self.learner.predict(history, calls, self.head)
        shown = ranking and self.mode != "shadow" and history.setbacks >= SETBACKS
        chances = ", ".join(f"{move} {p:.0%}" for move, p in ranking) if shown else ""
        return Advice(
            ranking, chances and f"In earlier steps like this one, these helped: {chances}.", (ranking,)
        )

    def pick(self, moves: Sequence[str], ranking: Ranking, chances: Mapping[str, float], by: str) -> Pick:
        """Settles a step. `moves` are those that no gate holds, and `chances` the decider's for them."""
        ends = self._record.moves.ends
        move = max(moves, key=lambda move: chances.get(move, 0))
        if move in ends:
            return Pick(move, by, 1.0, self.mode)
        learned = {move: p for move, p in ranking if move not in ends}
        if self.mode == "decide" and move in learned and chances.get(move, 0) < SURE:
            best = max(learned, key=learned.__getitem__)
            if learned[best] - learned[move] >= LEAD:
                move, by = best, "learner"
        if not self.explore:
            return Pick(move, by, 1.0, self.mode)
        others = [move for move in moves if move not in ends]
        taken = move
        if self._random.random() < self.explore:
            taken, by = self._random.choice(others), "explore"
        return Pick(taken, by, self.explore / len(others) + (1 - self.explore) * (taken == move), self.mode)

    def run_ended(self) -> None:
        if self.mode != "off":
            self.learner.run_ended()

    def close(self) -> None:
        if self._learner:
            self._learner.close()
