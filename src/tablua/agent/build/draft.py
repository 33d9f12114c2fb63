"""The app in its working copy: a writer's reply can be applied to it, and the host can check it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from tablua.agent.build import rules
from tablua.agent.build.findings import Findings, read_verdict
from tablua.agent.build.pieces import text_after
from tablua.agent.build.placing import place
from tablua.agent.build.scaffold import STEPS, is_scaffold, scaffold
from tablua.agent.code.changes import refuse_nested, same
from tablua.agent.code.guard import Guard
from tablua.agent.code.project import Project
from tablua.agent.protocols import Reply, WritingError
from tablua.errors import InputError
from tablua.program import store
from tablua.program.files import File, read_folder
from tablua.program.syntax import BOM, language, parse_gherkin, plain

if TYPE_CHECKING:
    from tablua.record import Record

UNCHANGED = "The reply changes nothing"

_HARNESS_MODULES = {"browser", "dom", "look", "steps"}
_DATABASE = re.compile(r"\.(db|sqlite3?)(-wal|-shm|-journal)?$")


class Draft:
    def __init__(self, project: Project) -> None:
        self.project, self.workspace = project, project.workspace
        self._guard = Guard(["requirements.txt"], project.sandbox.python.modules | _HARNESS_MODULES)

    @property
    def files(self) -> dict[str, str]:
        texts = {path: self.workspace.read(path) for path in self.workspace.paths}
        return {path: text for path, text in texts.items() if text is not None}

    @property
    def is_change(self) -> bool:
        """Whether the work began from a shipped app."""
        return bool(self.workspace.digests)

    @property
    def features(self) -> dict[str, str]:
        return {path: text for path, text in self.files.items() if _is_feature(path)}

    @property
    def digest(self) -> str:
        """Of the feature: what the person agrees to."""
        return hashlib.sha256(ascii(self.features).encode()).hexdigest()

    def check_features(self) -> None:
        """Refuses a feature of the person's that cannot run, as no change to the code would mend that."""
        for path, text in self.features.items():
            if text.startswith(BOM):
                raise InputError(
                    f"{path} has a byte order mark, which pytest-bdd cannot read. Save it without."
                )
            parse_gherkin(path, text)

    def add_scaffold(self) -> None:
        missing = {path: text for path, text in scaffold().items() if path not in self.workspace.paths}
        self.workspace.set_edits({**missing, **self.workspace.edits})

    def apply(self, reply: Reply, wanted: str) -> list[str]:
        """Writes what may be written along with `wanted`, and says what was left out and why.

        A feature and code never come in one step. If `wanted` itself breaks a rule, nothing is written.
        """
        app = self.files
        new, refused = self._sifted(reply, wanted, app)
        if wanted in refused and wanted not in new:
            raise WritingError(refused[wanted])
        left_out = [why.removesuffix(".") for why in refused.values()]
        new = {path: text for path, text in new.items() if not same(text, app.get(path))}
        if not new:
            raise WritingError("; ".join(left_out) or f"{UNCHANGED} in {wanted}.")
        refuse_nested(new)
        if any(map(_DATABASE.search, self.workspace.digests)):
            rules.check_storage(app, {**app, **new})
        self.workspace.set_edits({**self.workspace.edits, **new})
        return left_out

    def _sifted(
        self, reply: Reply, wanted: str, app: Mapping[str, str]
    ) -> tuple[dict[str, str], dict[str, str]]:
        """The new text of each file that may be written, and the reason against each of the others."""
        new: dict[str, str] = {}
        refused: dict[str, str] = {}
        shipped = self.workspace.digests.keys() - self.workspace.edits.keys()
        for block in place(reply, app, wanted, shipped):
            if block.path in new and not block.headed and language(block.path) != "python":
                continue  # a second page with no name has no place
            try:
                path = self.workspace.resolve(block.path)
                text = text_after(block._replace(path=path), new.get(path, app.get(path, "")))
                if why := self._objection(path, text, wanted, app):
                    raise WritingError(why)
                rules.check(path, text, app)
                rules.check_imports(path, text, app, self.project.sandbox.python.modules)
                new[path] = text
            except WritingError as error:
                refused[block.path] = str(error)
        return new, refused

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
        store.save(record, [file for file in found if not _is_data(file)])
        return store.breaks(record)

    def feature_shown(self) -> str:
        """A new feature whole, and a changed one as a diff."""
        if self.is_change:
            return self.workspace.diff({p: t for p, t in self.workspace.edits.items() if not _is_feature(p)})
        return "\n".join(map(plain, self.features.values()))

    def change_shown(self) -> str:
        return self.workspace.diff({p: t for p, t in self.workspace.edits.items() if is_scaffold(p, t)})


def _is_feature(path: str) -> bool:
    return path.startswith("features/") and language(path) == "feature"


def _is_data(file: File) -> bool:
    return bool(_DATABASE.search(file.path)) or file.data.startswith(b"SQLite format 3\0")
