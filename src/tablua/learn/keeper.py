"""Keeps the fit for one question current: cheap updates on the step's path, and full fits off it."""

from __future__ import annotations

import threading
from time import monotonic
from typing import TYPE_CHECKING

from tablua.errors import RecordError
from tablua.learn import examples
from tablua.learn.examples import Follower, Position, outcomes
from tablua.learn.fit import Fit
from tablua.learn.heads import STOP, Question
from tablua.learn.models import Local, Model
from tablua.record import Record, writing
from tablua.record.text import digest

if TYPE_CHECKING:
    from tablua.learn.refit import Refit

FORMAT = 1  # of the columns and the stored form; a fit of another format is not used
MAX_BEHIND = 25
_AT_ONCE = 150  # outcomes that a step takes in, well within 50 ms
_GROWTH = 0.3  # a full fit is due when the rows have grown by this share
_REST = 2.0  # seconds from one full fit to the next, so that a quick agent is not always refitting

# Labels that can be given long after the step or the run, and so are noticed by counting them.
_ENDINGS = "select count(coalesce(works, shipped)) - count(*) from tablua_run"
_VERDICTS = {"contrib": "select count(*) from tablua_label where head = 'contrib'"} | dict.fromkeys(("ship", STOP), _ENDINGS)


class Keeper:
    def __init__(self, record: Record, model: Model, question: Question) -> None:
        self.record, self.model, self.question = record, model, question
        self.files = len(record.sources)
        shared = " ".join([source.db.path or source.db.name for source in record.attached.values()])
        parts = model.name, FORMAT, question.concrete and "calls", shared and f"{digest(shared):x}"
        self._key = question.head, "/".join([str(part) for part in parts if part])
        self.fit: Fit | None = None
        self._stored_id: str | None = None
        self._follower = Follower(record, question)
        self._refit: Refit | None = None
        self._rested = monotonic() + _REST * isinstance(model, Local)
        self._recount = 0.0
        self._next_verdicts = 0
        self._lock = threading.RLock()

    def stored(self) -> Fit | None:
        """The fit as it is, with no fitting."""
        self._adopt()
        return self.fit

    def current(self, patient: bool = False) -> Fit:
        """The fit, up to date. If a great many outcomes have come at once, only the `patient` wait for them all."""
        if not self._lock.acquire(timeout=-1 if patient or not self.fit else 0.03):
            assert self.fit
            return self.fit
        try:
            return self._current(patient)
        finally:
            self._lock.release()

    def catch_up(self) -> None:
        """Takes in every outcome now, by a full fit if one is due."""
        with self._lock:
            fit, now = self.stored(), examples.position(self.record)
            if fit and not self._lost(fit, now) and outcomes(now) - outcomes(fit.position) < 20 * _AT_ONCE:
                self._update(fit, now, whole=True)
                if not self._due(fit):
                    return
            self.refit()

    def refit(self) -> Fit:
        """A full fit, waited for."""
        from tablua.learn.refit import train

        with self._lock:
            self.close()
            now, verdicts = examples.position(self.record), self._verdicts()
            found = list(examples.newest(self.record, self.question, now, self.model.window))
            fit = train(self.model, self.question, found)
            fit.verdicts = verdicts
            return self._install(fit, now)

    def close(self) -> None:
        refit, self._refit = self._refit, None
        if refit:
            refit.cancel()

    def _current(self, patient: bool) -> Fit:
        now = examples.position(self.record)
        if self._refit:
            self._collect(self._refit)
        if self.fit is None or self._behind(self.fit, now):
            self._adopt()
        fit = self.fit
        if fit is None or self._lost(fit, now):
            return self.refit()

        far = outcomes(now) - outcomes(fit.position) > _AT_ONCE
        if far and not fit.fitted and (patient or fit.lacks):
            return self.refit()
        if far and patient and outcomes(now) - outcomes(fit.position) > _GROWTH * fit.fitted:
            return self.refit()
        if self._behind(fit, now):
            self._update(fit, now, whole=patient)
        late = self.question.head in _VERDICTS and self._late_labels(fit)
        first = not (fit.fitted or fit.lacks or isinstance(self.model, Local))
        if (
            first
            or (late and (patient or fit.lacks))
            or (patient and fit.owed > MAX_BEHIND and self._due(fit))
        ):
            return self.refit()
        if not self._refit and (late or self._due(fit)) and monotonic() > self._rested:
            from tablua.learn.refit import Refit

            self._next_verdicts = self._verdicts()
            self._refit = Refit(self.record, self.model, self.question, now)
            self._collect(self._refit)
        return fit

    def _behind(self, fit: Fit, now: Position) -> bool:
        """Whether it is time for an update. Until there is enough to rank by, every outcome may be the one."""
        if fit.position == now:
            return False
        ended = self.question.horizon and [e for _, e in now] != [e for _, e in fit.position]
        return bool(fit.lacks or ended) or outcomes(now) - outcomes(fit.position) >= MAX_BEHIND

    def _lost(self, fit: Fit, now: Position) -> bool:
        """Whether rows have been deleted from under the fit."""
        return len(now) != len(fit.position) or any(
            a[0] > b[0] for a, b in zip(fit.position, now, strict=True)
        )

    def _due(self, fit: Fit) -> bool:
        if fit.lacks and self.question.head != STOP:
            return fit.owed > 0
        grown = fit.rows + fit.owed - fit.fitted
        enough = max(MAX_BEHIND, _GROWTH * min(fit.fitted, self.model.window))
        return fit.rows + fit.owed >= self.model.least and grown >= enough

    def _update(self, fit: Fit, now: Position, whole: bool) -> None:
        since, behind = fit.position, outcomes(now) - outcomes(fit.position)
        if self.question.head == STOP:  # its threshold holds for these weights alone
            fit.owed += behind
        else:
            if behind > _AT_ONCE and not whole:
                since = [max(a, b) for a, b in zip(since, examples.rewound(now, _AT_ONCE), strict=True)]
            try:
                fit.update(list(self._follower.between(since, now)))
            except BaseException:
                self._follower = Follower(self.record, self.question)
                raise
            fit.owed += outcomes(since) - outcomes(fit.position)
        fit.position = now
        self._save(fit)

    def _collect(self, refit: Refit) -> None:
        try:
            fit = refit.poll()
        except Exception:  # the updates go on, and so does the step
            self._refit, self._rested = None, monotonic() + 30 * _REST
            return
        if fit:
            self._refit, fit.verdicts = None, self._next_verdicts
            self._install(fit, refit.position)

    def _install(self, fit: Fit, position: Position) -> Fit:
        fit.position = position
        fit.passed_over = outcomes(examples.rewound(position, self.model.window))
        self.fit, self._follower = fit, Follower(self.record, self.question)
        self._rested = monotonic() + _REST * isinstance(self.model, Local)
        self._save(fit)
        return fit

    def _verdicts(self) -> int:
        query = _VERDICTS.get(self.question.head)
        return sum([source.db.value(query) for source in self.record.sources]) if query else 0

    def _late_labels(self, fit: Fit) -> bool:
        """Whether enough labels have come in hindsight to fit again. Counting them gets a fiftieth of the time."""
        began = monotonic()
        if began < self._recount:
            return False
        verdicts = self._verdicts()
        if (took := monotonic() - began) > 1e-3:
            self._recount = began + 50 * took
        fit.verdicts = min(fit.verdicts, verdicts)  # a run that ends with no verdict lowers the count
        needed = 1 if fit.lacks else MAX_BEHIND if self.question.head == "contrib" else 3
        return verdicts - fit.verdicts >= needed

    def _adopt(self) -> None:
        """Takes the stored fit if another process has made a newer one, or taken it much further."""
        query = "select id, rows from tablua_fit where head = ? and schema = ?"
        for id_, rows in self.record.db.rows(query, self._key):
            fit = self.fit
            if (
                fit
                and id_ == self._stored_id
                and (id_ != fit.id or rows < fit.rows + fit.passed_over + MAX_BEHIND)
            ):
                return
            self._stored_id = id_
            packed = self.record.db.value(
                "select model from tablua_fit where head = ? and schema = ?", self._key
            )
            try:
                self.fit = Fit.unpack(packed, self.model.restore)
            except Exception:  # damaged, so it is made again
                return
            self._follower = Follower(self.record, self.question)
            if fit and fit.id != self.fit.id:
                self.close()

    def _save(self, fit: Fit) -> None:
        trivial = not fit.fitted and (fit.rows < _AT_ONCE if fit.lacks else not isinstance(self.model, Local))
        if self.record.db.readonly or not self.model.name or (trivial and outcomes(fit.position) < _AT_ONCE):
            return
        row = (*self._key, fit.id, fit.rows + fit.passed_over, writing.now(), fit.pack())
        try:
            with self.record.db.write() as sql:
                sql.execute(_SAVE, row)
        except RecordError:  # a full disk, say: the fit still serves this process
            return
        self._stored_id = fit.id


_SAVE = """
insert into tablua_fit (head, schema, id, rows, at, model) values (?, ?, ?, ?, ?, ?)
on conflict do update set id = excluded.id, rows = excluded.rows, at = excluded.at, model = excluded.model
"""
