"""A project in its copy: its tests can be run, and a writer's reply applied, but never to the tests."""

from __future__ import annotations

import glob
import hashlib
import os
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tablua.agent.code.changes import read_changes
from tablua.agent.code.guard import Guard, is_code, same_doctests, steers_tests
from tablua.agent.code.locate import Excerpt, Sources, locate
from tablua.agent.code.prompts import FAILURES_SHOWN
from tablua.agent.code.standing import Expected, Standing
from tablua.agent.code.support import data_files, helpers, runners
from tablua.agent.code.workspace import Workspace
from tablua.agent.protocols import WritingError
from tablua.agent.sandbox import Ran, Sandbox
from tablua.agent.testing import Case, Verdict, run_tests
from tablua.errors import InputError


class Project:
    """`sandbox.folder` is the person's folder; the copy is made at `copy`, and commands run only there.

    The tests are run by `command`, or else by pytest with `args`. The real paths in `skip` are not copied.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        copy: Path,
        *,
        command: str | None = None,
        args: Sequence[str] = (),
        protect: Collection[str] = (),
        skip: Collection[Path] = (),
    ) -> None:
        source = sandbox.folder.resolve()
        if not source.is_dir():
            raise InputError(f"{sandbox.folder} is not a folder. Give the folder that holds the project.")
        if Path.home().resolve().is_relative_to(source) or copy.is_relative_to(source):
            raise InputError(f"{source} holds far more than a project. Give the project's own folder.")
        if command and args:
            raise InputError("Arguments for pytest go inside --test-command, when there is one.")
        self.workspace = Workspace(source, copy, skip, sandbox.may_read)
        self.command, self._args = command, args
        self._protect = [pattern.removeprefix("./") for pattern in protect]
        self._guard = Guard(self._protect, sandbox.python.modules)
        self.expect(Expected())

        # An editable install leads to the person's files; the tests must import the copy's.
        own = [path for path in sandbox.python.linked if path.is_relative_to(source)]
        roots = [copy, *(copy / path.relative_to(source) for path in own)]
        if (copy / "src").is_dir() and not (copy / "src" / "__init__.py").exists():
            roots.append(copy / "src")
        self.sandbox = replace(
            sandbox,
            folder=copy,
            python=replace(sandbox.python, linked=tuple({*sandbox.python.linked} - {*own})),
            readable=[*sandbox.readable, *self.workspace.borrowed],
            env={"PYTHONPATH": os.pathsep.join(map(str, dict.fromkeys(roots))), **sandbox.env},
        )

    def survey(self) -> Verdict:
        """Run the tests as the person left them, and take that for what is expected."""
        verdict = run_tests(self.sandbox, self.command, args=self._args)
        altered, added = self.workspace.tidy()
        self.expect(Expected.at_start(verdict, [*altered, *added]))
        return verdict

    def expect(self, expected: Expected) -> None:
        self.expected = expected
        doctests = {file for name, file in expected.tests.items() if _is_doctest(name, file)}
        self._doctests = {file for file in doctests if file.endswith(".py")}
        files = {*expected.tests.values(), *filter(self._holds_tests, expected.unloaded)} - self._doctests
        self._guard = replace(self._guard, patterns=[*self._protect, *map(glob.escape, files - {""})])
        originals = self.workspace.digests
        texts = self._texts(originals)
        tests = {path: text for path, text in texts.items() if self._guard.protects(path)}
        program = {path: text for path, text in texts.items() if path not in tests}
        support = {*helpers(program), *data_files(originals, tests, program)}
        support.update(runners(self.command, originals, program) if self.command else ())
        self._guard = replace(self._guard, patterns=[*self._guard.patterns, *map(glob.escape, support)])
        self._sources = Sources({path: text for path, text in program.items() if path not in support})
        self._base = _digest({path: originals[path] for path in filter(self._matters, originals)})

    def test(self) -> Standing:
        return self.expected.judge(self.verdict())

    def verdict(self, args: Sequence[str] = ()) -> Verdict:
        """Run the tests. Raises WritingError if the code under test meddled with them."""
        verdict = self._tested(args)
        failed = verdict.having("failed", "uncollected")
        if failed or not verdict.having("passed") or self.command or not self.workspace.edits:
            return verdict
        # Code that forges the report, or makes every test pass, cannot know that this one must fail.
        plant = f"test_{secrets.token_hex(4)}"
        again = self._tested(args, plant)
        if not any(case.id.endswith(plant) for case in again.having("failed")):
            raise WritingError("The code interferes with the test runner: a planted failure went unreported")
        return Verdict(tuple(case for case in again.cases or () if not case.id.endswith(plant)), verdict.ran)

    def run(self, command: Sequence[str]) -> Ran:
        ran = self.sandbox.run(command)
        self.workspace.tidy()
        return ran

    def code_for(self, failing: Sequence[Case], size: int) -> list[Excerpt]:
        sources = self._sources.with_edits(self._texts(self.workspace.edits))
        return locate(failing[:FAILURES_SHOWN], sources, self.tests_of(failing), size)

    def tests_of(self, failing: Sequence[Case]) -> dict[str, str]:
        return self._texts(case.file for case in failing[:FAILURES_SHOWN])

    def apply(self, reply: str, shown: Sequence[Excerpt], cut_off: bool = False) -> list[str]:
        """Make the changes that are allowed. Returns the objections to the others."""
        allowed, objections = {}, []
        for path, new in read_changes(reply, self.workspace, shown, cut_off).items():
            old = self.workspace.read(path)
            if why := self._guard.objection(path, old, new, self.workspace.paths):
                objections.append(why)
            elif path in self._doctests and not same_doctests(old or "", new):
                objections.append(f"{path} has doctests, which must stay as they are")
            else:
                allowed[path] = new
        self.workspace.set_edits({**self.workspace.edits, **allowed})
        return objections

    def changed_meanwhile(self) -> list[str]:
        """The person's files that differ from what was tested. A log or a note does not count."""
        paths = filter(self._matters, {*self.workspace.digests, *self.workspace.source_paths()})
        return self.workspace.changed_at_source([*paths, *self.workspace.edits])

    def bars_publishing(self) -> list[str]:
        """Those files; or else any others that the person has changed, if the tests fail with them."""
        if changed := self.changed_meanwhile():
            return changed
        others = self.workspace.changed_at_source({*self.workspace.digests, *self.workspace.source_paths()})
        if others:
            self.workspace.copy_again()
            if not self.test().green:
                return others
        return []

    def fingerprint(self, edited: Iterable[str]) -> str:
        """The same for as long as `changed_meanwhile` would find nothing."""
        return self._base + _digest({path: self.workspace.digests.get(path) for path in edited})

    def take_up(self, edits: Mapping[str, str], fingerprint: str) -> None:
        """Make the edits of a run that is resumed, if the person's files are as that run left them."""
        if self.fingerprint(edits) != fingerprint:
            source = self.workspace.source
            raise InputError(f"{source} has changed since this run began. Start anew, without --resume.")
        self.workspace.set_edits({self.workspace.resolve(path): text for path, text in edits.items()})

    def _matters(self, path: str) -> bool:
        return (
            is_code(path) or (self._guard.protects(path) and not path.startswith(".")) or steers_tests(path)
        )

    def _tested(self, args: Sequence[str], plant: str = "") -> Verdict:
        verdict = run_tests(self.sandbox, self.command, args=[*self._args, *args], plant=plant)
        altered, added = self.workspace.tidy()
        meddled = {*filter(self._matters, altered), *filter(steers_tests, added)} - {*self.expected.rewritten}
        if meddled and self.workspace.edits:
            raise WritingError(f"While the tests ran, the code wrote to {', '.join(sorted(meddled)[:5])}")
        return verdict

    def _texts(self, paths: Iterable[str]) -> dict[str, str]:
        return {
            path: text for path in paths if is_code(path) and (text := self.workspace.read(path)) is not None
        }

    def _holds_tests(self, path: str) -> bool:
        """A module that fails to load while its doctests are collected is the program, not a test."""
        return "def test" in (self.workspace.read(path) or "")


def _digest(files: Mapping[str, str | None]) -> str:
    return hashlib.sha256(ascii(sorted(files.items())).encode()).hexdigest()


def _is_doctest(name: str, file: str) -> bool:
    """pytest names one `calc.py::calc.add`, or `calc.py::calc` for the module's own."""
    last = name.partition("[")[0].rpartition("::")[2]
    return "." in last or (last in file.removesuffix(".py").split("/") and not steers_tests(file))
