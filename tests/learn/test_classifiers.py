import sys
import types

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tablua
from tablua.errors import InputError, MissingExtraError
from tests.learn.agents import MOVES, play_repairs, write_rows
from tests.support import until


class Counting(LogisticRegression):
    fits = 0

    def fit(self, table, labels):
        Counting.fits += 1
        return super().fit(table, labels)


class Raising(LogisticRegression):
    def fit(self, table, labels):
        raise MemoryError("no room")


class Senseless(LogisticRegression):
    def predict_proba(self, table):
        return np.full((len(table), 2), np.nan)


@pytest.mark.parametrize(
    "classifier",
    [make_pipeline(StandardScaler(), LogisticRegression()), HistGradientBoostingClassifier(max_iter=10)],
)
def test_any_classifier_serves_any_head(harness, classifier):
    play_repairs(harness, 40)
    learner = tablua.Learner(harness.record, classifier)
    assert learner.rank(["fix", "look", "novel"], passed=0, total=3)[-1].move == "fix"
    assert learner.rank(["look", "fix"], head="gain", passed=0, total=3)[0].move == "fix"
    assert harness.record.db.rows("select * from tablua_fit") == []


def test_one_fit_serves_many_rankings_and_is_made_again_in_time(record):
    Counting.fits, learner = 0, tablua.Learner(record, Counting())
    for n in range(1, 37):
        write_rows(record, 1, first=n)
        assert bool(learner.rank(MOVES)) == (n >= 12) == bool(Counting.fits)
    assert Counting.fits == 1
    write_rows(record, 1, first=37)
    until(lambda: learner.rank(MOVES).rows == 37 and Counting.fits == 2)


@pytest.mark.parametrize(
    ("classifier", "why"), [(Raising(), "MemoryError: no room"), (Senseless(), "probabilities")]
)
def test_a_model_that_fails_costs_the_ranking_and_not_the_step(record, classifier, why):
    write_rows(record, 30)
    with tablua.Harness(record, model=classifier, mode="decide") as harness, harness.start("a") as run:
        offer = run.offer(MOVES)
        assert why in harness.learner.rank(MOVES).why
        assert run.record(run.decide(offer).move).progress == 1


@pytest.mark.parametrize("model", [LogisticRegression, object(), None])
def test_what_is_no_classifier_is_refused(record, model):
    with pytest.raises(InputError, match="predict_proba"):
        tablua.Learner(record, model)


def test_local_tabpfn_names_its_extra(record, monkeypatch):
    monkeypatch.setitem(sys.modules, "tabpfn", None)
    with pytest.raises(MissingExtraError, match=r"\[tabpfn-local\]"):
        tablua.Learner(record, "tabpfn-local")


def test_local_tabpfn_is_told_which_columns_are_categories(record, monkeypatch):
    """Against a stand-in: the real package needs weights that a test cannot fetch."""
    told = []

    class TabPFNClassifier(LogisticRegression):
        def set_params(self, categorical_features_indices):
            told.extend(categorical_features_indices)

    monkeypatch.setitem(sys.modules, "tabpfn", types.SimpleNamespace(TabPFNClassifier=TabPFNClassifier))
    write_rows(record, 30)
    assert tablua.Learner(record, "tabpfn-local").rank(MOVES, task="t", n=30)[0].move == "good"
    assert told
