import csv
import math
import sqlite3

import pytest

import tablua
from tablua.errors import ConflictError, InputError, RecordError
from tablua.record import reading


@pytest.fixture
def t(db):
    with tablua.open(db) as record:
        yield record


def write_step(t, task="a", n=1):
    t.state(task=task, n=n, stage="building", passed=0, total=3, last_verb="", stalls=0)
    t.candidates(task, n, [{"move": "write_code", "jev_p": 0.6}, {"move": "run_test", "jev_p": 0.3}])
    t.decision(task=task, n=n, chosen="write_code", by="jev")
    t.action(task=task, n=n, i=1, cmd="", op="write_file", target="app.py", exit=0)
    return t.outcome(task=task, n=n, verb="write_code", outcome="complete", passed=1, total=3)


def dump(t):
    tables = [name for (name,) in t.db.rows("select name from sqlite_master where type = 'table'")]
    return {table: t.db.rows(f"select * from {table}") for table in tables}


def test_a_step_is_rows_that_join(t):
    assert write_step(t) == 1
    t.run(task="a", shipped=True, works=True, steps=1)
    joined = """select stage, pass, chosen, by, outcome, progress, works from tablua_state
        join tablua_decision using (task, n) join tablua_outcome using (task, n) join tablua_run using (task)"""
    assert t.db.rows(joined) == [("building", 0.0, "write_code", "jev", "complete", 1, 1)]


def test_writing_a_step_again_does_nothing(t):
    write_step(t)
    before = dump(t)
    assert write_step(t) == 1
    assert dump(t) == before


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda t: t.state(task="a", n=1, stage="ready", passed=0, total=3),
        lambda t: t.state(task="a", n=1, stage="building", passed=0, total=3, facts={"late": 1}),
        lambda t: t.candidates("a", 1, [{"move": "write_code", "jev_p": 0.1}, {"move": "run_test"}]),
        lambda t: t.decision(task="a", n=1, chosen="run_test", by="jev"),
        lambda t: t.action(task="a", n=1, i=1, cmd="rm"),
        lambda t: t.outcome(task="a", n=1, verb="write_code", outcome="broken"),
    ],
)
def test_history_is_never_overwritten(t, rewrite):
    write_step(t)
    before = dump(t)
    with pytest.raises(ConflictError, match="run 'a', step 1 is already recorded"):
        rewrite(t)
    assert dump(t) == before


def test_until_the_decision_the_latest_rows_stand(t):
    t.state(task="a", n=1, stage="first")
    t.candidates("a", 1, ["x", "y"])
    t.predictions("a", 1, "progress", {"x": 0.1, "y": 0.2})
    t.state(task="a", n=1, stage="second")
    t.predictions("a", 1, "progress", {"y": 0.7})
    t.candidates("a", 1, {"y": 0.5, "z": 0.5})
    t.decision("a", 1, "y")
    t.predictions("a", 1, "progress", {"y": 1.0})
    assert t.db.rows("select stage from tablua_state") == [("second",)]
    assert t.db.rows("select move, p_progress from tablua_candidate") == [("y", 0.7), ("z", None)]
    assert t.db.rows("select move, p from tablua_prediction") == [("y", 0.7)]


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda t: t.outcome("a", 1, "x", "compelte"), "outcome is 'compelte'; .*nearest: complete"),
        (lambda t: t.outcome("a", 1, "x", "complete", passed=4, total=3), r"passed is 4; .*total \(3\)"),
        (lambda t: t.state("a", 1, passed=-1), "passed is -1; give a whole number"),
        (lambda t: t.state("a", 1, stals=1), "'stals'.*nearest: stalls"),
        (lambda t: t.state("a", 1, facts={"x": [1]}), r"the fact 'x' is \[1\]"),
        (lambda t: t.state("a", 1, facts={"x": math.inf}), "the fact 'x' is inf"),
        (
            lambda t: t.candidates("a", 1, [{"move": "x"}, {"move": "y", "jev_p": math.nan}]),
            "jev_p of 'y' is nan",
        ),
        (lambda t: t.candidates("a", 1, [{"move": "x", "jev_p": "0.5"}]), "give a probability"),
        (lambda t: t.candidates("a", 1, ["x", "x"]), "candidate twice"),
        (lambda t: t.candidates("a", 1, map(str, range(1001))), "at most 1000"),
        (lambda t: t.decision("a", 1, "x", propensity=1.5), "propensity is 1.5"),
        (lambda t: t.decision("a", 1, ""), "chosen is ''"),
        (lambda t: t.decision("a", 1, "\ud800"), "lone surrogate"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(t, write, message):
    before = dump(t)
    with pytest.raises(InputError, match=f"run 'a', step 1: .*{message}"):
        write(t)
    assert dump(t) == before


def test_an_outcome_left_out_is_worked_out_from_the_actions(t):
    for n, (cmd, code) in enumerate([("ls", 0), ("ls", 0), ("cat", 1)], 1):
        t.action("a", n, cmd=cmd, output="same", exit=code)
        t.outcome("a", n, "shell")
    assert t.db.rows("select outcome from tablua_outcome") == [("complete",), ("no_effect",), ("broken",)]


def test_the_file_remembers_changing_moves(db):
    tablua.open(db, changes={"edit"}).close()
    with tablua.open(db) as t:
        for n, (verb, progress) in enumerate([("edit", 0), ("write_code", 1)]):
            t.state("a", n, passed=1, total=3)
            assert t.outcome("a", n, verb, "complete", passed=1, total=3) == progress


def test_a_hosts_own_progress_is_kept(t):
    assert t.outcome("a", 1, "x", "broken", progress=1) == 1


def test_facts_keep_their_types(t):
    facts = {"agent": "gpt-4", "version": "3", "size": 3, "heat": 0.5, "paid": True}
    t.run("a", facts=facts)
    kept = reading.run_row(t, "a").facts
    assert {name: (value, type(value)) for name, value in kept.items()} == {
        k: (v, type(v)) for k, v in facts.items()
    }


def test_a_later_verdict_is_added_to_a_run(t):
    t.run("a", steps=3, ending="stuck")
    t.run("a", works=False)
    assert t.db.rows("select steps, ending, works from tablua_run") == [(3, "stuck", 0)]


def test_progress_agrees_with_the_original_but_where_a_change_breaks_a_green_suite(t, data):
    with open(data / "original" / "progress-labels.csv", newline="") as file:
        rows = [
            {k: int(v) if v.isdigit() else v or None for k, v in row.items()} for row in csv.DictReader(file)
        ]
    differing = []
    for n, row in enumerate(rows):
        t.state("a", n, passed=row["passed_before"], total=row["total_before"])
        after = {"passed": row["passed_after"], "total": row["total_after"]}
        if t.outcome("a", n, row["verb"], row["outcome"], **after) != row["progress"]:
            differing.append(row)
    assert (len(rows), len(differing)) == (480, 9)
    assert all(row["passed_after"] < row["passed_before"] == row["total_before"] for row in differing)


def test_a_hosts_connection_keeps_its_pragmas_and_its_transaction(db):
    host = sqlite3.connect(db)
    host.row_factory = lambda cursor, row: {"row": row}
    host.execute("create table notes (body)")
    pragmas = ("journal_mode", "synchronous", "user_version", "busy_timeout", "trusted_schema")
    before = [host.execute(f"pragma {name}").fetchone() for name in pragmas]
    host.execute("insert into notes values ('mine')")

    t = tablua.open(host)
    write_step(t)
    with pytest.raises(ConflictError):
        t.decision("a", 1, "other")
    t.run("a", works=True)
    assert host.in_transaction
    assert t.db.rows("select body from notes") == [("mine",)]

    host.rollback()  # takes Tablua's tables with it
    write_step(t, "b")
    t.close()
    assert not host.in_transaction
    assert host.execute("select task, (select count(*) from notes) from tablua_outcome").fetchall() == [
        {"row": ("b", 0)}
    ]
    assert [host.execute(f"pragma {name}").fetchone() for name in pragmas] == before


def test_a_closed_record_says_so(t):
    t.close()
    with pytest.raises(RecordError, match="is closed"):
        write_step(t)
