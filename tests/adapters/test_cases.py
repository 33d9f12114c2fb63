"""Cases 1 to 11 of the users' reports, through every adapter."""

import os
import signal
import subprocess
import sys
from contextlib import nullcontext

import pytest

import tablua
from tablua.adapters import StuckError
from tests.adapters import drivers
from tests.adapters.cases import CASES, FIXES, FOREVER, NOTHING, SAME_FAILURE, STUCK_FIX, A, B
from tests.adapters.conftest import through
from tests.adapters.world import Script, World, call


@through(drivers.ALL)
@pytest.mark.parametrize("name", CASES)
def test_the_table(kind, name, make, rows):
    case = CASES[name]
    world, script = World(**case.world), Script(case.replies)
    driver = make(kind, world, **case.options)
    with nullcontext() if case.ending == "finished" else pytest.raises(StuckError, match="The gate"):
        driver.play(script)

    recorded = dict(rows("select call_id, outcome from tablua_step join tablua_outcome using (task, n)"))
    outcomes = rows("select outcome from tablua_outcome order by n")
    assert len(outcomes) == script.asked
    if kind is not drivers.Functions:
        outcomes = [recorded[f"id{n}"] for n in range(1, script.asked + 1)]
    assert tuple(n for n, outcome in enumerate(outcomes, 1) if outcome == "denied") == case.refused
    assert rows("select ending, works from tablua_run") == [(case.ending, None)]
    assert rows("select count(*) from tablua_hold where kind = 'watched'") == [case.watched]
    if name.startswith(("8 an invalid", "8 an unknown")):
        assert outcomes[:2] == ["broken", "broken"] and not world.ran
    else:
        assert len(world.ran) == script.asked - len(case.refused)
        for n in range(1, script.asked + (case.ending == "finished")):
            assert ("The gate" in script.results[f"id{n}"]) == (n in case.refused)


@through(drivers.ALL)
def test_2_a_person_overrides_a_gate(kind, make, rows):
    world = World()
    make(kind, world, override=lambda hold: hold.gate == "same_call").play(Script([A] * 3))
    assert len(world.ran) == 3
    assert rows("select n, gate, kind from tablua_hold") == [(3, "same_call", "overridden")]


@through(drivers.ALL)
def test_4_counts_belong_to_one_run(kind, make, steps, endings):
    driver = make(kind, World())
    for _ in range(5):
        driver.play(Script([A]))
    driver.play_together([Script([A, A]) for _ in range(5)])
    assert steps() == ["read complete"] * 5 + ["read complete", "read no_effect"] * 5
    assert endings() == ["finished"] * 10


@through(drivers.ALL)
def test_7_a_refusal_names_the_moves_still_open(kind, make):
    script = Script(FIXES)
    make(kind, World(test_outputs=SAME_FAILURE), gates=STUCK_FIX).play(script)
    reason, _, still_open = script.results["id6"].rstrip(".").partition("Still open: ")
    assert "a third try at one failure needs a look first" in reason
    assert {"read", "run_tests"} <= set(still_open.split(", "))
    assert not {"edit", "move", "Edit", "Write"} & set(still_open.split(", "))


@through([kind for kind in drivers.FRAMEWORKS if kind is not drivers.LangGraph])
def test_9_a_model_sees_its_refusals_before_it_is_stopped(kind, make, steps, endings):
    make(kind, World()).play(Script([A, A, [A] * 6, B]))
    assert steps()[2:] == ["read denied"] * 6 + ["read complete"]
    assert endings() == ["finished"]


@through(drivers.ALL)
def test_10_gates_that_forbid_every_move(kind, make, steps, endings):
    driver = make(kind, World(), gates=NOTHING)
    with pytest.raises(StuckError):
        driver.play(Script([call("search", text="x"), *[A] * FOREVER]))
    assert 2 <= steps().count("read denied") <= 5
    assert endings() == ["stuck"]


@through(drivers.FRAMEWORKS)
def test_11_a_stuck_run_keeps_its_conversation(kind, make):
    with pytest.raises(StuckError) as stuck:
        make(kind, World()).play(Script([A] * FOREVER))
    assert str(stuck.value.messages).count("lines 1-40 of a") == 2


@through(drivers.FRAMEWORKS)
def test_11_out_of_budget(kind, make, steps, endings):
    with pytest.raises(Exception, match=r"(?i)limit|max turns"):
        make(kind, World()).play(Script(call("read", path=str(n)) for n in range(99)), limit=3)
    assert steps() == ["read complete"] * 3
    assert endings() == ["out of budget"]


@through(drivers.IN_PROCESS)
def test_11_an_exception(kind, make, rows, steps):
    with pytest.raises(ConnectionError):
        make(kind, World()).play(Script([A, ConnectionError("the model is down")]))
    assert steps() == ["read complete"]
    assert rows("select ending, reason from tablua_run") == [("error", "ConnectionError: the model is down")]


@through(drivers.IN_PROCESS)
def test_11_an_exception_in_a_tool(kind, make, rows, steps, endings):
    goes_on = issubclass(kind, drivers.OpenAIAgents)
    with nullcontext() if goes_on else pytest.raises(OSError, match="the disk is gone"):
        make(kind, World()).play(Script([call("crash", how="error")]))
    assert steps() == ["crash broken"]
    assert rows("select output from tablua_action") == ["OSError: the disk is gone"]
    assert endings() == ["finished" if goes_on else "error"]


@through(drivers.IN_PROCESS)
def test_11_ctrl_c(kind, make, steps, endings):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    with pytest.raises(KeyboardInterrupt):
        make(kind, World()).play(Script([A, call("crash", how="ctrl-c")]))
    assert steps() == ["read complete", "crash unknown"]
    assert endings() == ["interrupted"]


KILLED = """
import os, signal, sys
from tests.adapters import drivers
from tests.adapters.conftest import through
from tests.adapters.world import Script, World, call

world = World(statuses=iter(lambda: os.kill(os.getpid(), signal.SIGKILL), 0))
getattr(drivers, sys.argv[1])(sys.argv[2], world).play(Script([call("read", path="a"), call("status", job="x")]))
"""


@through([drivers.PydanticAI, drivers.LangChain, drivers.OpenAIAgents, drivers.Functions, drivers.ClaudeCode])
def test_11_a_kill_between_action_and_outcome(kind, db, rows, steps, endings, pytestconfig):
    done = subprocess.run(
        [sys.executable, "-c", KILLED, kind.__name__, db],
        env={**os.environ, "PYTHONPATH": str(pytestconfig.rootpath)},
    )
    assert done.returncode == -signal.SIGKILL
    assert (steps(), endings()) == (["read complete"], [None])
    with tablua.Harness(db) as harness:
        harness.start(*rows("select task from tablua_task"), resume=True)
    assert (steps(), endings()) == (["read complete", "status unknown"], ["interrupted"])


@through(drivers.FRAMEWORKS)
def test_2_a_test_that_follows_an_edit_in_one_reply_is_no_repeat(kind, make, steps):
    test = call("run_tests")
    world = World(test_outputs=SAME_FAILURE[:1] * 3)
    make(kind, world).play(Script([test, test, [call("edit", text="a fix"), test]]))
    assert sorted(world.ran) == ["edit", *["run_tests"] * 3]


@through(drivers.FRAMEWORKS)
@pytest.mark.parametrize(
    "reply", [[call("edit", text="a fix"), A], [A] * 10], ids=["edit, read", "ten reads"]
)
def test_9_one_reply_for_ever_is_stopped(kind, reply, make, endings):
    with pytest.raises(StuckError):
        make(kind, World()).play(Script([reply] * 10))
    assert endings() == ["stuck"]
