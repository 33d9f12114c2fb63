"""The problems of an A/B: any values that the host's `play` takes."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import islice
from pathlib import Path
from typing import Any

from tablua.errors import InputError
from tablua.record import checks
from tablua.record.text import digest

MOST_YIELDED = 1000  # a generator may be endless


def listed(problems: Iterable[Any]) -> list[Any]:
    if isinstance(problems, str | bytes) or not isinstance(problems, Iterable):
        checks.refuse("problems", problems, "give a list of whatever play takes")
    found = list(problems if isinstance(problems, Sized) else islice(problems, MOST_YIELDED))
    if not found:
        raise InputError("there are no problems to play; give at least one")
    return sorted(found, key=repr) if isinstance(problems, set | frozenset) else found


def named(problem: object, index: int) -> str:
    """A problem's name in the record: itself, its `name` or `id`, or its place in the list."""
    fields = (
        problem.get(k) if isinstance(problem, Mapping) else getattr(problem, k, None) for k in ("name", "id")
    )
    for name in (problem, *fields):
        if isinstance(name, str | int) and 0 < len(str(name).strip()) <= 80 and str(name).isprintable():
            return str(name)
    return f"problem-{index}"


def fingerprint(problems: Sequence[Any] | None) -> str:
    """The same for the same problems in another process."""
    texts = []
    for index, problem in enumerate(problems or ()):
        name = named(problem, index)
        nameless = name == f"problem-{index}"
        texts.append(re.sub(r" at 0x\w+", "", repr(problem)) if nameless else name)  # less its address
    return f"{digest(ascii(texts)):012x}"


def read_problems(path: str) -> Any:
    """The list in a .json file, the value on each line of a .jsonl file, or the lines of any other."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: it is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(
            f"the problems in {path} cannot be read ({error.strerror}); check the path"
        ) from None
    suffix = Path(path).suffix.lower()
    if suffix == ".json":
        return _parsed(text, path, 1)
    lines = {number: line.strip() for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    return [_parsed(line, path, number) if suffix == ".jsonl" else line for number, line in lines.items()]


def _parsed(text: str, path: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{first_line + error.lineno - 1}: it is not JSON ({error.msg}); mend it"
        ) from None
