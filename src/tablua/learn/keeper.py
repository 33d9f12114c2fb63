"""Keeps the fit for one question current: cheap updates on the step's path, and full fits off it."""

from __future__ import annotations

import threading
from math import inf
from time import monotonic
from typing import TYPE_CHECKING

from tablua.learn import examples
from tablua.learn.examples import Follower, Position, outcomes
from tablua.learn.fit import Fit
from tablua.learn.heads import STOP, Question
from tablua.learn.models import Local, Model
from tablua.learn.shelf import Shelf
from tablua.record import Record

if TYPE_CHECKING:
    from tablua.learn.refit import Refit

MAX_BEHIND = 25
_FLOOD = 400  # outcomes; more than this at once cannot be taken in within a step
_STEP_SECONDS = 0.02  # after which a step leaves the rest of a flood to the steps that follow
_GROWTH = 0.3  # a full fit is due when the rows have grown by this share
_REST = 2.0  # seconds from one full fit to the next, so that a quick agent is not always refitting

# Labels that can be given long after the step or the run, and so are noticed by counting them.
_ENDINGS = "select count(coalesce(works, shipped)) - count(*) from tablua_run"
_HINDSIGHT = {
    "ship": _ENDINGS,
    STOP: _ENDINGS,
    "contrib": "select count(*) from tablua_label where head = 'contrib'",
}


class Tracked:
    """A fit, with the reader that keeps it current."""

    def __init__(self, fit: Fit, record: Record, question: Question) -> None:
        self.fit, self._follower = fit, Follower(record, question)

    def behind(self, now: Position) -> int:
        return outcomes(now) - outcomes(self.fit.position)

    def update(self, now: Position, deadline: float = inf) -> bool:
        """Takes in new outcomes until there are none, which gives True, or the time is up."""
        fit, follower = self.fit, self._follower
        if follower.question.head == STOP:  # its threshold holds for these weights alone
            fit.owed, fit.position = fit.owed + self.behind(now), now
        for until in examples.stages(fit.position, now):
            try:
                fit.update(list(follower.between(fit.position, until)))
            except BaseException:
                self._follower = Follower(follower.record, follower.question)
                raise
            fit.position = until
            if monotonic() > deadline:
                break
        return fit.position == now


class Keeper:
    def __init__(self, record: Record, model: Model, question: Question) -> None:
        self.record, self.model, self.question = record, model, question
        self.files = len(record.sources)
        self._shelf = Shelf(record, model, question)
        self._serving: Tracked | None = None
        self._refit: Refit | None = None
        self._successor: Tracked | None = None  # a new full fit, until it has caught up
        self._rest = _REST if isinstance(model, Local) else 0.0
        self._rested = monotonic() + self._rest
        self._recount = self._retry = 0.0
        self._failure: Exception | None = None
        self._lock = threading.RLock()

    def stored(self) -> Fit | None:
        """The fit as it is, or as another process has left it."""
        mine = self._serving.fit if self._serving else None
        if newer := self._shelf.newer_than(mine, MAX_BEHIND):
            self._serving = Tracked(newer, self.record, self.question)
            if mine and mine.id != newer.id:
                self.close()
        return self._serving.fit if self._serving else None

    def current(self, patient: bool = False) -> Fit:
        """The fit, up to date. After a flood of outcomes, as from an import, only the `patient` wait for all."""
        if not self._lock.acquire(timeout=-1 if patient or not self._serving else _STEP_SECONDS):
            assert self._serving
            return self._serving.fit
        try:
            return self._current(patient)
        finally:
            self._lock.release()

    def catch_up(self) -> None:
        """Takes in every outcome now, by a full fit if one is due."""
        with self._lock:
            self.stored()
            serving, now = self._serving, examples.position(self.record)
            if (
                serving is None
                or self._outgrown(serving, now)
                or self._due(serving, now)
                or self._judged(serving.fit)
            ):
                self.refit()
            elif serving.fit.position != now:
                serving.update(now)
                self._shelf.save(serving.fit)

    def refit(self) -> Fit:
        """A full fit, waited for."""
        from tablua.learn.refit import train_and_wait

        with self._lock:
            if self._failure and monotonic() < self._retry:
                raise self._failure.with_traceback(None)
            self.close()
            began, now, verdicts = monotonic(), examples.position(self.record), self._verdicts()
            found = list(examples.newest(self.record, self.question, now, self.model.window))
            took, self._failure = monotonic() - began, None
            try:
                fit = train_and_wait(self.model, self.question, found)
            except Exception as error:
                if took > _STEP_SECONDS:  # or every step would read the record for a model that is down
                    self._failure, self._retry = error, monotonic() + 50 * took
                raise
            return self._serve(self._track(fit, now, verdicts))

    def close(self) -> None:
        refit, self._refit, self._successor = self._refit, None, None
        if refit:
            refit.cancel()

    def _current(self, patient: bool) -> Fit:
        deadline = monotonic() + _STEP_SECONDS
        if self._serving is None or self._stale(self._serving, now := examples.position(self.record)):
            self.stored()
            now = examples.position(self.record)  # read after the stored fit, so never earlier than it
        serving = self._serving
        if serving is None or _lost(serving.fit, now):
            return self.refit()
        fit = serving.fit
        waits = patient or bool(fit.lacks)
        if self._stale(serving, now):
            if waits and self._outgrown(serving, now):
                return self.refit()
            serving.update(now, inf if waits else deadline)
            self._shelf.save(fit)
        judged = self._judged(fit)
        if (judged and waits) or not (fit.fitted or fit.lacks or isinstance(self.model, Local)):
            return self.refit()

        try:
            if self._refit or self._successor:
                return self._collect(now, deadline - _STEP_SECONDS / 2) or fit
            if (judged or self._due(serving, now)) and monotonic() > self._rested:
                from tablua.learn.refit import Refit

                self._refit = Refit(self.record, self.model, self.question, now, self._verdicts())
        except Exception:  # the updates go on, and so does the step
            self.close()
            self._rested = monotonic() + 30 * _REST
        return fit

    def _collect(self, now: Position, deadline: float) -> Fit | None:
        """The new full fit, once it has been made and has taken in the outcomes that came meanwhile."""
        if self._refit and (made := self._refit.poll()):
            self._successor, self._refit = self._track(made, self._refit.position, self._refit.verdicts), None
        if self._successor and monotonic() < deadline and self._successor.update(now, deadline):
            return self._serve(self._successor)
        return None

    def _track(self, fit: Fit, position: Position, verdicts: int) -> Tracked:
        fit.position, fit.verdicts = position, verdicts
        fit.passed_over = outcomes(examples.rewound(position, self.model.window))
        return Tracked(fit, self.record, self.question)

    def _serve(self, tracked: Tracked) -> Fit:
        self._serving, self._successor, self._rested = tracked, None, monotonic() + self._rest
        self._shelf.save(tracked.fit)
        return tracked.fit

    def _stale(self, serving: Tracked, now: Position) -> bool:
        """Whether it is time for an update. While there is too little to rank by, every outcome counts."""
        fit = serving.fit
        if fit.position == now:
            return False
        ended = self.question.horizon and [e for _, e in now] != [e for _, e in fit.position]
        return bool(ended or fit.lacks) or not 0 <= serving.behind(now) < MAX_BEHIND

    def _outgrown(self, serving: Tracked, now: Position) -> bool:
        """Whether so much has changed at once that fitting again is the better way to take it in."""
        return _lost(serving.fit, now) or serving.behind(now) > max(_FLOOD, serving.fit.fitted / 2)

    def _due(self, serving: Tracked, now: Position) -> bool:
        fit = serving.fit
        rows = fit.rows + fit.owed + serving.behind(now)
        enough = max(MAX_BEHIND, _GROWTH * min(fit.fitted, self.model.window))
        possible = self.question.head == STOP or not fit.lacks
        return possible and rows >= self.model.least and rows - fit.fitted >= enough

    def _verdicts(self) -> int:
        query = _HINDSIGHT.get(self.question.head)
        return sum([source.db.value(query) for source in self.record.sources]) if query else 0

    def _judged(self, fit: Fit) -> bool:
        """Whether enough labels have come in hindsight to fit again. Counting gets a fiftieth of the time."""
        if self.question.head not in _HINDSIGHT or (began := monotonic()) < self._recount:
            return False
        verdicts = self._verdicts()
        if (took := monotonic() - began) > 1e-4:
            self._recount = began + 50 * took
        fit.verdicts = min(fit.verdicts, verdicts)  # a run that ends with no verdict lowers the count
        return verdicts - fit.verdicts >= (
            1 if fit.lacks else MAX_BEHIND if self.question.head == "contrib" else 3
        )


def _lost(fit: Fit, now: Position) -> bool:
    """Whether rows have been deleted from under the fit."""
    return any(then[0] > newest[0] for then, newest in zip(fit.position, now, strict=True))
