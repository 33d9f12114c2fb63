"""Runs cases inside the tester's child process, under limits on lines, time, memory and side effects."""

from __future__ import annotations

import faulthandler
import gc
import os
import resource
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from traceback import walk_tb
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from tablua.demo.cases import Problem, fault
from tablua.errors import described

QUICK_LINES = 3_000  # counting lines finds most endless loops in a millisecond, however busy the machine is
MEMORY = 512 << 20
HANG = "hang"

_MODULE, _FILE = "under_repair", "<under repair>"
_TICK = 0.01
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_SIDE_EFFECTS = (
    *("os.remove", "os.rmdir", "os.rename", "os.mkdir", "os.truncate", "os.chmod", "os.chown", "os.link"),
    *("os.symlink", "os.system", "os.exec", "os.fork", "os.posix_spawn", "os.kill", "subprocess.", "socket."),
)


class Tried(NamedTuple):
    """What came of one case. `symptom` is "" for a pass, "wrong", "hang", "crash" or an exception's name."""

    symptom: str = ""
    reason: str = ""
    lines: frozenset[int] = frozenset()  # that were run
    raised_at: int = 0


class Job(NamedTuple):
    source: str
    order: Sequence[int]  # of the cases
    most_failures: int  # after which the remaining cases are not run
    seconds: float  # of CPU, for each case
    counting: bool  # stop a case at QUICK_LINES, and note which lines it ran


class _Overrun(BaseException):
    pass


def serve(problem: Problem, pipe: Connection) -> None:
    """Answers each job with what came of its cases, until the pipe is closed."""
    limits = _Limits()
    _confine()
    while True:
        for job in pipe.recv():
            # Ends the process even inside a call to C, and even if its parent has gone.
            signal.setitimer(signal.ITIMER_REAL, patience(job))
            answers = _answers(problem, job, limits)
            signal.setitimer(signal.ITIMER_REAL, 0)
            pipe.send(answers)


def patience(job: Job) -> float:
    """Seconds on the clock for a job, with room for a busy machine."""
    return 1 + job.seconds * (2 + len(job.order))


def _answers(problem: Problem, job: Job, limits: _Limits) -> dict[int, Tried]:
    module = sys.modules[_MODULE] = ModuleType(_MODULE)

    def load() -> None:
        exec(compile(job.source, _FILE, "exec", dont_inherit=True), vars(module))

    loaded = limits.run(load, job)
    if loaded.symptom:
        return dict.fromkeys(job.order, loaded)
    answers, failures = {}, 0
    for i in job.order:
        tried = limits.run(partial(fault, vars(module)[problem.function], problem.cases[i]), job)
        answers[i] = tried._replace(lines=tried.lines | loaded.lines)
        undecided = tried.symptom == HANG and job.counting and not problem.short  # it may just be long
        failures += bool(tried.symptom) and not undecided
        if failures > job.most_failures:
            break
    return answers


class _Limits:
    def __init__(self) -> None:
        self._most_memory = _peak_memory() + MEMORY
        self._lines: list[int] = []
        self._left = 0.0
        self._overran = False
        signal.signal(signal.SIGPROF, self._tick)

    def run(self, case: Callable[[], str | None], job: Job) -> Tried:
        self._lines, self._left, self._overran, raised_at = [], job.seconds, False, 0
        try:
            signal.setitimer(signal.ITIMER_PROF, _TICK, _TICK)
            sys.settrace(self._enter if job.counting else None)
            try:
                reason = case() or ""
            finally:
                sys.settrace(None)
                signal.setitimer(signal.ITIMER_PROF, 0)
            symptom = reason and "wrong"
        except BaseException as error:
            symptom, raised_at = type(error).__name__, _last_line(error)
            reason = described(error)[:200]
        if self._overran:  # even if the code caught the exception
            symptom, reason, raised_at = HANG, "did not finish", 0
        return Tried(symptom, reason, frozenset(self._lines), raised_at)

    def _enter(self, frame: FrameType, event: str, arg: object) -> Any:
        return self._count if frame.f_globals.get("__name__") == _MODULE else None

    def _count(self, frame: FrameType, event: str, arg: object) -> Any:
        self._lines.append(frame.f_lineno)
        if len(self._lines) > QUICK_LINES:
            self._stop()
        return self._count

    def _tick(self, number: int, frame: FrameType | None) -> None:
        self._left -= _TICK
        if _peak_memory() > self._most_memory:  # for macOS, which does not enforce RLIMIT_AS
            os._exit(1)
        if self._left <= 0:
            self._stop()

    def _stop(self) -> None:
        self._overran = True
        raise _Overrun


def _last_line(error: BaseException) -> int:
    """The line of the code under repair that raised it, or 0."""
    lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_code.co_filename == _FILE]
    return lines[-1] if lines else 0


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _confine() -> None:
    gc.freeze()  # the parent's objects are not this process's to finalise
    faulthandler.disable()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError, ValueError):
        most = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
    sys.stdin = sys.stdout = sys.stderr = nowhere = open(os.devnull, "r+")  # noqa: SIM115
    for stream in range(3):
        os.dup2(nowhere.fileno(), stream)
    sys.dont_write_bytecode = True
    sys.addaudithook(_refuse_side_effects)


def _refuse_side_effects(event: str, args: tuple[Any, ...]) -> None:
    """An edit can aim any call in the source at any of its variables. This is for accidents, not for malice."""
    if event.startswith(_SIDE_EFFECTS) or (event == "open" and args[2] & _WRITING):
        raise PermissionError(f"code under repair may not write files, start programs or connect ({event})")
