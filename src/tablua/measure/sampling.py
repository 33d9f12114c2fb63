"""A sample of a large record's runs, which is the same each time."""

from __future__ import annotations

from math import ceil

from tablua.record import Record
from tablua.record.text import digest

MOST_STEPS = 100_000
LEAST_RUNS = 500  # that may have worked, since harm is counted in those

_SIZE = """
select count(*), count(distinct task) - (select count(*) from tablua_run where not works) from tablua_outcome
"""


def stride_of(record: Record) -> int:
    """One run in so many has at most `MOST_STEPS`, unless that would be under `LEAST_RUNS`."""
    sizes = [row for source in record.sources for row in source.db.rows(_SIZE)]
    steps, runs = sum(steps for steps, _ in sizes), sum(runs for _, runs in sizes)
    return max(min(ceil(steps / MOST_STEPS), int(runs / LEAST_RUNS)), 1)


def is_sampled(task: str, stride: int) -> bool:
    """By digest, since runs often take turns, by agent or by the arm of an A/B."""
    return stride == 1 or digest(task) % stride == 0
