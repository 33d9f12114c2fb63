import pytest

import tablua
from tablua.gates import conditions


@pytest.fixture
def harness():
    with tablua.Harness(":memory:", gates="builder", mode="off") as harness:
        yield harness


def red(run, move, passed=1):
    run.record(move, "cmd", "F", passed=passed, total=3, exit=1)


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("the stage is building", "the stage is not building"),
        ("stage ready or Building", "the stage is ready"),
        ("the last move was Read", "the last move was not read"),
        ("last move not think", "last move think"),
        ("the last step was no effect", "the last step was not no_effect"),
        ("the last step's outcome was not broken", "last step broken"),
        ("4 or more stalls", "fewer than 4 stalls"),
        ("two or more stalls", "5+ stalls"),
        ("Same Failure after 2 changes running", "no Same Failure after 2 changes running"),
        ("not Same Failure after 3 changes running", "Same Failure after 3 changes"),
        ("something is failing", "nothing is failing"),
        ("no change is untested", "a change is untested"),
        ("the last step did not show the failure", "the last step showed the failure"),
        ("a move was made since the last change", "no move was made since the last change"),
        ("read was made since the last change", "read was not made since the last change"),
        ("no think was made since the last change", "think was made since the last change"),
        ("the last change had no effect", "the last change had an effect"),
        ("the last change had the effect same failure", "the last change had the effect Regressed"),
        (
            "the same call has given the same result 2 times",
            "the same call has given the same result 3 times",
        ),
        (
            "the same call has given the same result twice",
            "the same call has not given the same result 2 times",
        ),
        ('the fact agent is "gpt-4"', "the fact agent is not gpt-4"),
        ("the fact size equals 3", "the fact size does not equal 3.0"),
        ("the fact agent is claude or GPT-4", "the fact agent is claude, gemini"),
        ("the fact size is at most 3", "the fact missing is at most 3"),
        ("the fact size is 3 or more", "the fact size is 2 or less"),
        ("the last change had the effect Regressed or Same Failure", "the last change had the effect Mine"),
        ("the fact paid is true", "the fact paid is no"),
        ("the fact size exceeds 2.5", "the fact size exceeds 3"),
        ("the fact size is at least 3", "the fact size is less than 3"),
        ("the fact missing is not x", "the fact missing exceeds 0"),
        ("the fact agent does not exceed 1", "the fact agent is below 1"),
    ],
)
def test_each_condition_and_its_negation(harness, true, false):
    run = harness.start("a", facts={"agent": "gpt-4", "size": 3, "paid": True})
    run.note(stage="building")
    red(run, "run_test"), red(run, "fix_failure"), red(run, "fix_failure")
    run.record("Read", "a"), (step := run.record("Read", "a"))
    assert conditions.condition(true).test(run.history, step.call) is True
    assert conditions.condition(false).test(run.history, step.call) is False


@pytest.mark.parametrize(
    ("then", "offered", "allowed"),
    [
        ("think is not offered", "edit test", "edit test"),
        ("think, edit and test are not offered", "", ""),
        ("think is not offered\nAnd test is not offered", "edit", "edit"),
        ("only edit and test are offered", "edit test", "edit test"),
        ("no changing move is offered", "think test", "think test"),
        ("the call is refused", "think edit test", ""),
    ],
)
def test_each_consequence(then, offered, allowed):
    moves = ["think", "edit", "test"]
    with tablua.Harness(
        ":memory:", f"Scenario: s\n# gate: g\nThen {then}", changes=["edit"], mode="off"
    ) as harness:
        run = harness.start("a")
        assert run.offer(moves).moves == offered.split()
        assert [move for move in moves if not run.check(move)] == allowed.split()


def test_a_host_registers_its_own_phrase(monkeypatch):
    monkeypatch.setattr(conditions, "PHRASES", dict(conditions.PHRASES))

    @tablua.phrase(
        "the run has cost over {number} dollars", negated="the run has cost {number} dollars at most"
    )
    def spent(history, dollars):
        return history.cost > dollars

    gate = "Scenario: s\n# gate: g\nGiven the run has cost over 1.5 dollars\nThen think is not offered"
    with tablua.Harness(":memory:", gate, mode="off") as harness, harness.start("a") as run:
        assert [run.record("read", cost=1) and bool(run.check("think")) for _ in range(2)] == [False, True]


MOVES = ["fix_failure", "think", "read_help", "rewrite", "undo", "publish", "blocked", "run_test"]


def held(run):
    return {move: hold.gate for move, hold in run.offer(MOVES).held.items()}


def test_the_builder_set_closes_in_on_one_failure(harness):
    run = harness.start("a", off=["publish_looked"])
    red(run, "run_test")
    seen = []
    for _ in range(8):
        red(run, "rewrite")
        seen.append(held(run))
    assert seen[0] == {"undo": "undo_regressed"}
    assert seen[1] == seen[2] == {"undo": "undo_regressed", "fix_failure": "stuck_fix"}
    assert seen[3] == seen[6] == {**seen[1], "think": "dead_end"}
    assert run.offer(MOVES).moves == ["rewrite", "publish", "blocked"]


def test_a_think_opens_a_fix_and_closes_itself(harness):
    run = harness.start("a")
    red(run, "run_test"), red(run, "fix_failure"), red(run, "fix_failure")
    run.record("think")
    assert ("fix_failure" in held(run), held(run)["think"]) == (False, "think_twice")
    run.record("read_help")
    assert held(run)["read_help"] == "help_twice"


def test_undo_is_open_only_after_a_change_broke_something(harness):
    run = harness.start("a")
    red(run, "run_test", passed=2)
    run.record("write_code")
    assert (held(run)["undo"], held(run)["blocked"]) == ("undo_regressed", "blocked_trouble")
    red(run, "run_test")
    assert not {"undo", "blocked"} & held(run).keys()
    red(run, "undo", passed=2)
    assert "undo" in held(run)


def test_publishing_needs_a_look_since_the_last_change(harness):
    run = harness.start("a")
    run.record("look_at_app"), run.record("write_page", passed=3, total=3)
    assert (held(run)["publish"], held(run)["blocked"]) == ("publish_looked", "blocked_trouble")
    run.record("look_at_app")
    assert "publish" not in held(run)
