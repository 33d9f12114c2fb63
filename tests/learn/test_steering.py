from collections import Counter

import pytest

import tablua
from tablua.errors import InputError
from tests.learn.agents import play_repairs

MOVES = ["look", "fix"]


@pytest.fixture(scope="module")
def experience():
    with tablua.Harness(":memory:", gates=None, changes=["fix"]) as harness:
        play_repairs(harness, 200)
        yield harness.record


def start(record, gates=None, ends=(), **settings):
    run = tablua.Harness(record, gates, ends=ends, **settings).start("now")
    run.note(passed=0, total=3)
    return run


def logged(run):
    query = "select distinct head from tablua_prediction where task = ?"
    return {head for (head,) in run.harness.record.db.rows(query, (run.task,))}


@pytest.mark.parametrize(
    ("mode", "heads", "shown"),
    [
        ("off", set(), False),
        ("shadow", {"progress"}, False),
        ("evidence", {"progress"}, True),
        ("decide", {"progress", "gain"}, True),
    ],
)
def test_each_mode_logs_and_shows_what_it_should(experience, mode, heads, shown):
    run = start(experience, mode=mode)
    for _ in range(2):
        assert run.offer(MOVES).evidence == ""
        run.record("fix", passed=0, total=3)
    offer = run.offer(MOVES)
    assert (bool(offer.ranking), logged(run), bool(offer.evidence)) == (mode != "off", heads, shown)
    assert (run.decide(offer, {"look": 0.6, "fix": 0.4}).by == "learner") == (mode == "decide")


def test_the_evidence_gives_the_chances_and_the_track_record(experience):
    run = start(experience)
    for _ in range(3):
        offer = run.offer(MOVES)
        run.record("fix", passed=0, total=3)
    assert all(f"{move} {p:.0%}" in offer.evidence for move, p in offer.ranking)
    assert "Track record: right on" in offer.evidence


@pytest.mark.parametrize(
    ("chances", "ends", "expected"),
    [
        ({"look": 0.89}, [], ("fix", "learner")),
        ({"look": 0.9}, [], ("look", "jev")),
        ({"look": 0.6}, ["look"], ("look", "jev")),
        ({"look": 0.6}, ["fix"], ("look", "jev")),
        ({"fix": 0.6}, [], ("fix", "jev")),
    ],
)
def test_when_decide_takes_the_step(experience, chances, ends, expected):
    run = start(experience, mode="decide", ends=ends)
    pick = run.decide(run.offer(MOVES), chances, "jev")
    run.record(pick.move)
    query = "select chosen, by, propensity from tablua_decision where task = ?"
    assert experience.db.rows(query, (run.task,)) == [(*expected, 1.0)]


def test_decide_never_acts_on_progress_for_want_of_gain():
    with tablua.Harness(":memory:", gates=None, mode="decide") as harness, harness.start("a") as run:
        for move in MOVES * 15:
            run.record(move, outcome="complete" if move == "look" else "broken")
        offer = run.offer(MOVES)
        assert (offer.ranking.head, offer.ranking[0].move) == ("progress", "look")
        assert run.decide(offer, {"fix": 0.5}).move == "fix"


def test_exploration_has_true_propensities_and_crosses_no_gate(experience):
    run = start(experience, "builder", ends=["quit"], explore=0.3, seed=1)
    offer = run.offer(["look", "fix", "other", "undo", "quit"])
    assert "undo" in offer.held
    picks = [run.harness.steering.pick(offer.moves, offer.ranking, {"look": 0.7}, "jev") for _ in range(4000)]
    made = Counter((pick.move, pick.propensity) for pick in picks)
    assert sorted(move for move, _ in made) == ["fix", "look", "other"]
    for (_, propensity), times in made.items():
        assert times / len(picks) == pytest.approx(propensity, abs=0.02)
    assert {run.harness.steering.pick(["fix", "quit"], offer.ranking, {}, "jev").by for _ in range(50)} == {
        "jev"
    }


@pytest.mark.parametrize(
    "settings", [{"mode": "decid"}, {"head": "gian"}, {"model": "tabfpn"}, {"explore": 2}]
)
def test_a_bad_setting_is_refused_before_any_run(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        tablua.Harness(":memory:", **settings)
