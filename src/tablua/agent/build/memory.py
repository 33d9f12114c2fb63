"""All that the build world knows between steps. It lives in the run's file."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tablua.agent.build.findings import Failure, Findings
from tablua.agent.protocols import Ending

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
    looking: bool = (
        False  # once the app has been looked at, every test looks, so what was seen must be mended
    )
    breaks: list[tuple[str, str, str]] = field(default_factory=list)  # kind, target, and in words
    best: tuple[int, ...] = ()  # the best that the app has been: see `score`
    tries: int = 0  # replies since the last that brought a gain
    notes: dict[str, str] = field(default_factory=dict)  # for the writer's next prompt
    ending: Ending | None = None

    @property
    def ask(self) -> str:
        return "\n".join(self.asks)

    @property
    def score(self) -> tuple[int, ...]:
        """Better is more scenarios passing, then pages that answer, then fewer breaks."""
        return (self.findings.passed, self.findings.pages_ok, -len(self.breaks)) if self.findings else ()

    @classmethod
    def of(cls, run: Run) -> Memory:
        kept = json.loads(run.kept(_KEY) or "{}")
        memory = cls(**kept)
        if findings := kept.get("findings") and Findings(*kept["findings"]):
            memory.findings = findings._replace(failures=[Failure(*row) for row in findings.failures])
        return replace(
            memory, best=tuple(memory.best), ending=kept.get("ending") and Ending(**kept["ending"])
        )

    def keep(self, run: Run) -> None:
        run.keep(_KEY, json.dumps(self, default=vars))
