"""Follows a record, and turns its steps into labelled examples as soon as their labels are known."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple

from tablua.errors import RecordError
from tablua.learn import censoring, features, heads
from tablua.learn.features import Row
from tablua.learn.heads import STOP, WHOLE_RUN, Question, Seen
from tablua.record import Record, RunRow, reading
from tablua.record.text import digest

# For each file, the last outcome and the last ending taken in, by rowid.
Position = list[tuple[int, int]]

LOOKBACK = 300  # how much of a run is replayed on meeting it in the middle
_TRAILS = 256

_POSITION = "select (select max(rowid) from tablua_outcome), (select max(rowid) from tablua_run)"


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


def newest(record: Record, question: Question, until: Position, steps: int) -> Iterator[Example]:
    """The examples among the newest `steps` outcomes."""
    return Follower(record, question).between(rewound(until, steps), until)


def of_run(source: Record, task: str, question: Question) -> Iterator[Example]:
    trail = Trail(source, reading.run_row(source, task), question)
    yield from trail.read(WHOLE_RUN)
    if trail.run.ended:
        yield from trail.finish(trail.run.ending != "stopped")


def held_out(problem: str, share: float, salt: str = "") -> bool:
    """Whether a problem falls in the share kept from a fit. All of its runs go the same way."""
    return digest(f"{salt} {problem}") % 1000 < share * 1000


class Trail:
    """One run, read so far, with the steps whose labels wait for later ones."""

    def __init__(self, source: Record, run: RunRow, question: Question, first: int = 0) -> None:
        self.source, self.run, self.question = source, run, question
        self.history = reading.start(source, run)
        self.next = first
        self._rows: list[Row] = []
        self._seen: list[Seen] = []
        if first:  # the facts of the steps passed over still hold
            query = "select name, value, boolean from tablua_fact where task = ? and n < ? order by n"
            for name, value, boolean in source.db.rows(query, (run.task, first)):
                self.history.facts[name] = bool(value) if boolean else value

    def read(self, last: int, fresh: Container[int] | None = None) -> Iterator[Example]:
        """Reads up to step `last`, and yields the examples that the `fresh` steps complete."""
        history, (head, concrete), horizon = self.history, self.question, self.question.horizon
        steps = [s for s in reading.stored_steps(self.source, self.run.task, self.next) if s.n <= last]
        late = {stored.n: stored.late for stored in steps if stored.late}
        judged = dict(self.source.db.rows(_JUDGED, (self.run.task, self.next))) if head == "contrib" else None
        self.next = last + 1
        for step in reading.advance(history, steps):
            wanted = fresh is None or step.n in fresh
            if step.outcome in (None, "denied") or not (wanted or horizon):
                continue
            row = features.of_state(history)
            if head != STOP:
                row.update(features.of_call(history, step.call, concrete))
            if judged is not None:
                if step.n in judged:
                    yield Example(row, judged[step.n], self.run.problem, self.run.task, step.n)
                continue
            if step.n in late:
                step = step._replace(effects=step.effects | {keyword for keyword, _ in late[step.n]})
            self._rows.append(row)
            self._seen.append(Seen(step, head == "gain" and heads.advances(history, step)))
            if len(self._seen) > horizon:
                if wanted:
                    yield from self._example(0, None)
                del self._rows[0], self._seen[0]

    def finish(self, weight: float = 1.0) -> Iterator[Example]:
        """The examples that waited for the run's end. A `weight` of 0 says that it was cut short."""
        works = self.run.shipped if self.run.works is None else self.run.works
        for i in range(len(self._seen) if weight else 0):
            yield from self._example(i, works, weight)

    def _example(self, i: int, works: bool | None, weight: float = 1.0) -> Iterator[Example]:
        ahead = self._seen[i : i + heads.GAIN_STEPS]
        label = heads.label(self.question.head, ahead, works)
        if label is not None:
            yield Example(
                self._rows[i], float(label), self.run.problem, self.run.task, ahead[0].step.n, weight
            )


_JUDGED = "select n, avg(value) from tablua_label where task = ? and n >= ? and head = 'contrib' group by n"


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
            if self.question.horizon:
                query = "select task from tablua_run where rowid > ? and rowid <= ?"
                for (task,) in source.db.rows(query, (old[1], new[1])):
                    fresh.setdefault(task, set())
            weights = censoring.Weights(source)
            for task, steps in fresh.items():
                try:
                    yield from self._follow(i, task, steps, new[1], weights)
                except RecordError:  # one damaged run does not spoil the rest, as a closed file does
                    position(self.record)

    def _follow(
        self, i: int, task: str, fresh: set[int], endings: int, weights: censoring.Weights
    ) -> Iterator[Example]:
        source, horizon = self.record.sources[i], self.question.horizon
        query = "select 1 from tablua_run where task = ? and rowid <= ?"
        ended = horizon and source.db.value(query, (task, endings))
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
            trail = Trail(source, run, self.question, max(first - LOOKBACK, 0))
        elif ended:
            trail.run = reading.run_row(source, task)
        yield from trail.read(last, fresh)
        if ended:
            whole = horizon == WHOLE_RUN
            yield from trail.finish(weights.of(trail.run) if whole else trail.run.ending != "stopped")
        elif not trail.run.ended:
            self._trails[i, task] = trail
            if len(self._trails) > _TRAILS:
                del self._trails[next(iter(self._trails))]


def _holds(source: Record, run: RunRow) -> bool:
    """Whether this file has the run too, as a file does that has shared its runs."""
    if source.db.value("select 1 from tablua_task where uid = ?", (run.uid,)):
        return True
    return reading.exists(source, run.task) and reading.run_row(source, run.task).uid == run.uid
