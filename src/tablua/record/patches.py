"""The rows of a run that its plain JSON keys do not carry: {table: {step: [row, ...]}}.

Each list takes the place of that step's rows in that table. Step 0 stands for the run itself.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from sqlite3 import IntegrityError
from typing import Any

from tablua.errors import RecordError
from tablua.record import checks, copying
from tablua.record.record import Record
from tablua.record.secrets import mask

Rows = list[dict[str, Any]]
Patches = dict[str, dict[str, Rows]]
Check = Callable[[str, Any], object]

_TABLES = (*copying.RUN_TABLES, "gate")
_REMEDY = "leave it as 'tablua export' wrote it, or leave it out"


def between(have: copying.RunRows, want: copying.RunRows) -> Patches:
    """What turns the rows `have` into the rows `want`."""
    patches: Patches = {}
    for table, rows in want.tables.items():
        if rows != have.tables[table]:
            old, new = _by_step(have.tables[table]), _by_step(rows)
            if changed := {str(n): new.get(n, []) for n in sorted(old | new) if old.get(n) != new.get(n)}:
                patches[table] = changed
    return patches


def apply(record: Record, task: str, patches: Any, first: int = 0) -> None:
    """Puts the rows of the run itself, and those of its steps from `first` on, in place."""
    if not isinstance(patches, dict) or not all(isinstance(steps, dict) for steps in patches.values()):
        checks.refuse("rows", patches, _REMEDY)
    for table, steps in patches.items():
        types = copying.columns(record, checks.one_of("a table", table, _TABLES))
        tests = {column: _BY_COLUMN.get(column) or _BY_TYPE.get(kind, _any) for column, kind in types.items()}
        wanted = {n: rows for n, rows in _numbered(table, steps).items() if not 0 < n < first}
        rows = [_checked(row, tests) | {"task": task, "n": n} for n in wanted for row in wanted[n]]
        try:
            with record.db.write() as sql:
                if "task" in types:
                    where = "task = ?1 and n = ?2" if "n" in types else "task = ?1 and ?2 = 0"
                    sql.executemany(f"delete from tablua_{table} where {where}", [(task, n) for n in wanted])
                copying.insert(record, table, rows)
        except RecordError as error:
            if not isinstance(error.__cause__, IntegrityError):
                raise
            checks.refuse(f"the rows of {table}", steps, f"{error.__cause__}, so {_REMEDY}")


def _by_step(rows: Rows) -> dict[int, Rows]:
    steps: dict[int, Rows] = {}
    for row in rows:
        filled = {column: value for column, value in row.items() if value is not None}
        filled.pop("task", None)
        steps.setdefault(filled.pop("n", 0), []).append(filled)
    return steps


def _numbered(table: str, steps: dict[Any, Any]) -> dict[int, list[Any]]:
    for step, rows in steps.items():
        if not (str(step).isdecimal() and len(str(step)) < 18 and isinstance(rows, list)):
            checks.refuse(f"the rows of {table}", {step: rows}, _REMEDY)
    return {int(step): rows for step, rows in steps.items()}


def _checked(row: Any, tests: Mapping[str, Check]) -> dict[str, object]:
    if not isinstance(row, dict) or not row.keys() <= tests.keys():
        checks.refuse("a row", row, f"give an object with the columns {', '.join(tests)}")
    return {column: tests[column](column, value) for column, value in row.items()}


def _text(column: str, value: Any) -> str:
    return mask(value) if isinstance(value, str) else checks.refuse(column, value, "give text")


def _any(column: str, value: Any) -> object:
    return _BY_TYPE["text" if isinstance(value, str) else "integer" if type(value) is int else "real"](
        column, value
    )


_BY_TYPE: dict[str, Check] = {
    "text": _text,
    "integer": partial(checks.integer, least=-(2**63)),
    "real": checks.number,
}
_BY_COLUMN: dict[str, Check] = {
    **dict.fromkeys(("p", "jev_p", "jev_conf", "p_progress", "p_ship", "propensity"), checks.probability),
    **dict.fromkeys(("cmd", "output", "note"), checks.text),
    **dict.fromkeys(("task", "name", "move", "head", "gate", "keyword", "verb", "chosen"), checks.word),
}
