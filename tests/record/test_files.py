import shutil
import sqlite3
from contextlib import closing

import pytest

import tablua
from tablua.errors import RecordError
from tablua.record import reading, schema

JOIN = "select * from tablua_state join tablua_decision using (task, n) join tablua_outcome using (task, n)"


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def read(path, query):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchall()


@pytest.fixture
def old(tmp_path):
    """A file in format 6, with one step."""
    path = tmp_path / "old.sqlite"
    rows = """; insert into tablua_meta values ('version', '6');
        insert into tablua_outcome (task, n, verb, outcome, progress) values ('a', 1, 'think', 'complete', 1);"""
    run_sql(path, schema.MIGRATIONS[6] + rows)
    return path


def test_a_file_of_the_original_opens_whole(data, db):
    shutil.copyfile(data / "original" / "original-v6.sqlite", db)
    queries = [JOIN, "select * from tablua_break", "select sql from sqlite_master where name = 'notes'"]
    for (table,) in read(db, "select name from sqlite_master where type = 'table' and name != 'tablua_meta'"):
        columns = ", ".join(f'"{row[1]}"' for row in read(db, f"pragma table_info({table})"))
        queries.append(f"select {columns} from {table}")
    before = [read(db, query) for query in queries]

    with tablua.open(db) as t:
        assert len(tablua.Learner(t).rank(["write_code", "think"], stage="building")) == 2
        t.db.rows("delete from tablua_fit")
    assert [read(db, query) for query in queries] == before
    assert read(db, "select value from tablua_meta where key = 'version'") == [(str(schema.VERSION),)]
    assert read(db, "pragma user_version") == [(0,)]


def test_a_newer_format_is_refused_and_left_alone(old):
    run_sql(old, "update tablua_meta set value = '99'")
    before = old.read_bytes()
    with pytest.raises(RecordError, match=r"version 99, newer .* upgrade Tablua"):
        tablua.open(old)
    assert old.read_bytes() == before


def test_a_migration_that_fails_changes_nothing(old):
    run_sql(old, "create table tablua_hold (in_the_way)")
    before = read(old, "select sql from sqlite_master")
    with pytest.raises(RecordError, match="tablua_hold"):
        tablua.open(old)
    assert read(old, "select sql from sqlite_master") == before


def test_a_file_that_is_not_sqlite_is_refused_and_left_alone(db):
    db.write_text('{"task": "a"}\n' * 100)
    with pytest.raises(RecordError, match=f"{db}: it is not a SQLite file"):
        tablua.open(db)
    assert db.read_text() == '{"task": "a"}\n' * 100


def test_a_damaged_file_says_so(db):
    tablua.open(db).close()
    whole = db.read_bytes()
    db.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(RecordError, match="damaged"):
        tablua.open(db)


def test_a_missing_folder_says_so(tmp_path):
    with pytest.raises(RecordError, match="folder that exists"):
        tablua.open(tmp_path / "nowhere" / "a.sqlite")


@pytest.mark.parametrize("migrated", [False, True])
def test_an_attached_file_is_read_and_never_written(old, tmp_path, migrated):
    path = old.rename(tmp_path / "odd ?#%20'name.sqlite")
    if migrated:
        tablua.open(path).close()
    before = path.read_bytes()
    with tablua.open(":memory:") as t:
        t.attach("shared", path)
        assert [run.task for _, run in reading.runs(t)] == ["a"]
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_attaching_a_missing_file_makes_none(tmp_path):
    with tablua.open(":memory:") as t, pytest.raises(RecordError, match="no record at"):
        t.attach("shared", tmp_path / "missing.sqlite")
    assert not list(tmp_path.iterdir())


def test_opening_runs_no_trigger_of_the_files(old):
    run_sql(old, "create trigger t after insert on tablua_meta begin delete from tablua_outcome; end")
    with tablua.open(old) as t:
        assert reading.tasks(t) == ["a"]
    assert read(old, "select name from sqlite_master where type = 'trigger'") == [("t",)]


@pytest.mark.parametrize("name", ["tablua_outcome", "TABLUA_OUTCOME"])
def test_a_view_in_place_of_a_table_is_never_read(old, name):
    endless = "with recursive c(n) as (select 1 union all select n + 1 from c) select n from c"
    run_sql(old, f"drop table tablua_outcome; create view {name} as {endless}")
    with pytest.raises(RecordError, match="is a view"):
        tablua.open(old, readonly=True)


def test_once_a_run_has_ended_a_plain_copy_holds_it(db, tmp_path):
    with tablua.Harness(db, mode="off") as harness:
        with harness.start("a") as run:
            run.record("read")
        shutil.copyfile(db, tmp_path / "copy.sqlite")
    assert read(tmp_path / "copy.sqlite", "select task, steps from tablua_run") == [("a", 1)]
