"""Plays the same problems with one gate on and off, until the pairs give a verdict."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    wait,
)
from contextlib import closing, nullcontext
from dataclasses import replace
from itertools import islice, takewhile
from random import Random
from typing import Any, get_args

from tablua.errors import InputError
from tablua.gates import GateSource, load
from tablua.harness.gateset import switchable
from tablua.harness.steering import Mode
from tablua.measure import experiments
from tablua.measure.experiments import TIMEOUT, Stored
from tablua.measure.limits import Processes
from tablua.measure.pairs import MARGIN, Evidence, Experiment, checked_margin
from tablua.measure.playing import Finished, Gates, Job, Play, Setting, blank_copy, lost, play_one
from tablua.measure.problems import fingerprint, listed, named
from tablua.record import Record, checks
from tablua.record import open as open_record
from tablua.record.database import Source

MOST_CRASHES = 5  # pairs in a row in which both runs crashed

Results = Generator[tuple[Job, Finished], None, None]


class _Tally:
    """Records each pair as its second run finishes, and says when there is no call for more."""

    def __init__(self, record: Record, experiment: Stored, watch: Callable[[int], object] | None) -> None:
        self.record, self.experiment, self.watch = record, experiment, watch
        self.pairs = experiment.pairs(record)
        self.evidence = Evidence(experiment.margin)
        self.decided = False
        self.halted = ""  # why it cannot go on
        self._halves: dict[int, tuple[Job, Finished]] = {}
        self._crashes = 0
        self._look()

    @property
    def over(self) -> bool:
        return self.decided or bool(self.halted)

    def add(self, job: Job, finished: Finished) -> None:
        if job.pair not in self._halves:
            self._halves[job.pair] = job, finished
            return
        runs = [self._halves.pop(job.pair), (job, finished)]
        pair = self.pairs[job.pair] = experiments.keep_pair(self.record, self.experiment, runs)
        self._crashes = self._crashes + 1 if pair.on.error and pair.off.error else 0
        if self._crashes == MOST_CRASHES:
            self.halted = (
                f"Both runs crashed in {MOST_CRASHES} pairs in a row, the last with: {pair.on.error}"
            )
        self._look()

    def _look(self) -> None:
        if experiments.take_in(self.evidence, self.pairs):
            self.decided = self.evidence.decide() is not None
        if self.watch:
            self.watch(len(self.pairs))


def ab_test(
    record: Source | Record,
    gates: GateSource = "general",
    *,
    gate: str,
    play: Play,
    problems: Iterable[Any] | None = None,
    margin: float = MARGIN,
    max_pairs: int = 1000,
    executor: Executor | None = None,
    in_flight: int = 64,
    timeout: float = TIMEOUT,
    restart: bool = False,
    seed: int = 0,
    changes: Iterable[str] | None = None,
    waits: Iterable[str] | None = None,
    ends: Iterable[str] | None = None,
    mode: str = "evidence",
    watch: Callable[[int], object] | None = None,
) -> Experiment:
    """Tests whether `gate` can go. `play(run, problem)` plays one run and ends it with `works=`.

    Calling it again goes on from the pairs in the record, unless told to `restart`. With no `problems`, they
    are the numbers from 0. `executor` is given at most `in_flight` runs at a time, and a run `timeout`
    seconds. `watch` is told how many pairs have finished.
    """
    loaded = Gates(load(gates))
    tried, margin = switchable(loaded, gate), checked_margin(margin)
    _check(play, executor, timeout, mode, max_pairs=max_pairs, in_flight=in_flight)
    given = None if problems is None else listed(problems)
    if isinstance(executor, ProcessPoolExecutor | Processes):
        _require_sendable("play", play, "define it at the top of a module")
        _require_sendable("a problem", given, "give plain values, and build the rest inside play")
    with nullcontext(record) if isinstance(record, Record) else open_record(record) as opened:
        opened.declare(changes=changes, waits=waits, ends=ends)
        experiment = experiments.begin(
            opened, tried, fingerprint(given), _name_of(play), margin, seed, restart
        )
        setting = Setting(play, loaded, gate, blank_copy(opened), mode, timeout)
        tally = _Tally(opened, experiment, watch)
        planned = (job for job in _jobs(experiment, gate, given, max_pairs) if job.pair not in tally.pairs)
        jobs = takewhile(lambda _: not tally.over, planned)
        if executor:
            results = _in_parallel(executor, setting, jobs, in_flight, tally)
        else:
            results = ((job, play_one(setting, job)) for job in jobs)
        with closing(results):
            for job, finished in results:
                tally.add(job, finished)

    experiments.require_unchanged(tried)
    result = tally.evidence.experiment(gate)
    if tally.halted and not tally.decided:
        why = f"{tally.halted.rstrip('.')}. Finished pairs are kept; mend that, and run it again to go on."
        return replace(result, why=why, halted=True)
    if tally.decided and result.verdict == "undecided":
        return replace(result, why=f"{result.why} After a change to the agent, use --restart (restart=True).")
    return result


def _in_parallel(
    executor: Executor, setting: Setting, jobs: Iterator[Job], most: int, tally: _Tally
) -> Results:
    """Runs as they finish. Once it is over, those not yet begun are called off and the rest waited for."""
    running: dict[Future[Finished], Job] = {}
    patience = 2 * setting.timeout + 60
    try:
        while True:
            for job in islice(jobs, most - len(running)):
                running[executor.submit(play_one, setting, job)] = job
            if tally.over:
                running = {future: job for future, job in running.items() if not future.cancel()}
            if not running:
                return
            # In slices, since `wait` does not notice a future that was cancelled under it.
            for _ in range(int(patience)):
                wait(running, 1, FIRST_COMPLETED)
                if done := [future for future in running if future.done()]:
                    break
            else:
                raise TimeoutError(f"no run came back in {patience:g} s")
            for future in sorted(done, key=_broke):
                job, error = running.pop(future), future.exception()
                crashed = isinstance(error, Exception) and not isinstance(error, BrokenExecutor)
                yield job, lost(job, error) if error and crashed else future.result()
    except (BrokenExecutor, CancelledError, TimeoutError) as error:
        # Which run is to blame is unknown, so none is counted. All are played again on resuming.
        tally.halted = f"The executor stopped working ({str(error).rstrip('.') or 'its runs were cancelled'})"
    finally:
        for future in running:
            future.cancel()


def _broke(future: Future[Finished]) -> bool:
    return future.cancelled() or isinstance(future.exception(), BrokenExecutor)


def _jobs(experiment: Stored, gate: str, problems: Sequence[Any] | None, max_pairs: int) -> Iterator[Job]:
    """Every problem once, in random order, before any again: a list sorted by kind must not end it early."""
    random = Random(f"{experiment.id} {experiment.seed}")
    order: list[int] = []
    for pair in range(1, max_pairs + 1):
        order = order or (random.sample(range(len(problems)), len(problems)) if problems else [pair - 1])
        index = order.pop()
        problem = problems[index] if problems else index
        for arm in random.sample(("on", "off"), 2):
            yield Job(pair, arm, f"{gate}-ab{experiment.id}-{pair}-{arm}", named(problem, index), problem)


def _name_of(play: Play) -> str:
    function = getattr(play, "func", play)  # of a partial
    name = getattr(function, "__qualname__", type(function).__qualname__)
    return f"{getattr(function, '__module__', '')}:{name}"


def _check(play: Play, executor: Executor | None, timeout: float, mode: str, **counts: int) -> None:
    if not callable(play):
        checks.refuse("play", play, "give a function of (run, problem) that plays the run and ends it")
    if executor is not None and not isinstance(executor, Executor):
        checks.refuse(
            "executor", executor, "give a concurrent.futures.Executor, such as client.get_executor()"
        )
    if not 0 < (checks.number("timeout", timeout) or 0) <= 1e7:
        checks.refuse("timeout", timeout, "give the seconds that one run may take")
    checks.one_of("mode", mode, get_args(Mode))
    for name, value in counts.items():
        if checks.integer(name, value, 1) is None:
            checks.refuse(name, value, "give a whole number from 1 up")


def _require_sendable(what: str, value: object, remedy: str) -> None:
    """Or else runs that never began would be recorded, and counted for good, as the agent's crashes."""
    try:
        pickle.dumps(value)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"{what} cannot be sent to another process ({error}); {remedy}, or use threads"
        ) from error
