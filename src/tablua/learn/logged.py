"""What a record has logged: the moves made, and the predictions beside what came of them."""

from __future__ import annotations

from collections import Counter

from tablua.learn import censoring, examples
from tablua.learn.heads import Question
from tablua.record import Record, reading

# A prediction for a move that was not taken is never put to the test.
_TAKEN = """
select task, n, p, progress from tablua_outcome o cross join tablua_prediction using (task, n)
where o.rowid > ? and head = ? and move = verb and outcome != 'denied'
"""


def pairs(record: Record, head: str, last: int | None = None) -> list[tuple[float, float]]:
    """Each probability with its label, in this one file, among the `last` outcomes or all of them."""
    newest = examples.position(record)[0][0]
    taken = record.db.rows(_TAKEN, (newest - last if last else 0, head))
    if head == "progress":
        return [(p, progress) for _, _, p, progress in taken]
    logged = {(task, n): p for task, n, p, _ in taken}
    found, weights = [], censoring.Weights(record)
    for task, first in dict(sorted(logged, reverse=True)).items():
        trail = examples.Trail(record, reading.run_row(record, task), first=max(first - examples.LOOKBACK, 0))
        trail.read()
        labelled = examples.of_run(trail, Question(head), weights)
        found += [(logged[task, e.n], e.label) for e in labelled if (task, e.n) in logged]
    return found


def moves(record: Record) -> dict[str, int]:
    """How often each move has been made, commonest first."""
    counts: Counter[str] = Counter()
    for source in record.sources:
        counts.update(
            dict(
                source.db.rows(
                    "select verb, count(*) from tablua_outcome where outcome != 'denied' group by verb"
                )
            )
        )
    return dict(counts.most_common())
