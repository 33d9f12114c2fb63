"""When to stop a run: a fit for success, and a threshold calibrated on whole runs that it did not see."""

from __future__ import annotations

from collections.abc import Sequence
from math import exp, lgamma, log
from typing import NamedTuple

from tablua.learn import metrics
from tablua.learn.answers import StopAdvice
from tablua.learn.examples import Example
from tablua.learn.features import Row
from tablua.learn.fit import Fit
from tablua.record import checks
from tablua.record.text import digest

CONFIDENCE = 0.7  # that the share of successes lost is within the risk; a half would hold it only on average
MIN_AUROC = 0.6
MIN_RUNS = 20  # of each kind, on each side of the split


class Savings(NamedTuple):
    """What stopping at `risk` would have saved and lost. `why` says why no run could be stopped, if so."""

    risk: float
    runs: int
    runs_stopped: int
    steps: int
    steps_saved: int
    successes: int
    successes_lost: int
    why: str


def checked_risk(risk: object) -> float:
    share = checks.probability("risk", risk)
    if share is None or share == 1:
        checks.refuse("risk", risk, "give the share of successes that may be lost, such as 0.01")
    return share


def calibrated(examples: Sequence[Example]) -> Fit:
    """A fit whose notes hold the lowest promise that it gave each held-out success, or why it cannot stop runs."""
    from tablua.learn.training import train

    kept = set(sorted({e.problem for e in examples}, key=digest)[::2])
    known, unseen = [e for e in examples if e.problem not in kept], [e for e in examples if e.problem in kept]
    worked, failed = ({e.task for e in examples if e.label == label} for label in (1, 0))
    if any(
        len({e.task for e in side} & kind) < MIN_RUNS for side in (known, unseen) for kind in (worked, failed)
    ):
        fit = Fit()
        fit.notes["why not"] = (
            f"too few finished runs to tell: {len(worked)} worked and {len(failed)} did not, "
            f"and it takes about {3 * MIN_RUNS} of each, on different problems"
        )
        return fit

    # A failing step weighs as much as stopping there would save. Otherwise the risk is spent on late stops.
    ends = {example.task: example.n for example in known}
    left = [0 if e.label else ends[e.task] - e.n + 1 for e in known]
    usual = sum(left) / sum(map(bool, left))
    fit = train(
        [e._replace(weight=e.weight * n / usual) if n else e for e, n in zip(known, left, strict=True)]
    )
    pairs = list(zip(fit.chances(unseen), [example.label for example in unseen], strict=True))
    lowest: dict[str, tuple[float, float]] = {}
    for (p, _), example in zip(pairs, unseen, strict=True):
        lowest[example.task] = min((p, example.weight), lowest.get(example.task, (1.0, 0.0)))
    fit.notes["successes"] = sorted(low for task, low in lowest.items() if task in worked)
    fit.notes["weight"] = sum(weight for _, weight in fit.notes["successes"])
    auroc = metrics.auroc(pairs) or 0.5
    # Steps of one run are not independent, so the standard error counts runs.
    error = (1 / len(lowest.keys() & worked) + 1 / len(lowest.keys() & failed)) ** 0.5 / 12**0.5
    if auroc < max(MIN_AUROC, 0.5 + 3 * error):
        fit.notes["why not"] = (
            f"this record shows no sign of which runs will succeed (AUROC {auroc:.2f} on {len(lowest)} unseen runs)"
        )
    return fit


def advise(fit: Fit, row: Row, risk: float) -> StopAdvice:
    if why := _why_not(fit, risk):
        return StopAdvice(False, why)
    [p], bar, runs = fit.predict(row, [{}]), threshold(fit, risk), len(fit.notes["successes"])
    side = "below" if p < bar else "not below"
    why = f"its promise is {p:.4f}, {side} the {bar:.4f} that at most {risk * 100:g}% of successful runs fall under"
    return StopAdvice(p < bar, f"{why} (calibrated on {runs})", p)


def savings(fit: Fit, examples: Sequence[Example], risk: float) -> Savings:
    """What stopping would have done to these runs, whose examples are in order."""
    why = _why_not(fit, risk)
    bar, saved, stopped = 0.0 if why else threshold(fit, risk), 0, set()
    for example, p in zip(examples, fit.chances(examples), strict=True):
        if p < bar:
            stopped.add(example.task)
        saved += example.task in stopped
    runs, worked = {e.task for e in examples}, {e.task for e in examples if e.label}
    return Savings(
        risk, len(runs), len(stopped), len(examples), saved, len(worked), len(stopped & worked), why
    )


def _why_not(fit: Fit, risk: float) -> str:
    if "why not" in fit.notes:
        return str(fit.notes["why not"])
    runs = len(fit.notes["successes"])
    return (
        "" if threshold(fit, risk) else f"{runs} held-out successes are too few to keep to a risk of {risk:g}"
    )


def threshold(fit: Fit, risk: float) -> float:
    """The highest promise below which, with `CONFIDENCE`, at most `risk` of successful runs ever fall; or 0."""
    successes, n = fit.notes["successes"], len(fit.notes["successes"])
    total, below, bar, tail, lost = fit.notes["weight"], 0.0, 0.0, 0.0, 0
    for p, weight in successes if risk else ():
        while lost <= round(below / total * n):  # the chance of seeing so few, were the risk exceeded
            ways = lgamma(n + 1) - lgamma(lost + 1) - lgamma(n - lost + 1)
            tail += exp(ways + lost * log(risk) + (n - lost) * log(1 - risk))
            lost += 1
        if tail > 1 - CONFIDENCE:
            break
        bar, below = p, below + weight
    return bar
