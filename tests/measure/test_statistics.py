"""The simulations of benchmarks/measuring.py, made small."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import measuring as simulated
from tablua.measure import rates
from tablua.measure.betting import Series
from tablua.measure.pairs import Evidence, Pair, Played


def too_often(wrong, repeats):
    return stats.binomtest(wrong, repeats, 0.05, alternative="greater").pvalue < 0.05


@pytest.mark.parametrize("world", simulated.NO_EFFECT)
@pytest.mark.parametrize("more", [True, False])
def test_no_effect_seldom_holds(world, more):
    assert simulated.audits(simulated.NO_EFFECT[world], 200, more)["holds"] <= 10


def test_that_simulation_does_fool_a_test_that_takes_steps_as_independent():
    random, fooled = np.random.default_rng(0), 0
    for _ in range(200):
        steps, hits, all_steps, all_hits = simulated.clustered(
            random, simulated.Steps(40, whole_runs=True)
        ).sum(0)
        fooled += rates.lower_bound(hits, steps, 0.025) > all_hits / all_steps
    assert fooled > 30


def test_a_real_effect_holds_and_one_at_the_limit_is_seldom_ruled_out():
    assert simulated.audits(simulated.SOME_EFFECT["58% against 38%, 160 of 800 steps"], 100)["holds"] >= 90
    at_limit = simulated.SOME_EFFECT["48% against 38%, 1,000 of 5,000 steps"]
    assert simulated.audits(at_limit, 200)["does_not_hold"] <= 10


@pytest.mark.parametrize(
    ("run", "runs", "more", "verdict"),
    [
        ((25, 11, 100, 38), 50, True, "does_not_hold"),
        ((25, 11, 100, 38), 50, False, "does_not_hold"),
        ((25, 11, 100, 38), 6, True, "too_few"),
        ((10, 3, 100, 20), 100, True, "holds"),  # ten points exactly
        ((50, 2, 200, 4), 200, True, "holds"),  # double
        ((100, 2, 400, 16), 200, False, "holds"),  # half
        ((10, 0, 50, 10), 30, False, "holds"),
        ((1000, 1000, 2000, 1000), 4, True, "too_few"),  # many steps, but of four runs
        ((10, 0, 50, 0), 100, True, "too_few"),
    ],
)
def test_verdicts(run, runs, more, verdict):
    assert rates.compare([run] * runs).verdict(more) == verdict


def test_one_long_run_does_not_outvote_the_rest():
    assert rates.compare([(5000, 5000, 5000, 5000), *[(2, 0, 200, 40)] * 30]).verdict(more=True) == "too_few"


def test_a_rate_near_zero_has_a_narrow_interval():
    random = np.random.default_rng(0)
    runs = [(10, int(number == 0), 30, 1 + random.integers(20)) for number in range(1000)]
    assert rates.compare(runs).high < 0.01


@pytest.mark.parametrize(
    "gate", ["worth the margin", "worth the margin, 20% of runs crash", "saves a tenth of the steps"]
)
def test_a_gate_worth_the_margin_is_seldom_retired(gate):
    assert not too_often(simulated.experiments(simulated.GATES[gate], 200)[0]["retire"], 200)


def test_a_useless_gate_is_soon_retired():
    verdicts, median = simulated.experiments(simulated.GATES["useless, steps the same in both arms"], 200)
    assert verdicts["retire"] >= 185
    assert median <= 155


def test_a_gate_that_only_saves_steps_is_kept():
    assert simulated.experiments(simulated.GATES["saves a third of the steps"], 50)[0] == {"keep": 50}


@pytest.mark.parametrize("gate", ["useless", "worth 30 points"])
def test_looking_after_every_pair_is_the_same_as_looking_back(gate):
    pairs = simulated.simulated_pairs(np.random.default_rng(1), simulated.GATES[gate])
    evidence = Evidence(0.1)
    while not evidence.decide():
        evidence.add(pairs[len(evidence.pairs)])
    assert Evidence(0.1, pairs).experiment("g") == evidence.experiment("g")
    assert evidence.experiment("g").pairs == len(evidence.pairs)


def test_the_interval_covers_the_mean_at_every_look():
    random = np.random.default_rng(0)
    samples = [
        Series(random.choice([-1.0, 0, 1], 300, p=[0.05, 0.6, 0.35]), np.ones(300), 0.1) for _ in range(200)
    ]
    assert not too_often(sum(series.ceiling(0.05) < 0.3 for series in samples), 200)
    assert not too_often(sum(series.floor(0.05) > 0.3 for series in samples), 200)
    assert samples[0].ceiling(0.05) - samples[0].floor(0.05) < 0.25


def test_changes_are_those_of_going_without_the_gate():
    pair = Pair(Played("a", True, 2, None, True), Played("b", False, 3, None, False))
    result = Evidence(0.1, [pair] * 30).experiment("g")
    assert result.success_change.low == result.success_change.mean == -1 < result.success_change.high < 0
    assert result.effort_change.low < result.effort_change.mean == pytest.approx(0.5)


def test_effort_is_cost_where_both_runs_have_one():
    def effort(on, off):
        pair = Pair(Played("a", True, 1, on, True), Played("b", True, 3, off, False))
        return Evidence(0.1, [pair]).experiment("g").effort_added.mean

    assert effort(3.0, 1.0) == -0.5
    assert effort(None, None) == effort(3.0, None) == effort(0.0, 0.0) == 0.5
