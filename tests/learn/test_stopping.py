import pytest

import tablua
from tablua.errors import InputError
from tablua.learn import examples, keeper
from tablua.learn.heads import STOP, Question
from tests.learn.agents import play_doomed


def test_it_stops_doomed_runs_within_the_risk_and_does_not_learn_from_its_own_stops(harness, monkeypatch):
    monkeypatch.setattr(keeper, "_REST", float("inf"))  # so that no threshold arrives by the clock
    play_doomed(harness, 600)
    played = play_doomed(harness, 800, seed=1, risk=0.05)
    lost, caught = ([stopped for works, stopped in played if works == kind] for kind in (True, False))
    assert sum(lost) / len(lost) <= 0.07  # the risk, and the noise in 400 runs
    assert sum(caught) / len(caught) > 0.8

    # Most doomed runs now have no ending to learn from. The spared ones stand in for them.
    record = harness.record
    found = examples.newest(record, Question(STOP), examples.position(record), 10**6)
    firsts = [e for e in found if e.n == 1 and e.task.startswith("doomed-1-")]
    assert sum(e.label for e in firsts) / len(firsts) > 0.85
    weighted = sum(e.label * e.weight for e in firsts) / sum(e.weight for e in firsts)
    assert weighted == pytest.approx(0.5, abs=0.12)


def test_a_stopped_run_is_no_failure_even_if_the_host_says_so(harness):
    with harness.start("a") as run:
        run.record("try")
        run.end(works=False, ending="stopped")
    assert list(examples.newest(harness.record, Question("ship"), examples.position(harness.record), 9)) == []


def test_with_no_signal_it_never_stops_and_says_why(harness):
    play_doomed(harness, 300, signal=False)
    assert not any(stopped for _, stopped in play_doomed(harness, 30, seed=1, risk=0.2))
    assert "no sign" in harness.learner.should_stop(task="doomed-1-0", n=6, risk=0.2).why


def test_too_few_runs_for_the_risk_is_a_reason(harness):
    assert "too few finished runs" in harness.learner.should_stop(task="a", n=1).why
    play_doomed(harness, 200)
    with harness.start("lost") as run:
        for _ in range(5):
            run.record("try", outcome="broken")
        assert "too few to keep to a risk of 0.001" in run.should_stop(0.001).why
        assert not run.should_stop(0)
        assert run.should_stop(0.1)
        assert tablua.Learner(harness.record, deferred=True).should_stop(task="lost", n=6, risk=0.1)


@pytest.mark.parametrize("risk", [-0.1, 1, 5, float("nan"), None, "1%"])
def test_a_bad_risk_is_refused(learner, risk):
    with pytest.raises(InputError, match="risk"):
        learner.should_stop(task="a", n=1, risk=risk)


def test_an_agent_quicker_than_the_background_fits_still_gets_its_runs_stopped(harness, monkeypatch):
    monkeypatch.setattr(keeper, "_REST", float("inf"))
    played = play_doomed(harness, 300, risk=0.1)
    doomed = [stopped for works, stopped in played[-60:] if not works]
    assert sum(doomed) > len(doomed) / 2
