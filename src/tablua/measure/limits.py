"""Keeps one run that hangs, or kills its process, from taking an experiment with it."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")


class Overdue(BaseException):
    """Not an Exception, so that an agent's own retry loop does not swallow it."""


def within(seconds: float, work: Callable[[], object]) -> None:
    """Does `work`, or raises Overdue. On the main thread it is interrupted; elsewhere it can only be left."""
    if threading.current_thread() is threading.main_thread() and hasattr(signal, "pthread_kill"):
        _interrupting(seconds, work)
    else:
        _leaving(seconds, work)


def _interrupting(seconds: float, work: Callable[[], object]) -> None:
    done, this_thread = threading.Event(), threading.get_ident()

    def interrupt(*_: object) -> None:
        if not done.is_set():
            raise Overdue

    def watch() -> None:
        while not done.wait(seconds):
            signal.pthread_kill(this_thread, signal.SIGUSR2)  # SIGALRM is left for the agent's own limits

    before = signal.signal(signal.SIGUSR2, interrupt)
    watcher = threading.Thread(target=watch, daemon=True)
    try:
        watcher.start()
        work()
    finally:
        done.set()
        watcher.join()
        signal.signal(signal.SIGUSR2, before)


def _leaving(seconds: float, work: Callable[[], object]) -> None:
    raised: list[BaseException] = []

    def attempt() -> None:
        try:
            work()
        except BaseException as error:
            raised.append(error)

    worker = threading.Thread(target=copy_context().run, args=(attempt,), daemon=True)
    worker.start()
    worker.join(seconds)
    if worker.is_alive():
        raise Overdue
    if raised:
        raise raised[0]


class Processes(ThreadPoolExecutor):
    """A process pool in which a worker's death fails only the task that it had; the standard one fails all.

    A worker that takes more than `seconds` over a task is killed. So are those still busy when `with` ends.
    """

    def __init__(self, jobs: int, seconds: float) -> None:
        super().__init__(jobs)
        self._seconds = seconds
        self._closing: Future[Any] = Future()
        self._workers: dict[int, tuple[ProcessPoolExecutor, int]] = {}  # each thread minds one process

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return super().submit(self._in_process, partial(fn, *args, **kwargs))

    def __exit__(self, *_: object) -> None:
        self.shutdown(wait=False, cancel_futures=True)
        self._closing.set_result(None)
        self.shutdown()
        for pool, _pid in self._workers.values():
            pool.shutdown()

    def _in_process(self, task: Callable[[], T]) -> T:
        thread = threading.get_ident()
        if thread not in self._workers:
            pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            self._workers[thread] = pool, pool.submit(_settle_in).result()
        pool, pid = self._workers[thread]
        fate = "died"
        with suppress(BrokenExecutor, ProcessLookupError):
            running = pool.submit(task)
            wait([running, self._closing], self._seconds, FIRST_COMPLETED)
            if running.done():
                return running.result()
            fate = "hung, and was killed"
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        del self._workers[thread]
        pool.shutdown()
        raise ChildProcessError(f"its worker process {fate}")


def _settle_in() -> int:
    """Leaves Ctrl-C to the parent, and does not outlive it."""

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=follow, daemon=True).start()
    return os.getpid()
