"""A run's exact rows as JSON, a column at a time: {table: {column: [value, ...]}}.

A column whose values are all the same is written as that one value, and left out if that is null.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from functools import partial
from sqlite3 import Cursor, IntegrityError
from typing import Any

from tablua.record import checks, copying
from tablua.record.record import Record
from tablua.record.secrets import mask

Columns = dict[str, Sequence[Any]]
Tables = dict[str, Columns]  # by the table's name, less "tablua_"; only those with rows
Check = Callable[[str, Any], object]

_REMEDY = "leave it as 'tablua export' wrote it, or remove the run's \"rows\""


def read(record: Record, task: str) -> Tables:
    tables: Tables = {}
    with record.db.snapshot():
        for table, columns in copying.layout().items():
            if rows := record.db.rows(copying.selection(table), (task,)):
                tables[table] = dict(zip(columns, zip(*rows, strict=True), strict=True))
    return tables


def write(sql: Cursor, task: str, tables: Tables) -> None:
    """Adds those of the `checked` rows that are not there yet."""
    for table, columns in tables.items():
        if table != "gate":  # runs share those
            columns = {"task": [task] * _height(columns), **columns}
        try:
            sql.executemany(copying.insertion(table, columns), zip(*columns.values(), strict=True))
        except IntegrityError as error:
            checks.refuse(f"the table {table}", tables[table], f"{error}, so {_REMEDY}")


def pack(tables: Tables) -> dict[str, dict[str, Any]]:
    return {table: _packed(columns) for table, columns in tables.items()}


def unpack(packed: Any) -> Tables:
    if not isinstance(packed, dict) or not all(isinstance(table, dict) for table in packed.values()):
        checks.refuse("rows", packed, _REMEDY)
    return {table: _unpacked(table, columns) for table, columns in packed.items()}


def checked(tables: Tables) -> Tables:
    """The rows as they may be stored: each value of its column's kind, and secrets masked."""
    return {
        table: {name: _checked(table, name, values) for name, values in columns.items()}
        for table, columns in tables.items()
    }


def _height(columns: dict[str, Any]) -> int:
    return max((len(values) for values in columns.values() if isinstance(values, list | tuple)), default=1)


def _packed(columns: Columns) -> dict[str, Any]:
    packed = {}
    for name, values in columns.items():
        if values.count(values[0]) < len(values):
            packed[name] = list(values)
        elif values[0] is not None:
            packed[name] = values[0]
    return packed


def _unpacked(table: str, packed: dict[str, Any]) -> Columns:
    known = copying.layout().get(table) or checks.one_of("a table", table, tuple(copying.layout()))
    height, columns = _height(packed), Columns()
    for name, given in packed.items():
        if name not in known:
            checks.one_of(f"a column of {table}", name, tuple(known))
        columns[name] = given if isinstance(given, list) else [given] * height
        if not 0 < len(columns[name]) == height:
            checks.refuse(f"{name} of {table}", given, f"it lacks a value for some row, so {_REMEDY}")
    return columns


def _checked(table: str, column: str, values: Sequence[Any]) -> Sequence[Any]:
    check = _BY_COLUMN.get(column) or _BY_TYPE.get(copying.layout()[table][column], _any)
    try:
        distinct = set(values) - {None}
    except TypeError:
        checks.refuse(f"{column} of {table}", values, _REMEDY)
    mended = {old: new for old in distinct if (new := check(column, old)) is not old}
    return [mended.get(value, value) for value in values] if mended else values


def _text(column: str, value: Any) -> str:
    return mask(value) if isinstance(value, str) else checks.refuse(column, value, "give text")


def _json_list(column: str, value: Any) -> object:
    """Masked text by text, since masking the JSON itself could break it."""

    def masked(item: Any) -> Any:
        return list(map(masked, item)) if isinstance(item, list) else _text(column, item)

    try:
        items = json.loads(value)
        safe = masked(items)
    except (ValueError, TypeError, RecursionError):
        items = safe = None
    if not isinstance(safe, list):
        checks.refuse(column, value, "give a JSON list, as text")
    return value if safe == items else json.dumps(safe)


def _any(column: str, value: Any) -> object:
    kind = "text" if isinstance(value, str) else "integer" if type(value) is int else "real"
    return _BY_TYPE[kind](column, value)


_BY_TYPE: dict[str, Check] = {
    "text": _text,
    "integer": partial(checks.integer, least=-(2**63)),
    "real": checks.number,
}
_BY_COLUMN: dict[str, Check] = {
    **dict.fromkeys(("p", "jev_p", "jev_conf", "p_progress", "p_ship", "propensity"), checks.probability),
    **dict.fromkeys(("cmd", "output", "note"), checks.text),
    **dict.fromkeys(("failing", "reasons"), _json_list),
    # Names are never masked.
    **dict.fromkeys(("name", "problem", "stage", "move", "verb", "chosen", "last_verb"), checks.word),
    **dict.fromkeys(("head", "gate", "keyword", "by", "policy", "call_id", "at"), checks.word),
}
