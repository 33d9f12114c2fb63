"""What all the adapters do alike, beyond the users' reports: evidence, options and Tablua's own faults."""

import sqlite3
import time
from contextlib import closing

import pytest

import tablua
from tablua.adapters import faults
from tests.adapters import drivers
from tests.adapters.cases import A, B, C
from tests.adapters.conftest import through
from tests.adapters.world import Script, World, call

WITH_A_PROMPT = [kind for kind in drivers.ALL if kind is not drivers.LangGraph]


@pytest.fixture
def experienced(db):
    """A record, with its fit, in which searching has helped and reading has not."""
    with tablua.Harness(db, None, mode="off") as harness:
        for number in range(20):
            with harness.start(f"old-{number}") as run:
                for n in range(10):
                    run.record("read" if n % 3 else "search", str(n), "text", exit=n % 3)
        harness.learner.refit("progress")


@through(WITH_A_PROMPT)
@pytest.mark.parametrize("mode", ["off", "shadow", "evidence"])
def test_evidence_goes_by_the_mode(kind, mode, make, experienced, rows):
    script = Script([A, B, A, B])  # the last two bring nothing
    make(kind, World(), mode=mode).play(script)
    assert len(script.told) == (mode == "evidence")
    assert all(text.index("search") < text.index("read") for text in script.told)
    assert bool(rows("select * from tablua_prediction")) == (mode != "off")


@through(drivers.ALL)
def test_broken_gates_deny_nothing(kind, make, tmp_path, steps, caplog):
    gates = tmp_path / "gates.feature"
    gates.write_text("Scenario: x\n  # gate: x\n  Given the moon is full\n  Then read is not offered\n")
    make(kind, World(), faulty=True, gates=gates).play(Script([A] * 3))
    assert steps() == ["read complete", "read no_effect", "read no_effect"]
    assert "gates.feature:3" in caplog.text


@through(drivers.ALL)
def test_a_file_that_is_no_record_is_left_alone(kind, make, db):
    db.write_text("my notes\n" * 200)
    world = World()
    make(kind, world, faulty=True).play(Script([A] * 3))
    assert len(world.ran) == 3
    assert db.read_text() == "my notes\n" * 200


@through(drivers.IN_PROCESS)
def test_a_locked_record_is_not_waited_for_at_every_call(kind, make, db, monkeypatch, caplog):
    monkeypatch.setattr(faults, "PATIENCE", 0.05)
    world = World()
    driver = make(kind, world, faulty=True)
    with closing(sqlite3.connect(db, check_same_thread=False)) as other:

        def replies():
            yield A
            other.execute("begin immediate")
            yield from [A] * 10

        driver.play(Script(replies()))
    assert len(world.ran) == 11
    assert caplog.text.count("holds the write lock") == 2  # at one call, and at the ending


@tablua.phrase("the oracle objects")
def _oracle(history):
    return 1 / (history.n - 1) > 0


@through(drivers.IN_PROCESS)
def test_a_gate_that_raises_costs_no_step(kind, make, steps, endings, caplog):
    gates = "Scenario: x\n  # gate: x\n  Given the oracle objects\n  Then read is not offered\n"
    make(kind, World(), faulty=True, gates=gates).play(Script([A, B, C]))
    assert steps() == ["read complete"] * 3
    assert endings() == ["finished"]
    assert "ZeroDivisionError" in caplog.text


@through(drivers.FRAMEWORKS)
def test_runs_are_named_and_judged(kind, make, rows):
    driver = make(
        kind, World(), name="ticket-1", facts={"team": "a"}, works=lambda end: "Thought" in str(end)
    )
    for _ in range(2):
        driver.play(Script([A]))
    assert rows("select task, works from tablua_run order by task") == [("ticket-1", 1), ("ticket-1#2", 1)]
    assert rows("select value from tablua_fact where name = 'team'") == ["a", "a"]


@through(drivers.FRAMEWORKS)
def test_unnamed_runs_are_different_problems(kind, make, rows):
    driver = make(kind, World())
    for _ in range(2):
        driver.play(Script([A]))
    assert rows("select count(distinct problem) from tablua_task") == [2]


@through(drivers.FRAMEWORKS)
def test_parallel_calls_overlap(kind, make, steps):
    arrived = []

    class Both:
        """Answers only once both calls have come."""

        def __next__(self):
            arrived.append(time.monotonic())
            while len(arrived) < 2 and time.monotonic() < arrived[0] + 20:
                time.sleep(0.005)
            return str(len(arrived))

        def __iter__(self):
            return self

    script = Script([[call("status", job="a"), call("status", job="b")]])
    make(kind, World(statuses=Both())).play(script)
    assert script.results == {"id1": "2", "id2": "2"}
    assert steps() == ["status complete"] * 2


def test_a_harness_of_your_own_stays_open(make, db, steps):
    with tablua.Harness(db, None) as harness:
        driver = make(drivers.Functions, World(), record=harness)
        driver.play(Script([A] * 3))
        driver.close()
        assert harness.record.db.value("select count(*) from tablua_outcome where outcome != 'denied'") == 3
        with pytest.raises(TypeError, match="give the gates"):
            make(drivers.Functions, World(), record=harness, mode="off")
