"""The predictions that a record has logged, beside what came of them."""

from __future__ import annotations

from tablua.learn import examples
from tablua.learn.heads import Question
from tablua.record import Record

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
    return [
        (logged[task, example.n], example.label)
        for task in dict.fromkeys(task for task, _ in logged)
        for example in examples.of_run(record, task, Question(head))
        if (task, example.n) in logged
    ]
