"""The repairer: a search over small edits, as a world for Tablua's loop. It needs no model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import ndiff
from functools import cached_property
from typing import TYPE_CHECKING

from tablua.agent import Choice, Ending, Result, Situation, Writer
from tablua.demo.cases import title
from tablua.demo.code import Edit
from tablua.demo.edits import KINDS, edits
from tablua.demo.locate import suspicion
from tablua.demo.tester import Results, Tester, passed
from tablua.record import Failing

if TYPE_CHECKING:
    from tablua.harness import Offer, Run

TRIES = 10  # edits that one step may test

CHANGES = (*KINDS, "keep", "undo")
ENDS = ("publish", "give_up")
MOVES = {
    "test": "Run the cases.",
    "locate": "Find the lines that go with failing, and edit those first.",
    **{name: kind.__doc__ or "" for name, kind in KINDS.items()},
    "keep": "Take the best edit that made only some cases pass, and build on it.",
    "undo": "Take back the edit that was kept.",
    "publish": "Hand over the repair.",
    "give_up": "Stop: every edit has been tried.",
}


@dataclass(eq=False)
class Version:
    """The source as given or with edits that helped, and how far the search from it has got."""

    source: str
    results: Results
    parent: Version | None = None
    located: bool = False
    turns: Counter[str] = field(default_factory=Counter)

    @cached_property
    def untried(self) -> dict[str, list[Edit]]:
        return {kind: list(found) for kind, found in edits(self.source).items()}

    @property
    def failures(self) -> int:
        return len(self.results) - passed(self.results)

    @property
    def works(self) -> bool:
        return not self.failures

    @property
    def kinds(self) -> list[str]:
        """Those with edits left, each taking its turn."""
        return sorted((kind for kind, left in self.untried.items() if left), key=self.turns.__getitem__)

    def line(self, number: int) -> str:
        """Nothing for a number that names no line, such as 0."""
        lines = self.source.encode().splitlines()  # as bytes, they break only where Python's do
        return lines[number - 1].decode().strip() if 0 < number <= len(lines) else ""

    def earlier(self) -> Iterator[Version]:
        if self.parent:
            yield self.parent
            yield from self.parent.earlier()


class Repairer:
    """An edit that passes every case stands. One that only helps is a lead, to `keep` and perhaps to `undo`.

    A `thorough` one tries every single edit before it keeps a lead: two edits pass by luck more often than one.
    """

    def __init__(self, tester: Tester, thorough: bool) -> None:
        self.tester, self.problem, self.thorough = tester, tester.problem, thorough
        self.versions: dict[str, Version] = {}
        self.now: Version | None = None
        self.tested = 0  # edits

    def look(self, run: Run) -> Situation | Ending:
        now, last = self.now, run.history.state.last_verb
        if now is None:
            return _situation("starting", ["test"])
        if last == "publish":
            return Ending("finished", "Every case passes.", works=True, shipped=True)
        if last == "give_up":
            return Ending("stuck", "No edit makes every case pass.", works=False, shipped=False)
        if now.works:
            return _situation("passing", ["publish"])

        too_soon = self.thorough and now.kinds and not now.parent
        keep = ["keep"] if self._leads(now) and not too_soon else []
        undo = ["undo"] if any(version.kinds for version in now.earlier()) else []
        if now.kinds:
            stage, edit = "building_on_edit" if undo else "searching", [*keep, *now.kinds]
            moves = [*edit, "locate", *undo] if now.located else ["locate", *edit, *undo]
        else:
            stage, moves = "out_of_edits", [*undo, *keep] or ["give_up"]
        [(symptom, _)] = Counter(tried.symptom for tried in now.results if tried.symptom).most_common(1)
        return _situation(stage, moves, symptom=symptom, located=now.located)

    def perform(self, run: Run, move: str, writer: Writer) -> Result:
        now = self.now
        if now is None:
            return self._adopt(self._version(self.problem.source, None), "run the cases")
        if move in KINDS:
            return self._edit(now, move)
        if move == "locate":
            return self._locate(now)
        if move in ENDS:
            return Result(now.source, move)
        if move == "undo":
            other = next(version for version in now.earlier() if version.kinds)
        else:
            other = min(self._leads(now), key=lambda lead: lead.failures * (TRIES + lead.turns.total()))
        return self._adopt(other, change(now.source, other.source))

    def _edit(self, now: Version, kind: str) -> Result:
        tried, left = now.untried[kind][:TRIES], now.untried[kind][TRIES:]
        now.untried[kind] = left
        now.turns[kind] += 1
        counts = self.tester.passing([edit.apply(now.source) for edit in tried], now.results)
        best, most = None, passed(now.results)
        for edit, count in zip(tried, counts, strict=True):
            if count > most:
                best, most = edit, count
            if count == len(now.results):
                break
        self.tested += len(tried)
        said = f"tried {len(tried)}, {len(left)} left"
        if best:
            lead = self._version(best.apply_neatly(now.source), now)
            if lead.works:
                return self._adopt(lead, change(now.source, lead.source))
            said += f"; a lead on line {best.line} passes {most}"
        return self._adopt(now, said)

    def _locate(self, now: Version) -> Result:
        scores, now.located = suspicion(now.results), True
        for left in now.untried.values():
            left.sort(key=lambda edit: -scores.get(edit.line, 0))
        worst = sorted(scores, key=lambda line: -scores[line])[:3]
        found = "\n".join(f"{scores[line]:.2f}  {now.line(line)}" for line in worst)
        return Result(found, f"suspects line {', '.join(map(str, worst))}" if worst else "suspects no line")

    def _version(self, source: str, parent: Version | None) -> Version:
        if source not in self.versions:
            self.versions[source] = Version(source, self.tester.test(source), parent)
        return self.versions[source]

    def _adopt(self, version: Version, cmd: str) -> Result:
        self.now, problem = version, self.problem
        failing = [
            Failing(title(problem.function, case), version.line(tried.raised_at), tried.reason)
            for case, tried in zip(problem.cases, version.results, strict=True)
            if tried.symptom
        ]
        output = "\n".join(f"{test.name} {test.reason}" for test in failing) or "every case passes"
        return Result(output, cmd, passed=passed(version.results), total=len(problem.cases), failing=failing)

    def _leads(self, now: Version) -> list[Version]:
        """The versions worth going on from: better ones, or any once this one has no edits left."""
        others = [v for v in self.versions.values() if v.parent and v is not now and (not v.turns or v.kinds)]
        return [version for version in others if version.failures < now.failures or not now.kinds]


class InOrder:
    """The decider: the world's favourite move. It is never sure, so in `decide` mode the learner may overrule it."""

    def decide(self, run: Run, situation: Situation, offer: Offer) -> Choice:
        return Choice({move: 0.5**place for place, move in enumerate(offer.moves, 1)}, "order")


def change(before: str, after: str) -> str:
    """The lines that differ, each after a - or a +."""
    return "\n".join(line for line in ndiff(before.splitlines(), after.splitlines()) if line[0] in "-+")


def _situation(stage: str, moves: list[str], **facts: str | bool) -> Situation:
    return Situation(stage, {move: MOVES[move] for move in moves}, facts)
