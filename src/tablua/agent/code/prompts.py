"""What the writer is told."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from tablua.agent.code.locate import Excerpt, test_source
from tablua.agent.protocols import Prompt
from tablua.agent.replies import fenced
from tablua.agent.testing import Case

FAILURES_SHOWN = 3

# It says little of tests: a small model that is told not to write them, writes them.
_FIXED = """You are an expert programmer who fixes bugs. Change only the program, never what checks it.
To change a file, give its path on one line, then its whole new text in a fenced block. Then stop."""
_IN_PART = "A piece headed path::name is part of a large file. Give it back whole, under the same heading."
_ASKS = {
    "fix_failure": (
        "Say in one sentence why the result differs from the expected one. Then give the corrected {}."
    ),
    "act_on_diagnosis": "Give the corrected {}, and no explanation.",
    "write_code": "Write the code that is missing, in {} or a new file.",
    "rewrite": "Small fixes have failed. Write {} afresh, so that it gives the expected results.",
    "think": "Write no code yet. In two sentences: which line is wrong, and what must it do instead?",
}
# Python's markers under a failing line, and addresses: tokens that say nothing, and spoil a cache.
_NOISE = re.compile(r"\n *[~^]+(?=\n)| at 0x[0-9a-f]+")


def prompt_for(
    move: str,
    code: Sequence[Excerpt],
    failing: Sequence[Case],
    tests: Mapping[str, str],
    notes: Mapping[str, str] | None = None,
    attempt: int = 0,
    size: int = 24_000,
) -> Prompt:
    """The code comes first, as it changes least. Failures, and notes by move, each get a fifth of `size`."""
    shown, notes = failing[:FAILURES_SHOWN], notes or {}
    if move == "fix_failure" and "think" in notes:  # asked to explain again, a small model does only that
        move = "act_on_diagnosis"
    parts = [
        "This code has a bug:" if code else "The project has no code yet.",
        *(fenced("::".join(filter(None, (piece.path, piece.unit))), piece.text) for piece in code),
        _IN_PART if any(piece.unit for piece in code) else "",
        "It fails like this:",
        *(_failure(case, tests, size // 5 // len(shown)) for case in shown),
        f"{len(failing) - len(shown)} more fail." if len(failing) > len(shown) else "",
        *(note[: size // 5 // len(notes)] for note in notes.values()),
        _ASKS[move].format(
            " or ".join(list(dict.fromkeys(piece.path for piece in code))[:5]) or "the module"
        ),
    ]
    return Prompt(_FIXED, "\n\n".join(filter(None, parts)), attempt, takes_cut_off=True)


def _failure(case: Case, tests: Mapping[str, str], size: int) -> str:
    detail = _NOISE.sub("", case.detail or f"{case.id}: {case.reason}")
    if case.status == "uncollected":  # the way through pytest and importlib is of no interest
        detail = re.sub(r"(?m)^(?:[/<]|\.\./|Hint: ).*\n(?:    .*\n)*", "", detail)
    source = test_source(case, tests).strip()
    # The traceback of a one-line test shows all of it.
    own = f"{source[: size // 2]}\n\n" if source.count("\n") > 1 else ""
    return own + detail[len(own) - size :]
