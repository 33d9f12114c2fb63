"""The deciders that need no service of their own: the learner, and any chat model."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tablua.agent.protocols import Choice, Prompt, Situation, Usage, Writer

if TYPE_CHECKING:
    from tablua.harness import Offer, Run

CAUSES = {
    "logic": "The code runs, and gives a wrong result.",
    "missing": "A function, class, module, page or step does not exist yet.",
    "syntax": "A file does not parse.",
    "misuse": "A library or function is called in the wrong way.",
    "test": "The test itself is wrong.",
    "environment": "A package, file or service is not available.",
}
CONTRIBUTED = "Did step {} contribute to the run's final result?"

_LEAD = 0.15
_STEPS_SHOWN = 8


class LearnerDecider:
    """The world's order of moves, unless the record shows that another move gains clearly more often.

    It asks the `gain` head, since by `progress` a move that only reads always helps.
    """

    def decide(self, run: Run, situation: Situation, offer: Offer) -> Choice:
        harness, favourite = run.harness, offer.moves[0]
        working = [move for move in offer.moves if move not in harness.record.moves.ends]
        if harness.steering.mode in ("evidence", "decide") and favourite in working and len(working) > 1:
            gains = dict(
                iter(harness.learner.predict(run.history, [*map(harness.record.call, working)], "gain"))
            )
            # A move that has just gained nothing is not promoted again.
            tried = run.history.since_change | {run.history.state.last_verb}
            rivals = {move: p for move, p in gains.items() if move == favourite or move not in tried}
            if rivals:
                best = max(rivals, key=rivals.__getitem__)
                pick = best if gains[best] - gains[favourite] >= _LEAD else favourite
                return Choice(_halving([pick, *offer.moves]), "learner")
        return Choice(_halving(offer.moves), "order")


@dataclass(frozen=True)
class ChatDecider:
    """Asks a chat model for its probabilities, as JSON. A reply that names just one move will do."""

    model: Writer
    name: str = "chat"

    def decide(self, run: Run, situation: Situation, offer: Offer) -> Choice:
        fixed = (
            "You choose an agent's next move. Reply with JSON alone, giving each open move a probability: "
            '{"probabilities": {"MOVE": 0.7}, "cause": "CAUSE"}\n'
            f"The causes of a failure: {json.dumps(CAUSES)}"
        )
        moves = {move: situation.moves[move] for move in offer.moves}
        reply = self.model.write(
            Prompt(fixed, json.dumps({**describe(run, situation, offer), "open moves": moves}))
        )
        said = _json_in(reply.text)
        probabilities = _numbers(said.get("probabilities", said))
        if not any(probabilities.values()):
            named = situation.moves.keys() & re.findall(r"[\w-]+", "" if said else reply.text)
            pick = said.get("move") or (named.pop() if len(named) == 1 else reply.text.strip(" \n`*.\"'"))
            probabilities = {str(pick)[:80]: 1}
        opinions = {"cause": said["cause"]} if str(said.get("cause")) in CAUSES else {}
        return Choice({} if reply.fault else probabilities, self.name, opinions=opinions, usage=reply.usage)

    def hindsight(self, story: Mapping[str, Any], steps: Sequence[int]) -> tuple[dict[int, float], Usage]:
        fixed = (
            f'{CONTRIBUTED.format("N")} Reply with JSON alone, with a probability for each step: {{"1": 0.9}}'
        )
        reply = self.model.write(Prompt(fixed, json.dumps(story)))
        said = _numbers(_json_in(reply.text))
        return {n: said[str(n)] for n in steps if str(n) in said}, reply.usage


def describe(run: Run, situation: Situation, offer: Offer) -> dict[str, Any]:
    """What a model is told before it decides."""
    state = run.history.state
    described = {
        "situation": situation.brief,
        "stage": situation.stage,
        "tests passing": state.passed,
        "tests in all": state.total,
        "steps in a row that changed nothing": state.stalls,
        "facts": dict(situation.facts),
        "latest steps": steps_so_far(run, _STEPS_SHOWN),
        "moves held back": {move: hold.reason for move, hold in offer.held.items()},
        "evidence from earlier runs": offer.evidence,
    }
    return {name: value for name, value in described.items() if value or value == 0}


def steps_so_far(run: Run, most: int) -> list[dict[str, Any]]:
    """The latest steps as the record has them, and so with secrets masked."""
    rows = run.harness.record.db.rows(
        "select o.n, verb, outcome, passed, substr(cmd, 1, 400), substr(output, 1, 300) "
        "from tablua_outcome o left join tablua_action a on (a.task, a.n, a.i) = (o.task, o.n, 1) "
        "where o.task = ? order by o.n desc limit ?",
        (run.task, most),
    )
    names = ("step", "move", "outcome", "tests passing", "did", "result")
    return [dict(zip(names, row, strict=True)) for row in reversed(rows)]


def _halving(moves: Sequence[str]) -> dict[str, float]:
    weights = {move: 0.5**place for place, move in enumerate(dict.fromkeys(moves))}
    return {move: weight / sum(weights.values()) for move, weight in weights.items()}


def _json_in(text: str) -> dict[str, Any]:
    try:
        found: dict[str, Any] = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return {}
    return found


def _numbers(said: object) -> dict[str, float]:
    items = said.items() if isinstance(said, dict) else ()
    return {name: float(p) for name, p in items if isinstance(p, int | float) and 0 <= p <= 1}
