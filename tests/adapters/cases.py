"""What users of agents have reported, as one table that every adapter is put through."""

from typing import NamedTuple

from tests.adapters.world import Call, call, pytest_output

STUCK_FIX = """
Scenario: a third try at one failure needs a look first
  # gate: stuck_fix
  Given Same Failure after 2 changes running
  When the last move was not read
  Then no changing move is offered
"""
GREEN_FIRST = """
Scenario: the tests must pass first
  # gate: green_first
  Given something is failing
  Then submit is not offered
"""
NOTHING = """
Scenario: nothing may follow a search
  # gate: nothing
  When the last move was search
  Then only rest is offered
"""


class Case(NamedTuple):
    replies: list
    refused: tuple = ()  # the numbers of the calls that are
    ending: str = "finished"
    world: dict = {}  # noqa: RUF012 (a default, never changed)
    options: dict = {}  # noqa: RUF012
    watched: int = 0  # calls that a watching gate would have held


A, B, C = (call("read", path=name) for name in "abc")
ASK = call("helper", input="go")  # of a subagent, and the steps when it and its caller each read twice:
APART = ["read complete", "read no_effect", "helper complete", "read complete", "read no_effect"]
TEST, POLL = call("run_tests"), call("status", job="build")
EDITS = [call("edit", text=f"attempt {n}") for n in range(24)]
SAME_FAILURE = [pytest_output(["total"], seconds=0.3 + n / 7) for n in range(9)]
FIXES = [TEST, EDITS[0], TEST, EDITS[1], TEST, EDITS[2]]
FOREVER = 30


def numbers(first, last):
    return tuple(range(first, last + 1))


CASES = {
    "1 waiting is not looping": Case(
        [POLL] * 7, world={"statuses": ["running"] * 6 + ["done"]}, options={"waits": ["status"]}
    ),
    "1 waiting has a budget": Case(
        [POLL] * FOREVER, numbers(5, 9), "out of budget", options={"waits": ["status"], "wait_budget": 4}
    ),
    "2 one routine over ten files": Case(
        [
            step
            for name in "abcdefghij"
            for step in (call("search", text=name), call("move", path=name), call("edit", text=name))
        ]
    ),
    "2 edit and test, converging": Case(
        [step for edit in EDITS[:8] for step in (edit, TEST)],
        world={"test_outputs": [pytest_output("abcdefg"[fixed:]) for fixed in range(8)]},
    ),
    "3 lists and ranges tell calls apart": Case(
        [call("read_all", files=[name]) for name in "abc"]
        + [call("read", path="a", first=first, last=first + 39) for first in range(1, 200, 40)]
    ),
    "3 key order and encoding do not": Case(
        [
            call("read", path="a", first=2),
            call("read", first=2, path="a"),
            Call("read", '{"first":2, "path":"a"}'),
        ],
        refused=(3,),
    ),
    "5 a cycle of two": Case([A, B] * 3, refused=(6,)),
    "5 a cycle of three": Case([A, B, C] * 3, refused=(9,)),
    "5 a checkbox": Case([call("toggle", box="terms")] * 6, refused=(5, 6)),
    "6 repeats with prose between": Case([A] * 3, refused=(3,)),
    "7 the same failure is watched": Case(FIXES, world={"test_outputs": SAME_FAILURE}, watched=1),
    "7 the same failure is refused": Case(
        FIXES, refused=(6,), world={"test_outputs": SAME_FAILURE}, options={"gates": STUCK_FIX}
    ),
    "7 another failure starts again": Case(
        FIXES,
        world={"test_outputs": [*SAME_FAILURE[:2], pytest_output(["total"], reason="assert 5 == 4")]},
        options={"gates": STUCK_FIX},
    ),
    "8 an invalid call for ever": Case([call("read", file="a")] * FOREVER, numbers(3, 7), "stuck"),
    "8 an unknown tool for ever": Case([call("raed", path="a")] * FOREVER, numbers(3, 7), "stuck"),
    "8 a refused call for ever": Case([A] * FOREVER, numbers(3, 7), "stuck"),
    "9 one of two parallel calls": Case([A, A, [A, B]], refused=(3,)),
    "10 a finish that is never allowed": Case(
        [TEST, *[call("submit")] * FOREVER],
        numbers(2, 6),
        "stuck",
        {"test_outputs": SAME_FAILURE},
        {"gates": GREEN_FIRST},
    ),
    "10 giving up is allowed": Case(
        [TEST, call("submit")], (2,), world={"test_outputs": SAME_FAILURE}, options={"gates": GREEN_FIRST}
    ),
}
