import json
import random

import pytest
from sklearn import metrics as reference

import tablua
from tablua.learn import metrics
from tablua.learn.evaluation import evaluate
from tests.learn.agents import play_doomed, play_noisy


def test_the_metrics_agree_with_scikit_learns():
    chance = random.Random(0)
    ps = [round(chance.uniform(0.1, 0.9), 1) for _ in range(300)]
    labels = [int(chance.random() < p) for p in ps]
    score = metrics.score(list(zip(ps, labels, strict=True)))
    assert score.auroc == pytest.approx(reference.roc_auc_score(labels, ps))
    assert score.log_loss == pytest.approx(reference.log_loss(labels, ps))
    assert score.brier == pytest.approx(reference.brier_score_loss(labels, ps))


def test_knowing_a_problem_by_heart_earns_nothing(harness):
    chance = random.Random(0)
    for problem in range(80):
        outcome = chance.choice(["complete", "broken"])
        for _ in range(8):
            with harness.start(f"p{problem}", facts={"problem": f"p{problem}"}) as run:
                run.record("try", outcome=outcome, candidates={"try": 0.9 if outcome == "complete" else 0.1})
    found = evaluate(harness.record, ["progress"])
    [head] = found.heads
    assert (found.problems, found.held_out_problems, head.learner.n) == (80, 20, 160)
    assert head.learner.auroc == 0.5
    assert head.versus.decider.auroc == 1
    assert [point.steps for point in head.versus.curve] == [25, 100, 480]


def test_it_samples_says_so_and_counts_what_stopping_saves(harness):
    play_doomed(harness, 600)
    found = evaluate(harness.record, ["ship", "contrib"], steps=3000, risks=[0.1])
    assert "sample of 3,000 of the 3,600 steps" in found.note
    ship, contrib = found.heads
    assert ship.learner.log_loss < ship.base.log_loss
    assert sum(part.n for part in ship.calibration) == ship.learner.n
    assert (contrib.learner, bool(contrib.why)) == (None, True)
    [saved] = found.stopping
    assert saved.steps_saved / saved.steps > 0.2
    assert saved.successes_lost / saved.successes < 0.2


@pytest.fixture
def played(db):
    with tablua.Harness(db, gates=None, mode="off") as harness:
        play_noisy(harness, 9)
    return db


def test_the_commands_answer_and_change_nothing(cli, played):
    before = played.read_bytes()
    ranked = json.loads(cli("rank", "--fact", "side=right", "--json").stdout)
    assert ranked[0]["move"] == "right"
    assert len(ranked) == 3
    assert "middle" in cli("rank", "left", "middle", "--task", "noisy-0-1", "-n", "3").stdout
    assert "base rate" in cli("eval").stdout
    assert json.loads(cli("eval", "--json", "--head", "progress").stdout)["heads"][0]["learner"]["n"] == 20
    assert [path.name for path in played.parent.iterdir()] == [played.name]
    assert played.read_bytes() == before
    cli("rank", "--save")
    assert played.read_bytes() != before


def test_the_commands_explain_what_is_wrong(cli, played):
    assert "noisy-0-1" in cli("rank", "--task", "noisy-0-1x", ok=False).stderr
    assert "NAME=VALUE" in cli("rank", "--fact", "side", ok=False).stderr
    assert "no record" in cli("eval", "--db", "missing.sqlite", ok=False).stderr
    assert "No ranking" in cli("rank", "--head", "contrib").stderr
    tablua.open(played.with_name("empty.sqlite")).close()
    assert "no steps yet" in cli("eval", "--db", "empty.sqlite").stderr
