"""What the tests of several packages need."""

import sqlite3
import time
from contextlib import closing


def rows(db, query):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute(query).fetchall()


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def rows_of(run, query):
    """From the record that a run is in."""
    return run.harness.record.db.rows(query)
