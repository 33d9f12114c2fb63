"""A run as `tablua export` writes it: plain keys for any reader, and under "rows" the exact rows.

The plain keys are drawn from the rows alone, so an import can tell whether they have been edited since.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

from tablua.errors import InputError, RecordError, brief
from tablua.record import Record, packing
from tablua.record.effects import KEYWORDS
from tablua.record.packing import Tables
from tablua.record.rows import Moves

Json = dict[str, Any]

_TEXTS = ("cmd", "output")
# Columns that are a step's keys as they stand, unless they are null or hold the usual value.
_KEYS = {
    "action": (*_TEXTS, "exit", "duration_ms"),
    "outcome": ("outcome", "progress", "passed", "total"),
    "step": ("exit", "skipped", "undefined", "cost", "tokens_in", "tokens_out", "call_id"),
    "decision": ("by", "propensity", "policy", "at"),
}
_USUAL = {"by": "host", "propensity": 1, "policy": ""}
_DERIVED = frozenset([*KEYWORDS, ""])  # the original marks a step with no effects by an empty keyword


class EditedError(InputError):
    """A run's plain keys no longer say what its rows do."""


def export_runs(record: Record, tasks: list[str]) -> Iterator[Json]:
    """Each run in the form that `import_run` takes, and from which it writes the same rows."""
    for task in tasks:
        tables = packing.read(record, task)
        try:
            steps = _steps(tables)
        except (ValueError, TypeError) as error:
            raise RecordError(
                f"{record.db.name}: a row of run {brief(task)} is damaged ({error}); mend or delete it"
            ) from error
        if "action" in tables:  # a step's text is written once, among its plain keys
            tables["action"] |= _texts(tables, {n: dict.fromkeys(_TEXTS, "") for n in steps})
        yield {"task": task, **_head(tables), "steps": list(steps.values()), "rows": packing.pack(tables)}


def rows_of(run: Mapping[str, Any]) -> Tables:
    """The checked rows of an exported run. Its name, its verdict and its steps' text may have been edited."""
    tables = packing.unpack(run["rows"])
    given = dict(zip(step_numbers(tables), run["steps"], strict=False))
    if "action" in tables:
        tables["action"] |= _texts(tables, {n: step for n, step in given.items() if isinstance(step, dict)})
    safe = packing.checked(tables)
    try:
        plain = {**_head(tables), "steps": list(_steps(tables).values())}
    except (ValueError, TypeError):
        plain = {}
    keys = ("problem", "agent", "facts", "ending", "reason", "at", "steps")
    if any(plain.get(key) != run.get(key) for key in keys):
        raise EditedError('a run has been edited since its export, so its "rows" no longer fit it')
    return safe


def step_numbers(tables: Tables) -> list[Any]:
    """Those of the steps that were decided."""
    listed = (n for table in ("decision", "outcome") for n in tables.get(table, {}).get("n", ()))
    return sorted({n for n in listed if isinstance(n, int | float)})


def _rows(tables: Tables, table: str, *names: str) -> Iterator[tuple[Any, ...]]:
    columns = tables.get(table, {})
    height = len(next(iter(columns.values()), ()))
    return zip(*(columns.get(name) or repeat(None, height) for name in names), strict=True)


def _texts(tables: Tables, steps: dict[float, Json]) -> packing.Columns:
    """The actions' text columns, with that of each step's first action taken from `steps`."""
    return {
        key: [
            steps[n].get(key, "") if i == 1 and isinstance(n, int | float) and n in steps else text
            for n, i, text in _rows(tables, "action", "n", "i", key)
        ]
        for key in _TEXTS
    }


def _head(tables: Tables) -> Json:
    facts = _facts(tables).get(0, {})
    [problem] = next(_rows(tables, "task", "problem"), [None])
    works, ending, reason, at = next(_rows(tables, "run", "works", "ending", "reason", "at"), [None] * 4)
    head = {
        "problem": problem,
        "agent": facts.pop("agent", None),
        "facts": facts or None,
        "works": None if works is None else bool(works),
        "ending": None if ending == "finished" else ending,
        "reason": reason or None,
        "at": at,
    }
    return {key: value for key, value in head.items() if value is not None}


def _facts(tables: Tables) -> dict[int, Json]:
    facts: dict[int, Json] = {}
    for n, name, value, boolean in _rows(tables, "fact", "n", "name", "value", "boolean"):
        facts.setdefault(n, {})[name] = bool(value) if boolean else value
    return facts


def _steps(tables: Tables) -> dict[int, Json]:
    moves = dict([*_rows(tables, "decision", "n", "chosen"), *_rows(tables, "outcome", "n", "verb")])
    steps = {n: {"move": moves[n], "outcome": None} for n in step_numbers(tables)}
    for table, keys in _KEYS.items():
        owners = [steps.get(n, {}) if i in (1, None) else {} for n, i in _rows(tables, table, "n", "i")]
        for key in keys:
            usual = _USUAL.get(key)
            for step, value in zip(owners, tables.get(table, {}).get(key, ()), strict=False):
                if value is not None and value != usual:
                    step[key] = value
    for n, key, value in _further_keys(tables, moves):
        if n in steps:
            steps[n][key] = value
    return steps


def _further_keys(tables: Tables, moves: dict[int, str]) -> Iterator[tuple[int, str, object]]:
    """Those that are not simply a column, each with its step's number."""
    stage = ""
    for n, now in _rows(tables, "state", "n", "stage"):
        if now != stage and n in moves:
            yield n, "stage", (stage := now)
    yield from ((n, "facts", facts) for n, facts in _facts(tables).items() if n)

    reasons, usual = {}, Moves().changes
    for n, changing, waiting, pages_ok, reasons[n] in _rows(
        tables, "step", "n", "changing", "waiting", "pages_ok", "reasons"
    ):
        if changing or moves.get(n) in usual:  # said wherever a file with no moves named would guess wrong
            yield n, "changing", bool(changing)
        if waiting:
            yield n, "waiting", True
        if pages_ok is not None:
            yield n, "pages_ok", bool(pages_ok)
    for n, names in _rows(tables, "outcome", "n", "failing"):
        if names and names != "[]":
            yield n, "failing", _failing(names, reasons.get(n))

    effects: dict[int, list[list[str]]] = {}
    for n, keyword, arg in _rows(tables, "effect", "n", "keyword", "arg"):
        if keyword not in _DERIVED:
            effects.setdefault(n, []).append([keyword, arg])
    yield from ((n, "effects", own) for n, own in effects.items())


def _failing(names: str, reasons: str | None) -> object:
    if reasons is None:
        return json.loads(names)
    tests = zip(json.loads(names), json.loads(reasons), strict=True)
    return [[name, *why] if any(why) else name for name, why in tests]
