"""All that the code world knows between steps. It lives in the run's file."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tablua.agent.code.standing import Expected, Standing
from tablua.agent.protocols import Ending, Result
from tablua.agent.testing import Case
from tablua.record.secrets import mask

if TYPE_CHECKING:
    from tablua.harness import Run

Edits = dict[str, str]  # the whole new text of each changed file

_KEY = "code"
_NOTE_SIZE = 4000


@dataclass
class Memory:
    fingerprint: str = ""  # of the person's files
    expected: Expected = field(default_factory=Expected)
    standing: Standing | None = None
    edits: Edits = field(default_factory=dict)
    before: Edits | None = None  # as they were before the last change, for undo
    passed_before: int = 0
    best: Edits = field(default_factory=dict)  # as they were at the last gain, for rewrite
    best_passed: int = 0
    attempts: int = 0  # since the last gain
    notes: dict[str, str] = field(default_factory=dict)  # for the writer's next prompt
    prompt_size: int | None = None  # once a model has refused a longer one
    ending: Ending | None = None

    @classmethod
    def of(cls, run: Run) -> Memory:
        if not (kept := run.kept(_KEY)):
            return cls()
        values = json.loads(kept)
        standing, ending = values["standing"], values["ending"]
        return replace(
            cls(**values),
            expected=Expected(**values["expected"]),
            standing=standing
            and Standing(standing["passed"], [Case(**case) for case in standing["failing"]]),
            ending=ending and Ending(**ending),
        )

    def keep(self, run: Run) -> None:
        run.keep(_KEY, json.dumps(self, default=vars))

    def take_change(self, edits: Edits, after: Standing) -> None:
        """A change has been made and tested. A gain clears what was noted of the old failure."""
        self.before, self.passed_before = self.edits, self.standing.passed if self.standing else 0
        self.edits, self.standing = edits, after
        self.attempts += 1
        self.notes.pop("tried", None)
        if after.passed > self.best_passed:
            self.best, self.best_passed, self.attempts, self.notes = edits, after.passed, 0, {}

    def note(self, move: str, heading: str, result: Result) -> Result:
        """Keep what a move found for the writer, in place of what it found before."""
        self.notes.pop(move, None)
        if result.output:
            self.notes[move] = f"{heading}:\n{mask(result.output[:_NOTE_SIZE])}"
        return result
