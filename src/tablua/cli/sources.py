"""The records and gates that a command's options name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import tablua

if TYPE_CHECKING:
    from tablua.gates import Gate
    from tablua.record import Record


def attach_all(record: Record, paths: Sequence[str]) -> None:
    """The files of `--attach`, each once."""
    for path in dict.fromkeys(paths):
        record.attach(path, path)


@contextmanager
def reading(db: str, attach: Sequence[str]) -> Iterator[Record]:
    """The record, read-only, with the files of `--attach`."""
    with tablua.open(db, readonly=True) as record:
        attach_all(record, attach)
        yield record


def chosen_gates(source: str | None, names: Sequence[str]) -> Sequence[Gate]:
    """The gates of `--gates` that have these names, or all of them."""
    from tablua.gates import find, load

    loaded = load(source or "general")
    return [find(loaded, name) for name in dict.fromkeys(names)] or loaded
