"""A CSV file that says which runs worked."""

from __future__ import annotations

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from tablua.errors import InputError, brief

_WORKED = ("true", "1", "1.0", "yes", "y", "pass", "passed", "success", "ok", "works", "resolved")
_FAILED = ("false", "0", "0.0", "no", "n", "fail", "failed", "failure", "unresolved")
_UNKNOWN = ("", "unknown", "?", "n/a", "null")
_RESULTS = dict.fromkeys(_WORKED, True) | dict.fromkeys(_FAILED, False) | dict.fromkeys(_UNKNOWN)
_RUN_COLUMNS = ("run", "task", "run_id", "session", "session_id", "file", "instance_id", "name", "id")
_RESULT_COLUMNS = ("result", "works", "success", "resolved", "passed", "label", "reward", "outcome", "status")
_PADDING = " \t\u00a0\"'\u2018\u2019\u201c\u201d"


class Labels:
    """Results by run. It remembers which were asked for, so that a misspelt name can be reported."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._results: dict[str, tuple[int, bool]] = {}
        self._used: set[str] = set()
        for line, run, said in _rows(path):
            place = f"{path}, line {line}"
            if said.lower() not in _RESULTS:
                raise InputError(
                    f"{place}: the result {brief(said)} is unknown; write true, false or nothing"
                )
            if (works := _RESULTS[said.lower()]) is None:
                continue
            if not run:
                raise InputError(f"{place}: the result {brief(said)} has no run; name one or remove the line")
            earlier, meant = self._results.setdefault(_composed(run), (line, works))
            if meant != works:
                raise InputError(f"{place}: line {earlier} gives {brief(run)} the other result; keep one")

    def __contains__(self, name: str) -> bool:
        return _composed(name) in self._results

    def result(self, names: Iterable[str]) -> bool | None:
        """The result under the first of a run's `names` that has one."""
        known = [_composed(name) for name in names if name in self]
        self._used.update(known)
        return self._results[known[0]][1] if known else None

    def unused(self) -> dict[str, int]:
        """The labels that named no run, with their lines."""
        return {run: line for run, (line, _) in self._results.items() if run not in self._used}


def _composed(name: str) -> str:
    """macOS spells an accent in a file's name as two characters, and a keyboard as one."""
    return unicodedata.normalize("NFC", name)


def _rows(path: Path) -> Iterator[tuple[int, str, str]]:
    try:
        content = path.read_text(encoding="utf-8-sig")
        # The separator is whichever makes a table of the most lines.
        tables = [_table(content, separator) for separator in ",;\t|"]
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8; save it as 'CSV UTF-8'") from error
    except OSError as error:
        raise InputError(f"the labels in {path} cannot be read ({error.strerror}); check the path") from error
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file ({error}); look for an unclosed quote") from error
    rows = max(tables, key=lambda table: sum(len(cells) > 1 for _, cells in table))
    start, run, result = _header(rows)
    if start == len(rows):
        raise InputError(f"{path} holds no labels; write a run and its result on each line")
    header = rows[start - 1][1] if start else None
    for line, cells in rows[start:]:
        if len(cells) <= max(run, result):
            raise InputError(f"{path}, line {line}: {brief(cells[0])} has no result; write it as run,result")
        if cells != header:  # which comes again where files were joined
            yield line, cells[run], cells[result]


def _table(content: str, separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip(_PADDING) for cell in row]) for row in reader)
    return [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith(("#", "sep="))]


def _header(rows: list[tuple[int, list[str]]]) -> tuple[int, int, int]:
    """Where the labels start, and the columns of the run and the result. With no header, the first two."""
    for number, (_, cells) in enumerate(rows[:10], 1):
        names = [cell.lower().replace(" ", "_") for cell in cells]
        runs = [names.index(name) for name in _RUN_COLUMNS if name in names]
        results = [names.index(name) for name in _RESULT_COLUMNS if name in names]
        if runs and results:
            return number, runs[0], results[0]
        if results and names[results[0]] not in _RESULTS:  # "ticket,result", but not "ticket-1,resolved"
            return number, int(results[0] == 0), results[0]
    return 0, 0, 1
