"""Where a fit is kept between processes: one row of `tablua_fit`."""

from __future__ import annotations

from tablua.errors import RecordError
from tablua.learn.examples import outcomes
from tablua.learn.fit import Fit
from tablua.learn.heads import Question
from tablua.learn.models import Model
from tablua.record import Record, reading, writing
from tablua.record.text import digest

FORMAT = 1  # of the columns and the stored form; a fit of another format is not used
_QUICK = 150  # outcomes, which take no time to read again

_WHERE = "from tablua_fit where head = ? and schema = ?"
_SAVE = """
insert into tablua_fit (head, schema, id, rows, at, model) values (?, ?, ?, ?, ?, ?)
on conflict do update set id = excluded.id, rows = excluded.rows, at = excluded.at, model = excluded.model
"""


class Shelf:
    def __init__(self, record: Record, model: Model, question: Question) -> None:
        self._db, self._model, self._files = record.db, model, len(record.sources)
        self._key = question.head, _schema(record, model, question.concrete)
        self._seen: str | None = None  # the id that the row had when it was last read or written
        self._reached = 0

    def newer_than(self, mine: Fit | None, lead: int) -> Fit | None:
        """The stored fit, if another process has made it anew, or has taken this one `lead` rows further."""
        for stored_id, rows in self._db.rows(f"select id, rows {_WHERE}", self._key):
            if mine and stored_id == self._seen and (stored_id != mine.id or rows < _rows(mine) + lead):
                return None
            self._seen, packed = stored_id, self._db.value(f"select model {_WHERE}", self._key)
            try:
                fit = Fit.unpack(packed, self._model.restore)
            except Exception:  # damaged, so it is made again
                return None
            return fit if len(fit.position) == self._files else None
        return None

    def save(self, fit: Fit) -> None:
        # With nothing to rank by, a fit is kept only so that the next process need not read it all again.
        idle = fit.lacks and outcomes(fit.position) < self._reached + _QUICK
        if self._db.readonly or not self._model.name or idle:
            return
        row = (*self._key, fit.id, _rows(fit), writing.now(), fit.pack())
        try:
            with self._db.write() as sql:
                sql.execute(_SAVE, row)
        except RecordError:  # a full disk, say: the fit still serves this process
            return
        self._seen, self._reached = fit.id, outcomes(fit.position)


def questions(record: Record, model: Model) -> list[Question]:
    """Those for which this model has a fit in the record."""
    query = "select head from tablua_fit where schema = ?"
    return [
        Question(head, concrete)
        for concrete in (False, True)
        for (head,) in record.db.rows(query, (_schema(record, model, concrete),))
    ]


def _schema(record: Record, model: Model, concrete: bool) -> str:
    """Such as "local/1". A fit that has also learned from attached files is kept apart."""
    attached = " ".join(map(_identity, record.attached.values()))
    parts = model.name, FORMAT, concrete and "calls", attached and f"{digest(attached):x}"
    return "/".join([str(part) for part in parts if part])


def _identity(source: Record) -> str:
    """A file's path and its first run, so that another file put in its place is not taken for it."""
    first = source.db.value("select task from tablua_outcome order by rowid limit 1")
    return f"{source.db.path or source.db.name} {first and reading.run_row(source, first).uid}"


def _rows(fit: Fit) -> int:
    return fit.rows + fit.passed_over
