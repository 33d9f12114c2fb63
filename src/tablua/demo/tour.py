"""The tour that `tablua demo` gives: each part is played, and then yielded as typed rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from tablua import measure
from tablua.demo import arms, bugs
from tablua.demo.repairing import GATES, TRIAL, play
from tablua.demo.world import change
from tablua.errors import InputError
from tablua.learn import Learner
from tablua.record import Record, views

# Wraps a part's work for a progress bar: its items, its name, and how many there are.
Track = Callable[[Iterable[Any], str, int], Iterable[Any]]

_SAMPLE = """
select task from tablua_run left join tablua_hold using (task)
group by task
order by works desc, steps > 16, count(distinct iif(kind = 'withheld', gate, null)) desc, abs(steps - 9), task
"""
_HOLDS = """
select gate, count(*) from (select distinct gate, task, n from tablua_hold where kind = 'withheld') group by 1
"""


class Files(NamedTuple):
    record: Path
    gates: Path
    report: Path


@dataclass(frozen=True)
class Practice:
    runs: int
    functions: int
    steps: int
    held: dict[str, int]  # the steps at which each gate kept a move back
    sample: views.RunDetail  # a repair that fits on a screen, and met the most gates
    bug: str


@dataclass(frozen=True)
class Learned:
    """Each head's ranking of the moves for the sample's second step."""

    task: str
    progress: dict[str, float]
    gain: dict[str, float]


@dataclass(frozen=True)
class Contest:
    functions: int
    arms: list[arms.Arm]


@dataclass(frozen=True)
class Audited:
    claims: list[measure.Audit]


Part = Practice | Learned | Contest | Audited | measure.Experiment


def claim_files(wanted: str) -> Files:
    """Makes the record and a copy of the gates, under the first name that no file has: demo, demo-2 and so on."""
    first = Path(wanted)
    misnamed = first.name in ("", ":memory:") or first.suffix in (".feature", ".html")
    if misnamed or first.is_dir() or not first.parent.is_dir():
        raise InputError(f"the record cannot be {wanted!r}; name a .sqlite file in a folder that exists")
    for number in count(1):
        record = first if number == 1 else first.with_stem(f"{first.stem}-{number}")
        files = Files(record, record.with_suffix(".feature"), record.with_suffix(".html"))
        if not any(path.exists() or path.is_symlink() for path in (*files, Path(f"{record}-wal"))):
            try:
                record.touch(exist_ok=False)
            except FileExistsError:  # another demo has just taken it
                continue
            break
    files.gates.write_text(GATES, "utf-8")
    return files


def tour(record: Record, size: int, seed: int, track: Track) -> Iterator[Part]:
    """`size` is the number of problems in the contest. It practises on twice as many, and plays as many pairs."""
    seen, unseen = bugs.split(seed)
    names = bugs.names(seen, 2 * size, seed)
    list(track(arms.practise(record, names, seed), "Practising", len(names)))
    practice = _practice(record, len(names), min(len(names), len(seen)))
    yield practice
    yield _learned(record, practice.sample)

    rounds = track(arms.compete(record, bugs.names(unseen, size, seed)), "Competing", size)
    yield Contest(min(size, len(unseen)), arms.compare([run for played in rounds for run in played]))

    yield Audited(measure.audit(record, GATES))
    yield _trial(record, size, seed, track)


def _practice(record: Record, runs: int, functions: int) -> Practice:
    sample = views.detail(record, record.db.value(_SAMPLE))
    problem = bugs.broken(sample.run.problem)
    bug = change(bugs.working()[problem.function].source, problem.source)
    steps = record.db.value("select count(*) from tablua_outcome")
    return Practice(runs, functions, steps, dict(record.db.rows(_HOLDS)), sample, bug)


def _learned(record: Record, sample: views.RunDetail) -> Learned:
    task, moves = sample.run.task, list(sample.steps[1].candidates)
    with Learner(record, deferred=True) as learner:
        progress, gain = (learner.rank(moves, task=task, n=2, head=head, log=False) for head in arms.HEADS)
    return Learned(task, dict(iter(progress)), dict(iter(gain)))


def _trial(record: Record, pairs: int, seed: int, track: Track) -> measure.Experiment:
    # `watch` is called once at the start and once for each pair, and moves the bar on by taking an item.
    ticks = iter(track(range(pairs + 1), "Trying a gate", pairs))
    result = measure.ab_test(
        record,
        GATES,
        gate=TRIAL,
        play=play,
        problems=bugs.problems(),
        max_pairs=pairs,
        seed=seed,
        mode="off",
        watch=lambda _: next(ticks, None),
    )
    list(ticks)
    for task, arm in record.db.rows("select task, arm from tablua_arm"):
        arms.label(record, task, f"{TRIAL} {arm}")
    return result
