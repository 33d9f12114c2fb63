"""The app in its working copy: a writer's reply can be applied to it, and the host can check it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from tablua.agent.build import rules
from tablua.agent.build.findings import Findings, read_verdict
from tablua.agent.build.placing import place
from tablua.agent.build.scaffold import STEPS, is_scaffold, scaffold
from tablua.agent.code.guard import Guard
from tablua.agent.code.project import Project
from tablua.agent.protocols import WritingError
from tablua.program import store
from tablua.program.files import read_folder
from tablua.program.syntax import language, plain

if TYPE_CHECKING:
    from tablua.record import Record

_HARNESS_MODULES = {"browser", "dom", "steps"}


class Draft:
    def __init__(self, project: Project) -> None:
        self.project, self.workspace = project, project.workspace
        self._guard = Guard(["requirements.txt"], project.sandbox.python.modules | _HARNESS_MODULES)

    @property
    def files(self) -> dict[str, str]:
        return {
            path: text for path in self.workspace.paths if (text := self.workspace.read(path)) is not None
        }

    @property
    def features(self) -> dict[str, str]:
        return {path: text for path, text in self.files.items() if _is_feature(path)}

    @property
    def digest(self) -> str:
        """Of the feature: what the person agrees to."""
        return hashlib.sha256(ascii(self.features).encode()).hexdigest()

    def add_scaffold(self) -> None:
        missing = {path: text for path, text in scaffold().items() if path not in self.workspace.paths}
        self.workspace.set_edits({**missing, **self.workspace.edits})

    def apply(self, reply: str, wanted: str) -> list[str]:
        """Writes what may be written along with `wanted`, and says what was left out and why.

        A feature and code never come in one step. If `wanted` itself breaks a rule, nothing is written.
        """
        app, allowed, left_out = self.files, {}, []
        for path, text in place(reply, self.workspace, app, wanted).items():
            try:
                if why := self._objection(path, text, wanted, app):
                    raise WritingError(why)
                rules.check(path, text, app)
                allowed[path] = text
            except WritingError as error:
                if path == wanted:
                    raise
                left_out.append(str(error).removesuffix("."))
        if not allowed:
            raise WritingError("; ".join(left_out) or f"The reply changes nothing in {wanted}.")
        self.workspace.set_edits({**self.workspace.edits, **allowed})
        return left_out

    def _objection(self, path: str, text: str, wanted: str, app: Mapping[str, str]) -> str | None:
        if _is_feature(wanted):
            return None if _is_feature(path) else f"{path} must wait until the feature is agreed"
        if language(path) == "feature":
            return f"{path} is agreed, and stays as it is"
        return None if path == STEPS else self._guard.objection(path, app.get(path), text, app)

    def test(self, look: bool = False) -> Findings:
        return read_verdict(self.project.verdict(["--look"] if look else []), self.features)

    def save(self, record: Record) -> list[store.Break]:
        """Keeps the app in the record as rows, less the person's data. Returns its breaks."""
        found = read_folder(self.workspace.folder).files
        store.save(record, [file for file in found if not file.data.startswith(b"SQLite format 3\0")])
        return store.breaks(record)

    def feature_shown(self) -> str:
        """A new feature whole, and a changed one as a diff."""
        if self.workspace.digests:
            return self.workspace.diff({p: t for p, t in self.workspace.edits.items() if not _is_feature(p)})
        return "\n".join(map(plain, self.features.values()))

    def change_shown(self) -> str:
        return self.workspace.diff({p: t for p, t in self.workspace.edits.items() if is_scaffold(p, t)})


def _is_feature(path: str) -> bool:
    return path.startswith("features/") and language(path) == "feature"
