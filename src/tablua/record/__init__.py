"""The file: its rows, its format, and the facts derived from a step."""

from tablua.record.history import History
from tablua.record.record import Record, open
from tablua.record.rows import Call, Ending, Fact, Facts, Failing, Outcome, Result, RunRow, State, Step

__all__ = [
    "Call",
    "Ending",
    "Fact",
    "Facts",
    "Failing",
    "History",
    "Outcome",
    "Record",
    "Result",
    "RunRow",
    "State",
    "Step",
    "open",
]
