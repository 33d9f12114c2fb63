"""Runs a problem's cases against a version of its source, in a child process that may die without harm."""

from __future__ import annotations

import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Self

from tablua.demo.cases import Problem
from tablua.demo.worker import HANG, Job, Tried, patience, serve

Results = tuple[Tried, ...]


def passed(results: Results) -> int:
    return sum(not tried.symptom for tried in results)


class Tester:
    """The child is forked, so cases may hold anything: lambdas, linked nodes, instances of local classes."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._child: tuple[int, Connection] | None = None

    def test(self, source: str) -> Results:
        """Every case, to its end or its limit."""
        cases = range(len(self.problem.cases))
        answers = self._ask(Job(source, cases, len(cases), counting=True)) or {}
        for i in cases:
            answers[i] = answers.get(i) or self._one(source, i, counting=True)
            if answers[i].symptom == HANG and not self.problem.short:
                answers[i] = self._one(source, i, counting=False)._replace(lines=answers[i].lines)
        return tuple(answers[i] for i in cases)

    def passes_more(self, source: str, than: Results) -> int:
        """How many cases pass, if that is more than in `than`, and else 0. It stops as soon as it can tell."""
        order = sorted(range(len(than)), key=lambda i: not than[i].symptom)
        answers = self._ask(Job(source, order, len(than) - passed(than) - 1, counting=True)) or {}
        failed: Sequence[int] = [i for i, tried in answers.items() if tried.symptom]
        # Only a version with no wrong answer is worth the wait for its long cases.
        if failed and not self.problem.short and all(answers[i].symptom == HANG for i in failed):
            answers |= self._ask(Job(source, failed, 0, counting=False)) or {}
        count = passed(tuple(answers.values()))
        return count if count > passed(than) else 0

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
        answers = self._ask(Job(source, [case], 0, counting))
        return answers[case] if answers else Tried("crash", "ran out of time or memory, or crashed")

    def _ask(self, job: Job) -> dict[int, Tried] | None:
        """None if the child died, or had to be killed."""
        _, pipe = self._child = self._child or self._fork()
        with suppress(EOFError, OSError):
            pipe.send(job)
            if pipe.poll(patience(self.problem, job)):
                answers: dict[int, Tried] = pipe.recv()
                return answers
        self.close()
        return None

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
