"""Ranks lines by how closely running them goes with failing (the Ochiai score)."""

from __future__ import annotations

from collections import Counter
from math import sqrt

from tablua.demo.tester import Results


def suspicion(results: Results) -> dict[int, float]:
    """From 0 to 1 for each line that a failing case ran. A line that raised comes a little ahead of its equals."""
    failing = [tried for tried in results if tried.symptom]
    ran = Counter(line for tried in results for line in tried.lines)
    failed = Counter(line for tried in failing for line in tried.lines)
    raised = {tried.raised_at for tried in failing}
    return {
        line: count / sqrt(len(failing) * ran[line]) * (1 if line in raised else 0.99)
        for line, count in sorted(failed.items())
    }
