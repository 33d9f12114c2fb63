"""After a run, a decider's judgement of which steps mattered. It trains the `contrib` head, and no other."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from tablua.agent.deciders import steps_so_far
from tablua.agent.protocols import Usage

if TYPE_CHECKING:
    from tablua.harness import Run

_MOST_STEPS = 60  # which fit, with their texts, in Jev's 32k tokens


class Judge(Protocol):
    @property
    def name(self) -> str: ...

    def hindsight(self, story: Mapping[str, Any], steps: Sequence[int]) -> tuple[dict[int, float], Usage]: ...


def label_steps(run: Run, judge: Judge) -> tuple[dict[int, float], Usage]:
    """Writes and returns the probability that each step contributed, with what the call took."""
    record, steps = run.harness.record, steps_so_far(run, _MOST_STEPS)
    if not steps:
        return {}, Usage()
    ((ending, reason),) = record.db.rows("select ending, reason from tablua_run where task = ?", (run.task,))
    labels, usage = judge.hindsight(
        {"ending": f"{ending}: {reason}", "steps": steps}, [s["step"] for s in steps]
    )
    for n, p in labels.items():
        record.label(run.task, n, "contrib", p, judge.name)
    return labels, usage
