"""How far the learner has a say in a run: the four modes, the evidence text and exploration."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

from tablua import learn
from tablua.learn import Ranking, StopAdvice
from tablua.record import Call, History, Record, checks

Mode = Literal["off", "shadow", "evidence", "decide"]

LEAD = 0.15  # by which the learner's move must beat the decider's pick to take the step
SURE = 0.9  # a pick that the decider is this sure of stands
SETBACKS = 2  # failed steps in a row before the evidence is shown
_SHOWN = 10  # moves named in the evidence
_RECENT = 200  # outcomes behind its track record

_QUESTIONS = {
    "progress": "the chance that it makes progress (a harmless move scores high without solving anything)",
    "gain": "the chance that the work advances, counting sooner for more",
    "ship": "the chance that the run ends working",
    "contrib": "the chance that it is judged to have contributed",
}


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
        frozen: bool,
    ) -> None:
        self.mode = checks.one_of("mode", mode, get_args(Mode))
        self.head = "gain" if mode == "decide" else "progress"
        if head is not None:
            from tablua.learn.heads import checked

            self.head = checked(head)
        self.explore = checks.probability("explore", explore) or 0.0
        self._record, self._deferred, self._frozen = record, deferred or frozen, frozen
        # Made now, so that a bad model is refused before any run. Only a hook's default one can wait.
        waits = deferred and model == "local"
        self._learner = None if waits else learn.Learner(record, model, deferred=self._deferred)
        self._track_records: dict[str, tuple[str, int]] = {}  # by head: the text, and its uses left
        if self.explore:
            from random import Random

            self._random = Random(seed)

    @property
    def learner(self) -> learn.Learner:
        if self._learner is None:
            self._learner = learn.Learner(self._record, deferred=self._deferred)
        return self._learner

    def advise(self, history: History, calls: Sequence[Call], task: str | None = None) -> Advice:
        if self.mode == "off":
            return Advice(Ranking(why="the mode is off", head=self.head), "", ())
        # `progress` is logged whatever the head, and is the view to fall back on, though never to act on.
        asked = dict.fromkeys((self.head, "progress"))
        made = tuple([self.learner.predict(history, calls, head, task) for head in asked])
        ranking = next(filter(None, made), made[0])
        shown = ranking and self.mode != "shadow" and history.setbacks >= SETBACKS
        return Advice(ranking, self._evidence(ranking) if shown else "", made)

    def pick(self, moves: Sequence[str], ranking: Ranking, chances: Mapping[str, float], by: str) -> Pick:
        """Settles a step. `moves` are those that no gate holds, and `chances` the decider's for them."""
        ends = self._record.moves.ends
        move = max(moves, key=lambda move: chances.get(move, 0))
        if move in ends:
            return Pick(move, by, 1.0, self.mode)
        learned = {move: p for move, p in ranking if move not in ends}
        if (
            self.mode == "decide"
            and ranking.head == self.head
            and move in learned
            and chances.get(move, 0) < SURE
        ):
            best = max(learned, key=learned.__getitem__)
            if learned[best] - learned[move] >= LEAD:
                move, by = best, "learner"
        others = [move for move in moves if move not in ends]
        if not self.explore or len(others) == 1:
            return Pick(move, by, 1.0, self.mode)
        taken = move
        if self._random.random() < self.explore:
            taken, by = self._random.choice(others), "explore"
        return Pick(taken, by, self.explore / len(others) + (1 - self.explore) * (taken == move), self.mode)

    def should_stop(self, task: str, history: History, risk: float) -> StopAdvice:
        return self.learner.should_stop(task, risk=risk, history=history)

    def run_ended(self) -> None:
        if self.mode != "off" and not self._frozen:
            self.learner.run_ended()

    def close(self) -> None:
        if self._learner:
            self._learner.close()

    def _evidence(self, ranking: Ranking) -> str:
        keyword = ranking.head.partition(":")[2]
        question = _QUESTIONS.get(ranking.head, f"the chance that it is followed by {keyword}")
        chances = ", ".join([f"{move} {p:.0%}" for move, p in ranking[:_SHOWN]])
        return (
            f"From {ranking.rows} recorded steps, for each move in a state like this one, {question}: {chances}. "
            f"{self._track_record(ranking.head)}"
        )

    def _track_record(self, head: str) -> str:
        """How the latest predictions did. The more it rests on, the longer it is kept."""
        text, uses = self._track_records.get(head, ("", 0))
        if not uses:
            score = self.learner.score(head, last=_RECENT)
            text, uses = "These estimates have no track record yet.", 1 + score.n // 4
            if score.base_rate is not None:
                guessing = max(score.base_rate, 1 - score.base_rate)
                text = (
                    f"Track record: right on {score.right} of its last {score.n} predictions "
                    f"({score.right / score.n:.0%}), where always guessing the same would get {guessing:.0%}."
                )
        self._track_records[head] = text, uses - 1
        return text
