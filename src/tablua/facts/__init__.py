"""Facts from a tool call and its output. Adapters and importers share them, so live and imported steps agree.

call = read_call("Bash", {"command": "pytest -q | tail"})
hold = run.check(call.move, cmd=call.cmd)
run.record(**step_facts(call, "1 failed, 2 passed in 0.31s", exit=0))
"""

from __future__ import annotations

from typing import Any

from tablua.facts.calls import Call, read_call
from tablua.facts.results import read_result
from tablua.facts.runners import read_tests

__all__ = ["Call", "call_facts", "read_call", "read_tests", "step_facts"]


def call_facts(call: Call) -> dict[str, Any]:
    """The keywords of `Run.record` that are known before a call has a result."""
    facts: dict[str, Any] = {"move": call.move, "cmd": call.cmd}
    # Left out when false, so that the host's own `changes=` and `waits=` still count.
    if call.changing:
        facts["changing"] = True
    if call.waiting:
        facts["waiting"] = True
    return facts


def step_facts(
    call: Call, output: object, *, exit: int | None = None, failed: bool | None = None
) -> dict[str, Any]:
    """The keywords of `Run.record` for a call and its result.

    `output` is whatever the tool gave: text, content blocks, a dict, an exception. Give `exit` and `failed`
    where the framework tells them; where it does not, they are read from the output.
    """
    result = read_result(call, output, exit, failed)
    facts = call_facts(call) | {"output": result.text}
    if result.exit is not None:
        facts["exit"] = result.exit
    tests = read_tests(result.text, expected=call.testing) if call.runs_code else None
    if tests and tests.total is not None:
        facts |= {"passed": tests.passed, "total": tests.total, "skipped": tests.skipped}
    if tests and tests.failing:
        facts["failing"] = tests.failing
    if result.failed or (tests and tests.red):
        facts["outcome"] = "broken"
    elif tests and tests.total == 0:
        facts["outcome"] = "no_effect"  # a suite that ran nothing is not a green one
    return facts
