"""Counts and failures from the output of pytest, unittest, Jest, Vitest, `go test` and `cargo test`.

Every pattern starts at a line's start or at fixed text, and lines are cut short first, so time is linear.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

MAX_TEXT = 1_000_000  # characters read, from the end, where runners sum up
MAX_LINE = 400
MAX_FAILING = 200

Failure = tuple[str, str, str]  # the test's name, the text of its failing line, and the reason
Report = tuple[
    Counter[str], list[Failure]
]  # counts of "passed", "failed" and "skipped", if a summary was seen

_COUNTED_AS = {
    **dict.fromkeys(("passed", "xpassed"), "passed"),
    **dict.fromkeys(("failed", "error", "errors"), "failed"),
    **dict.fromkeys(("skipped", "xfailed", "deselected", "todo", "ignored", "filtered"), "skipped"),
}
# What is left of a red run when its summary never came, or a pipe cut it off.
_RED = (
    r"(?m)^(=+ (FAILURES|ERRORS) =|Traceback \(most recent call last\)|error: could not compile|error\[E\d+\]"
    r"|FAIL\b|FAILED\b|ImportError while loading|ERROR: (file or directory )?not found|.*: No module named )"
)


class Tests(NamedTuple):
    passed: int | None  # None where no summary was seen
    total: int | None  # those that ran: passed and failed, but not skipped
    skipped: int
    failing: list[Failure]
    red: bool


def read_tests(output: str, *, expected: bool = False) -> Tests | None:
    """The test result in `output`, summed over every suite that it shows, or None.

    Where tests are `expected`, failures count even without a summary, as after `| grep FAILED`.
    """
    readers = [read for read, signs in _READERS if any(sign in output[-MAX_TEXT:] for sign in signs)]
    if not readers and not expected:
        return None
    text = _plain(output[-MAX_TEXT:])
    reports = [read(text) for read in readers]
    counted = [report for report in reports if report[0]]
    counts: Counter[str] = sum((report[0] for report in counted), Counter())
    by_name = {failure[0]: failure for _, failures in counted or reports for failure in failures}
    failing = sorted(by_name.values())[:MAX_FAILING]
    if counted:
        passed, failed = counts["passed"], counts["failed"]
        return Tests(passed, passed + failed, counts["skipped"], failing if failed else [], failed > 0)
    if expected and (failing or re.search(_RED, text)):
        return Tests(None, None, 0, failing, True)
    return None


def _plain(text: str) -> str:
    if "\x1b" in text:
        text = re.sub(r"\x1b\[[\d;?]{0,30}[A-Za-z]", "", text)
    return "".join([f"{line[:MAX_LINE].rstrip()}\n" for line in text.splitlines()])


def _tally(summaries: list[str]) -> Counter[str]:
    """The counts in lines such as "1 failed, 2 passed". Empty only if there is no such line."""
    counts = Counter({"passed": 0} if summaries else {})
    for number, word in re.findall(r"\b(\d{1,9}) ([a-z]+)", "\n".join(summaries)):
        if word in _COUNTED_AS:
            counts[_COUNTED_AS[word]] += int(number)
    return counts


def _sections(heading: str, text: str) -> Iterator[tuple[str, str]]:
    """Each heading's one group, and the text from there to the next heading."""
    parts = re.split(heading, text, flags=re.MULTILINE)
    return zip(parts[1::2], parts[2::2], strict=True)


def _first(pattern: str, text: str) -> str:
    found = re.search(pattern, text, re.MULTILINE)
    return " ".join(found[1].split()) if found else ""


def _pytest(text: str) -> Report:
    count = r"\d+ (?:passed|failed|errors?|skipped|xfailed|xpassed|deselected|warnings?|rerun|subtests \w+)"
    summary = rf"(?m)^=* ?((?:{count}(?:, )?)+|no tests ran)( in [\d.]+ ?s(?:econds)?(?: \([\d:]+\))?)? ?=*$"
    # Without its duration, "2 errors" could be any compiler's.
    found = [line for line, took in re.findall(summary, text) if took or "passed" in line or "failed" in line]
    details = {
        title.removeprefix("ERROR at setup of ").removeprefix("ERROR collecting "): (
            _first(r"^> (.*)", body),
            _first(r"^E  (.*)", body),
        )
        for title, body in _sections(r"^_+ (\S.*) _+$", text)
        if title.strip("_ ")
    }
    # The short summary has the full names, but cuts reasons to the terminal's width.
    listed = re.findall(r"(?m)^(?:FAILED|ERROR) ([^\s(\[]+(?:\[.*?\])?)(?: - (.*))?$", text)
    listed = listed or [
        (name, "")
        for name in re.findall(r"(?m)^(\S+) (?:FAILED|ERROR)(?: +\[ *\d+%\])?$", text)
        if "::" in name
    ]
    failures = []
    for name, short in listed or [(title, "") for title, (_, reason) in details.items() if reason]:
        line, reason = details.get(name.partition("::")[2].replace("::", ".") or name, ("", ""))
        failures.append((name, line, reason or short))
    return _tally(found), failures


def _unittest(text: str) -> Report:
    failures = []
    for title, body in _sections(r"^(?:FAIL|ERROR): (\w+ \([\w.]+\)).*", text):
        method, _, place = title.removesuffix(")").partition(" (")
        frames = re.findall(r'(?m)^  File ".*\n    (.*)', body.partition("\nRan ")[0])
        name = place if place.endswith(f".{method}") else f"{place}.{method}"
        failures.append((name, frames[0].strip() if frames else "", _first(r"^ .*\n([A-Za-z_].*)", body)))
    counts: Counter[str] = Counter()
    for ran, body in _sections(r"^Ran (\d{1,9}) tests? in [\d.]+s$", text):
        verdict = _first(r"^((?:OK|FAILED|NO TESTS RAN)\b.*)", body)
        if not verdict:
            continue
        told = Counter({word: int(n) for word, n in re.findall(r"[(,] ?([a-z ]+)=(\d{1,9})", verdict)})
        skipped = told["skipped"] + told["expected failures"]
        failed = told["failures"] + told["errors"] + told["unexpected successes"]
        if len(failures) == failed:  # each failing subtest is counted there, and its test only once in "Ran"
            failed = len({name for name, _, _ in failures})
        counts.update(passed=max(0, int(ran) - skipped - failed), failed=failed, skipped=skipped)
    return counts, failures


def _jest(text: str) -> Report:
    counts = _tally(re.findall(r"(?m)^Tests: +(.*\d total)$", text))
    failures = []
    for name, body in _sections(r"^ +● (?!Console$)(.+)", text):
        # The message ends where the code or the stack begins.
        message = re.split(r"(?m)^(?: +(?:> +)?\d+ \|| +at |\S)", body, maxsplit=1)[0]
        failures.append((name, _first(r"^ +> +\d+ \|(.*)", body), " ".join(message.split())[:MAX_LINE]))
    if counts:  # a file that does not load has no tests to fail
        counts["failed"] = counts["failed"] or _tally(re.findall(r"(?m)^Test Suites: (.*)", text))["failed"]
    return counts, failures


def _vitest(text: str) -> Report:
    counts = _tally(re.findall(r"(?m)^ *Tests +(\d.*\(\d+\)|no tests)$", text))
    failures = [
        (name, _first(r"^ +\d+\|(.*)\n +\| *\^", body), _first(r"(\S.*)", body))
        for name, body in _sections(r"^ ?FAIL  (.+)", text)
    ]
    if counts:
        counts["failed"] = counts["failed"] or _tally(re.findall(r"(?m)^ ?Test Files (.*)", text))["failed"]
    return counts, failures


def _go(text: str) -> Report:
    verdicts = re.findall(r"(?m)^ *--- (PASS|FAIL|SKIP): (\S+) \(", text)
    parents = {name.rpartition("/")[0] for _, name in verdicts}
    tests = Counter(verdict for verdict, name in verdicts if name not in parents)
    packages = re.findall(
        r"(?m)^(ok|FAIL|\?)[ \t]++(\S+)[ \t]+((?:[\d.]+s|\(cached\)|\[(?:no test|\w+ failed)).*)", text
    )
    # A test's messages follow its verdict, or with -v the line that starts it.
    reasons = {
        name: reason
        for name, body in _sections(r"^ *(?:--- FAIL:|=== RUN|=== CONT|=== NAME) +(\S+).*", text)
        if (reason := _first(r"\A\n(?: +\S+\.go:\d+:|panic:)(.*(?:\n {8}.*){0,4})", body))
    }
    failures = [
        (name, "", reasons.get(name, ""))
        for verdict, name in verdicts
        if verdict == "FAIL" and name not in parents
    ]
    unbuilt = [package for _, package, rest in packages if rest.endswith("failed]")]
    compiler_error = _first(r"^\S+\.go:\d+:\d+: (.*)", text) if unbuilt else ""
    failures += [(package, "", compiler_error) for package in unbuilt]
    ran = Counter(verdict for verdict, _, rest in packages if "[no test" not in rest)
    if tests["PASS"] or tests["SKIP"] or "=== RUN" in text:
        failed = max(tests["FAIL"] + len(unbuilt), ran["FAIL"])
        return Counter(passed=tests["PASS"], failed=failed, skipped=tests["SKIP"]), failures
    # Without -v, passing tests are not shown, so packages are counted instead.
    return Counter(passed=ran["ok"], failed=ran["FAIL"]) if packages else Counter(), failures


def _cargo(text: str) -> Report:
    panic = r"panicked at (?:.*:\n)?(.*(?:\n +(?:left|right):.*){0,2})"
    reasons = {
        name: _first(panic, body) or _first(r"(\S.*)", body)
        for name, body in _sections(r"^---- (.+) stdout ----$", text)
    }
    names = re.findall(r"(?m)^test (.+?)(?: - should panic)? \.\.\. FAILED$", text)
    for listed in re.findall(r"(?m)^failures:\n((?:    .+\n)+)", text):
        names += [line.strip() for line in listed.splitlines()]
    failures = [(name, "", reasons.get(name, "")) for name in names]
    return _tally(re.findall(r"(?m)^test result: \w+\. (.*)", text)), failures


# A reader runs only on text that has one of its signs, so most output costs no pattern at all.
_READERS = (
    (_pytest, ("passed", "failed", " error", " skipped", " deselected", "no tests ran", "FAILED")),
    (_unittest, ("Ran ", "FAIL: ", "ERROR: ")),
    (_jest, ("Tests:", "● ")),
    (_vitest, ("Test Files", "Tests  ", "FAIL  ")),
    (_go, ("--- PASS", "--- FAIL", "--- SKIP", "ok  ", "FAIL\t", "[no test files]")),
    (_cargo, ("test result: ", "... FAILED")),
)
