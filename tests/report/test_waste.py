import pytest

import tablua
from tablua import measure
from tablua.measure.waste import Fared, Stretch, waste
from tablua.report.grids import contrast


@pytest.fixture
def harness(db):
    with tablua.Harness(db, changes={"edit"}, waits={"poll"}, mode="off") as harness:
        yield harness


def test_each_step_is_counted_once_by_how_it_went(harness):
    with harness.start("one", facts={"agent": "a"}) as run:
        run.record("test", "pytest", "2 failed", exit=1, passed=1, total=3, cost=1)
        run.record("edit", "patch", "2 failed", passed=1, total=3, cost=2)
        for cost in (4, 8):
            run.record("read", "cat a", "text", cost=cost)
        run.refuse(run.check("read", "cat a"))
        run.end(works=False)
    with harness.start("two", facts={"agent": "b"}) as run:
        run.record("read", "cat a", "text")
        run.end(works=True, cost=5)

    found = waste(harness.record)
    assert found.total.went == {"broken": 1, "idle": 1, "progress": 2, "repeated": 1, "refused": 1}
    assert (found.total.steps, found.total.wasted, found.total.cost, found.total.wasted_cost) == (
        6,
        3,
        20,
        11,
    )
    assert [(name, s.worked, s.failed, s.cost, s.wasted_cost) for name, s in found.by_agent.items()] == [
        ("a", 0, 1, 15, 11),
        ("b", 1, 0, 5, None),
    ]
    assert [(row.ending, row.works, row.spend.steps) for row in found.by_ending] == [
        ("finished", False, 5),
        ("finished", True, 1),
    ]


def test_a_run_that_goes_on_has_no_ending_and_no_success(harness):
    harness.start("open").record("read", "cat a", "text")
    total = waste(harness.record).total
    assert (total.runs, total.worked, total.failed, total.endings, total.cost) == (1, 0, 0, {None: 1}, None)


def test_a_step_with_no_outcome_is_counted_as_cut_off(db):
    with tablua.open(db) as record:
        for n in (1, 2):
            record.decision(task="t", n=n, chosen="read", by="me")
        record.outcome(task="t", n=1, verb="read", outcome="complete")
        total = waste(record).total
    assert (total.steps, total.wasted, total.went) == (2, 0, {"progress": 1, "cut_off": 1})


def test_loops_are_grouped_whichever_move_they_start_at(harness):
    for name, moves in (("short", "abab c de ed"), ("long", "bababa"), ("once", "aa")):
        with harness.start(name) as run:
            for move in moves.replace(" ", ""):
                run.record(move, f"call {move}", "same", cost=1)
    both, other = waste(harness.record).loops
    assert (both.kind, both.moves, both.times, both.runs, both.steps, both.cost) == (
        "repeat",
        ("b", "a"),
        2,
        2,
        6,
        6,
    )
    assert both.longest == Stretch("long", 3, 4, "call b")
    assert other.moves == ("e", "d")


def test_new_edits_at_one_failure_are_a_loop_until_one_helps(harness):
    with harness.start("stuck") as run:
        for n, passed in enumerate((1, 1, 1, 1, 1, 1, 2)):
            run.record("edit", f"patch {n}", "KeyError: 'a'", passed=passed, total=3)
    [loop] = waste(harness.record).loops
    assert (loop.kind, loop.error, loop.longest) == ("failure", "KeyError", Stretch("stuck", 4, 3, "patch 3"))


def test_loops_of_many_moves_count_as_one(harness):
    for moves in ("abcdabcd", "wxyzwxyz"):
        with harness.start(moves) as run:
            for move in moves:
                run.record(move, "call", "same")
    assert [(loop.moves, loop.runs, loop.steps) for loop in waste(harness.record).loops] == [((), 2, 8)]


def test_polling_is_no_loop(harness):
    with harness.start("patient") as run:
        for _ in range(5):
            run.record("poll", "status", "running")
    assert waste(harness.record).loops == []


def test_moves_are_counted_by_the_stage_and_the_stalls_before_them(db):
    with tablua.open(db) as record:
        for n, (stage, stalls, passed) in enumerate((("plan", 0, 1), ("build", 9, 0), ("build", 4, 1)), 1):
            record.state(task="t", n=n, stage=stage, stalls=stalls, passed=0, total=2)
            record.outcome(task="t", n=n, verb="rewrite", outcome="complete", passed=passed, total=2)
        found = waste(record)
    assert found.by_stage == [Fared("rewrite", "build", 2, 1, 1), Fared("rewrite", "plan", 1, 1, 1)]
    assert found.by_stalls == [Fared("rewrite", 4, 2, 1, 1), Fared("rewrite", 0, 1, 1, 1)]


def test_waste_means_what_it_means_in_a_replay(played):
    everything = "Scenario: all\n  # gate: all\n  Then the call is refused\n"
    with tablua.open(played, readonly=True) as record:
        [replay], total = measure.replay(record, everything), waste(record).total
    assert 0 < total.wasted == replay.wasted
    assert total.went["repeated"] == replay.repeats


def test_the_contrast_quoted_is_of_one_move_and_rests_on_enough_steps():
    rows = [Fared("edit", 0, 100, 60, 0), Fared("edit", 2, 50, 5, 0), Fared("read", 0, 90, 90, 0)]
    assert contrast([*rows, Fared("read", 3, 19, 0, 0)]) == (rows[0], rows[1])
    assert contrast(rows[1:]) is None


def test_a_gap_that_chance_would_give_is_not_quoted():
    assert contrast([Fared("edit", "a", 33, 23, 0), Fared("edit", "b", 38, 18, 0)]) is None
    assert contrast([Fared("edit", "a", 330, 230, 0), Fared("edit", "b", 380, 180, 0)])
    assert contrast([Fared("edit", "a", 30, 30, 0), Fared("edit", "b", 30, 30, 0)]) is None
