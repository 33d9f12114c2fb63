import sqlite3
import subprocess
import sys
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

import tablua
from tablua.errors import GateError, InputError
from tests.support import rows_of

WATCH = "@watch\nScenario: s\n# gate: no_edit\nThen edit is not offered"


def test_importing_loads_nothing():
    code = "import sys; before = set(sys.modules); import tablua; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["tablua"]


def test_a_used_name_gives_a_new_run_of_the_same_problem(start):
    harness = start("ticket").harness
    harness.record.state("ticket#2", 1)
    assert [harness.start("ticket").task for _ in range(2)] == ["ticket#3", "ticket#4"]
    assert harness.record.db.rows("select distinct problem from tablua_task") == [("ticket",)]


def test_resuming_goes_on_with_the_history_and_the_switches(db):
    with tablua.Harness(db, gates=["general", WATCH], mode="off") as harness:
        run = harness.start("a", on=["no_edit"], facts={"agent": "x"})
        run.record("read", "a", "text", stage="s"), run.record("read", "a", "text")
        run.keep("notes", "exact\r\n")
    with tablua.Harness(db, gates=["general", WATCH], mode="off") as harness:
        with harness.start("a", resume=True) as run:
            assert (run.task, run.n, run.history.state.stage, run.kept("notes")) == ("a", 3, "s", "exact\r\n")
            assert (run.check("read", "a").gate, run.check("edit").gate) == ("same_call", "no_edit")
        assert harness.start("a", resume=True).task == "a#2"


def test_a_name_with_a_number_is_no_attempt_at_another(start):
    harness = start("acme/api#12").harness
    assert harness.start("acme/api", resume=True).task == "acme/api"
    assert harness.start("acme/api").task == "acme/api#2"


def test_a_run_resumed_under_other_gates_records_them(start):
    start().record("read")
    run = start("b", gates=WATCH).harness.start("a", resume=True)
    assert rows_of(run, "select task, n, name from tablua_switch join tablua_gate using (gateset)") == [
        ("a", 2, "no_edit")
    ]


def test_a_call_that_was_begun_is_ended_only_by_its_own_move(start):
    with start() as run:
        run.begin("deploy"), run.begin("read", "a"), run.begin("read", "b")
        run.record("read", "a")
    steps = "select chosen, outcome from tablua_decision left join tablua_outcome using (task, n)"
    assert rows_of(run, steps) == [("read", "complete"), ("deploy", None), ("read", None)]


def test_check_writes_nothing(start):
    run = start()
    run.record("read", "a"), run.record("read", "a")
    before = rows_of(run, "select total_changes()")
    assert run.check("read", "a")
    assert rows_of(run, "select total_changes()") == before


def test_each_run_has_its_gates_as_rows_and_each_hold_is_a_row(start):
    run = start(gates=["builder", WATCH])
    other = run.harness.start("b", off=["think_twice"])
    for each in (run, other):
        each.record("think"), each.offer(["think", "edit"]), each.record("edit")
    gates = "select task, g.name, state from tablua_task join tablua_gate g using (gateset)"
    assert {("a", "think_twice", "on"), ("b", "think_twice", "off"), ("a", "no_edit", "watching")} < set(
        rows_of(run, gates)
    )
    assert rows_of(run, "select task, n, move, gate, kind from tablua_hold") == [
        ("a", 2, "edit", "no_edit", "watched"),
        ("a", 2, "think", "think_twice", "withheld"),
        ("b", 2, "edit", "no_edit", "watched"),
    ]


def test_a_gate_whose_text_changes_gets_a_new_version(start):
    for text in (WATCH, WATCH.replace("Then edit", "Then read"), WATCH):
        run = start(gates=text)
    assert rows_of(run, "select version from tablua_gate order by 1") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("gate", "message"), [("undo_regressed", "@fixed"), ("stuk_fix", "nearest is 'stuck_fix'")]
)
def test_what_cannot_be_switched_off(start, gate, message):
    harness = start(gates="builder").harness
    with pytest.raises(GateError, match=message):
        harness.start("b", off=[gate])
    assert harness.record.db.rows("select task from tablua_task") == [("a",)]


def test_a_trial_gives_each_run_an_arm(start):
    harness = start(gates=WATCH, trial="no_edit").harness
    arms = "select arm from tablua_task where task = ?"
    runs = [harness.start("b") for _ in range(40)]
    seen = {(harness.record.db.value(arms, (run.task,)), bool(run.check("edit"))) for run in runs}
    assert seen == {("on", True), ("off", False)}


def test_who_picked_and_how_likely_are_always_recorded(start):
    run = start()
    run.record("read")
    run.record("read", by="jev", candidates={"read": 0.6, "edit": 0.4})
    pick = run.decide(
        run.offer(["read", "edit"]),
        {"read": 0.2, "edit": 0.8},
        "jev",
        opinions={"cause": "typo", "risk": 0.1},
    )
    run.record(pick.move)
    assert rows_of(run, "select chosen, by, propensity from tablua_decision") == [
        ("read", "host", 1),
        ("read", "jev", 0.6),
        ("edit", "jev", 1),
    ]
    assert rows_of(run, "select cause, name, value from tablua_state join tablua_feature using (n)") == [
        ("typo", "risk", 0.1)
    ]


def test_a_bad_step_leaves_the_run_as_it_was(start):
    run = start()
    run.record("test", passed=1, total=3)
    for bad in (
        {"passed": 4, "total": 3},
        {"pased": 1},
        {"files": {"a": -1}, "passed": 3, "total": 3, "stage": "x"},
    ):
        with pytest.raises(InputError, match="run 'a', step 2"):
            run.record("edit", **bad)
    assert (run.n, run.history.state.passed, run.history.state.stage) == (2, 1, "")
    assert rows_of(run, "select count(*) from tablua_state") == [(1,)]


def test_an_ended_run_takes_no_step_but_takes_a_verdict(start):
    run = start()
    run.end()
    with pytest.raises(InputError, match="has ended"):
        run.record("read")
    run.end(works=True)
    assert rows_of(run, "select works, ending from tablua_run") == [(1, "finished")]


def test_two_harnesses_add_to_one_run(start):
    one = start()
    other = start("b").harness.start("a", resume=True)
    steps = [run.record("read", "a", "text") for run in (one, other, one)]
    assert [(step.n, step.outcome) for step in steps] == [(1, "complete"), (2, "no_effect"), (3, "no_effect")]


def test_a_step_that_the_host_rolled_back_is_forgotten():
    host = sqlite3.connect(":memory:")
    run = tablua.Harness(host, mode="off").start("a")
    host.execute("begin")
    run.record("read", "a", "text")
    host.rollback()
    step = run.record("read", "a", "text")
    assert (step.n, step.outcome) == (1, "complete")


def test_arrays_that_print_alike_are_different_results(start):
    run, array = start(), np.arange(5000)
    other = np.where(array == 2500, 0, array)
    assert repr(array) == repr(other)
    assert [run.record("look", output=seen).new for seen in (array, other, array.copy())] == [
        True,
        True,
        False,
    ]


def test_numpy_facts_and_paths_are_kept_as_python_s_own(start):
    run = start()
    run.record("edit", Path("a.py"), bytearray(b"ok"), files={Path("a.py"): 3}, facts={"up": np.True_})
    rows = run.harness.record.db.rows
    assert rows("select cmd, output, target from tablua_action") == [("a.py", "ok", ""), ("", "", "a.py")]
    assert rows("select value, boolean from tablua_fact") == [(1, 1)]


@pytest.mark.parametrize("field", ["cmd", "output", "exit", "stage"])
def test_endless_nesting_is_refused_by_name(start, field):
    run, nested = start(), lambda levels: reduce(lambda inner, _: [inner], range(levels), [])
    with pytest.raises(InputError, match=r"step 1: .*nested"):
        run.record("read", **{field: nested(100_000)})
    assert run.record("read", nested(500)).n == 1
