"""Export, then import: the same rows, whoever wrote them."""

import json
import os
import shutil

import pytest

import tablua
from tablua.errors import InputError
from tablua.harness.exported import export_runs
from tablua.harness.transfer import import_run
from tablua.importers import import_logs
from tablua.record import copying, reading
from tests.importers import logs

SECRET = "sk-" + "k9" * 20


def exported(record):
    return json.loads(json.dumps(list(export_runs(record, reading.tasks(record)))))


def all_rows(record):
    """By plain SQL, so that a column which the export forgot would show."""
    found = {t: record.db.dicts(f"select * from tablua_{t}") for t in copying.RUN_TABLES}
    return {table: sorted(repr(row | {"id": 0}) for row in rows) for table, rows in found.items()}


def by_row_calls(t):
    for n in (0, 1, 5):
        t.state("a", n, stage="s", passed=n, total=9, ask="why", facts={"paid": True, "size": 0.1 + 0.2})
        t.candidates("a", n, {"edit": 1 / 3, "read": 0.25})
        t.decision("a", n, "edit", by="jev")
        t.action("a", n, 1, "first", output=f"out {n}", exit=1)
        t.action("a", n, 2, "second", op="write_file", target="app.py")
        t.outcome("a", n, "edit", "broken", failing=['say "é"'], note="a note")
        t.label("a", n, "contrib", 0.5, "judge")
    t.action("a", 6, 1, "never decided")
    t.run("a", shipped=True)
    t.outcome("no ending", 1, "read", "complete")


def by_an_importer(t):
    import_run(t, {"task": "a", "problem": 7, "agent": "x", "steps": [{"move": "read", "outcome": None}]})
    import_run(t, {"task": "empty", "works": False, "steps": []})


def take_steps(run, *moves):
    for move in moves:
        run.offer(["edit", "test"])
        run.record(move, cmd=move, output="red", passed=0, total=1, failing={"t": "why"})


@pytest.fixture
def harness():
    with tablua.Harness(":memory:", changes={"edit"}, mode="off") as opened:
        yield opened


@pytest.fixture
def other():
    with tablua.open(":memory:") as record:
        yield record


@pytest.fixture
def line(harness):
    with harness.start("a") as run:
        take_steps(run, "edit", "test")
        run.end(works=False)
    return exported(harness.record)[0]


def assert_round_trip(record, other):
    runs = exported(record)
    assert [import_run(other, run) for run in runs] == [len(run["steps"]) for run in runs] != []
    assert not any(import_run(target, run) for run in runs for target in (other, record))
    assert all_rows(other) == all_rows(record)


@pytest.mark.parametrize("write", [by_row_calls, by_an_importer])
def test_the_same_rows_come_back(db, other, write):
    with tablua.open(db) as t:
        write(t)
        assert_round_trip(t, other)


@pytest.mark.parametrize("write", logs.WRITERS)
def test_the_rows_of_a_log_come_back_and_its_plain_keys_give_the_same_steps(db, other, tmp_path, write):
    (path := tmp_path / "log.json").write_text(write(logs.CALLS))
    import_logs(db, [path])
    with tablua.open(db) as t, tablua.open(":memory:") as plain:
        assert_round_trip(t, other)
        import_run(plain, exported(t)[0] | {"rows": None})
        assert all_rows(plain) | {"task": None} == all_rows(t) | {"task": None}


def test_the_originals_rows_come_back(data, db, other):
    shutil.copyfile(data / "original" / "original-v6.sqlite", db)
    with tablua.open(db) as t:
        assert_round_trip(t, other)
        t.db.rows("update tablua_outcome set outcome = 'timeout' where n = 1")
        assert {run["steps"][0]["outcome"] for run in exported(t)} == {"broken"}


def test_a_run_exported_as_it_goes_gets_its_steps_and_then_its_ending(harness, other):
    run, added = harness.start("a"), []
    for go_on in (
        lambda: (take_steps(run, "edit"), run.offer(["think"])),
        lambda: take_steps(run, "test", "undo"),
        lambda: run.end(ending="stuck"),
    ):
        go_on()
        added.append(import_run(other, exported(harness.record)[0]))
        assert all_rows(other) == all_rows(harness.record)
    assert added == [1, 2, 0]


def test_an_exports_name_verdict_and_text_may_be_edited(line, other):
    line["steps"][0]["output"] = f"key {SECRET}"
    import_run(other, line | {"task": "b", "works": True})
    assert other.db.rows("select task, works from tablua_run") == [("b", 1)]
    assert other.db.value("select output from tablua_action where n = 1").startswith("key [masked")
    assert other.db.value("select count(*) from tablua_candidate where task = 'b'") == 4


def test_an_export_with_other_edits_comes_in_as_its_steps_now_are(cli, db, line, tmp_path):
    line["steps"] = [line["steps"][0] | {"passed": 1}]
    (tmp_path / "runs.jsonl").write_text(json.dumps(line))
    assert "edited after its export" in cli("import", "runs.jsonl").stderr
    with tablua.open(db) as t:
        assert t.db.rows("select n, passed from tablua_outcome") == [(1, 1)]


def test_an_export_whose_whole_numbers_have_gained_a_point_is_the_same(harness, line, other):
    import_run(other, json.loads(json.dumps(line), parse_int=float))
    assert all_rows(other) == all_rows(harness.record)


def test_secrets_among_the_rows_are_masked(line, other):
    import_run(other, json.loads(json.dumps(line).replace("why", SECRET).replace('"{}"', f'"{SECRET}"')))
    assert "masked" in other.db.value("select reasons from tablua_step")
    assert SECRET not in str(all_rows(other))


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        ("candidate", {"move": None}, "the table candidate"),
        ("candidate", {"move": [[], [], [], []]}, "move of candidate"),
        ("candidate", {"task": "b"}, "a column of candidate is 'task'"),
        ("outcome", {"failing": "{"}, "failing is '{'"),
        ("label", {}, "the table label"),
    ],
)
def test_damaged_rows_are_refused_whole(line, other, table, columns, message):
    line["rows"][table] = line["rows"].get(table, {}) | columns
    with pytest.raises(InputError, match=message):
        import_run(other, line)
    assert reading.tasks(other) == []


def test_a_run_named_twice_is_exported_once(cli, db):
    with tablua.open(db) as t:
        by_an_importer(t)
    assert len(cli("export", "--task", "a", "--task", "a").stdout.splitlines()) == 1
    assert "not both" in cli("export", "a.jsonl", "--out", "b.jsonl", ok=False).stderr


def test_a_pipe_is_written_to_and_never_replaced(cli, db, tmp_path):
    with tablua.open(db) as t:
        by_an_importer(t)
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        cli("export", pipe)
        assert [json.loads(line)["task"] for line in reader] == ["a", "empty"]
    assert pipe.is_fifo()
