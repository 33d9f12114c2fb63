"""Runs a problem's cases against a version of its source, in a child process that may die without harm."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Self

from tablua.demo.cases import Problem
from tablua.demo.worker import HANG, Job, Tried, patience, serve

Results = tuple[Tried, ...]

_CRASHED = Tried("crash", "ran out of time or memory, or crashed")


def passed(results: Iterable[Tried]) -> int:
    return sum(not tried.symptom for tried in results)


class Tester:
    """The child is forked, so cases may hold anything: lambdas, linked nodes, instances of local classes."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._child: tuple[int, Connection] | None = None

    def test(self, source: str) -> Results:
        """Every case, to its end or its limit."""
        cases = range(len(self.problem.cases))
        answers = self._ask(Job(source, cases, len(cases), self.problem.timeout, counting=True))
        for i in cases:
            answers[i] = answers.get(i) or self._one(source, i, counting=True)
            if answers[i].symptom == HANG and not self.problem.short:
                answers[i] = self._one(source, i, counting=False)._replace(lines=answers[i].lines)
        return tuple(answers[i] for i in cases)

    def passing(self, sources: Sequence[str], to_beat: Results) -> Iterator[int]:
        """How many cases each source passes. Counting stops as soon as that cannot be more than in `to_beat`."""
        order = sorted(range(len(to_beat)), key=lambda i: not to_beat[i].symptom)
        hung = [i for i in order if to_beat[i].symptom in (HANG, _CRASHED.symptom)]
        spare, timeout = len(to_beat) - passed(to_beat) - 1, self.problem.timeout
        jobs = [Job(source, order, spare, timeout, counting=True) for source in sources]
        for source, answers in zip(sources, self._ask_all(jobs), strict=True):
            failed = [i for i, tried in answers.items() if tried.symptom]
            # Only a version with no wrong answer is worth a wait, and one that hangs as before only a short one.
            if failed and not self.problem.short and all(answers[i].symptom == HANG for i in failed):
                seconds = timeout / 20 if failed == hung else timeout
                answers.update(self._ask(Job(source, failed, 0, seconds, counting=False)))
            yield passed(answers.values())

    def close(self) -> None:
        if self._child:
            (pid, pipe), self._child = self._child, None
            pipe.close()
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _one(self, source: str, case: int, counting: bool) -> Tried:
        return self._ask(Job(source, [case], 0, self.problem.timeout, counting)).get(case, _CRASHED)

    def _ask(self, job: Job) -> dict[int, Tried]:
        return self._ask_all([job])[0]

    def _ask_all(self, jobs: Sequence[Job]) -> list[dict[int, Tried]]:
        """A job that is the end of the child gets no answers, and a new child takes the rest."""
        done: list[dict[int, Tried]] = []
        while len(done) < len(jobs):
            _, pipe = self._child = self._child or self._fork()
            with suppress(EOFError, OSError):
                pipe.send(jobs[len(done) :])
                while len(done) < len(jobs) and pipe.poll(patience(jobs[len(done)])):
                    done.append(pipe.recv())
            if len(done) < len(jobs):
                self.close()
                done.append({})
        return done

    def _fork(self) -> tuple[int, Connection]:
        ours, theirs = Pipe()
        if pid := os.fork():
            theirs.close()
            return pid, ours
        try:
            ours.close()
            serve(self.problem, theirs)
        finally:
            os._exit(0)
