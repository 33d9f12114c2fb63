"""A fit beside a record that keeps growing: how far behind it is, and what would bring it up to date."""

from __future__ import annotations

from math import inf
from time import monotonic

from tablua.learn import examples
from tablua.learn.examples import Follower, Position, outcomes
from tablua.learn.fit import Fit
from tablua.learn.heads import STOP, Question
from tablua.learn.models import Model
from tablua.record import Record

MAX_BEHIND = 25
_FLOOD = 400  # outcomes; more than this at once cannot be taken in within a step
_GROWTH = 0.3  # a full fit is due when the rows have grown by this share


class Tracked:
    """A fit, with the reader that keeps it current. `now` is always the record's present position."""

    def __init__(self, fit: Fit, record: Record, question: Question) -> None:
        self.fit, self._record, self._question = fit, record, question
        self._follower = Follower(record, question)

    def behind(self, now: Position) -> int:
        return outcomes(now) - outcomes(self.fit.position)

    def lost(self, now: Position) -> bool:
        """Whether rows have been deleted, or rolled back, from under the fit."""
        return any(then[0] > newest[0] for then, newest in zip(self.fit.position, now, strict=True))

    def stale(self, now: Position) -> bool:
        """Whether it is time for an update."""
        then = self.fit.position
        if then == now:
            return False
        if self.fit.lacks:  # any outcome may be the one that allows a ranking
            return True
        if self._question.horizon and [ending for _, ending in then] != [ending for _, ending in now]:
            return True  # a run's end settles the labels that waited for it
        return not 0 <= self.behind(now) < MAX_BEHIND

    def outgrown(self, now: Position) -> bool:
        """Whether so much has changed at once that fitting again is the better way to take it in."""
        fit, behind = self.fit, self.behind(now)
        # What is owed piles up where an agent is quicker than the fits in the background.
        piled = fit.owed + behind > max(_FLOOD, (outcomes(fit.position) - fit.owed) / 2)
        return self.lost(now) or behind > max(_FLOOD, fit.fitted / 2) or (fit.owed > 0 and piled)

    def due(self, now: Position, model: Model) -> bool:
        """Whether the rows have grown enough since the last full fit to be worth another."""
        fit = self.fit
        if fit.lacks and self._question.head != STOP:
            return False
        rows = fit.rows + fit.owed + self.behind(now)
        enough = max(MAX_BEHIND, _GROWTH * min(fit.fitted, model.window))
        return rows >= model.least and rows - fit.fitted >= enough

    def update(self, now: Position, deadline: float = inf) -> bool:
        """Takes in new outcomes until there are none, which gives True, or the time is up."""
        fit = self.fit
        if self._question.head == STOP:  # its threshold holds for these weights alone
            fit.owed, fit.position = fit.owed + self.behind(now), now
        for until in examples.stages(fit.position, now):
            try:
                fit.update(list(self._follower.between(fit.position, until)))
            except BaseException:  # the reader has moved on and the fit has not
                self._follower = Follower(self._record, self._question)
                raise
            fit.position = until
            if monotonic() > deadline:
                break
        return fit.position == now
