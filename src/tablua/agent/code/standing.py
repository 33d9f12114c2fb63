"""How the tests stand, judged against the tests that there were at the start."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tablua.agent.testing import Case, Verdict
from tablua.record.secrets import mask

_DID_NOT_RUN = "did not run"
_DETAILS_KEPT = 5
_DETAIL_SIZE = 4000


@dataclass(frozen=True)
class Standing:
    passed: int
    failing: list[Case]

    @property
    def total(self) -> int:
        """A file or a command that broke counts as one test, unless the tests that it hid are known."""
        hidden = {case.file for case in self.failing if case.reason == _DID_NOT_RUN}
        broke = [case.file for case in self.failing if case.status == "uncollected"] if hidden else []
        return self.passed + len(self.failing) - sum(not file or file in hidden for file in broke)

    @property
    def green(self) -> bool:
        return self.passed > 0 and not self.failing

    def __str__(self) -> str:
        lines = (f"FAILED {case.id} - {case.reason}" for case in self.failing)
        return "\n".join([*lines, f"{self.passed} of {self.total} tests pass"])


@dataclass(frozen=True)
class Expected:
    """The ids that must pass, by file; and the files whose ids were unknown as they did not load.

    With neither, nothing loaded at the start, and whatever loads must pass.
    """

    tests: dict[str, str] = field(default_factory=dict)
    unloaded: list[str] = field(default_factory=list)
    rewritten: list[str] = field(default_factory=list)  # the files that the tests themselves write

    @classmethod
    def at_start(cls, verdict: Verdict, rewritten: list[str]) -> Expected:
        tests = {case.id: case.file for case in verdict.having("passed", "failed")}
        return cls(tests, [case.id for case in verdict.having("uncollected")], rewritten)

    def judge(self, verdict: Verdict) -> Standing:
        passed = {case.id for case in verdict.having("passed") if self._counts(case)}
        failing = [*verdict.having("uncollected"), *verdict.having("failed")]
        if verdict.cases is None or not (failing or verdict.ran.exit == 0):
            failing.append(_crash(verdict))
        failing += self._lost(verdict, passed)
        return Standing(len(passed), [_to_keep(case, n < _DETAILS_KEPT) for n, case in enumerate(failing)])

    def _counts(self, case: Case) -> bool:
        unknown = self.unloaded and (not case.file or case.file in self.unloaded or not self.tests)
        return case.id in self.tests or bool(unknown) or not self.tests

    def _lost(self, verdict: Verdict, passed: set[str]) -> Iterator[Case]:
        """A test that is skipped or gone has not passed."""
        failed = {case.id for case in verdict.having("failed", "uncollected")}
        skipped = {case.id for case in verdict.having("skipped")}
        for name, file in self.tests.items():
            if name not in passed and name not in failed:
                yield Case(name, "failed", file, reason="is now skipped" if name in skipped else _DID_NOT_RUN)
        ran = {case.file for case in verdict.having("passed", "failed")}
        for file in self.unloaded:
            if file not in failed and file not in ran and "" not in ran:
                yield Case(file, "failed", file, reason="none of its tests ran")


def _crash(verdict: Verdict) -> Case:
    ran = verdict.ran
    last = ran.output.strip().rpartition("\n")[2].removeprefix("E").strip()
    reason = (
        "Timeout: the tests did not end"
        if ran.timed_out
        else f"ended with exit {ran.exit}: {last or 'no output'}"
    )
    return Case("the test command", "uncollected", reason=reason, detail=ran.output)


def _to_keep(case: Case, in_detail: bool) -> Case:
    detail = mask(case.detail)[-_DETAIL_SIZE:] if in_detail else ""
    return replace(
        case, reason=mask(case.reason)[:500], source=mask(case.source), detail=detail, properties=()
    )
