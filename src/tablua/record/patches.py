"""The rows of a run that its plain JSON keys do not carry: {table: {step: [row, ...]}}.

Each list takes the place of that step's rows in that table. Step 0 stands for the run itself.
"""

from __future__ import annotations

from collections.abc import Mapping
from sqlite3 import IntegrityError
from typing import Any

from tablua.errors import RecordError
from tablua.record import checks, copying
from tablua.record.record import Record
from tablua.record.secrets import mask
from tablua.record.text import stored

Patches = dict[str, dict[str, list[dict[str, Any]]]]

_PROBABILITIES = {"p", "jev_p", "jev_conf", "p_progress", "p_ship", "propensity"}


def between(have: copying.RunRows, want: copying.RunRows) -> Patches:
    """What turns the rows `have` into the rows `want`."""
    patches: Patches = {}
    for table, rows in want.tables.items():
        old, new = _by_step(have.tables[table]), _by_step(rows)
        if changed := {str(n): new.get(n, []) for n in sorted(old | new) if old.get(n) != new.get(n)}:
            patches[table] = changed
    return patches


def apply(record: Record, task: str, patches: Any, first: int = 0) -> None:
    """Puts the rows of the run itself, and those of its steps from `first` on, in place."""
    if not isinstance(patches, Mapping) or not all(isinstance(steps, Mapping) for steps in patches.values()):
        checks.refuse("rows", patches, "leave it as 'tablua export' wrote it, or leave it out")
    with record.db.write() as sql:
        for table, steps in patches.items():
            types = copying.columns(record, checks.one_of("a table", table, (*copying.RUN_TABLES, "gate")))
            for step, rows in steps.items():
                if not (str(step).isdecimal() and len(str(step)) < 18 and isinstance(rows, list)):
                    checks.refuse(f"the rows of {table}", {step: rows}, "give a step's number and a list")
                n = int(step)
                if 0 < n < first:
                    continue
                if table != "gate":
                    where = "task = ?1 and n = ?2" if "n" in types else "task = ?1 and ?2 = 0"
                    sql.execute(f"delete from tablua_{table} where {where}", (task, n))
                checked = [{**_checked(row, types), "task": task, "n": n} for row in rows]
                try:
                    copying.insert(record, table, checked)
                except RecordError as error:
                    if not isinstance(error.__cause__, IntegrityError):
                        raise
                    checks.refuse(f"the rows of {table}", rows, f"{error.__cause__}, so export the run again")


def _by_step(rows: list[dict[str, Any]]) -> dict[int, list[dict[str, Any]]]:
    steps: dict[int, list[dict[str, Any]]] = {}
    for row in rows:
        filled = {
            column: value
            for column, value in row.items()
            if column not in ("task", "n") and value is not None
        }
        steps.setdefault(row.get("n", 0), []).append(filled)
    return steps


def _checked(row: Any, types: Mapping[str, str]) -> dict[str, Any]:
    if not isinstance(row, Mapping):
        checks.refuse("a row", row, "give an object of columns")
    checked = {}
    for column, value in row.items():
        kind = types[checks.one_of("a column", column, tuple(types))]
        if isinstance(value, str) and kind in ("text", ""):
            value = stored(value) if column in ("cmd", "output", "note") else mask(value)
        elif column in _PROBABILITIES:
            checks.probability(column, value)
        elif kind == "integer" or type(value) is int:
            checks.integer(column, value, -(2**63))
        else:
            checks.number(column, value)
        checked[column] = value
    return checked
