"""How a fit is kept current, stored and made again."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import lightgbm
import numpy as np
import pytest

import tablua
from tablua.learn import examples, keeper, training
from tablua.learn.forest import Forest
from tablua.learn.heads import Question
from tablua.record import History
from tests.learn.agents import MOVES, play_noisy, play_repairs, stored, write_rows
from tests.support import until


def test_the_stored_fit_is_never_more_than_25_outcomes_behind(record, learner, db):
    write_rows(record, 12)
    with tablua.open(db) as other:
        for n in range(13, 200):
            write_rows(other, 1, first=n)
            assert learner.rank(MOVES)
            assert n - 25 < stored(record)[1] <= n


def test_updates_follow_a_change_and_learn_a_new_move(record, learner):
    write_rows(record, 150)
    assert learner.rank(MOVES)[0].move == "good"
    for i in range(30):
        write_rows(record, 10, f"u{i}", helps="bad")
        record.outcome(f"v{i}", 1, "novel", "complete")
        ranking = learner.rank([*MOVES, "novel"], task=f"u{i}")
    assert ranking[-1].move == "good"


def test_a_flood_of_outcomes_is_all_taken_in(record, learner):
    write_rows(record, 20)
    learner.rank(MOVES)
    write_rows(record, 500, first=21)
    until(lambda: learner.predict(History(), [record.call("good")]).rows == 520)
    write_rows(record, 50, first=521)
    assert learner.rank(MOVES).rows == 570


@pytest.mark.parametrize("head", ["progress", "gain", "ship", "effect:Stage Became"])
def test_following_a_record_gives_the_examples_that_reading_it_whole_does(harness, head):
    record, question = harness.record, Question(head)
    follower, followed, at = examples.Follower(record, question), [], examples.position(record)

    def follow(run=None):
        nonlocal at
        if run is None or run.n % 4 == 0:
            followed.extend(follower.between(at, now := examples.position(record)))
            at = now

    play_noisy(harness, 5, before_each=follow)
    play_repairs(harness, 5)
    follow()
    assert len(followed) == examples.outcomes(at)
    for size in (3, 1000):
        whole = list(examples.newest(record, question, at, 1000, size))
        assert sorted(followed, key=lambda e: (e.task, e.n)) == sorted(whole, key=lambda e: (e.task, e.n))


def test_a_new_process_ranks_from_the_stored_fit_with_no_numeric_library(db):
    with tablua.Harness(db, gates=None, mode="off") as harness:
        play_noisy(harness, 160)
        expected = harness.learner.rank(["left", "right"], facts={"side": "left"})
        with harness.record.db.write() as sql:  # so that reading the history again would give another answer
            sql.execute("update tablua_outcome set progress = 1 - progress")
    code = (
        "import sys, tablua; learner = tablua.Learner(tablua.open(sys.argv[1]));"
        "print(list(learner.rank(['left', 'right'], facts={'side': 'left'})), 'numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, db], text=True) == f"{list(expected)} False\n"


@pytest.mark.parametrize(
    "damage", ["null", "'text'", "x'00'", "substr(model, 1, 500)", "zeroblob(length(model))"]
)
def test_a_damaged_fit_is_made_again(record, learner, damage):
    write_rows(record, 30)
    expected = learner.rank(MOVES)
    with record.db.write() as sql:
        sql.execute(f"update tablua_fit set model = {damage}")
    assert "no stored fit" in tablua.Learner(record, deferred=True).rank(MOVES).why
    assert tablua.Learner(record).rank(MOVES) == expected
    assert tablua.Learner(record, deferred=True).rank(MOVES) == expected


def test_deleted_rows_are_unlearned(record, learner):
    write_rows(record, 40)
    assert learner.rank(MOVES)
    with record.db.write() as sql:
        sql.execute("delete from tablua_outcome where n > 5")
    assert not learner.rank(MOVES)


def test_a_hosts_rollback_takes_the_fit_back_with_no_new_one_made(db):
    with closing(sqlite3.connect(db)) as connection, tablua.open(connection) as record:
        write_rows(record, 60)
        learner = tablua.Learner(record)
        before, fit = learner.rank(MOVES), stored(record)
        connection.execute("begin")
        write_rows(record, 30, "undone", helps="bad")
        assert learner.rank(MOVES).rows == 90
        connection.rollback()
        assert (learner.rank(MOVES), stored(record)) == (before, fit)


def test_another_file_in_an_attached_ones_place_is_learned_afresh(db, tmp_path):
    shared = tmp_path / "shared.sqlite"
    for helps in MOVES:
        shared.unlink(missing_ok=True)
        with tablua.open(shared) as other:
            write_rows(other, 40, f"where {helps} helps", helps=helps)
        with tablua.open(db) as record:
            record.attach("shared", shared)
            assert tablua.Learner(record).rank(MOVES)[0].move == helps


def test_a_deferred_learner_fits_only_when_a_run_ends(record):
    write_rows(record, 30)
    assert not tablua.Learner(record, deferred=True).rank(MOVES)
    tablua.Learner(record, deferred=True).run_ended()
    write_rows(record, 40, first=31)
    assert tablua.Learner(record, deferred=True).rank({"good": "a call"}).rows == 30
    tablua.Learner(record, deferred=True).run_ended()
    assert tablua.Learner(record, deferred=True).rank(MOVES).rows == 70


def test_a_frozen_harness_ranks_by_the_stored_fit_and_leaves_it(record, learner):
    write_rows(record, 30)
    learner.refit()
    write_rows(record, 40, first=31)
    with tablua.Harness(record, frozen=True) as harness, harness.start("next") as run:
        assert run.offer(MOVES).ranking.rows == 30
    assert stored(record)[1] == 30


@pytest.mark.parametrize("source", ["file", "connection"])
def test_a_full_fit_arrives_from_the_background_already_current(db, monkeypatch, source):
    monkeypatch.setattr(keeper, "_REST", 0)
    connection = sqlite3.connect(":memory:")
    with tablua.open(db if source == "file" else connection) as record, tablua.Learner(record) as learner:
        write_rows(record, 20)
        learner.rank(MOVES)
        first, _ = stored(record)
        write_rows(record, 200, first=21)
        learner.rank(MOVES)
        write_rows(record, 100, first=221)
        assert learner.rank(MOVES).rows == 320
        until(lambda: learner.rank(MOVES).rows == 320 and stored(record)[0] != first)
        assert stored(record)[1] == 320
        assert learner.rank(MOVES, task="t", n=320)[0].move == "good"
    connection.close()


def test_ranking_goes_on_when_no_child_can_be_started(record, monkeypatch):
    monkeypatch.setattr(keeper, "_REST", 0)
    monkeypatch.setattr(sys, "executable", "no-such-python")
    learner = tablua.Learner(record)
    for i in range(30):
        write_rows(record, 12, f"t{i}")
        assert learner.rank(MOVES)[0].move == "good"


def test_a_first_fit_with_trees_leaves_no_numeric_library_in_the_host(db):
    with tablua.Harness(db, gates=None, mode="off") as harness:
        play_noisy(harness, 160)
    code = (
        "import sys, tablua; learner = tablua.Learner(tablua.open(sys.argv[1]));"
        "print(learner.rank(['left', 'right'], facts={'side': 'right'})[0].move, 'numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, db], text=True) == "right False\n"


def test_the_compiled_trees_give_lightgbms_own_answers(harness):
    play_noisy(harness, 60)
    found = list(
        examples.newest(harness.record, Question("progress"), examples.position(harness.record), 600)
    )
    cells = training.choose_cells(found)
    table = training.encode(cells, found) @ training.as_inputs(cells)
    settings = {"objective": "binary", "use_missing": False, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(table, np.array([e.label for e in found])), 20)
    forest = Forest.restore(Forest.compile(booster.dump_model()["tree_info"], cells.inputs(), 1).plain())
    ours = forest.logits((), [cells.of(example.row) for example in found])
    assert ours == pytest.approx(booster.predict(table, raw_score=True), abs=0.01)
    assert np.std(ours) > 0.5
