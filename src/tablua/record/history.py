"""A run's history. Live, imported, resumed and replayed steps all pass through this one class."""

from __future__ import annotations

from typing import NamedTuple

from tablua.record import effects
from tablua.record.effects import exceeds
from tablua.record.rows import Call, Effect, Fact, Outcome, Result, State, Step

WAIT_BUDGET = 60
_DECAY = 0.7
_NOTHING = Result()


class Tally(NamedTuple):
    """How a move, or one exact call, has done in this run."""

    tries: int
    progressed: int
    last: Step


def progress_of(outcome: str, changing: bool, before: State, passed: int | None) -> int:
    """1 if the step helped, by the first rule that applies."""
    if exceeds(passed, before.passed):
        return 1
    if outcome != "complete":
        return 0
    no_more = passed is not None and exceeds(before.total, before.passed)
    return 0 if changing and (exceeds(before.passed, passed) or no_more) else 1


class History:
    """What is known of a run before its next step. Gates and the learner read it; they never change it.

    `assess` says what a step would mean and `add` takes it in, so a step can be written between the two.
    Neither costs more as the run grows.
    """

    def __init__(self, wait_budget: int = WAIT_BUDGET) -> None:
        self.wait_budget = wait_budget
        self.n = 0  # the number of the latest step
        self.state = State()
        self.facts: dict[str, Fact] = {}
        self.cost = 0.0

        # Denied steps and steps that were cut off count in `n` and `refusals` alone.
        self.last: Step | None = None
        self.before_last: Step | None = None
        self.refusals = 0
        self.refused: Call | None = None  # the latest call that was denied
        self.setbacks = 0  # steps in a row with no progress
        self.momentum = 0.5  # the rate of progress, with recent steps weighing most
        self.moves: dict[str, Tally] = {}
        self.calls: dict[int, Tally] = {}

        self.tests: Result | None = None  # the latest test result
        self.best_passed = 0
        self.since_best = 0
        self.failure: int | None = None
        self.rounds = 0
        self.untested = False  # a change has been made since the failure was last looked at
        self.since_change: set[str] = set()  # moves made since the last change
        self.change_effects: frozenset[str] = frozenset()  # of the last change, and of the test after it

        self._seen: set[tuple[int, int]] = set()
        self._stale: dict[int, dict[int, int]] = {}  # call -> result -> times, since the last new thing

    @property
    def failing(self) -> bool:
        state = self.state
        red = exceeds(state.total, state.passed) or state.pages_ok is False
        return self.failure is not None or red

    def repeats(self, call: Call) -> int:
        """How often this call has given one result, with nothing new since the first of those times.

        A waiting move has no repeats until it has used up the wait budget.
        """
        results = self._stale.get(call.key) if call.key is not None else None
        times = max(results.values()) if results else 0
        return 0 if call.waiting and times < self.wait_budget else times

    def in_stage(self, stage: str) -> State:
        """The state once the host names the next step's stage. If that is another, the last step was no stall."""
        if stage == self.state.stage:
            return self.state
        moved = self.last and not self.last.call.waiting and not self.refusals and self.failure is None
        return self.state._replace(stage=stage, stalls=0 if moved else self.state.stalls)

    def assuming(self, state: State, facts: dict[str, Fact] | None = None) -> History:
        """A view of this history in another state, to read and not to add to."""
        view = History.__new__(History)
        view.__dict__.update(self.__dict__, state=state, facts={**self.facts, **(facts or {})})
        return view

    def assess(self, call: Call, result: Result | None) -> Step:
        """The next step, were it this call with this result. No result means that it was cut off."""
        n, state = self.n + 1, self.state
        if result is None or result.outcome == "denied":
            return self._idle(call, result)

        new = call.key is None or (call.key, result.key) not in self._seen
        outcome: Outcome = result.outcome or ("broken" if result.exit else "complete" if new else "no_effect")
        tests = self._tests_before() if result.tested else None
        shrank = effects.shrank(tests, result)
        progress = result.progress
        if progress is None:
            progress = 0 if shrank else progress_of(outcome, call.changing, state, result.passed)

        details = [
            (effects.OF_OUTCOME[outcome], ""),
            *effects.of_call(call.move, outcome, result, state.pages_ok),
        ]
        changed = call.changing or self.untested
        if result.tested:
            details += effects.of_tests(tests, result, changed)

        failure, rounds = self.failure, self.rounds
        if self._shows_failure(result, outcome):
            failure = result.failure
            same = failure is not None and failure == self.failure
            rounds = rounds + changed if same else 0
            if failure is not None and self.failure is not None:
                details.append(("Same Failure" if same else "Failure Moved On", ""))

        if call.waiting:
            stalls = state.stalls
        elif failure != self.failure or (exceeds(result.passed, state.passed) and not shrank):
            stalls = 0
        else:
            stalls = 0 if new and not self.failing else state.stalls + 1

        found = _distinct(details, result)
        return Step(n, state.stage, call, result, outcome, progress, new, stalls, rounds, failure, *found)

    def add(self, step: Step) -> None:
        call, result, state = step.call, step.result, self.state
        self.n = step.n
        self.cost += result.cost or 0
        if step.outcome is None or step.outcome == "denied":
            if step.outcome:
                self.refusals, self.refused = self.refusals + 1, call
            self.state = state._replace(last_outcome=step.outcome or "", cause="")
            return

        self._count(step)
        if call.changing:
            self.untested, self.since_change, self.change_effects = True, set(), step.effects
        else:
            self.since_change.add(call.move)
        if self._shows_failure(result, step.outcome) and (result.tested or result.failure is not None):
            if self.untested:
                self.change_effects |= step.effects
            self.untested = False
        if result.tested:
            self.tests = result
        self.failure, self.rounds = step.failure, step.rounds

        counted = result.passed is not None
        self.state = State(
            stage=state.stage,
            passed=result.passed if counted else state.passed,
            total=result.total if counted else state.total,
            stalls=step.stalls,
            last_verb=call.move,
            last_outcome=step.outcome,
            pages_ok=state.pages_ok if result.pages_ok is None else result.pages_ok,
            own_checks=state.own_checks,
            ask=state.ask,
            versions=state.versions,
        )

    def _idle(self, call: Call, result: Result | None) -> Step:
        """A step that was denied or cut off leaves everything as it was."""
        found = _distinct([("Step Blocked", "")], result) if result else _distinct([], _NOTHING)
        outcome, progress = (result.outcome, result.progress or 0) if result else (None, None)
        unchanged = (self.state.stalls, self.rounds, self.failure)
        stage = self.state.stage
        return Step(self.n + 1, stage, call, result or _NOTHING, outcome, progress, False, *unchanged, *found)

    def _tests_before(self) -> Result | None:
        """The latest test result, or the counts that the host gave in its place."""
        state, tests = self.state, self.tests
        if state.passed is None or (tests and tests.passed in (state.passed, None)):
            return tests
        return Result(passed=state.passed, total=state.total)

    def _shows_failure(self, result: Result, outcome: Outcome) -> bool:
        """Whether this result has the say on what the failure is now."""
        if result.tested:
            return result.total != 0 or result.failure is not None  # running no tests clears nothing
        return self.tests is None and outcome in ("broken", "complete")

    def _count(self, step: Step) -> None:
        call, progress = step.call, step.progress or 0
        self.before_last, self.last, self.refusals = self.last, step, 0
        self.setbacks = 0 if progress else self.setbacks + 1
        self.momentum = _DECAY * self.momentum + (1 - _DECAY) * progress
        self.moves[call.move] = _tally(self.moves.get(call.move), step)
        passed = step.result.passed or 0
        self.since_best = 0 if passed > self.best_passed else self.since_best + 1
        self.best_passed = max(passed, self.best_passed)

        if step.new:
            self._stale.clear()
        if call.key is not None:
            self.calls[call.key] = _tally(self.calls.get(call.key), step)
            self._seen.add((call.key, step.result.key))
            results = self._stale.setdefault(call.key, {})
            results[step.result.key] = results.get(step.result.key, 0) + 1


def _tally(tally: Tally | None, step: Step) -> Tally:
    tries, progressed = tally[:2] if tally else (0, 0)
    return Tally(tries + 1, progressed + (step.progress or 0), step)


def _distinct(derived: list[Effect], result: Result) -> tuple[tuple[Effect, ...], frozenset[str]]:
    details = tuple(sorted({*derived, *result.effects}))
    return details, frozenset([keyword for keyword, _ in details])
