"""A small record of each format, dumped when that format was current. These files are never made again."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import tablua
from tablua.record import schema, views

FORMATS = sorted(Path(__file__).with_name("formats").glob("*.sql"))


@pytest.fixture(params=FORMATS, ids=lambda path: path.stem)
def stored(request, db):
    with closing(sqlite3.connect(db)) as sql:
        sql.executescript(request.param.read_text(encoding="utf-8"))
    return db


def columns(sql):
    tables = sql.execute("select name from sqlite_master where type = 'table'").fetchall()
    return {table: [row[1] for row in sql.execute(f"pragma table_info({table})")] for (table,) in tables}


def test_the_current_format_has_its_file():
    assert FORMATS[-1].stem == str(schema.VERSION)


def test_it_opens_whole_and_with_todays_tables(stored):
    with closing(sqlite3.connect(stored)) as sql, closing(sqlite3.connect(":memory:")) as fresh:
        tables = {
            table: '", "'.join(names) for table, names in columns(sql).items() if table != "tablua_meta"
        }
        queries = [f'select "{names}" from {table}' for table, names in tables.items()]
        before = [sql.execute(query).fetchall() for query in queries]
        tablua.open(sql), tablua.open(fresh)
        assert [sql.execute(query).fetchall() for query in queries] == before
        assert columns(sql) == columns(fresh)


def test_its_runs_mean_what_they_meant(stored):
    with tablua.Harness(stored, mode="off") as harness:
        steps = views.detail(harness.record, "ticket").steps
        assert [step.outcome for step in steps] == ["broken", "complete", "complete", "no_effect", "denied"]
        assert [step.stalls for step in steps] == [0, 0, 1, 2, 3]

        run = harness.start("ticket", resume=True)
        assert (run.task, run.n, run.kept("notes")) == ("ticket#2", 4, "mine")
        assert run.check("read", "app.py").gate == "same_call"  # so digests are still made the same way
        assert run.record("read", "app.py", "text").outcome == "no_effect"
