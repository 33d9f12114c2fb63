"""What gates would have held in the recorded runs, by the same code that holds live calls."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tablua.gates import Gate, GateSource, load
from tablua.measure.steps import brought_news
from tablua.record import Record, RunRow, Step, reading

Runs = Iterable[tuple[Record, RunRow]]

TOGETHER = "(together)"
EXAMPLES = 3


class Example(NamedTuple):
    """A step that would have been held: open it with `tablua show TASK --db FILE`."""

    task: str
    n: int
    move: str
    new: bool
    works: bool | None
    file: str


@dataclass(frozen=True)
class Replay:
    """Each run is replayed as it went, so later steps count even though a hold would have changed them."""

    gate: str
    steps: int  # that it would have held
    wasted: int  # of those, with no progress
    progressed: int
    repeats: int  # of those, with a call and result that the run had already seen
    cost: float | None  # of the held steps, where the record has costs
    runs: int  # in which it would have held a step
    successes: int  # of those runs, the ones that worked
    harmed: int  # of those successes, the ones where a held call brought a new result
    refused: int  # steps that were denied at the time, so that nothing is known of them
    all_steps: int
    all_repeats: int
    all_runs: int
    all_successes: int
    harms: tuple[Example, ...]  # the steps to look at before enforcing it
    examples: tuple[Example, ...]  # of wasted steps


class _Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.cost = 0.0
        self.harms: list[Example] = []
        self.examples: list[Example] = []

    def add(self, source: Record, run: RunRow, held: list[Step]) -> None:
        made = [step for step in held if step.outcome != "denied"]
        wasted = [step for step in made if not step.progress]
        news = [
            step for step in made if brought_news(step.new, step.call.key is not None, bool(step.progress))
        ]
        harms = news if run.works else []
        self.cost += sum(step.result.cost or 0 for step in made)
        self.counts.update(
            steps=len(made),
            wasted=len(wasted),
            progressed=len(made) - len(wasted),
            repeats=sum(not step.new for step in made),
            runs=bool(made),
            successes=bool(made and run.works),
            harmed=bool(harms),
            refused=len(held) - len(made),
        )
        for kept, steps in ((self.harms, harms), (self.examples, wasted)):
            if steps and len(kept) < EXAMPLES:
                kept.append(
                    Example(run.task, steps[0].n, steps[0].move, steps[0].new, run.works, source.db.name)
                )


def replay(
    record: Record,
    gates: GateSource = "general",
    *,
    together: bool = False,
    track: Callable[[Runs], Runs] = iter,
) -> list[Replay]:
    """A row for each gate, as if it were enforced. `together` adds one for all of them at once.

    `track` wraps the runs as they are read, for a progress bar.
    """
    loaded = load(gates)
    tallies = {gate.name: _Tally() for gate in loaded} | ({TOGETHER: _Tally()} if together else {})
    totals: Counter[str] = Counter()
    costed = False
    for source, run in track(reading.runs(record)):
        made, held = _replayed(source, run, loaded)
        costed = costed or any(step.result.cost is not None for step in made)
        repeats = sum(not step.new for step in made)
        totals.update(all_steps=len(made), all_repeats=repeats, all_runs=1, all_successes=bool(run.works))
        if together and held:
            held[TOGETHER] = list({step.n: step for steps in held.values() for step in steps}.values())
        for name, steps in held.items():
            tallies[name].add(source, run, steps)
    counted = [name for name, kind in Replay.__annotations__.items() if kind == "int"]
    return [
        Replay(
            gate=name,
            cost=tally.cost if costed else None,
            harms=tuple(tally.harms),
            examples=tuple(tally.examples),
            **{field: int(tally.counts[field] + totals[field]) for field in counted},
        )
        for name, tally in tallies.items()
    ]


def _replayed(
    source: Record, run: RunRow, gates: tuple[Gate, ...]
) -> tuple[list[Step], dict[str, list[Step]]]:
    """The steps that a run made, and those that each gate would have held."""
    made: list[Step] = []
    held: dict[str, list[Step]] = {}
    for history, step in reading.replay(source, run):
        if step.outcome is None:
            continue
        if step.outcome != "denied":
            made.append(step)
        for gate in gates:
            if gate.holds(history, step.call):
                held.setdefault(gate.name, []).append(step)
    return made, held
