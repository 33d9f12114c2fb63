import sqlite3
from contextlib import closing

import pytest


def through(kinds):
    """Repeats a test for each of these drivers."""
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.__name__)


@pytest.fixture
def rows(db):
    """Runs a query on the test's record. Rows of one column come as plain values."""

    def query(sql):
        with closing(sqlite3.connect(db)) as connection:
            return [row[0] if len(row) == 1 else row for row in connection.execute(sql)]

    return query


@pytest.fixture
def steps(rows):
    """Every step as "move outcome", in order."""
    return lambda: rows(
        "select chosen || ' ' || coalesce(outcome, 'unknown') from tablua_decision "
        "left join tablua_outcome using (task, n) join tablua_task using (task) order by id, n"
    )


@pytest.fixture
def endings(rows):
    return lambda: rows("select ending from tablua_task left join tablua_run using (task) order by id")


@pytest.fixture
def make(db, caplog):
    """Makes a driver on the test's record. Unless `faulty`, no fault of Tablua's may have been logged."""
    made = []

    def driver(kind, world, faulty=False, record=db, **options):
        made.append((kind(record, world, **options), faulty))
        return made[-1][0]

    yield driver
    for one, faulty in made:
        one.close()
        logged = [r.exc_info or r.getMessage() for r in caplog.get_records("call") if r.name == "tablua"]
        assert faulty or not logged
