"""Keeps Tablua's own faults away from the user's agent."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from tablua.errors import GateError, TabluaError
from tablua.gates import GateSource
from tablua.harness import Harness
from tablua.record import Record
from tablua.record import open as open_record
from tablua.record.database import Source

Report = Callable[[Exception], None]

PATIENCE = 5  # seconds, for a locked record; after that the agent goes on unrecorded


def log(error: Exception) -> None:
    import logging

    logging.getLogger("tablua").error(
        "Tablua failed, and the agent goes on without its gates: %s",
        error,
        exc_info=None if isinstance(error, TabluaError) else error,
    )


def impatient_record(source: Source | None) -> Record:
    """The record at `source`, or where the commands look for it."""
    return open_record(source or os.environ.get("TABLUA_DB") or "agent.sqlite", patience=PATIENCE)


def lenient_harness(record: Record, gates: GateSource, report: Report, **options: Any) -> Harness:
    """A harness that still records when its gates cannot be read."""
    try:
        return Harness(record, gates, **options)
    except GateError as error:
        report(error)
        options.pop("trial", None)
        return Harness(record, None, **options)
