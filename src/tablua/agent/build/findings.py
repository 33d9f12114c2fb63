"""What the host sees of an app: its scenarios run in the sandbox, and which of its pages answer."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from tablua.agent.testing import Case, Verdict
from tablua.program.scenarios import runnable
from tablua.program.syntax import language

NOT_SENT = "the form has no input with the name"

_FRAME = re.compile(r"^((?!\.\./|/)\S+\.(?:py|html)):(\d+): in ", re.MULTILINE)


class Failure(NamedTuple):
    name: str  # the scenario's, or the test's
    line: str  # the scenario's line that failed
    reason: str
    place: str = ""  # the last place in the app's own code that the error passed through

    def __str__(self) -> str:
        where = [f'"{self.name}" fails', self.line and f"at `{self.line}`", self.place and f"in {self.place}"]
        return f"{' '.join(filter(None, where))}: {self.reason}"


class Findings(NamedTuple):
    passed: int
    total: int
    failures: list[Failure]  # of scenarios first, then of anything else that was run
    pages: dict[str, bool]  # whether each answers
    seen: list[str]  # what the pages showed, if they were looked at

    @property
    def green(self) -> bool:
        return self.passed == self.total > 0 and not self.failures

    @property
    def pages_ok(self) -> bool:
        return bool(self.pages) and all(self.pages.values())

    @property
    def summary(self) -> str:
        pages = ", ".join(f"{path} {'answers' if ok else 'is broken'}" for path, ok in self.pages.items())
        return f"{self.passed} of {self.total} scenarios pass. Pages: {pages or 'none answers'}."

    def __str__(self) -> str:
        return "\n".join([*map(str, self.failures), self.summary, *self.seen])


def read_verdict(verdict: Verdict, app: Mapping[str, str]) -> Findings:
    """The total is the feature's own count, so a scenario that did not run is one that did not pass."""
    total = sum(len(runnable(path, text)) for path, text in app.items() if language(path) == "feature")
    if verdict.cases is None:
        last = verdict.ran.output.strip().rpartition("\n")[2] or f"exit {verdict.ran.exit}"
        reason = "the app hangs" if verdict.ran.timed_out else f"the app stopped the test run ({last})"
        return Findings(0, total, [Failure("every scenario", "", reason)], {}, [])
    passed = sum("scenario" in dict(case.properties) for case in verdict.having("passed"))
    failures = [_failure(case) for case in verdict.having("failed", "skipped", "uncollected")]
    if not failures and passed != total:
        failures = [Failure("the feature", "", f"{passed} scenarios ran, and it has {total}")]
    notes = [note for case in verdict.cases for note in case.properties]
    pages = {path: name == "answers" for name, path in notes if name in ("answers", "broken")}
    seen = dict.fromkeys(text for name, text in notes if name == "saw")
    return Findings(min(passed, total), total, failures, pages, list(seen))


def _failure(case: Case) -> Failure:
    notes = dict(case.properties)
    reason = re.sub(r"^(failed on setup with \"|AssertionError: |Failed: )+", "", case.reason)
    if reason.startswith("File") and (said := re.findall(r"^E +(\w+Error: .*)", case.detail, re.MULTILINE)):
        reason = f"{reason}: {said[-1]}"  # a syntax error gives its place first, and its cause last
    reason = re.sub(r"^(?:[a-z_0-9]+\.)+(?=[A-Z]\w+: )", "", reason)
    if reason.startswith("StepDefinitionNotFoundError"):
        reason = "no step is defined for this line"
    if reason.startswith("BadRequestKeyError") and (key := re.search(r"KeyError: '(.*)'", case.detail)):
        reason = f'{NOT_SENT} "{key[1]}"'  # Flask's own words do not say which
    frames = _FRAME.findall(case.detail)
    own = [f"{path}:{line}" for path, line in frames if not re.match(r"tests/(?!steps\.py)", path)]
    name = notes.get("scenario") or ("opening each page" if "test_pages" in case.id else case.id)
    return Failure(name, notes.get("line", ""), reason[:500], own[-1] if own else "")
