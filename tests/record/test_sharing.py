import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import tablua
from tablua.errors import InputError
from tablua.record import pruning, reading
from tablua.record.sharing import share


def fill(path, runs=2, word="private"):
    with tablua.Harness(path, changes={"edit"}, mode="off") as harness:
        for _ in range(runs):
            with harness.start(
                "ticket", facts={"agent": "gpt-4", "title": f"a {word} matter", "file": f"{word}/a.py"}
            ) as run:
                run.note(ask=word, cause=f"the {word} page")
                for _ in range(3):
                    run.record("edit", word, word, passed=0, total=1, failing={word: word}, files={word: 1})
                run.end(works=False, reason=word)
        harness.start("still going").pause()


def histories(record):
    return [
        [(step.outcome, step.stalls, step.rounds, step.effects) for _, step in reading.replay(source, run)]
        for source, run in reading.runs(record)
        if run.ended
    ]


def test_sharing_leaves_out_text_and_keeps_the_history(db, tmp_path):
    fill(db)
    with tablua.open(db) as t, tablua.open(tmp_path / "shared.sqlite") as shared:
        assert share(t, shared) == (2, 0, 1)
        assert histories(shared) == histories(t)
        assert {run.facts["agent"] for _, run in reading.runs(shared)} == {"gpt-4"}
    assert b"private" not in (tmp_path / "shared.sqlite").read_bytes()


def test_threads_share_into_one_record(tmp_path):
    paths = [tmp_path / f"{i}.sqlite" for i in range(4)]
    for path in paths:
        fill(path, runs=10)

    def send(path):
        with tablua.open(path) as t:
            return share(t, shared).copied

    with tablua.open(tmp_path / "shared.sqlite") as shared, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(send, paths)) == [10] * 4
        assert shared.db.value("select count(*) from tablua_outcome") == 120


def test_text_is_shared_when_asked_for(db):
    fill(db)
    with tablua.open(db) as t, tablua.open(":memory:") as shared:
        share(t, shared, text=True)
        assert shared.db.value("select output from tablua_action") == "private"


def test_no_run_is_counted_twice(db, tmp_path):
    fill(db)
    with tablua.open(db) as t, tablua.open(tmp_path / "shared.sqlite") as shared:
        share(t, shared)
        assert share(t, shared) == (0, 2, 1)
        assert share(shared, t) == (0, 2, 0)
        t.attach("shared", tmp_path / "shared.sqlite")
        assert len(histories(t)) == 2
        with pytest.raises(InputError, match="the record itself"):
            share(t, t)


def test_a_run_that_went_on_replaces_its_copy(db):
    with tablua.Harness(db, mode="off") as harness, tablua.open(":memory:") as shared:
        harness.start("a").end(ending="interrupted")
        share(harness.record, shared)
        with harness.start("a", resume=True) as run:
            run.record("read")
        assert share(harness.record, shared).copied == 1
        assert shared.db.rows("select steps, ending from tablua_run") == [(1, "finished")]


def test_a_new_verdict_or_text_replaces_the_copy(db):
    fill(db, runs=1)
    with tablua.open(db) as t, tablua.open(":memory:") as shared:
        share(t, shared)
        t.run("ticket", works=True)
        assert (share(t, shared).copied, shared.db.value("select works from tablua_run")) == (1, 1)
        assert [share(t, shared, text=text).copied for text in (True, True, False)] == [1, 0, 0]


def test_steps_of_the_row_calls_keep_their_history_without_their_text(db):
    with tablua.open(db) as t, tablua.open(":memory:") as shared:
        for n, output in enumerate(["one", "two", "two", "two"], 1):
            t.action("a", n, cmd="edit", output=output, exit=1)
            t.outcome("a", n, "write_code", "broken")
        t.run("a")
        before = histories(t)
        share(t, shared)
        pruning.prune(t, pruning.plan(t))
        assert histories(t) == histories(shared) == before
        assert [rounds for _, _, rounds, _ in before[0]] == [0, 0, 1, 2]


def test_pruning_leaves_the_hosts_tables_alone(db):
    fill(db)
    with tablua.open(db) as t:
        t.db.rows("create table notes (body)")
        t.db.rows("insert into notes (rowid, body) values (7, 'mine')")
        pruning.prune(t, pruning.plan(t))
        assert t.db.rows("select rowid, body from notes") == [(7, "mine")]


def test_many_agents_share_at_once_under_the_same_names(tmp_path):
    for agent in range(3):
        fill(tmp_path / f"{agent}.sqlite", runs=20)
    command = [sys.executable, "-m", "tablua", "share", "shared.sqlite", "--db"]
    sharers = [subprocess.Popen([*command, f"{i % 3}.sqlite"], cwd=tmp_path) for i in range(6)]
    assert [sharer.wait() for sharer in sharers] == [0] * 6
    with tablua.open(tmp_path / "shared.sqlite") as shared:
        assert shared.db.rows("select count(*), count(distinct task) from tablua_outcome") == [(180, 60)]


def test_pruning_text_keeps_the_history(db):
    fill(db)
    with tablua.open(db) as t:
        before = histories(t)
        assert pruning.plan(t, older_than_days=1).tasks == []
        plan = pruning.plan(t, keep_last=1)
        assert (plan.tasks, plan.steps) == (["ticket"], 3)
        pruning.prune(t, plan)
        assert histories(t) == before
        assert t.db.rows("select distinct task from tablua_action where output != ''") == [("ticket#2",)]


def test_pruning_runs_spares_those_with_no_ending(db):
    fill(db)
    with tablua.open(db) as t:
        t.run("ancient", at="2020-01-01T00:00:00Z")
        assert pruning.plan(t, older_than_days=30, whole_runs=True).tasks == ["ancient"]
        pruning.prune(t, pruning.plan(t, whole_runs=True))
        assert reading.tasks(t) == ["still going"]
    assert b"private" not in db.read_bytes()


def test_sharing_takes_no_write_lock_on_the_hosts_own_file(db, tmp_path):
    with closing(sqlite3.connect(db)) as host, tablua.open(host) as t, tablua.open(":memory:") as shared:
        t.run("a")
        host.execute("begin immediate")
        assert share(t, shared) == (1, 0, 0)
    assert [path.name for path in tmp_path.iterdir()] == [db.name]


def test_a_file_of_the_originals_is_shared_and_left_as_it_was(data, db):
    db.write_bytes(before := (data / "original" / "original-v6.sqlite").read_bytes())
    with tablua.open(db, readonly=True) as t, tablua.open(":memory:") as shared:
        assert share(t, shared).copied == t.db.value("select count(*) from tablua_run") > 0
        steps = [[step[:3] for step in run] for run in histories(t)]
        assert [[step[:3] for step in run] for run in histories(shared)] == steps
    assert db.read_bytes() == before


def test_a_link_to_the_record_is_the_record(db, tmp_path):
    (link := tmp_path / "link.sqlite").symlink_to(db)
    with tablua.open(db) as t, tablua.open(link) as same, pytest.raises(InputError, match="itself"):
        share(t, same)


def test_steps_of_the_row_calls_keep_the_hosts_changing_moves_when_shared_with_text(db):
    with tablua.open(db, changes={"patch"}) as t, tablua.open(":memory:") as shared:
        for n in (1, 2, 3):
            t.outcome("a", n, "patch", "broken", passed=0, total=1)
        t.run("a")
        share(t, shared, text=True)
        assert [rounds for _, _, rounds, _ in histories(shared)[0]] == [0, 1, 2]


def test_an_age_that_is_no_number_is_refused(db):
    with tablua.open(db) as t, pytest.raises(InputError, match="the age in days is nan"):
        pruning.plan(t, older_than_days=float("nan"))


@pytest.mark.parametrize("pruned", [False, True])
def test_a_new_verdict_does_not_cost_a_copy_its_text(db, pruned):
    fill(db, runs=1)
    with tablua.open(db) as t, tablua.open(":memory:") as shared:
        share(t, shared, text=True)
        if pruned:
            pruning.prune(t, pruning.plan(t))
        with t.db.write() as sql:
            sql.execute("update tablua_run set works = 1")
        assert share(t, shared, text=pruned) == (1, 0, 1)
        assert shared.db.rows("select works from tablua_run") == [(1,)]
        assert shared.db.rows("select output from tablua_action where cmd != ''") == [("private",)] * 3
        assert share(t, shared, text=pruned) == (0, 1, 1)


def test_a_run_that_went_on_keeps_the_text_that_was_shared(db):
    with tablua.Harness(db, mode="off") as harness, tablua.open(":memory:") as shared:
        for output, text in (("first", True), ("second", False)):
            run = harness.start("a ticket", resume=True)
            run.record("test", "pytest", output, passed=0, total=1, failing=[output])
            run.end(ending="out of budget")
            assert share(harness.record, shared, text=text) == (1, 0, 0)
        assert shared.db.rows("select n, output from tablua_action") == [(1, "first"), (2, "")]
        assert shared.db.rows("select steps from tablua_run") == [(2,)]
        assert share(harness.record, shared) == (0, 1, 0)
