"""Keeps the fit for one question current: cheap updates on the step's path, and full fits off it.

One fit serves at a time. When a full fit is due, it is made in the background, takes in the outcomes
that came meanwhile, and then serves in its turn. Whichever serves is stored for other processes.
"""

from __future__ import annotations

import threading
from math import inf
from time import monotonic
from typing import TYPE_CHECKING

from tablua.learn import examples
from tablua.learn.examples import Position
from tablua.learn.fit import Fit
from tablua.learn.heads import Question
from tablua.learn.hindsight import Hindsight
from tablua.learn.models import Local, Model
from tablua.learn.shelf import Shelf
from tablua.learn.tracking import MAX_BEHIND, Tracked
from tablua.record import Record

if TYPE_CHECKING:
    from tablua.learn.refit import Refit

_STEP_SECONDS = 0.02  # after which a step leaves the rest of a flood to the steps that follow
_SMALL = 50  # outcomes, which a process in a hurry still takes in
_REST = 2.0  # seconds from one full fit to the next, so that a quick agent is not always refitting


class Keeper:
    def __init__(self, record: Record, model: Model, question: Question) -> None:
        self.record, self.model, self.question = record, model, question
        self.files = len(record.sources)
        self._shelf = Shelf(record, model, question)
        self._hindsight = Hindsight(record, question.head)
        self._lock = threading.RLock()
        self._serving: Tracked | None = None

        self._refit: Refit | None = None  # a full fit in the background,
        self._successor: Tracked | None = None  # and the same once made, until it has caught up
        self._rest = _REST if isinstance(model, Local) else 0.0
        self._rested_at = monotonic() + self._rest

        self._failure: Exception | None = None  # of the last full fit that was waited for
        self._retry_at = 0.0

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
            assert self._serving  # another thread is at work on it
            return self._serving.fit
        try:
            return self._current(patient)
        finally:
            self._lock.release()

    def catch_up(self, patient: bool) -> bool:
        """Takes in every outcome now, by a full fit if one is due, and tells whether that is done.

        Unless `patient`, it waits only for a first fit or a small update.
        """
        with self._lock:
            self.stored()
            serving, now = self._serving, examples.position(self.record)
            due = (
                serving is None
                or serving.outgrown(now)
                or serving.due(now, self.model)
                or self._hindsight.outdates(serving.fit)
            )
            patient = patient or serving is None or bool(serving.fit.lacks)
            if serving is None or (due and patient):
                self.refit()
                return True
            if not patient and (serving.lost(now) or serving.behind(now) > _SMALL):
                return False
            if serving.fit.position != now:
                serving.update(now)
                self._shelf.save(serving.fit)
            return not due

    def refit(self) -> Fit:
        """A full fit, waited for."""
        from tablua.learn.refit import train_and_wait

        with self._lock:
            if self._failure and monotonic() < self._retry_at:
                raise self._failure.with_traceback(None)
            self.close()
            began, now, verdicts = monotonic(), examples.position(self.record), self._hindsight.verdicts()
            found = list(examples.newest(self.record, self.question, now, self.model.window))
            reading, self._failure = monotonic() - began, None
            try:
                fit = train_and_wait(self.model, self.question, found)
            except Exception as error:
                if reading > _STEP_SECONDS:  # or every step would read the record for a model that is down
                    self._failure, self._retry_at = error, monotonic() + 50 * reading
                raise
            return self._serve(self._track(fit, now, verdicts))

    def close(self) -> None:
        """Gives up the full fit in the background, if there is one."""
        refit, self._refit, self._successor = self._refit, None, None
        if refit:
            refit.cancel()

    def _current(self, patient: bool) -> Fit:
        began = monotonic()
        serving, now = self._latest()
        if serving is None or serving.lost(now):
            return self.refit()

        fit = serving.fit
        waits = patient or bool(fit.lacks)  # with no ranking yet, this is as good as the first fit
        if serving.stale(now):
            if waits and serving.outgrown(now):
                return self.refit()
            serving.update(now, inf if waits else began + _STEP_SECONDS)
            self._shelf.save(fit)

        outdated = self._hindsight.outdates(fit)
        # Updates alone can carry the local model to its first ranking. Any other has to be trained for it.
        untrained = not (fit.fitted or fit.lacks or isinstance(self.model, Local))
        if untrained or (outdated and waits):
            return self.refit()

        try:
            if self._refit or self._successor:
                return self._collect(now, began + _STEP_SECONDS / 2) or fit
            if monotonic() > self._rested_at and (outdated or serving.due(now, self.model)):
                self._start(now)
        except Exception:  # the updates go on, and so does the step
            self.close()
            self._rested_at = monotonic() + 30 * _REST
        return fit

    def _latest(self) -> tuple[Tracked | None, Position]:
        """The fit and the record's position. Before any work on the fit, sees if another process has done it."""
        now = examples.position(self.record)
        if self._serving and self._serving.lost(now):
            self.close()
            # A host's rollback takes the stored fit back with the rows, which saves making a new one.
            if earlier := self._shelf.newer_than(None, 0):
                self._serving = Tracked(earlier, self.record, self.question)
        elif self._serving is None or self._serving.stale(now):
            self.stored()
        else:
            return self._serving, now
        return self._serving, examples.position(self.record)  # read after the stored fit, so never before it

    def _start(self, now: Position) -> None:
        from tablua.learn.refit import Refit

        self._refit = Refit(self.record, self.model, self.question, now, self._hindsight.verdicts())

    def _collect(self, now: Position, deadline: float) -> Fit | None:
        """The new full fit, once it has been made and has taken in the outcomes that came meanwhile."""
        if self._refit and (made := self._refit.poll()):
            self._successor, self._refit = self._track(made, self._refit.position, self._refit.verdicts), None
        if self._successor and monotonic() < deadline and self._successor.update(now, deadline):
            return self._serve(self._successor)
        return None

    def _track(self, fit: Fit, position: Position, verdicts: int) -> Tracked:
        fit.position, fit.verdicts = position, verdicts
        fit.passed_over = examples.outcomes(examples.rewound(position, self.model.window))
        return Tracked(fit, self.record, self.question)

    def _serve(self, tracked: Tracked) -> Fit:
        self._serving, self._successor, self._rested_at = tracked, None, monotonic() + self._rest
        self._shelf.save(tracked.fit)
        return tracked.fit
