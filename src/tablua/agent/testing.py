"""Runs a project's tests in the sandbox, and reads what happened from their JUnit XML."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from tablua.agent.sandbox import Ran, Sandbox, scratch

REPORT = "{junit}"  # stands in a command for the file that it must write

_PYTEST = """-m pytest -q -p tablua_plugin --tb=short --maxfail=0 --color=no
    --continue-on-collection-errors"""
_SHARE_FOR_ONE_TEST = 1 / 6

# "uncollected" is a file of tests that could not be loaded: its id is the file's.
Status = Literal["passed", "failed", "skipped", "uncollected"]


@dataclass(frozen=True)
class Case:
    id: str
    status: Status
    file: str = ""
    line: int | None = None  # where in `file` it failed
    reason: str = ""
    detail: str = ""  # the traceback
    properties: tuple[tuple[str, str], ...] = ()
    source: str = ""  # the text of the line that failed


@dataclass(frozen=True)
class Verdict:
    """`cases` is None when the command left no report: it crashed, hung, or never started."""

    cases: tuple[Case, ...] | None
    ran: Ran

    def having(self, *statuses: Status) -> list[Case]:
        return [case for case in self.cases or () if case.status in statuses]


def run_tests(
    sandbox: Sandbox, command: str | None = None, *, args: Sequence[str] = (), plant: str = ""
) -> Verdict:
    """Run pytest with `args`, or a shell `command` that writes JUnit XML to `{junit}` or in the folder.

    `plant` names one more test for pytest to run, which always fails.
    """
    with scratch() as home:
        report = home / "report.xml"
        # With pytest's cache out of the copy, there is as a rule nothing to clear up afterwards.
        outputs = [f"--junitxml={report}", "-o", "junit_family=xunit1", "-o", f"cache_dir={home}/cache"]
        if command:
            # For a command that reaches pytest by way of make or a script, with nowhere to put the path.
            env = {"PYTEST_ADDOPTS": shlex.join(outputs)}
            words = ["sh", "-c", command.replace(REPORT, str(report))]
        else:
            shutil.copy(Path(__file__).with_name("pytest_plugin.py"), home / "tablua_plugin.py")
            env = {
                "PYTHONPATH": os.pathsep.join(filter(None, [str(home), sandbox.env.get("PYTHONPATH")])),
                "TABLUA_TEST_SECONDS": str(sandbox.timeout * _SHARE_FOR_ONE_TEST),
                "TABLUA_PLANT": plant,
            }
            python = str(sandbox.python.executable)
            words = [python, *_PYTEST.split(), "--rootdir=.", *outputs, *args]
        folder, started = sandbox.folder.resolve(), home.stat().st_ctime_ns
        ran = sandbox.run(words, env=env, home=home)
        if ran.timed_out:
            return Verdict(None, ran)
        if command and REPORT not in command and not report.exists():
            written = [path for path in folder.rglob("*.xml") if path.lstat().st_ctime_ns > started]
            return Verdict(_read_reports(sorted(written), folder) or None, ran)
        return Verdict(_read_reports([report], folder), ran)


def _read_reports(reports: Sequence[Path], folder: Path) -> tuple[Case, ...] | None:
    if any(report.resolve() != report or not report.is_file() for report in reports):
        return None
    root = ElementTree.Element("testsuites")
    try:
        root.extend([ElementTree.parse(report).getroot() for report in reports])
    except ElementTree.ParseError:
        return None
    return tuple(_cases(root, f"{folder}{os.sep}"))


def _cases(root: ElementTree.Element, prefix: str) -> Iterator[Case]:
    seen: Counter[str] = Counter()
    for element in root.iter("testcase"):
        file = element.get("file", "").removeprefix(prefix)
        name = _test_id(file, element.get("classname", ""), element.get("name", ""))
        seen[name] += 1
        name += f" ({seen[name]})" if seen[name] > 1 else ""
        fault = next((child for child in element if child.tag in ("failure", "error", "skipped")), None)
        properties = tuple((p.get("name", ""), p.get("value", "")) for p in element.iter("property"))
        if fault is None:
            yield Case(name, "passed", file, properties=properties)
            continue
        detail = (fault.text or "").replace(prefix, "")
        reason = fault.get("message", "").replace(prefix, "") or detail
        status: Status = "skipped" if fault.tag == "skipped" else "failed"
        if reason == "collection failure":
            errors = re.findall(r"^E +(\S.*)", detail, re.MULTILINE)
            name, status, reason = file or name, "uncollected", errors[-1] if errors else reason
        frame = re.search(rf"^{re.escape(file)}:(\d+):.*(?:\n    (.*))?", detail, re.MULTILINE)
        line, source = (int(frame[1]), frame[2] or "") if frame else (None, "")
        first_line = reason.strip().partition("\n")[0]
        yield Case(name, status, file, line, first_line, detail, properties, source)


def _test_id(file: str, classname: str, name: str) -> str:
    """As pytest writes it, where the report allows."""
    module = file.removesuffix(".py").replace("/", ".")
    if file and f"{classname}.".startswith(f"{module}."):
        return "::".join(filter(None, [file, *classname.removeprefix(module).split("."), name]))
    return "::".join(filter(None, [classname, name]))
