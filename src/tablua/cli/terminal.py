"""How commands print. Recorded text stays text: no escape sequence or markup in it is obeyed."""

from __future__ import annotations

import json
import math
import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import click

from tablua.escapes import plain

T = TypeVar("T")


def one_line(text: str, width: int | None = None) -> str:
    line = plain(" ".join(text.split()))
    return line if width is None or len(line) <= width else f"{line[: width - 1]}…"


def say(text: str = "", style: str | None = None) -> None:
    """A line on standard output. `style` is one of Rich's, and shows only on a terminal."""
    if style and sys.stdout.isatty():
        from rich.console import Console

        Console(markup=False, highlight=False, emoji=False, soft_wrap=True).print(plain(text), style=style)
    else:
        click.echo(plain(text))


def note(text: str) -> None:
    """A remark for the person, such as the next step. It goes to standard error, clear of any pipe."""
    click.echo(plain(text), err=True)


def command(*words: str, gates: str | None = None, db: str | None = None) -> str:
    """A command to suggest, quoted so that it can be pasted whatever a run or a file is called."""
    usual = os.environ.get("TABLUA_DB") or "agent.sqlite"
    if gates:
        words += ("--gates", gates)
    if db and db != usual:
        words += ("--db", db)
    return one_line(shlex.join(["tablua", *words]))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], rounded: bool = True) -> None:
    """Aligned columns, with numbers to the right and None as a blank."""
    from rich.cells import cell_len

    values = list(rows)
    numeric = [all(isinstance(row[i], int | float | None) for row in values) for i in range(len(headers))]
    lines = [[_cell(value, rounded) for value in row] for row in (headers, *values)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = (gap + c if right else c + gap for c, gap, right in zip(line, gaps, numeric, strict=True))
        say("  ".join(cells).rstrip(), "bold" if number == 0 else None)


def _cell(value: object, rounded: bool) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}" if rounded else f"{value:.12g}"
    return "" if value is None else one_line(str(value))


def print_json(value: object) -> None:
    click.echo(json.dumps(jsonable(value), indent=2))


def jsonable(value: Any) -> Any:
    """Rows as objects, sets as sorted lists, bytes as hex, and NaN and infinity as null."""
    if is_dataclass(value):
        return {field.name: jsonable(getattr(value, field.name)) for field in fields(value)}
    if hasattr(value, "_asdict"):
        return jsonable(value._asdict())
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [jsonable(item) for item in (value if isinstance(value, Sequence) else sorted(value))]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value.hex() if isinstance(value, bytes) else value


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """`items`, behind a progress bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich import progress as bars
    from rich.console import Console

    title = bars.TextColumn("{task.description}", markup=False)
    columns = (title, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn())
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, description=one_line(label))
