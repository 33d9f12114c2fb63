"""What a failure is, once the parts that differ from one test run to the next are taken out."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tablua.record.rows import Failing
from tablua.record.text import digest

_ENDS = 200  # lines compared at each end of a long output
_WIDTH = 1000

# Patterns stay as text, so that a process that meets no failure compiles none. Each has a cue, as in `secrets`.
_NOISE = (
    (
        "tmp",
        r"(?:/private)?(?:/var)?/tmp/(?:pytest-of-[^/\s]+/pytest-\d+/)?[^/\s:'\",)]+|\btmp[a-z0-9_]{8}\b",
    ),
    ("/var/folders/", r"(?:/private)?/var/folders/[^\s:'\",)]+"),
    ("\\Temp\\", r"\\Temp\\+[^\s:'\",)]+"),
    ("0x", r"0x[0-9a-fA-F]{6,}"),
    ("id='", r"id='\d{8,}'"),
    ("\x1b", r"\x1b\[[0-9;]{0,20}m"),
    ("ine ", r"(?<=[lL]ine )\d+"),
    (":", r":(?:(?<=\.\w:)|(?<=\.\w\w:)|(?<=\.\w{3}:)|(?<=\.\w{4}:))\d+(?::\d+)?"),  # app.py:12:5
    ("s (", r" \(\d+:\d\d:\d\d\)"),  # pytest spells out a duration of over a minute
    # Clock times, but not those that an assertion compares.
    (":", r"(?P<keep>[Aa]ssert.*)|\d(?<!\d\d)(?:\d{3}-\d\d-\d\d[T ]\d)?\d?:\d\d:\d\d(?:[.,]\d+)?"),
    ("s", r"""\d(?<![\w.'"]\d)(?:\d*+m ?\d)?\d*+(?:\.\d++)? ?(?:[mnuµ]?s|secs?|seconds?)\b"""),
    ("uration", r"(?<=uration)\w{0,4}[:= ] *+\d[\d.]*"),
    ("Time:", r"(?<=Time:) *+\d[\d.]*"),
    (" |", r"(?m)^[> ]*+\d++ (?=\|)"),  # the margin of a code frame
    ("===", r"={3,}"),  # pytest pads its summary to the width, so the padding follows the duration
)
_REASON = r"(?i)^E |error|exception|assert|fail|expect|panic|!=|\bgot\b"
_ERROR = r"\b(?:[A-Z]\w{0,40}(?:Error|Exception)|No such file|not found|[Pp]ermission denied|[Tt]imed out)\b"


def steady(text: str) -> str:
    """`text` without durations, clock times, addresses, temporary paths and line numbers."""
    for cue, pattern in _NOISE:
        if cue in text:
            text = re.sub(pattern, r"\g<keep>" if "<keep>" in pattern else "", text)
    return text


def failure_key(failing: Sequence[Failing], output: str, failed: int | None) -> int:
    """The digest of a failure: the failing tests with their reasons, or else the output."""
    if not failing:
        return digest(f"{failed}\0{steady(_ends(output))}")
    shown = [f"{test.name}\0{test.line}\0{test.reason}" for test in failing]
    if not any(test.reason for test in failing):
        # Bare names: the reasons are in the output, on the lines that speak of an error or of those tests.
        names = [test.name for test in failing[:20]]
        lines = _ends(output).splitlines()
        shown += [line for line in lines if re.search(_REASON, line) or any(name in line for name in names)]
    return digest(steady("\n".join(shown)))


def error_kind(output: str) -> str:
    """The last error that an output names, such as "KeyError", or ""."""
    kinds = re.findall(_ERROR, output[-600:])
    return kinds[-1] if kinds else ""


def _ends(output: str) -> str:
    """A long output's first and last lines. Cutting by lines keeps the cut still when a duration grows."""
    if len(output) <= 20 * _WIDTH:
        return output
    reach = _ENDS * _WIDTH
    lines = output[:reach].splitlines()[:_ENDS] + output[-reach:].splitlines()[-_ENDS:]
    return "\n".join(line[:_WIDTH] for line in lines)
