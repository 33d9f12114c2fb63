"""The tools that every adapter's agent gets, and the script that stands in for its model."""

import itertools
import signal
import threading
import time
from dataclasses import dataclass, field
from typing import NamedTuple


class Call(NamedTuple):
    tool: str
    arguments: dict | str


def call(tool, **arguments):
    return Call(tool, arguments)


def pytest_output(failing, total=8, seconds=0.31, reason="assert 3 == 4"):
    lines = [f"FAILED tests/test_app.py::test_{name} - {reason}" for name in failing]
    counts = f"{len(failing)} failed, " * bool(failing) + f"{total - len(failing)} passed in {seconds:.2f}s"
    return "\n".join([f"rootdir: /tmp/pytest-of-dev/pytest-{int(seconds * 100)}", *lines, counts])


class World:
    """Tools with fixed results, but for `status` and `run_tests`, which give theirs in order."""

    def __init__(self, statuses=(), test_outputs=()):
        self.ran = []
        statuses, test_outputs = iter(statuses), iter(test_outputs)
        checked = itertools.cycle(["checked", "unchecked"])

        def did(tool, result):
            self.ran.append(tool)
            return result

        def read(path: str, first: int = 1, last: int = 40) -> str:
            """Reads lines of a file."""
            return did("read", f"lines {first}-{last} of {path}")

        def read_all(files: list[str]) -> str:
            """Reads several files."""
            return did("read_all", "an empty file")

        def search(text: str) -> str:
            """Searches the project."""
            return did("search", "1 match")

        def move(path: str) -> str:
            """Moves a file."""
            return did("move", "ok")

        def edit(text: str) -> str:
            """Changes the code."""
            return did("edit", "ok")

        def toggle(box: str) -> str:
            """Clicks a checkbox."""
            return did("toggle", next(checked))

        def status(job: str) -> str:
            """Tells how a job is doing."""
            return did("status", next(statuses, "running"))

        def run_tests() -> str:
            """Runs the tests."""
            return did("run_tests", next(test_outputs))

        def submit() -> str:
            """Hands the work in."""
            return did("submit", "submitted")

        def crash(how: str) -> str:
            """Raises."""
            if how == "error":
                raise OSError("the disk is gone")
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.5)
            raise BaseException("a thread that was left to finish")

        self.tools = [read, read_all, search, move, edit, toggle, status, run_tests, submit, crash]


@dataclass
class Script:
    """The model. Each reply is a call, a list of parallel calls, or an exception for it to raise."""

    replies: object
    results: dict = field(default_factory=dict)  # by call id, as the model was given them
    told: list = field(default_factory=list)  # whatever else it was told after its first prompt
    asked: int = 0

    def __post_init__(self):
        self.replies = iter(self.replies)

    def next(self):
        """The coming reply's prose and its calls by id. With no calls, it is the final answer."""
        reply = next(self.replies, [])
        if isinstance(reply, BaseException):
            raise reply
        calls = [reply] if isinstance(reply, Call) else reply
        first, self.asked = self.asked + 1, self.asked + len(calls)
        return f"Thought number {first}.", {f"id{n}": one for n, one in enumerate(calls, first)}

    def hear(self, entries):
        """Takes a conversation as (kind, call id, text), and checks it as a provider would."""
        waiting = []
        for kind, call_id, text in entries[1:]:
            if kind == "call":
                waiting.append(call_id)
            elif kind == "result":
                waiting.remove(call_id)
                self.results[call_id] = text
            else:
                assert not waiting, f"{text!r} stands between a call and its result"
                self.told += [text] * (kind == "user")
        assert not waiting
