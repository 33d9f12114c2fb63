"""What a ranking costs beside plain sqlite3 writing one step, as the record grows.

python -m benchmarks.learning_speed [--sizes 1000 100000 1000000]
"""

import argparse
import json
import resource
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import mean, median

import tablua
from benchmarks import steps, workload
from benchmarks.importing import measure
from tablua.cli.terminal import table


def timed(work, *args, **keywords):
    start = time.perf_counter()
    work(*args, **keywords)
    return time.perf_counter() - start


def figures(db, call):
    """Runs in a process of its own, so that the first ranking and the peak memory are its own too."""
    plain, floor, rankings = steps.floor_file(Path(f"{db}.{call}")), 0.0, []
    with tablua.Harness(db, gates=None, mode="off") as harness:
        learner, calls = harness.learner, [harness.record.call(move) for move in workload.MOVES]
        first = timed(learner.rank, workload.MOVES)
        for script in islice(workload.runs(seed=len(call)), 75):
            with harness.start(call) as run:
                floor += timed(steps.floor, plain, run.task, script)
                for step in script:
                    if call == "predict":
                        rankings.append(timed(learner.predict, run.history, calls))
                    else:
                        rankings.append(timed(learner.rank, workload.MOVES, task=run.task, n=run.n))
                    run.record(**step)
    peaks = [
        resource.getrusage(whose).ru_maxrss for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    ]
    milliseconds = [1000 * seconds for seconds in (median(rankings), mean(rankings), max(rankings), first)]
    return [*milliseconds, sum(rankings) / floor, sum(peaks) // 1024]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        print(json.dumps(figures(*options.one)))
        return
    rows = []
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            workload.make(db := Path(folder, "agent.sqlite"), size, seed=0, fitted=False)
            # The first process makes the first fit; the second finds it stored.
            for call in ("predict", "rank"):
                rows.append((size, call, *json.loads(measure("-m", __spec__.name, "--one", db, call).output)))
    table(("steps", "call", "median ms", "mean", "longest", "first", "times the floor", "peak MB"), rows)


if __name__ == "__main__":
    main()
