"""A short-lived harness resumes a long run from a snapshot, and sees what reading every step would show."""

import random

import pytest

import tablua
from tablua.record import reading, snapshots
from tests.adapters.world import pytest_output


def resumed(record):
    return tablua.Harness(record, None, mode="off", short_lived=True).start("long", resume=True)


def take_step(run, chance):
    move, n = chance.choice(["read", "edit", "test"]), chance.randrange(25)
    if chance.random() < 0.2:
        run.note({"mood": n > 9, "size": n / 3}, stage=chance.choice(["", "building"]))
    if move == "test":
        failing = chance.sample("abc", chance.randrange(3))
        return run.record(
            move, "pytest", pytest_output(failing), passed=8 - len(failing), total=8, failing=failing
        )
    outcome = "denied" if chance.random() < 0.1 else None
    return run.record(move, f"{n}.py", chance.choice("xy"), outcome=outcome, changing=move == "edit")


def assert_same(history, whole):
    growing = dict.fromkeys(("calls", "_seen"))
    assert vars(history) | growing == vars(whole) | growing
    assert {key: history.calls[key] for key in whole.calls} == whole.calls
    assert (len(history.calls), len(history._seen)) == (len(whole.calls), len(whole._seen))


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_a_run_that_never_paused(seed):
    live, chances = tablua.Harness(":memory:", None, mode="off").start("long"), random.Random(seed)
    with tablua.open(":memory:") as record:
        for n in range(150):
            if n % 2 or chances.random() < 0.5 or not n:
                run = resumed(record)
                assert_same(run.history, reading.history_of(record, "long"))
            twins = random.Random(n + seed * 1000), random.Random(n + seed * 1000)
            assert take_step(run, twins[0]) == take_step(live, twins[1])


@pytest.fixture
def record():
    with tablua.open(":memory:") as record:
        run, chance = resumed(record), random.Random(0)
        for _ in range(100):
            take_step(run, chance)
        resumed(record)
        yield record


def test_only_the_steps_after_it_are_read(record):
    whole = reading.history_of(record, "long")
    record.db.rows("update tablua_outcome set failing = 'not JSON' where n < 100")
    assert_same(resumed(record).history, whole)


@pytest.mark.parametrize("text", ["{", "7", '{"dict":[["n",3]]}', '{"eval":["1"]}', '{"Call":[]}'])
def test_one_that_cannot_be_used_is_made_again(record, text):
    record.db.rows("update tablua_kept set value = ?", (text,))
    for _ in range(2):
        assert_same(resumed(record).history, reading.history_of(record, "long"))


def test_it_is_dropped_only_once_its_run_has_ended(record):
    run = resumed(record)
    run.keep("mine", "text")
    snapshots.drop_spent(record)
    assert record.db.value("select count(*) from tablua_kept") > 1
    run.end()
    snapshots.drop_spent(record)
    assert record.db.rows("select key from tablua_kept") == [("mine",)]
