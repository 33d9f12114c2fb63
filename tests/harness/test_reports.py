"""What users of other agents have reported, as cases."""

import asyncio
import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import tablua
from tests.support import rows_of


def play(run, calls):
    """Makes each call as a host would, and returns the indexes of those that were refused."""
    refused = []
    for index, (move, cmd, output, *said) in enumerate(calls):
        if hold := run.check(move, cmd):
            run.refuse(hold)
            refused.append(index)
        else:
            run.record(move, cmd, output, **(said[0] if said else {}))
    return refused


def test_waiting_is_not_looping(start):
    run = start(waits={"status"})
    assert play(run, [("status", "job", "running")] * 6 + [("status", "job", "done")]) == []


def test_waiting_for_ever_ends_with_its_own_reason(start):
    with start(waits={"status"}, wait_budget=20) as run:
        assert play(run, [("status", "job", f"running for {n}s") for n in range(25)]) == [20, 21, 22, 23, 24]
        assert run.stuck
    assert rows_of(run, "select ending, reason from tablua_run") == [
        ("out of budget", "status gave the same answer 20 times")
    ]


def test_the_same_routine_over_many_files(start):
    run = start()
    assert (
        play(run, [(move, f"file{i}", "ok") for i in range(10) for move in ("search", "move", "edit")]) == []
    )
    for passed in range(8):
        counts = {"passed": passed, "total": 7, "exit": int(passed < 7)}
        assert (
            play(run, [("edit", f"fix {passed}", "ok"), ("test", "pytest", f"{7 - passed} failed", counts)])
            == []
        )
    assert rows_of(run, "select * from tablua_hold") == []


def test_a_person_can_override_a_gate_once(start):
    run = start()
    play(run, [("read", "a", "text")] * 2)
    run.override(run.check("read", "a"))
    assert play(run, [("read", "a", "text")] * 2) == [1]
    assert rows_of(run, "select n, kind from tablua_hold") == [(3, "overridden"), (4, "refused")]


def test_different_calls_are_different(start):
    files = [{"files": [name]} for name in "abc"]
    pages = [{"file": "a", "lines": [first, first + 39]} for first in range(1, 200, 40)]
    run = start()
    assert play(run, [("read", args, "same") for args in files + pages]) == []
    assert rows_of(run, "select distinct outcome from tablua_outcome") == [("complete",)]


def test_plain_objects_are_told_apart_by_what_they_hold(start):
    class Page:
        def __init__(self, number):
            self.number = number

    calls = (("use", {"page": Page(number)}, "ok") for number in (1, 2, 3, 3, 3))  # each reuses an address
    assert play(start(), calls) == [4]


def test_the_same_arguments_in_any_form_are_the_same_call(start):
    forms = [{"a": 1, "b": "é"}, '{"b":"é",  "a":1}', json.dumps({"b": "é", "a": 1})]
    assert play(start(), [("read", args, "same") for args in forms]) == [2]


def test_counts_belong_to_one_run(start):
    harness = start().harness

    def turn(_):
        with harness.start("turn") as run:
            return run.task, play(run, [("read", "a", "text")])

    with ThreadPoolExecutor(5) as pool:
        turns = dict([*map(turn, range(5)), *pool.map(turn, range(5))])
    assert list(turns.values()) == [[]] * 10


@pytest.mark.parametrize(
    "lap",
    [
        [("a", "", "1"), ("b", "", "2")],
        [("a", "", "1"), ("b", "", "2"), ("c", "", "3")],
        [("click", "box", "on"), ("click", "box", "off")],
    ],
)
def test_a_cycle_is_caught_by_its_third_lap(start, lap):
    refused = play(start(), lap * 3)
    assert refused
    assert refused[0] >= 2 * len(lap)


def test_call_ids_are_no_part_of_a_call(start):
    run = start()
    assert play(run, [("read", "a", "text", {"call_id": f"id{i}"}) for i in range(3)]) == [2]
    assert rows_of(run, "select repeats from tablua_step") == [(0,), (1,), (2,)]


def failing_run(run, reasons):
    for i, reason in enumerate(reasons):
        if i:
            run.record("fix_failure", f"edit {i}", "ok")
        run.record(
            "run_test",
            "pytest",
            f"/tmp/tmp{i}abcdefg/t.py:{i}: {reason} in 0.{i}s",
            exit=1,
            passed=2,
            total=3,
        )


def test_the_same_failure_holds_the_third_fix(start):
    run = start(gates="builder")
    failing_run(run, ["assert 1 == 2"] * 3)
    offer = run.offer(["fix_failure", "think", "run_test"])
    assert offer.moves == ["think", "run_test"]
    assert run.check("fix_failure", "edit 3").reason == offer.held["fix_failure"].reason
    assert offer.held["fix_failure"].reason.endswith("needs a think first. Still open: think, run_test.")


def test_another_assertion_starts_the_count_again(start):
    run = start(gates="builder")
    failing_run(run, ["assert 1 == 2", "assert 1 == 2", "assert 3 == 2"])
    assert run.check("fix_failure") is None


def test_the_general_set_watches_the_same_failure(start):
    run = start()
    failing_run(run, ["assert 1 == 2"] * 4)
    assert rows_of(run, "select n, gate, kind from tablua_hold") == [(6, "same_failure", "watched")]


def test_a_finish_gate_objects_a_bounded_number_of_times(start):
    with start(
        gates="Scenario: green first\n# gate: g\nGiven something is failing\nThen finish is not offered"
    ) as run:
        run.record("test", passed=0, total=1)
        while not run.stuck:
            run.refuse(run.check("finish"))
    assert rows_of(run, "select steps, ending, works from tablua_run") == [(6, "stuck", None)]


def test_gates_that_forbid_everything_leave_the_run_stuck(start):
    with start(gates="Scenario: s\n# gate: g\nThen only nothing is offered") as run:
        assert run.offer(["edit", "test"]).moves == []
        assert run.stuck
    assert rows_of(run, "select ending, reason, works from tablua_run") == [
        ("stuck", "every move offered was held", None)
    ]


HOST = """
import os, sys, tablua
with tablua.Harness(sys.argv[1], mode="off") as harness, harness.start("a") as run:
    run.record("read", "a", "text")
    run.begin("edit", "b")
    {}
"""


@pytest.mark.parametrize(
    ("last_line", "ending"),
    [
        ("run.end(ending='out of budget'); sys.exit(1)", ("out of budget", "")),
        ("1 / 0", ("error", "ZeroDivisionError: division by zero")),
        ("os.kill(os.getpid(), 2); import time; time.sleep(9)", ("interrupted", "KeyboardInterrupt")),
        ("os.kill(os.getpid(), 9)", None),
    ],
)
def test_every_way_of_ending_is_told_apart_and_loses_nothing(db, last_line, ending):
    assert subprocess.run([sys.executable, "-c", HOST.format(last_line), db], capture_output=True).returncode
    with tablua.Harness(db, mode="off") as harness:
        assert harness.record.db.rows("select ending, reason from tablua_run") == ([ending] if ending else [])
        run = harness.start("a", resume=True)
        steps = "select chosen, outcome from tablua_decision left join tablua_outcome using (task, n)"
        assert rows_of(run, steps) == [("read", "complete"), ("edit", None)]
        assert run.record("test").n == 3


def test_no_transaction_stays_open_between_calls(start, db):
    run = start()
    run.offer(["read"]), run.begin("read"), run.check("read")
    other = sqlite3.connect(db, timeout=0)
    other.executescript("begin immediate; create table mine (a); commit")
    assert other.execute("pragma wal_checkpoint(truncate)").fetchone() == (0, 0, 0)
    assert run.record("read").n == 1


@pytest.mark.parametrize("in_memory", [False, True])
def test_threads_and_asyncio_write_to_the_same_database(db, in_memory):
    with tablua.Harness(":memory:" if in_memory else db, mode="off") as harness, harness.start("a") as run:

        async def gather():
            await asyncio.gather(*(asyncio.to_thread(run.record, "read", f"task {i}") for i in range(50)))

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda i: run.record("read", f"thread {i}"), range(50)))
        asyncio.run(gather())
        assert rows_of(run, "select count(distinct cmd), max(n) from tablua_action") == [(100, 100)]
