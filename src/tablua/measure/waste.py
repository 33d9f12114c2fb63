"""Where steps and money go, which loops take them, and how each move fares in each situation."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal, NamedTuple, TypeVar

from tablua.record import Record, reading, views
from tablua.record.rows import Ending
from tablua.record.views import RunSummary

K = TypeVar("K")
Went = Literal["progress", "repeated", "broken", "idle", "refused", "cut_off"]
LoopKind = Literal["repeat", "failure"]
_Cell = tuple[str, str | int, Went, bool | None]  # a move, its situation, how it went, and if more passed

MOST_STALLS = 4  # stands for that many or more
LOOP_MOVES = 3

_WASTED = ("repeated", "broken", "idle")
# The row calls write no `tablua_step`, so for them the outcome and the stalls stand in for its columns.
_STEPS = f"""
select o.n, o.verb, coalesce(s.stage, ''), min(coalesce(s.stalls, 0), {MOST_STALLS}),
  case when o.outcome = 'denied' then 'refused' when o.progress then 'progress'
    when coalesce(not x.new, o.outcome = 'no_effect') then 'repeated'
    when o.outcome in ('complete', 'no_effect') then 'idle' else 'broken' end,
  o.passed > s.passed, coalesce(x.rounds, s.stalls, 0) >= 2, x.waiting, coalesce(x.error, ''), x.cost
from tablua_outcome o left join tablua_state s using (task, n) left join tablua_step x using (task, n)
where o.task = ? order by o.n
"""
_CMD = "select substr(cmd, 1, 200) from tablua_action where task = ? and n = ? order by i limit 1"


@dataclass(frozen=True)
class Spend:
    """What some runs took. A wasted step was made and made no progress, as in a replay."""

    runs: int
    worked: int
    failed: int
    steps: int
    wasted: int
    went: dict[Went, int]  # the steps, by how each went
    cost: float | None
    wasted_cost: float | None  # None unless steps have costs of their own
    endings: dict[Ending | None, int]

    @property
    def unknown(self) -> int:
        """The runs that are not known to have worked or failed."""
        return self.runs - self.worked - self.failed


class Ended(NamedTuple):
    ending: Ending | None
    works: bool | None
    spend: Spend


class Stretch(NamedTuple):
    """Steps in a row of one run, from step `n`. `cmd` is the start of the first one's call."""

    task: str
    n: int
    steps: int
    cmd: str


@dataclass(frozen=True)
class Loop:
    """Stretches of two or more steps with the same moves and error.

    In a "repeat" each step is a call and result that the run had seen. In a "failure" some calls are new, but
    were made after two changes had left the same failure.
    """

    kind: LoopKind
    moves: tuple[str, ...]  # empty for the stretches of more than `LOOP_MOVES`, which are seldom alike
    error: str
    times: int
    runs: int
    steps: int
    cost: float | None
    longest: Stretch


class Fared(NamedTuple):
    """How one move went in one situation: a stage, or a number of stalls."""

    move: str
    situation: str | int
    steps: int
    progressed: int
    more_passing: int


@dataclass(frozen=True)
class Waste:
    """Each list has the rows with the most steps first."""

    total: Spend
    by_success: dict[bool | None, Spend]
    by_ending: list[Ended]
    by_agent: dict[str, Spend]
    loops: list[Loop]
    by_stage: list[Fared]
    by_stalls: list[Fared]


class _Step(NamedTuple):
    n: int
    move: str
    stage: str
    stalls: int
    went: Went
    more_passing: bool | None
    same_failure: bool
    waiting: bool | None
    error: str
    cost: float | None


@dataclass
class _Tally:
    """Of runs with the same agent, ending and success."""

    run: RunSummary
    runs: int = 0
    steps: int = 0
    went: Counter[Went] = field(default_factory=Counter)
    cost: float | None = None
    wasted_cost: float | None = None

    def add(self, run: RunSummary, steps: Sequence[_Step]) -> None:
        self.runs += 1
        self.steps += run.steps
        self.went.update([step.went for step in steps])
        self.went["cut_off"] += run.steps - len(steps)
        self.cost = _sum([self.cost, run.cost])
        wasted = [step.cost * (step.went in _WASTED) for step in steps if step.cost is not None]
        self.wasted_cost = _sum([self.wasted_cost, *wasted])


def waste(record: Record) -> Waste:
    """Reads every run of the record once."""
    tallies: dict[object, _Tally] = {}
    loops: dict[object, tuple[Loop, str]] = {}
    counts: Counter[tuple[str, str, int, Went, bool | None]] = Counter()
    for source, row in reading.runs(record):
        run = views.summary(source, row)
        steps = list(map(_Step._make, source.db.rows(_STEPS, (run.task,))))
        tallies.setdefault((run.agent, run.ending, run.works), _Tally(run)).add(run, steps)
        made = [step for step in steps if step.went != "refused"]
        counts.update([(s.move, s.stage, s.stalls, s.went, s.more_passing) for s in made])
        for loop in _loops(source, run.task, made):
            key = (loop.kind, frozenset(loop.moves), loop.error)
            loops[key] = (_joined(*loops[key], loop) if key in loops else loop), run.task

    def by(key: Callable[[RunSummary], K]) -> dict[K, Spend]:
        groups = defaultdict(list)
        for tally in tallies.values():
            groups[key(tally.run)].append(tally)
        spends = [(name, _spend(group)) for name, group in groups.items()]
        return dict(sorted(spends, key=lambda found: -found[1].steps))

    by_stage, by_stalls = Counter[_Cell](), Counter[_Cell]()
    for (move, stage, stalls, went, more_passing), n in counts.items():
        by_stage[move, stage, went, more_passing] += n
        by_stalls[move, stalls, went, more_passing] += n
    return Waste(
        total=_spend(list(tallies.values())),
        by_success=by(lambda run: run.works),
        by_ending=[Ended(*key, spend) for key, spend in by(lambda run: (run.ending, run.works)).items()],
        by_agent=by(lambda run: run.agent),
        loops=sorted((loop for loop, _ in loops.values()), key=lambda loop: -loop.steps),
        by_stage=_fared(by_stage),
        by_stalls=_fared(by_stalls),
    )


def _spend(tallies: Sequence[_Tally]) -> Spend:
    went = sum((tally.went for tally in tallies), Counter[Went]())
    endings = sum((Counter({tally.run.ending: tally.runs}) for tally in tallies), Counter[Ending | None]())
    return Spend(
        runs=endings.total(),
        worked=sum(tally.runs for tally in tallies if tally.run.works),
        failed=sum(tally.runs for tally in tallies if tally.run.works is False),
        steps=sum(tally.steps for tally in tallies),
        wasted=sum(steps for how, steps in went.items() if how in _WASTED),
        went=dict(went),
        cost=_sum(tally.cost for tally in tallies),
        wasted_cost=_sum(tally.wasted_cost for tally in tallies),
        endings=dict(endings.most_common()),
    )


def _loops(record: Record, task: str, made: Sequence[_Step]) -> Iterator[Loop]:
    """A loop for each stretch of one run. Polling is no loop, and does not interrupt one."""

    def circles(step: _Step) -> bool:
        return step.went == "repeated" or (step.same_failure and not step.more_passing)

    for circling, group in groupby((step for step in made if not step.waiting), circles):
        if circling and len(steps := list(group)) > 1:
            errors = Counter(step.error for step in steps if step.error)
            moves = tuple(dict.fromkeys(step.move for step in steps))
            yield Loop(
                kind="repeat" if all(step.went == "repeated" for step in steps) else "failure",
                moves=moves if len(moves) <= LOOP_MOVES else (),
                error=errors.most_common(1)[0][0] if errors else "",
                times=1,
                runs=1,
                steps=len(steps),
                cost=_sum(step.cost for step in steps),
                longest=Stretch(
                    task, steps[0].n, len(steps), record.db.value(_CMD, (task, steps[0].n)) or ""
                ),
            )


def _joined(loop: Loop, last_task: str, more: Loop) -> Loop:
    shown = more if more.longest.steps > loop.longest.steps else loop
    return replace(
        shown,
        times=loop.times + 1,
        runs=loop.runs + (more.longest.task != last_task),
        steps=loop.steps + more.steps,
        cost=_sum([loop.cost, more.cost]),
    )


def _fared(counts: Counter[_Cell]) -> list[Fared]:
    cells: defaultdict[tuple[str, str | int], Counter[str]] = defaultdict(Counter)
    for (move, situation, went, more_passing), n in counts.items():
        cells[move, situation].update(
            steps=n, progressed=n * (went == "progress"), more=n * bool(more_passing)
        )
    rows = [Fared(*key, cell["steps"], cell["progressed"], cell["more"]) for key, cell in cells.items()]
    return sorted(rows, key=lambda row: -row.steps)


def _sum(costs: Iterable[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return sum(known) if known else None
