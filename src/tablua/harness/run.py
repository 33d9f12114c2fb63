"""One run: offer moves, check a call, record what happened, end."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping
from sqlite3 import Cursor
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack

from tablua.errors import InputError, TabluaError, brief, described
from tablua.harness import pending
from tablua.harness.gateset import GateSet, Hold
from tablua.harness.journal import Entry, Journal
from tablua.harness.steering import Pick
from tablua.record import Call, Ending, Facts, History, Step, checks, writing
from tablua.record.checks import place
from tablua.record.observe import Reported, observe
from tablua.record.rows import ENDINGS
from tablua.record.text import as_text, call_key, stored

if TYPE_CHECKING:
    from tablua.harness.harness import Harness
    from tablua.learn import Ranking, StopAdvice

MAX_REFUSALS = 5


class Offer(NamedTuple):
    moves: list[str]  # those that no gate holds, in the host's order
    held: dict[str, Hold]
    ranking: Ranking
    evidence: str  # for the decider's prompt; empty when there is nothing to show


class Run:
    """Made by `Harness.start`. As a context manager it records its ending, however that comes."""

    def __init__(self, harness: Harness, journal: Journal, gates: GateSet) -> None:
        self.harness, self.task, self.gates = harness, journal.task, gates
        self.ending: Ending | None = None
        self.fired: set[str] = set()  # the gates that have held something in this process, even in `check`
        self.journal, self._record = journal, harness.record
        self._lock = threading.RLock()
        self._paused = False
        self._offered: tuple[str, ...] = ()
        # These last until the next step is recorded.
        self._all_held = False
        self._pick: Pick | None = None
        self._waived: set[tuple[str, str]] = set()
        self._stop: StopAdvice | None = None

    def __repr__(self) -> str:
        return f"<Run {self.task}: {self.ending or 'under way'}>"

    @property
    def history(self) -> History:
        with self._lock:
            return self.journal.history

    @property
    def n(self) -> int:
        """The number of the coming step."""
        return self.history.n + 1

    @property
    def cost(self) -> float:
        return self.history.cost

    @property
    def stuck(self) -> bool:
        """Every move offered is held, or five calls in a row were refused. The host should end the run."""
        return (self._all_held or self.history.refusals >= MAX_REFUSALS) and not self._waived

    def note(self, facts: Facts | None = None, **state: Any) -> None:
        """Says what holds from the coming step on: the host's facts, and fields of `State` such as `stage`."""
        with self._lock, place(self.task, self.n), self._writing() as sql:
            self.journal.note(sql, facts, **state)

    def offer(self, moves: Iterable[str], facts: Facts | None = None, **state: Any) -> Offer:
        """Puts the host's moves through the gates and the learner. Takes what `note` takes."""
        with self._lock, place(self.task, self.n):
            self._offered = checks.names("moves", moves)
            history = self.journal.preview(facts, state)
            calls = [self._record.call(move) for move in self._offered]
            calls, holds = self.gates.sift(history, calls, self._waived)
            still_open = [call.move for call in calls]
            # The learner may fit or call a service, so it runs before the transaction begins.
            advice = self.harness.steering.advise(history, calls, self.task)
            rankings = {ranking.head: dict(ranking) for ranking in advice.logged}

            with self._writing() as sql:
                self.journal.note(sql, facts, **state)
                writing.offered(sql, self.journal.key, still_open, rankings)
                self._holds(sql, "withheld", [(hold.move, hold.gate) for hold in holds])
            self.fired.update([hold.gate for hold in holds])
            self._all_held, self._pick = bool(holds) and not still_open, None
            held = {hold.move: hold for hold in reversed(holds)}  # each by its first gate
            return Offer(still_open, held, advice.ranking, advice.evidence)

    def decide(
        self,
        offer: Offer,
        chances: Mapping[str, float] | None = None,
        by: str = "host",
        *,
        confidence: float | None = None,
        opinions: Mapping[str, str | float] | None = None,
    ) -> Pick:
        """Settles the step from the decider's probabilities, the mode and exploration. `record` notes the pick.

        With no probabilities, the host's pick is the first open move.
        """
        with self._lock, place(self.task, self.n):
            if not offer.moves:
                raise InputError("no move is open; check run.stuck first, and end the run")
            given = writing.checked_candidates({m: p for m, p in (chances or {}).items() if m in offer.moves})
            top = [*sorted((columns.get("jev_p", 0) for columns in given.values()), reverse=True), 0, 0]
            shared = {"jev_conf": checks.probability("confidence", confidence), "jev_margin": top[0] - top[1]}
            numbers = {move: columns.get("jev_p", 0) for move, columns in given.items()}
            pick = self.harness.steering.pick(offer.moves, offer.ranking, numbers, checks.name("by", by))
            rows = {move: columns | shared for move, columns in given.items()}
            if pick.by == "explore":
                rows[pick.move] = {**rows.get(pick.move, {}), "explored": True}
            if rows or opinions:
                with self._writing() as sql:
                    writing.candidates(sql, self.journal.key, rows)
                    self.journal.opinions(sql, opinions or {})
            self._pick = pick
            return pick

    def check(
        self,
        move: str,
        cmd: object = "",
        *,
        moves: Iterable[str] | None = None,
        changing: bool | None = None,
        waiting: bool | None = None,
    ) -> Hold | None:
        """The hold on this call, if any. It writes nothing. `moves` are the host's, for the hold to name."""
        with self._lock, place(self.task, self.n):
            history, text = self.journal.history, as_text(cmd)
            call = self._record.call(checks.name("move", move), call_key(move, text), changing, waiting)
            hold = self.gates.objection(history, call, self._others(move, moves), self._waived)
            if hold is None:
                return None
            self.fired.add(hold.gate)
            return hold._replace(cmd=text)

    def begin(
        self,
        move: str,
        cmd: object = "",
        *,
        call_id: str = "",
        changing: bool | None = None,
        waiting: bool | None = None,
    ) -> None:
        """Notes a call that is under way. If `record` never follows, it becomes a step with no outcome."""
        with self._lock, place(self.task, self.n), self._writing() as sql:
            call = self._record.call(checks.name("move", move), None, changing, waiting)
            by = self._pick.by if self._pick and self._pick.move == move else "host"
            pending.add(sql, self.task, checks.word("call_id", call_id), call, stored(as_text(cmd)), by)

    def record(
        self,
        move: str,
        cmd: object = "",
        output: object = "",
        *,
        stage: str | None = None,
        facts: Facts | None = None,
        by: str | None = None,
        propensity: float | None = None,
        candidates: writing.Candidates | None = None,
        opinions: Mapping[str, str | float] | None = None,
        files: Mapping[str, int] | None = None,
        tokens_in: int | None = None,
        tokens_out: int | None = None,
        duration_ms: float | None = None,
        call_id: str | None = None,
        changing: bool | None = None,
        waiting: bool | None = None,
        **said: Unpack[Reported],
    ) -> Step:
        """Records a step. `stage` is the one that it was taken in; `facts` and the counts are those after it."""
        with self._lock, place(self.task, self.n):
            cmd, output = as_text(cmd), as_text(output)
            kept, known = stored(output), checks.name("move", move)
            call = self._record.call(known, call_key(move, cmd) if cmd or output else None, changing, waiting)
            result = observe(output, kept, call.waiting, **said)
            numbers = writing.checked_candidates(candidates) if candidates else {}
            pick = self._pick if self._pick and self._pick.move == move else Pick(move, "host", 1.0)
            if propensity is None:
                propensity = (
                    pick.propensity if pick is self._pick else numbers.get(move, {}).get("jev_p", 1.0)
                )
            entry = Entry(
                stored(cmd),
                kept,
                by or pick.by,
                propensity,
                pick.policy,
                tokens_in,
                tokens_out,
                duration_ms,
                call_id,
            ).checked()

            with self._writing() as sql:
                journal = self.journal
                journal.note(sql, stage=stage)
                journal.opinions(sql, opinions or {})
                writing.candidates(sql, journal.key, numbers)
                if result.outcome != "denied":
                    watched = self.gates.watchers(journal.history, call)
                    self._holds(sql, "watched", [(move, gate) for gate in watched])
                step = journal.append(sql, call, result, entry)
                journal.files(sql, step.n, files or {})
                if journal.news(facts):
                    journal.note(sql, facts)
                pending.remove(sql, self.task, call_id or "", move)
            self._all_held &= step.outcome == "denied"
            self._pick, self._waived, self._stop = None, set(), None
            return step

    def refuse(self, hold: Hold, **more: Any) -> Step:
        """Records a held call as a denied step. Takes the keywords of `record`, such as `cost`."""
        kinds: dict[str, Any] = {"changing": hold.call.changing, "waiting": hold.call.waiting}
        with self._lock, self._writing() as sql:
            self._holds(sql, "refused", [(hold.move, hold.gate)])
            return self.record(hold.move, hold.cmd, hold.reason, outcome="denied", **kinds | more)

    def override(self, hold: Hold) -> None:
        """Records that a person let a held call through. The gate passes it until the next step is recorded."""
        with self._lock, self._writing() as sql:
            self._holds(sql, "overridden", [(hold.move, hold.gate)])
            self._waived.add((hold.gate, hold.move))

    def should_stop(self, risk: float = 0.01) -> StopAdvice:
        """True if the run looks lost, at the price of at most `risk` of the runs that would have succeeded."""
        with self._lock:
            self._stop = self.harness.steering.should_stop(self.task, self.journal.history, risk)
            return self._stop

    def has(self, call_id: str) -> bool:
        """Whether a step of this run was recorded with this id."""
        newest = "select 1 from tablua_step where task = ? and call_id = ? order by n desc limit 1"
        return bool(self._record.db.rows(newest, (self.task, call_id)))

    def keep(self, key: str, text: str) -> None:
        """Keeps the host's own state with the run, exactly and unmasked. It is never exported or shared."""
        with self._record.db.write() as sql:
            sql.execute(
                "replace into tablua_kept values (?, ?, ?)", (self.task, checks.name("key", key), text)
            )

    def kept(self, key: str) -> str | None:
        text: str | None = self._record.db.value(
            "select value from tablua_kept where task = ? and key = ?", (self.task, key)
        )
        return text

    def end(
        self, works: bool | None = None, *, ending: str | None = None, reason: str = "", **more: Any
    ) -> None:
        """Ends the run. Leave `works` out if success is unknown. Takes the keywords of `Record.run` too.

        Without an `ending` it is "finished", unless the gates or `should_stop` brought the run to a halt.
        """
        with self._lock, place(self.task):
            if ending is None and self.ending is None:
                ending, usual = ("finished", "") if works else self._own_ending()
                reason = reason or usual
            ended = checks.one_of("ending", ending or self.ending, ENDINGS)
            with self.journal.write() as sql:
                pending.cut_off(sql, self.journal)
                self.journal.look_back(sql)
                totals: dict[str, Any] = {"steps": self.history.n, "cost": self.cost or None}
                self._record.run(self.task, works=works, ending=ended, reason=reason, **totals | more)
            self.ending = ended
            self.harness.open_runs.pop(self, None)
        self.harness.steering.run_ended()
        self._record.db.settle()

    def pause(self) -> None:
        """Leaves the run without an ending, to be resumed by this process or another."""
        self._paused = True
        self.harness.open_runs.pop(self, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self.ending or self._paused:
            return
        if error is None:
            self.end()
            return
        ending = "error" if isinstance(error, Exception) else "interrupted"
        try:
            self.end(ending=ending, reason=described(error))
        except TabluaError as second:  # the host's own error is the one to see
            error.add_note(f"Tablua could not record the run's ending: {second}")

    def _own_ending(self) -> tuple[Ending, str]:
        refused = self.history.refused
        if self._stop:
            return "stopped", self._stop.why
        if not self.stuck:
            return "finished", ""
        if refused and refused.waiting:
            return "out of budget", f"{refused.move} gave the same answer {self.history.wait_budget} times"
        return (
            "stuck",
            "every move offered was held" if self._all_held else "five calls in a row were refused",
        )

    def _writing(self) -> Journal:
        if self.ending:
            raise InputError(
                f"run {brief(self.task)} has ended ({self.ending}); start another with harness.start"
            )
        return self.journal.write()

    def _holds(self, sql: Cursor, kind: str, holds: list[tuple[str, str]]) -> None:
        if holds:
            rows = [(*self.journal.key, move, gate, kind) for move, gate in holds]
            sql.executemany("insert or ignore into tablua_hold values (?, ?, ?, ?, ?)", rows)

    def _others(self, move: str, given: Iterable[str] | None) -> Iterator[Call]:
        """The host's other moves: those given, or last offered, or made so far. Only a hold asks for them."""
        known = checks.names("moves", given) if given else self._offered or tuple(self.history.moves)
        yield from (self._record.call(other) for other in known if other != move)
