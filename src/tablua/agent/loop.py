"""The step loop. It keeps nothing between steps: whatever a run needs to go on is in its file."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tablua.agent.deciders import LearnerDecider
from tablua.agent.protocols import (
    Choice,
    Decider,
    Ending,
    Prompt,
    Reply,
    Result,
    ServiceError,
    Situation,
    Usage,
    Waiting,
    World,
    Writer,
    WritingError,
)
from tablua.plurals import counted

if TYPE_CHECKING:
    from tablua.harness import Offer, Pick, Run
    from tablua.record import Step


@dataclass(frozen=True)
class Turn:
    """A step, for whoever watches. It is shown once when the move is picked, and again with its result."""

    n: int
    offer: Offer
    choice: Choice
    pick: Pick
    result: Result | None = None
    step: Step | None = None


def play(
    run: Run,
    world: World,
    decider: Decider | None = None,
    writer: Writer | None = None,
    *,
    max_steps: int = 30,
    max_cost: float | None = None,
    watch: Callable[[Turn], None] | None = None,
) -> Ending | Waiting:
    """Take steps until the run ends, or waits for a person. The limits count from the run's first step."""
    try:
        while isinstance(seen := world.look(run), Situation):
            ending = _over_budget(run, seen, max_steps, max_cost)
            if ending := ending or _step(run, world, seen, decider, writer, watch):
                seen = ending
                break
    except ServiceError as error:
        seen = Ending("error", str(error))
    if isinstance(seen, Waiting):
        run.pause()
    else:
        run.end(seen.works, ending=seen.ending, reason=seen.reason, shipped=seen.shipped)
    return seen


def _step(
    run: Run,
    world: World,
    situation: Situation,
    decider: Decider | None,
    writer: Writer | None,
    watch: Callable[[Turn], None] | None,
) -> Ending | None:
    offer = run.offer(situation.moves, situation.facts, stage=situation.stage)
    if not offer.moves:
        return Ending("stuck", "No move is open. " + " ".join(hold.reason for hold in offer.held.values()))
    choice = _choose(run, situation, offer, decider or LearnerDecider())
    pick = run.decide(
        offer, choice.probabilities, choice.by, confidence=choice.confidence, opinions=choice.opinions
    )
    turn, meter, started = Turn(run.n, offer, choice, pick), _Meter(writer, choice.usage), time.perf_counter()
    run.begin(pick.move)  # from here a kill leaves a step with no outcome
    if watch:
        watch(turn)
    try:
        result = world.perform(run, pick.move, meter)
    except WritingError as error:
        result = Result(str(error), outcome="broken")
    took = (time.perf_counter() - started) * 1000
    step = run.record(pick.move, duration_ms=took, **vars(result), **vars(meter.usage))
    if watch:
        watch(replace(turn, result=result, step=step))
    return None


def _choose(run: Run, situation: Situation, offer: Offer, decider: Decider) -> Choice:
    """A decider that refuses, or picks what was not offered, loses the step to the default one."""
    if len(offer.moves) == 1:
        return Choice({}, "host")
    choice = decider.decide(run, situation, offer)
    given = {move: p for move, p in choice.probabilities.items() if 0 <= p <= 1}
    top = max(given, key=given.__getitem__, default=None)
    if top in offer.moves:
        return replace(choice, probabilities=given)
    fault = f"{choice.by} chose {top!r}, which was not offered" if top else f"{choice.by} made no choice"
    default = LearnerDecider().decide(run, situation, offer)
    return replace(default, opinions={**choice.opinions, "decider_fault": fault}, usage=choice.usage)


def _over_budget(run: Run, situation: Situation, max_steps: int, max_cost: float | None) -> Ending | None:
    # Work that is done is not thrown away for want of the one step that hands it over.
    handing_over = situation.moves.keys() <= run.harness.record.moves.ends
    if run.n > max_steps + handing_over:
        return Ending("out of budget", f"It reached the limit of {counted(max_steps, 'step')}.")
    if max_cost is None or handing_over:
        return None
    if run.cost >= max_cost:
        return Ending("out of budget", f"It reached the limit of ${max_cost:g}.")
    return None


@dataclass
class _Meter:
    """The writer as a world sees it: its use is counted, and a reply that is of no use is an error."""

    writer: Writer | None
    usage: Usage

    def write(self, prompt: Prompt) -> Reply:
        if self.writer is None:
            raise ServiceError("This move needs a writer, and `play` was given none.")
        reply = self.writer.write(prompt)
        self.usage += reply.usage
        if reply.fault and not (reply.cut_off and prompt.takes_cut_off and reply.text.strip()):
            raise WritingError(reply.fault)
        return reply
