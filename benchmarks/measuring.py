"""How often the audit and the A/B are wrong, and how soon they decide, in simulations with a known truth.

python -m benchmarks.measuring [--repeats 2000] [--gate "worth the margin"]
"""

from __future__ import annotations

import argparse
from collections import Counter
from typing import NamedTuple

import numpy as np

from tablua.cli.terminal import say, table
from tablua.measure import rates
from tablua.measure.pairs import MARGIN, Evidence, Pair, Played

MAX_PAIRS = 1000


class Steps(NamedTuple):
    """A record in which each run has its own rate of the effect, drawn from a beta distribution."""

    runs: int
    rate: float = 0.38
    alike: float = 0.3  # the correlation between two steps of a run
    chosen: float = 0.2  # the share of steps that the claim is about
    whole_runs: bool = False  # they are all the steps of some runs, and none of the others
    difference: float = 0.0  # of their true rate from that over all steps
    length: int = 20


class Gate(NamedTuple):
    """A gate, on problems whose chances of success are drawn from Beta(spread, spread)."""

    worth: float = 0.0  # in success
    spread: float = 0.5
    saves: float = 0.0  # in the mean of (off - on) / (off + on)
    noise: float = 0.3  # the standard deviation of a run's log steps, on one problem
    crashes: float = 0.0
    live: bool = False  # the two runs of a pair have different problems


NO_EFFECT = {
    "8 runs": Steps(8),
    "40 runs": Steps(40),
    "250 runs": Steps(250),
    "40 runs, 8 of them chosen whole": Steps(40, whole_runs=True),
    "250 runs, 50 chosen whole": Steps(250, whole_runs=True),
    "the same, steps correlated 0.8": Steps(250, alike=0.8, whole_runs=True),
    "the same, a rare effect (3%)": Steps(250, rate=0.03, whole_runs=True),
    "the same, a common effect (85%)": Steps(250, rate=0.85, whole_runs=True),
}
SOME_EFFECT = {
    "44% against 38%, 1,000 of 5,000 steps": Steps(250, difference=0.06, alike=0.1),
    "44% against 38%, 5,000 of 25,000 steps": Steps(1250, difference=0.06, alike=0.1),
    "48% against 38%, 1,000 of 5,000 steps": Steps(250, difference=0.10, alike=0.1),
    "58% against 38%, 160 of 800 steps": Steps(40, difference=0.20, alike=0.1),
}
GATES = {
    "useless": Gate(),
    "useless, steps the same in both arms": Gate(noise=0),
    "useless, difficulty uniform": Gate(spread=1),
    "useless, every problem a coin toss": Gate(spread=1000),
    "useless, steps very noisy": Gate(noise=0.6),
    "useless, live": Gate(live=True),
    "worth the margin": Gate(worth=MARGIN),
    "worth the margin, 20% of runs crash": Gate(worth=MARGIN, crashes=0.2),
    "worth the margin, live": Gate(worth=MARGIN, live=True),
    "saves a tenth of the steps": Gate(saves=0.05),
    "saves a third of the steps": Gate(saves=0.2),
    "worth 30 points": Gate(worth=0.3),
}


def clustered(random: np.random.Generator, world: Steps) -> np.ndarray:
    """The rows that `rates.compare` takes."""
    lengths = np.ceil(world.length * random.lognormal(-0.32, 0.8, world.runs)).astype(int)
    if world.whole_runs:
        steps = lengths * (np.arange(world.runs) < world.chosen * world.runs)
    else:
        steps = random.binomial(lengths, world.chosen)
    weight = 1 / world.alike - 1
    own = random.beta(world.rate * weight, (1 - world.rate) * weight, world.runs)
    # Both are moved in proportion to the room that they have, so that the rate over all steps stays.
    raised = own + (1 - own) * world.difference / (1 - world.rate)
    lowered = own * (1 - world.difference * world.chosen / (1 - world.chosen) / world.rate)
    hits = random.binomial(steps, raised)
    return np.column_stack([steps, hits, lengths, hits + random.binomial(lengths - steps, lowered)])


def audits(world: Steps, repeats: int, more: bool = True) -> Counter[str]:
    random = np.random.default_rng(0)
    return Counter(rates.compare(clustered(random, world)).verdict(more) for _ in range(repeats))


def simulated_pairs(random: np.random.Generator, gate: Gate, count: int = MAX_PAIRS) -> list[Pair]:
    problems = (2 if gate.live else 1, count)
    chances = random.beta(gate.spread, gate.spread, problems) * (1 - gate.worth) + [[gate.worth], [0]]
    works = np.where(random.random((2, count)) < gate.crashes, None, random.random((2, count)) < chances)
    lengths = np.exp(random.normal(3, 0.5, problems) + random.normal(0, gate.noise, (2, count)))
    # Noise flattens the ratio by about this much, so the saving is stretched to be what it says.
    lengths[1] *= np.exp(2 * np.arctanh(gate.saves) * (1 + gate.noise**2 / 2))
    on, off = (
        [Played("", worked, steps, None, fired=True) for worked, steps in zip(*arm, strict=True)]
        for arm in zip(works.tolist(), np.ceil(lengths).astype(int).tolist(), strict=True)
    )
    return list(map(Pair, on, off))


def experiments(gate: Gate, repeats: int) -> tuple[Counter[str], int]:
    """How many ended in each verdict, when looked at after every pair, and the median number of pairs."""
    random = np.random.default_rng(0)
    ends = [
        Evidence(MARGIN, simulated_pairs(random, gate)).decide() or ("undecided", MAX_PAIRS)
        for _ in range(repeats)
    ]
    return Counter(verdict for verdict, _ in ends), round(np.median([pairs for _, pairs in ends]))


def shares(counts: Counter[str], *verdicts: str) -> list[str]:
    return [f"{counts[verdict] / counts.total():.1%}" for verdict in verdicts]


def show_audits(repeats: int) -> None:
    rows = [
        (name, *(shares(audits(world, repeats, more), "holds")[0] for more in (True, False)))
        for name, world in NO_EFFECT.items()
    ]
    table(("audit, no true effect", "'more' holds", "'less' holds"), rows)
    say()
    verdicts = ("holds", "does_not_hold", "too_few")
    rows = [(name, *shares(audits(world, repeats), *verdicts)) for name, world in SOME_EFFECT.items()]
    table(("audit, true rates", *verdicts), rows)
    say()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2000)
    parser.add_argument("--gate", choices=GATES, help="simulate only the A/B of this one")
    options = parser.parse_args()
    if not options.gate:
        show_audits(options.repeats)
    verdicts = ("retire", "keep", "undecided")
    ended = {
        name: experiments(GATES[name], options.repeats) for name in GATES if options.gate in (None, name)
    }
    rows = [(name, *shares(counts, *verdicts), pairs) for name, (counts, pairs) in ended.items()]
    table(("A/B of a gate that is", *verdicts, "median pairs"), rows)


if __name__ == "__main__":
    main()
