"""How good probabilities are. A label may lie between 0 and 1, and then counts in part as each."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from math import log
from typing import NamedTuple

Pairs = Sequence[tuple[float, float]]  # a probability, and its label

_FLOOR = 1e-6


class Score(NamedTuple):
    """`right` counts the predictions on the right side of a half. A figure that cannot be had is None."""

    n: int
    right: int
    brier: float | None
    log_loss: float | None
    auroc: float | None
    base_rate: float | None
    calibration_error: float | None  # how far, on average, a bin's predictions are from what happened


class Bin(NamedTuple):
    """The predictions from `low` to `high`: their mean, and how often the thing then happened."""

    low: float
    high: float
    n: int
    predicted: float
    observed: float


def score(pairs: Pairs) -> Score:
    n = len(pairs)
    if not n:
        return Score(0, 0, None, None, None, None, None)
    return Score(
        n=n,
        right=sum((p >= 0.5) == (y >= 0.5) for p, y in pairs),
        brier=sum(y * (1 - p) ** 2 + (1 - y) * p**2 for p, y in pairs) / n,
        log_loss=-sum(y * log(max(p, _FLOOR)) + (1 - y) * log(max(1 - p, _FLOOR)) for p, y in pairs) / n,
        auroc=auroc(pairs),
        base_rate=sum(y for _, y in pairs) / n,
        calibration_error=sum(b.n * abs(b.predicted - b.observed) for b in calibration(pairs)) / n,
    )


def auroc(pairs: Pairs) -> float | None:
    """The chance that a positive is given more than a negative, a tie counting half."""
    positives = negatives = wins = 0.0
    for _, tied in groupby(sorted(pairs), key=lambda pair: pair[0]):
        labels = [y for _, y in tied]
        good, bad = sum(labels), len(labels) - sum(labels)
        wins += good * (negatives + bad / 2)
        positives, negatives = positives + good, negatives + bad
    return wins / (positives * negatives) if positives and negatives else None


def calibration(pairs: Pairs, bins: int = 10) -> list[Bin]:
    found = []
    for i, group in groupby(sorted(pairs), key=lambda pair: min(int(pair[0] * bins), bins - 1)):
        ps, ys = zip(*group, strict=True)
        found.append(Bin(i / bins, (i + 1) / bins, len(ps), sum(ps) / len(ps), sum(ys) / len(ys)))
    return found
