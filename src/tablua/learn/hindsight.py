"""Labels that are given long after their step or run. Following new rows misses them, so they are counted."""

from __future__ import annotations

from time import monotonic

from tablua.learn.fit import Fit
from tablua.learn.heads import STOP
from tablua.record import Record

# Less than nothing by the runs that lack a verdict, so that a run which ends with one changes nothing.
_ENDINGS = "select count(coalesce(works, shipped)) - count(*) from tablua_run"
_CONTRIB = "select count(*) from tablua_label where head = 'contrib'"

# For each head, what counts its late labels, and how many new ones are worth a full fit.
_LATE = {"ship": (_ENDINGS, 3), STOP: (_ENDINGS, 3), "contrib": (_CONTRIB, 25)}


class Hindsight:
    def __init__(self, record: Record, head: str) -> None:
        self._record = record
        self._query, self._enough = _LATE.get(head, ("", 0))
        self._recount_at = 0.0

    def verdicts(self) -> int:
        return sum([source.db.value(self._query) for source in self._record.sources]) if self._query else 0

    def outdates(self, fit: Fit) -> bool:
        """Whether enough labels have come since this fit to make another."""
        if not self._query or (began := monotonic()) < self._recount_at:
            return False
        verdicts = self.verdicts()
        if (took := monotonic() - began) > 1e-4:  # on a large record, counting gets a fiftieth of the time
            self._recount_at = began + 50 * took
        fit.verdicts = min(fit.verdicts, verdicts)  # a run that ends with no verdict lowers the count
        return verdicts - fit.verdicts >= (1 if fit.lacks else self._enough)
