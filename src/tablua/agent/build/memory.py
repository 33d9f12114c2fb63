"""All that the build world knows between steps. It lives in the run's file."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tablua.agent.build.findings import Failure, Findings
from tablua.agent.protocols import Ending
from tablua.program.store import Break

if TYPE_CHECKING:
    from tablua.harness import Run

_KEY = "build"


@dataclass
class Memory:
    asks: list[str] = field(default_factory=list)  # the ask, then the person's remarks
    folder: str = ""
    fingerprint: str = ""  # of the person's files
    edits: dict[str, str] = field(default_factory=dict)  # the whole text of each new or changed file
    before: dict[str, str] | None = None  # the edits before the last change, for undo

    answered: int = 0  # how many of the asks the feature has been written for
    # Digests of the feature: the run's first, the last shown to the person, and the last agreed to.
    first: str = ""
    shown: str = ""
    agreed: str = ""
    offered: bool = False  # the app as it stands waits for the person's yes

    findings: Findings | None = None
    looking: bool = False  # after one look every test looks, so what was seen must be mended
    breaks: list[Break] = field(default_factory=list)
    best: tuple[int, ...] = ()  # the best that the app has been: see `score`
    tries: int = 0  # replies since the last that brought a gain
    notes: dict[str, str] = field(default_factory=dict)  # for the writer's next prompt
    ending: Ending | None = None

    @property
    def ask(self) -> str:
        return "\n".join(self.asks)

    @property
    def failure(self) -> Failure:
        """The first, which is the one to mend. With none, its fields are empty."""
        return self.findings.failures[0] if self.findings and self.findings.failures else Failure("", "", "")

    @property
    def summary(self) -> str:
        return self.findings.summary if self.findings else ""

    @property
    def break_kinds(self) -> list[str]:
        return [one.kind for one in self.breaks]

    def trouble(self, most: int) -> list[str]:
        """The first failures that differ, then the first breaks."""
        failures: dict[object, str] = {}
        breaks: dict[object, str] = {}
        for failure in self.findings.failures if self.findings else ():
            failures.setdefault(failure.reason, str(failure))
        for one in self.breaks:
            breaks.setdefault((one.kind, one.target), str(one))
        return [*failures.values()][:most] + [*breaks.values()][: 2 * most]

    @property
    def score(self) -> tuple[int, ...]:
        """Better is more scenarios passing, then pages that answer, then fewer breaks."""
        return (self.findings.passed, self.findings.pages_ok, -len(self.breaks)) if self.findings else ()

    @classmethod
    def of(cls, run: Run) -> Memory:
        kept = json.loads(run.kept(_KEY) or "{}")
        memory = cls(**kept)
        memory.best, memory.breaks = tuple(memory.best), [Break(*row) for row in memory.breaks]
        memory.ending = memory.ending and Ending(**kept["ending"])
        if memory.findings:
            findings = Findings(*memory.findings)
            memory.findings = findings._replace(failures=[Failure(*row) for row in findings.failures])
        return memory

    def keep(self, run: Run) -> None:
        run.keep(_KEY, json.dumps(self, default=vars))
