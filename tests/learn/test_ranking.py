import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import tablua
from tablua.errors import InputError
from tablua.learn import examples
from tablua.learn.heads import Question
from tests.learn.agents import MOVES, play_noisy, play_repairs, write_rows


def test_there_is_no_ranking_under_twelve_rows(record, learner):
    write_rows(record, 11)
    ranking = learner.rank(MOVES)
    assert not ranking
    assert "11" in ranking.why
    write_rows(record, 1, first=12)
    assert [move for move, _ in learner.rank(["bad", "good"])] == ["good", "bad"]


def test_there_is_no_ranking_under_three_of_a_label(record, learner):
    for n in range(1, 44):
        record.outcome(task="t", n=n, verb="good", outcome="complete" if n <= 40 else "broken")
        assert bool(learner.rank(MOVES)) == (n == 43)
        assert n not in range(12, 43) or "3 of each" in learner.rank(MOVES).why


def test_denied_and_cut_off_steps_are_no_labels(record, learner):
    write_rows(record, 11)
    record.outcome(task="t", n=12, verb="bad", outcome="denied")
    record.decision(task="t", n=13, chosen="bad")
    assert not learner.rank(MOVES)


def test_a_ranking_is_logged_and_scored(record, learner):
    write_rows(record, 40)
    record.candidates("t", 41, MOVES)
    ranking = dict(learner.rank(MOVES, task="t", n=41))
    assert dict(record.db.rows("select move, p from tablua_prediction")) == ranking
    assert dict(record.db.rows("select move, p_progress from tablua_candidate")) == ranking
    assert learner.score().n == 0
    record.outcome(task="t", n=41, verb="good", outcome="complete")
    score = learner.score()
    assert (score.n, score.right, score.auroc) == (1, 1, None)
    assert score.brier == pytest.approx((1 - ranking["good"]) ** 2)


def test_a_ranking_after_the_decision_is_not_scored(record, learner):
    write_rows(record, 40)
    assert learner.rank(MOVES, task="t", n=20)
    assert learner.score().n == 0


def test_state_comes_from_the_keywords_then_from_the_row(record, learner):
    for i in range(12):
        write_rows(record, 6, f"a{i}", helps="good", stage="day")
        write_rows(record, 6, f"b{i}", helps="bad", stage="night")
    record.state(task="new", n=1, stage="night")
    assert learner.rank(MOVES, task="new", n=1)[0].move == "bad"
    assert learner.rank(MOVES, task="new", n=1, stage="day")[0].move == "good"
    record.state(task="new", n=1, stage="day")
    assert learner.rank(MOVES, task="new", n=1)[0].move == "good"


@pytest.mark.parametrize("runs", [9, 30, 160], ids=["updates", "regression", "trees"])
def test_it_learns_from_the_hosts_facts(harness, runs):
    play_noisy(harness, runs)
    for side in ("left", "right"):
        assert harness.learner.rank(["middle", "left", "right"], facts={"side": side})[0].move == side


def test_it_finds_a_threshold_in_a_numeric_fact(record, learner):
    chance = random.Random(0)
    for i in range(300):
        load, move = chance.uniform(1000, 1100), chance.choice(MOVES)
        record.state(task=f"t{i}", n=1, facts={"load": load, "id": f"unique {i}"})
        record.outcome(f"t{i}", 1, move, "complete" if (load > 1050) == (move == "good") else "broken")
    assert learner.rank(MOVES, facts={"load": 1090})[0].move == "good"
    assert learner.rank(MOVES, facts={"load": 1010})[0].move == "bad"


def test_a_concrete_call_is_judged_by_its_own_results(harness):
    chance = random.Random(0)
    for i in range(40):
        with harness.start(f"r{i}") as run:
            for _ in range(6):
                run.record("read", f"file {chance.randrange(5)}", "the same text")
    with harness.start("now") as run:
        run.record("read", "file 1", "text")
        run.record("read", "file 2", "text")
        [(_, again)], [(_, new)] = (
            harness.learner.rank({"read": cmd}, task="now") for cmd in ("file 1", "file 9")
        )
    assert again < 0.2 < 0.8 < new


def test_what_it_has_never_seen_still_ranks(record, learner):
    write_rows(record, 200)
    ranking = learner.rank(
        ["novel", *MOVES], stage="unheard of", facts={"new": 3, "other": True}, stalls=10**9
    )
    assert [move for move, _ in ranking] == ["good", "novel", "bad"]
    assert all(0 < p < 1 for _, p in ranking)
    assert "no moves" in learner.rank([]).why


def test_live_and_stored_histories_rank_alike_whatever_came_later(harness):
    play_noisy(harness, 20)
    learner, moves, live = harness.learner, ["left", "right", "middle"], {}
    calls = [harness.record.call(move) for move in moves]
    play_noisy(harness, 1, 7, lambda run: live.update({run.n: learner.predict(run.history, calls)}))
    for n in (*range(1, 11), 4):
        assert learner.rank(moves, task="noisy-7-0", n=n) == live[n]


def test_an_outcome_that_comes_late_enters_the_history(record, learner):
    write_rows(record, 60)
    record.decision("p", 1, "good")
    write_rows(record, 1, "p", first=2)
    before = learner.rank(MOVES, task="p", n=3)
    record.outcome("p", 1, "good", "broken")
    assert before != learner.rank(MOVES, task="p", n=3) == tablua.Learner(record).rank(MOVES, task="p", n=3)


def test_a_step_that_is_written_late_enters_the_history(record, learner):
    write_rows(record, 60)
    write_rows(record, 1, "p", first=1)
    write_rows(record, 1, "p", first=3)
    before = learner.rank(MOVES, task="p", n=4)
    write_rows(record, 1, "p", first=2, helps="neither")
    assert before != learner.rank(MOVES, task="p", n=4) == tablua.Learner(record).rank(MOVES, task="p", n=4)


def test_an_undecided_steps_latest_state_carries_over(record, learner):
    write_rows(record, 30, "a", helps="good", stage="day")
    write_rows(record, 30, "b", helps="bad", stage="night")
    for stage in ("day", "night"):
        record.state(task="p", n=1, stage=stage)
        assert learner.rank(MOVES, task="p", n=2) == learner.rank(MOVES, n=2, stage=stage)


def test_a_step_that_the_host_rolls_back_leaves_the_history(db):
    with closing(sqlite3.connect(db)) as connection, tablua.open(connection) as record:
        write_rows(record, 60)
        learner = tablua.Learner(record)
        learner.rank(MOVES)
        connection.execute("begin")
        write_rows(record, 1, "p", helps="bad")
        before = learner.rank(MOVES, task="p", n=2)
        connection.rollback()
        write_rows(record, 1, "p", helps="good")
        after = learner.rank(MOVES, task="p", n=2)
        assert before != after == tablua.Learner(record).rank(MOVES, task="p", n=2)


def test_progress_favours_the_harmless_move_and_gain_does_not(harness):
    play_repairs(harness, 60)
    best = {
        h: harness.learner.rank(["look", "fix"], head=h, passed=0, total=3)[0].move
        for h in ("progress", "gain")
    }
    assert best == {"progress": "look", "gain": "fix"}


def test_the_effect_head(harness):
    play_repairs(harness, 30)
    chances = dict(harness.learner.rank(["look", "fix"], head="effect:more passing", passed=0, total=3))
    assert chances["look"] < 0.15 < 0.3 < chances["fix"]
    assert "0 of" in harness.learner.rank(["fix"], head="effect:Page Broke").why


def test_heads_labelled_in_hindsight_notice_their_labels(record, learner):
    for i in range(20):
        record.outcome(f"t{i}", 1, MOVES[i % 2], "complete")
        record.run(f"t{i}")
    assert not learner.rank(MOVES, head="ship")
    assert not learner.rank(MOVES, head="contrib")
    for i in range(20):
        record.run(f"t{i}", works=i % 2 == 0)
        record.label(f"t{i}", 1, "contrib", i % 2, "a person")
    assert learner.rank(MOVES, head="ship")[0].move == "good"
    assert learner.rank(MOVES, head="contrib")[0].move == "bad"


def test_it_ranks_from_the_originals_file_without_changing_it(data, tmp_path):
    path = shutil.copyfile(data / "original" / "original-v6.sqlite", tmp_path / "old.sqlite")
    before = path.read_bytes()
    with tablua.open(path, readonly=True) as record:
        assert len(tablua.Learner(record).rank(["write_code", "run_test"], task="books", n=3)) == 2
    assert path.read_bytes() == before


def test_attached_experience_counts_and_no_run_counts_twice(record, learner, tmp_path):
    with tablua.Harness(tmp_path / "shared.sqlite", gates=None) as other:
        play_noisy(other, 5)
    assert not learner.rank(["left"])
    record.attach("shared", tmp_path / "shared.sqlite")
    assert learner.rank(["left"]).rows == 50
    record.attach("again", shutil.copy(tmp_path / "shared.sqlite", tmp_path / "copy.sqlite"))
    assert learner.rank(["left"]).rows == 50


def test_many_threads_rank_and_record(record, learner):
    write_rows(record, 20)

    def work(task):
        for n in range(1, 41):
            assert len(learner.rank(MOVES, task=task, n=n, stage=f"{task} {n % 3}")) == 2
            write_rows(record, 1, task, n, stage=f"{task} {n % 3}")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, "abcdef"))
    assert learner.score().n == 240
    assert 260 - 25 < learner.rank(MOVES).rows <= 260


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"head": "gian"}, "gain"),
        ({"passed": 4, "total": 3}, "passed"),
        ({"stge": "x"}, "stage"),
        ({"n": -1}, "n is"),
    ],
)
def test_the_callers_own_mistakes_are_named(learner, given, named):
    with pytest.raises(InputError, match=named):
        learner.rank(MOVES, **given)


def test_what_counts_as_gain(harness):
    with harness.start("a") as run:
        for move, passed in [("test", 2), ("fix", 1), ("fix", 2), ("look", None), ("fix", 3), ("look", None)]:
            run.record(move, f"call {run.n}", passed=passed, total=passed and 6)
        run.end(works=False)
    found = examples.newest(harness.record, Question("gain"), examples.position(harness.record), 6)
    assert [example.label for example in found] == [0, 0, 0.625 / 4, 0.625 / 2, 0.625, 0]


def test_a_number_that_is_only_there_at_times_is_learned_from():
    with tablua.open(":memory:") as t, tablua.Learner(t) as learner:
        for run in range(200):
            t.state(f"r{run}", 1, own_checks=2 * (run % 2))
            t.outcome(f"r{run}", 1, "think", "complete" if run % 2 else "broken")
        assert learner.rank(["think"], own_checks=2)[0].p > 0.6 > 0.4 > learner.rank(["think"])[0].p
