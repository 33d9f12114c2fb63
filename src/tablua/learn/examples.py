"""Follows a record, and turns its steps into labelled examples as soon as their labels are known."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from tablua.errors import RecordError
from tablua.learn import censoring, features, heads
from tablua.learn.features import Row
from tablua.learn.heads import GAIN_STEPS, STOP, WHOLE_RUN, Question, Seen
from tablua.record import Record, RunRow, reading

# For each file, the last outcome and the last ending taken in, by rowid.
Position = list[tuple[int, int]]

LOOKBACK = 300  # how much of a run is replayed on meeting it in the middle
_TRAILS = 256
_STAGE = 50
_SHIP_WEIGHT = 0.1  # a run's steps share one ending, so each is far less than a fresh piece of evidence

_POSITION = "select (select max(rowid) from tablua_outcome), (select max(rowid) from tablua_run)"
# A run counts as ended once its ending and all of its outcomes are within the position.
_ENDED = """
select task from tablua_run r where rowid <= :ending
and not exists (select 1 from tablua_outcome o where o.task = r.task and +o.rowid > :outcome)
"""
_JUDGED = "select n, avg(value) from tablua_label where task = ? and n >= ? and head = 'contrib' group by n"


class Example(NamedTuple):
    row: Row
    label: float
    problem: str = ""
    task: str = ""
    n: int = 0
    weight: float = 1.0


def position(record: Record) -> Position:
    rows = [source.db.rows(_POSITION)[0] for source in record.sources]
    return [(outcome or 0, ending or 0) for outcome, ending in rows]


def outcomes(at: Position) -> int:
    return sum([outcome for outcome, _ in at])


def rewound(at: Position, steps: int) -> Position:
    """The position `steps` outcomes earlier. Each file gets an equal share, or what smaller ones leave."""
    since = list(at)
    for done, i in enumerate(sorted(range(len(at)), key=lambda i: at[i])):
        share = min(at[i][0], steps // (len(at) - done))
        since[i] = (at[i][0] - share, at[i][1])
        steps -= share
    return since


def stages(since: Position, until: Position, size: int = _STAGE) -> Iterator[Position]:
    """Positions that lead to `until`, no more than `size` outcomes apart in any file."""
    while since != until:
        since = [(min(old + size, new), ending) for (old, _), (new, ending) in zip(since, until, strict=True)]
        yield since


def newest(
    record: Record, question: Question, until: Position, steps: int, size: int = 10_000
) -> Iterator[Example]:
    """The examples among the newest `steps` outcomes, read `size` at a time."""
    follower, since = Follower(record, question), rewound(until, steps)
    for stage in stages(since, until, size):
        yield from follower.between(since, stage)
        since = stage


class Trail:
    """One run, read so far. `seen` holds its steps, for as long as their labels may need them."""

    def __init__(self, source: Record, run: RunRow, concrete: bool = False, first: int = 0) -> None:
        self.source, self.run, self.concrete = source, run, concrete
        self.history = reading.start(source, run)
        self.next = first
        self.seen: list[Seen] = []
        if first:  # the facts of the steps passed over still hold
            query = "select name, value, boolean from tablua_fact where task = ? and n < ? order by n"
            for name, value, boolean in source.db.rows(query, (run.task, first)):
                self.history.facts[name] = bool(value) if boolean else value

    def read(self, last: int = WHOLE_RUN, since: int = 0) -> None:
        """Reads up to step `last`. Steps before `since` only go into the history."""
        history = self.history
        steps = reading.stored_steps(self.source, self.run.task, self.next, last)
        late = {stored.n: {keyword for keyword, _ in stored.late} for stored in steps if stored.late}
        self.next = last + 1
        for step in reading.advance(history, steps):
            if step.n >= since and step.outcome not in (None, "denied"):
                state, call = features.of_state(history), features.of_call(history, step.call, self.concrete)
                effects = step.effects | late[step.n] if step.n in late else step.effects
                self.seen.append(Seen(step, state, state | call, effects, heads.advance(history, step)))

    def settled(self, question: Question, fresh: Container[int] | None = None) -> Iterator[Example]:
        """The examples whose labels the steps read, or the `fresh` ones among them, have settled."""
        seen, horizon = self.seen, question.horizon
        due = [i - horizon for i in range(horizon, len(seen)) if fresh is None or seen[i].step.n in fresh]
        return self._examples(question.head, due, None, 1.0)

    def final(self, question: Question, weights: censoring.Weights) -> Iterator[Example]:
        """The examples that waited for the run's end."""
        run, count = self.run, len(self.seen)
        weight = weights.of(run) if question.horizon == WHOLE_RUN else float(run.ending != "stopped")
        if question.head == "ship":
            weight *= _SHIP_WEIGHT
        due = range(max(count - question.horizon, 0), count) if run.ended and weight else ()
        return self._examples(question.head, due, run.shipped if run.works is None else run.works, weight)

    def _examples(
        self, head: str, due: Iterable[int], works: bool | None, weight: float
    ) -> Iterator[Example]:
        run, seen = self.run, self.seen
        judged = (
            dict(self.source.db.rows(_JUDGED, (run.task, seen[0].step.n)))
            if seen and head == "contrib"
            else {}
        )
        for i in due:
            n = seen[i].step.n
            label = judged.get(n) if head == "contrib" else heads.label(head, seen[i : i + GAIN_STEPS], works)
            if label is not None:
                row = seen[i].state if head == STOP else seen[i].row
                yield Example(row, float(label), run.problem, run.task, n, weight)


def of_run(trail: Trail, question: Question, weights: censoring.Weights) -> list[Example]:
    """Every example of a run that has been read to its end."""
    return [*trail.settled(question), *trail.final(question, weights)]


class Follower:
    """Reads only what is new, whoever wrote it, by keeping the histories of the runs under way."""

    def __init__(self, record: Record, question: Question) -> None:
        self.record, self.question = record, question
        self._trails: dict[tuple[int, str], Trail] = {}

    def between(self, since: Position, until: Position) -> Iterator[Example]:
        for i, (source, old, new) in enumerate(zip(self.record.sources, since, until, strict=True)):
            fresh: dict[str, set[int]] = {}
            query = "select task, n from tablua_outcome where rowid > ? and rowid <= ?"
            for task, n in source.db.rows(query, (old[0], new[0])):
                fresh.setdefault(task, set()).add(n)
            reached = {"outcome": new[0], "ending": new[1]}
            if self.question.horizon and new[1] > old[1]:
                for (task,) in source.db.rows(f"{_ENDED} and rowid > :since", reached | {"since": old[1]}):
                    fresh.setdefault(task, set())
            weights = censoring.Weights(source)
            for task, steps in fresh.items():
                try:
                    yield from self._follow(i, task, steps, reached, weights)
                except RecordError:  # one damaged run does not spoil the rest, as a closed file does
                    position(self.record)

    def _follow(
        self, i: int, task: str, fresh: set[int], reached: dict[str, int], weights: censoring.Weights
    ) -> Iterator[Example]:
        source, horizon = self.record.sources[i], self.question.horizon
        ended = horizon and source.db.value(f"{_ENDED} and task = :task", {**reached, "task": task})
        if horizon == WHOLE_RUN and not ended:
            return
        last = source.db.value("select max(n) from tablua_outcome where task = ?", (task,)) if ended else None
        last = last or max(fresh, default=0)
        first = min(fresh, default=last + 1)

        trail = self._trails.pop((i, task), None)
        if trail is None or trail.next > first:
            run = reading.run_row(source, task)
            if any(_holds(earlier, run) for earlier in self.record.sources[:i]):
                return
            trail = Trail(source, run, self.question.concrete, max(first - LOOKBACK, 0))
        elif ended:
            trail.run = reading.run_row(source, task)
        # A denied step has no label, so with a horizon the steps that wait may lie further back.
        trail.read(last, 0 if horizon else first)
        yield from trail.settled(self.question, fresh)
        if ended:
            yield from trail.final(self.question, weights)
        else:
            del trail.seen[: max(len(trail.seen) - horizon, 0)]
            self._trails[i, task] = trail
            if len(self._trails) > _TRAILS:
                del self._trails[next(iter(self._trails))]


def _holds(source: Record, run: RunRow) -> bool:
    """Whether this file has the run too, as a file does that has shared its runs."""
    if source.db.value("select 1 from tablua_task where uid = ?", (run.uid,)):
        return True
    return reading.exists(source, run.task) and reading.run_row(source, run.task).uid == run.uid
