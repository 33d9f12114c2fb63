"""Loaded by the project's own pytest: fails a test that hangs, and can plant a test that must fail."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

_patience = [float(os.environ.get("TABLUA_TEST_SECONDS", "0"))]


def _give_up(*_: object) -> None:
    __tracebackhide__ = True
    _patience[0] = min(_patience[0], 2)  # one endless loop often hangs many tests
    pytest.fail("Timeout: the test hangs here, or needs a longer --timeout")


@contextmanager
def _alarm() -> Iterator[None]:
    signal.signal(signal.SIGALRM, _give_up)
    signal.setitimer(signal.ITIMER_REAL, _patience[0])
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call() -> Iterator[None]:
    with _alarm():
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report() -> Iterator[None]:
    with _alarm():
        yield


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    def planted() -> None:
        raise AssertionError("this test must fail")

    if items and (name := os.environ.get("TABLUA_PLANT")):
        parent = items[-1].getparent(pytest.Module) or items[-1].session
        items.append(pytest.Function.from_parent(parent, name=name, callobj=planted))
