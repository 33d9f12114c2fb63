"""Progress, stalls, the same-failure rule and effects, as a host sees them."""

from tablua import Failing
from tests.support import rows_of


def red(run, move="test", output="1 failed", **more):
    return run.record(move, "pytest", output, **{"passed": 1, "total": 3, **more})


def test_stalls_and_rounds_over_one_failure(start):
    run = start()
    steps = [
        red(run),
        run.record("edit", "a"),
        red(run),
        run.record("read", "b"),
        run.record("edit", "c"),
        red(run),
    ]
    assert [step.stalls for step in steps] == [0, 1, 2, 3, 4, 5]
    assert [step.rounds for step in steps] == [0, 0, 1, 1, 1, 2]
    assert rows_of(run, "select stalls, passed from tablua_state") == [(0, None), *((n, 1) for n in range(5))]


def test_a_test_with_no_change_before_it_is_no_round(start):
    run = start()
    assert [red(run).rounds, red(run).rounds, red(run, "edit").rounds] == [0, 0, 1]


def test_another_failure_starts_the_count_again(start):
    run = start()
    red(run), red(run, "edit"), red(run, "edit")
    step = red(run, "edit", "another failure")
    assert (step.rounds, step.stalls) == (0, 0)
    assert "Failure Moved On" in step.effects


def test_named_failures_are_compared_by_name_and_reason(start):
    run = start()
    red(run, output="try 1\nE assert 1 == 2", failing=["b", "a"])
    assert red(run, "edit", "try 2\nE assert 1 == 2", failing=["a", "b"]).rounds == 1
    assert red(run, "edit", "try 3\nE assert 5 == 2", failing=["a", "b"]).rounds == 0


def test_a_long_failure_is_the_same_whatever_its_duration(start):
    run = start()
    red(run, output="line\n" * 9000 + "failed in 9.1s")
    assert red(run, "edit", "line\n" * 9000 + "failed in 10.25s").rounds == 1


def test_before_any_test_a_broken_call_is_the_failure(start):
    run = start()
    tries = [run.record("edit", f"try {i}", "no match", exit=1) for i in range(3)]
    assert [(step.stalls, step.rounds) for step in tries] == [(0, 0), (1, 1), (2, 2)]
    assert run.record("read", "a", "text").failure is None


def test_after_a_test_only_tests_move_the_failure(start):
    run = start()
    failure = red(run).failure
    assert run.record("shell", "ls", "no such file", exit=2).failure == failure
    assert run.record("test", "pytest -k none", passed=0, total=0).failure == failure
    assert red(run, passed=3).failure is None


def test_outcomes_where_the_host_gives_none(start):
    run = start()
    calls = [("a", "x", 0), ("a", "x", 0), ("a", "y", 0), ("b", "x", 1), ("", "", 0), ("", "", 0)]
    steps = [run.record("read", cmd, output, exit=code) for cmd, output, code in calls]
    assert [s.outcome for s in steps] == [
        "complete",
        "no_effect",
        "complete",
        "broken",
        "complete",
        "complete",
    ]
    assert [s.progress for s in steps] == [1, 0, 1, 0, 1, 1]


def test_waiting_and_denied_steps_leave_stalls_alone(start):
    run = start(waits={"status"})
    run.record("read", "a"), run.record("read", "a")
    assert run.record("status", "job").stalls == 1
    assert run.record("read", "b", outcome="denied").stalls == 1
    assert run.record("read", "b").stalls == 0


def test_a_step_that_changed_the_stage_was_no_stall(start):
    run = start()
    run.record("read", "a", stage="one"), run.record("read", "a")
    run.offer(["read"], stage="two")
    run.record("undo")
    assert rows_of(run, "select stalls from tablua_state where n = 3") == [(0,)]
    late = "select keyword, arg from tablua_effect where n = 2 and keyword not like 'Step%'"
    assert rows_of(run, late) == [("Stage Became", "two"), ("Undone Next", "")]


def test_fewer_tests_or_more_skipped_is_never_progress(start):
    run = start()
    red(run, passed=2, skipped=0)
    step = run.record("test", "pytest", "ok", passed=2, total=2, skipped=1)
    assert (step.progress, step.effects) == (0, {"Step Complete"})


def test_effects_of_a_build(start):
    run = start()
    a1, a2, b = Failing("a", "When I water", "boom"), Failing("a", "Then I see", "absent"), Failing("b")

    def effects(move, **said):
        return run.record(move, **said).effects - {"Step Complete"}

    assert effects("test", passed=1, total=2, failing=[a1], undefined=1, pages_ok=True) == {
        "Tests First Ran",
        "Undefined Steps",
    }
    assert effects("edit", passed=1, total=2, failing=[a1]) == {"Same Failure", "Same Line Failing"}
    assert effects("edit", passed=1, total=2, failing=[a2]) == {"Failure Moved On", "Line Fixed"}
    assert effects("edit", passed=0, total=2, failing=[a2, b], pages_ok=False) == {
        *("Fewer Passing", "Regressed", "Scenario Turned Red", "Page Broke"),
        *("Failure Moved On", "Same Line Failing"),
    }
    assert effects("edit", passed=2, total=2, pages_ok=True) == {
        "More Passing",
        "All Green",
        "Scenario Turned Green",
        "Page Fixed",
    }
    assert effects("run_check") == {"Check Passed"}
    assert effects("run_check", exit=1) == {"Check Failed", "Command Failed", "Step Broken"}
    assert effects("publish", effects=["Told Ann"]) == {"Published", "Told Ann"}


def test_a_list_of_failures_cut_short_turns_nothing_green_or_red(start):
    run = start()
    red(run, failing=["a"])
    assert not red(run, "edit", failing=["b"]).effects & {
        "Scenario Turned Green",
        "Scenario Turned Red",
        "Regressed",
    }
