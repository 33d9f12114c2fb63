"""The learner: ranks moves by what a record says of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Self

from tablua.errors import RecordError
from tablua.learn import features, heads, models, shelf
from tablua.learn.answers import Ranking, StopAdvice
from tablua.learn.features import Row
from tablua.learn.fit import Fit
from tablua.learn.heads import STOP, Question
from tablua.learn.keeper import Keeper
from tablua.learn.models import Lapsed, Local, Unavailable
from tablua.learn.situations import Situations
from tablua.record import Call, Facts, History, Record, checks, writing
from tablua.record.checks import place
from tablua.record.text import as_text, call_key

if TYPE_CHECKING:
    from tablua.learn.metrics import Score

_NO_FIT = "there is no stored fit yet; one is made when a run ends"


class Learner:
    """Learns from a record and the files attached to it.

    `model` is "local", "tabpfn", "tabpfn-local" or a scikit-learn classifier. A `deferred` learner, for a
    process that lives for one event, ranks by the stored fit and fits only in `run_ended`.
    """

    def __init__(self, record: Record, model: object = "local", *, deferred: bool = False) -> None:
        if not isinstance(record, Record):
            checks.refuse("the learner's record", record, "give what tablua.open() returns")
        self.record, self.deferred = record, deferred
        self.model = models.choose(model, record)
        self._keepers: dict[Question, Keeper] = {}
        self._situations = Situations(record)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Gives up any full fit under way. The stored fits are current without it."""
        for keeper in list(self._keepers.values()):
            keeper.close()

    def rank(
        self,
        moves: Iterable[str] | Mapping[str, object],
        *,
        task: str | None = None,
        n: int | None = None,
        head: str = "progress",
        facts: Facts | None = None,
        log: bool = True,
        **state: Any,
    ) -> Ranking:
        """Ranks moves, or concrete calls given as {move: arguments}. With `task` and `n`, it is logged."""
        head, names = heads.checked(head), checks.names("moves", moves)
        given = moves if isinstance(moves, Mapping) else {}
        keys = {move: call_key(move, as_text(cmd)) for move, cmd in given.items() if cmd is not None}
        calls = [self.record.call(move, keys.get(move)) for move in names]
        with self._situations.lock:
            history = self._situation(task, n, facts, state)
            rows = _rows(history, calls)
        ranking = self._ranking(calls, *rows, head, task, patient=True)
        if log and ranking and task is not None and n is not None and not self.record.db.readonly:
            with self.record.db.write() as sql:
                writing.predictions(sql, (task, n), head, ranking)
        return ranking

    def predict(
        self, history: History, calls: Sequence[Call], head: str = "progress", task: str | None = None
    ) -> Ranking:
        """Ranks calls for a caller that holds the run's history. It logs nothing, and waits only for a first fit."""
        return self._ranking(calls, *_rows(history, calls), head, task, patient=False)

    def should_stop(
        self,
        task: str | None = None,
        n: int | None = None,
        risk: float = 0.01,
        *,
        history: History | None = None,
        facts: Facts | None = None,
        **state: Any,
    ) -> StopAdvice:
        """Whether to stop before step `n`, losing at most `risk` of the runs that would have succeeded."""
        from tablua.learn import censoring, stopping

        risk = stopping.checked_risk(risk)
        with nullcontext() if history else self._situations.lock:
            seen = history or self._situation(task, n, facts, state)
            row, step = features.of_state(seen), seen.n + 1
        try:
            fit = self._fit(Question(STOP), patient=history is None)
            advice = stopping.advise(fit, row, risk)
            if advice and task is not None and not censoring.advise(self.record, task, step):
                return StopAdvice(
                    False, f"spared by lot, to keep the risk measured, though {advice.why}", advice.promise
                )
        except Exception as error:
            return StopAdvice(False, _reason(error))
        return advice

    def score(self, head: str = "progress", last: int | None = None) -> Score:
        """The logged predictions for the moves that were taken, against what came of them."""
        from tablua.learn import logged, metrics

        return metrics.score(logged.pairs(self.record, heads.checked(head), checks.integer("last", last, 1)))

    def refit(self, head: str = "progress") -> None:
        """Makes a full fit now, for results that do not depend on when the one in the background arrives."""
        self._keeper(Question(head if head == STOP else heads.checked(head))).refit()

    def run_ended(self, patient: bool = True) -> bool:
        """A deferred learner brings its stored fits up to date here.

        Unless `patient`, it leaves out long work, but for a first fit, and gives False if some is left.
        """
        if not self.deferred:
            return True
        try:
            stored = shelf.questions(self.record, self.model)
            questions = dict.fromkeys([Question("progress"), *self._keepers, *stored])
            return False not in [self._keeper(question).catch_up(patient) for question in questions]
        except Exception:  # learning is never required, and the next run's end tries again
            return True

    def _situation(
        self, task: str | None, n: int | None, facts: Facts | None, state: dict[str, Any]
    ) -> History:
        if task is None:
            return self._situations.before(None, checks.integer("n", n), facts, state)
        with place(task, n):
            return self._situations.before(checks.name("task", task), checks.integer("n", n), facts, state)

    def _ranking(
        self, calls: Sequence[Call], state: Row, rows: list[Row], head: str, task: str | None, patient: bool
    ) -> Ranking:
        if not calls:
            return Ranking((), head, "there are no moves to rank")
        found: list[tuple[str, float]] = []
        try:
            self.model.begin(task)
            # Calls and bare moves have fits of their own: not knowing the arguments is not like a new call.
            for concrete in {call.key is not None for call in calls}:
                asked = [i for i, call in enumerate(calls) if (call.key is not None) == concrete]
                fit, ps = self._ask(Question(head, concrete), state, [rows[i] for i in asked], patient)
                found += zip([calls[i].move for i in asked], ps, strict=True)
        except Exception as error:
            return Ranking((), head, _reason(error))
        return Ranking(found, head, f"learned from {fit.rows} labelled steps", fit.rows)

    def _ask(self, question: Question, state: Row, rows: list[Row], patient: bool) -> tuple[Fit, list[float]]:
        try:
            fit = self._fit(question, patient)
            if fit.lacks:
                raise Unavailable(fit.lacks)
            return fit, fit.predict(state, rows)
        except Lapsed:
            if self.deferred:
                raise
            fit = self._keeper(question).refit()
            return fit, fit.predict(state, rows)

    def _fit(self, question: Question, patient: bool) -> Fit:
        if not self.deferred:
            return self._keeper(question).current(patient)
        fit = self._keeper(question).stored() or self._keeper(Question(question.head)).stored()
        if fit is None:
            raise Unavailable(_NO_FIT)
        return fit

    def _keeper(self, question: Question) -> Keeper:
        keeper = self._keepers.get(question)
        if keeper and keeper.files != len(self.record.sources):  # a file has been attached since
            self._keepers.pop(question, keeper).close()
        elif keeper:
            return keeper
        # Stopping is asked at every step and calibrated on thousands, so it is always local.
        model = Local() if question.head == STOP else self.model
        return self._keepers.setdefault(question, Keeper(self.record, model, question))


def _rows(history: History, calls: Sequence[Call]) -> tuple[Row, list[Row]]:
    return features.of_state(history), [features.of_call(history, call, True) for call in calls]


def _reason(error: Exception) -> str:
    if isinstance(error, Unavailable | RecordError):
        return str(error)
    return f"the model failed: {type(error).__name__}: {' '.join(str(error).split())[:300]}"
