"""Runs a problem's cases against a version of its source, in a child process that may die without harm."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterable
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

    def passing(self, source: str, to_beat: Results) -> int:
        """How many cases pass. It stops counting as soon as that cannot be more than in `to_beat`."""
        order, timeout = (
            sorted(range(len(to_beat)), key=lambda i: not to_beat[i].symptom),
            self.problem.timeout,
        )
        answers = self._ask(Job(source, order, len(to_beat) - passed(to_beat) - 1, timeout, counting=True))
        failed = [i for i, tried in answers.items() if tried.symptom]
        # Only a version with no wrong answer is worth a wait, and one that hangs just as before only a short one.
        if failed and not self.problem.short and all(answers[i].symptom == HANG for i in failed):
            as_before = failed == [i for i in order if to_beat[i].symptom in (HANG, _CRASHED.symptom)]
            answers |= self._ask(
                Job(source, failed, 0, timeout / 20 if as_before else timeout, counting=False)
            )
        return passed(answers.values())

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
        """Nothing, if the child died, or had to be killed."""
        _, pipe = self._child = self._child or self._fork()
        with suppress(EOFError, OSError):
            pipe.send(job)
            if pipe.poll(patience(job)):
                answers: dict[int, Tried] = pipe.recv()
                return answers
        self.close()
        return {}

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
