"""How well the learner predicts beside its peers, and what stopping saves, on problems that it has not seen.

python -m benchmarks.learning [--data FOLDER] [--source NAME] [--only progress|stopping]
"""

import argparse
import json
import lzma
import random
from collections import defaultdict
from pathlib import Path
from statistics import mean

import tablua
from benchmarks.learning_peers import PEERS, original_columns
from tablua.harness.transfer import import_run
from tablua.learn import examples, metrics, stopping
from tablua.learn.fit import Fit
from tablua.learn.heads import STOP, Question
from tablua.learn.models import Local
from tablua.learn.refit import train

SOURCES = ("intercode", "swe-mini", "agentdojo")
SIZES = (200, 1000, 1125, 2250, 4500, None)
FOLDS = 4


def load(data, source):
    record = tablua.open(":memory:", changes=["attempt"])
    with lzma.open(data / "runs" / f"{source}.jsonl.xz") as lines:
        for line in lines:
            import_run(record, json.loads(line))
    return record


def read(record, head):
    return list(examples.newest(record, Question(head), examples.position(record), 10**9))


def folds(found, seed=0):
    """Each fold's training examples, in runs of random order, and its test examples. No problem is in both."""
    runs, shuffle = defaultdict(list), random.Random(seed).shuffle
    for example in found:
        runs[example.task].append(example)
    problems = sorted({example.problem for example in found})
    shuffle(problems)
    for fold in range(FOLDS):
        unseen, order = set(problems[fold::FOLDS]), list(runs.values())
        shuffle(order)
        steps = [example for run in order for example in run]
        yield [e for e in steps if e.problem not in unseen], [e for e in steps if e.problem in unseen]


def tablua_full(known, unseen):
    return train(Local(), Question("progress"), known).chances(unseen)


def tablua_updates(known, unseen):
    """The worst case: no full fit ever arrives."""
    fit = Fit()
    fit.update(known)
    return fit.chances(unseen)


def progress(record):
    columns, losses = original_columns(record), defaultdict(list)
    for known, unseen in folds(read(record, "progress")):
        labels, test = [e.label for e in unseen], columns.loc[[(e.task, e.n) for e in unseen]]
        for size in SIZES:
            some = known[:size]
            given = {
                ("Tablua", 0): tablua_full(some, unseen),
                ("updates alone", 0): tablua_updates(some, unseen),
            }
            if size not in (1125, 2250):
                table = columns.loc[[(e.task, e.n) for e in some]]
                given |= {
                    (name, i): ps for name, peer in PEERS.items() for i, ps in enumerate(peer(table, test))
                }
            for (name, setting), ps in given.items():
                losses[size, name, setting].append(metrics.score(list(zip(ps, labels, strict=True))).log_loss)

    names = ["Tablua", "updates alone", *PEERS]
    print("| Steps | " + " | ".join(names) + " |\n" + "| --- " * (len(names) + 1) + "|")
    for size in SIZES:
        # A peer is given whichever of its settings did best on the test problems.
        means = [[mean(found) for key, found in losses.items() if key[:2] == (size, name)] for name in names]
        print(f"| {size or 'all'} | " + " | ".join(f"{min(m):.4f}" if m else "" for m in means) + " |")


def stops(record):
    found, totals = read(record, STOP), defaultdict(list)
    for known, unseen in folds(found):
        fit = stopping.calibrated(known)
        for risk in (0.01, 0.05):
            totals[risk].append(stopping.savings(fit, unseen, risk))
    for risk, each in totals.items():
        saved, steps = sum(s.steps_saved for s in each), sum(s.steps for s in each)
        lost, successes = sum(s.successes_lost for s in each), sum(s.successes for s in each)
        by_fold = ", ".join(
            f"{s.steps_saved / s.steps:.0%} for {s.successes_lost / s.successes:.1%}" for s in each
        )
        print(
            f"risk {risk}: {saved / steps:.1%} of steps saved, {lost} of {successes} successes lost ({by_fold})"
        )
        print(*{f"  {s.why}\n" for s in each if s.why}, sep="", end="")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--source", choices=SOURCES, action="append")
    parser.add_argument("--only", choices=("progress", "stopping"))
    options = parser.parse_args()
    for source in options.source or SOURCES:
        print(f"\n## {source}\n")
        with load(options.data, source) as record:
            if options.only != "stopping":
                progress(record)
            if options.only != "progress":
                stops(record)


if __name__ == "__main__":
    main()
